"""GPT-2 in tfio's runtime: continues a prompt with the likeliest token at each step.

python examples/gpt2/generate.py WEIGHTS TOKENIZER PROMPT

WEIGHTS is a checkpoint in any format, with the names of OpenAI's release. The tokenizer needs `tokenizers`.
"""

import sys
from collections.abc import Iterator

from tfio import runtime as rt

HEAD_WIDTH = 64  # in every size of GPT-2


class GPT2:
    def __init__(self, path: str) -> None:
        self.weights = {name.removeprefix("model/"): value for name, value in rt.load_tensors(path).items()}
        self.layers = sum(name.endswith("/ln_1/g") for name in self.weights)

    def generate(self, tokens: list[int], count: int) -> Iterator[int]:
        past: dict[str, rt.Tensor] = {}  # each layer's keys and values so far
        start = 0
        for _ in range(count):
            token = int(rt.argmax(self.next_logits(tokens, start, past)))
            yield token
            start, tokens = start + len(tokens), [token]

    def next_logits(self, tokens: list[int], start: int, past: dict[str, rt.Tensor]) -> rt.Tensor:
        positions = rt.range(start, start + len(tokens))
        x = rt.gather(self.weights["wte"], tokens) + rt.gather(self.weights["wpe"], positions)
        for layer in (f"h{number}" for number in range(self.layers)):
            x += self.attend(self.normalize(x, f"{layer}/ln_1"), f"{layer}/attn", positions, past)
            hidden = self.dense(self.normalize(x, f"{layer}/ln_2"), f"{layer}/mlp/c_fc")
            x += self.dense(rt.nn.gelu(hidden, approximate=True), f"{layer}/mlp/c_proj")
        return rt.matmul(self.normalize(x[-1:], "ln_f"), self.weights["wte"], transpose_b=True)[0]

    def attend(self, x: rt.Tensor, name: str, positions: rt.Tensor, past: dict[str, rt.Tensor]) -> rt.Tensor:
        projected = rt.reshape(self.dense(x, f"{name}/c_attn"), [x.shape[0], 3, -1, HEAD_WIDTH])
        projected = rt.transpose(projected, [1, 2, 0, 3])  # [query, key or value; head; token; width]
        past[name] = rt.concat([past[name], projected[1:]], axis=2) if name in past else projected[1:]
        keys, values = rt.unstack(past[name])
        scores = rt.matmul(projected[0], keys, transpose_b=True) / HEAD_WIDTH**0.5
        is_visible = rt.range(keys.shape[1]) <= positions[:, None]
        mixed = rt.nn.softmax(rt.where(is_visible, scores, -1e10)) @ values
        return self.dense(rt.reshape(rt.transpose(mixed, [1, 0, 2]), x.shape), f"{name}/c_proj")

    def dense(self, x: rt.Tensor, name: str) -> rt.Tensor:
        return x @ self.weights[f"{name}/w"][0] + self.weights[f"{name}/b"]

    def normalize(self, x: rt.Tensor, name: str) -> rt.Tensor:
        mean, variance = rt.nn.moments(x, axes=[-1], keepdims=True)
        return (x - mean) * rt.math.rsqrt(variance + 1e-5) * self.weights[f"{name}/g"] + self.weights[f"{name}/b"]


def main(weights: str, tokenizer_file: str, prompt: str) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokens = list(GPT2(weights).generate(tokenizer.encode(prompt).ids, 16))
    print(tokens)
    print(repr(tokenizer.decode(tokens)))


if __name__ == "__main__":
    main(*sys.argv[1:])
