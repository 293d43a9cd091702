"""Writes GPT-2 small as a TensorFlow checkpoint, with the names and shapes of OpenAI's release of 2019.

python examples/gpt2/write_checkpoint.py FOLDER

It needs TensorFlow, huggingface_hub and safetensors, and does not use tfio.
"""

import re
import shutil
import sys
from pathlib import Path

import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "openai-community/gpt2"


def original_name(name: str) -> str:
    """`h.0.ln_1.weight` was `model/h0/ln_1/g`."""
    layer, _, kind = re.sub(r"^h\.", "h", name).replace(".", "/").rpartition("/")
    if layer in ("wte", "wpe"):
        return f"model/{layer}"
    return f"model/{layer}/{'b' if kind == 'bias' else 'g' if 'ln_' in layer else 'w'}"


def main(folder: str) -> None:
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    variables = {}
    for name in [name for name in weights if not name.endswith(".attn.bias")]:  # those are masks
        key, value = original_name(name), weights.pop(name)
        variables[key] = tf.Variable(value[None] if key.endswith("/w") else value)
    Path(folder).mkdir(exist_ok=True)
    tf.compat.v1.train.Saver(variables, save_relative_paths=True).save(None, f"{folder}/model.ckpt")
    shutil.copyfile(hf_hub_download(REPOSITORY, "tokenizer.json"), f"{folder}/tokenizer.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
