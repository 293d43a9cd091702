"""The GPT-2 guide gives the tokens of `transformers`."""

import runpy
import shutil

import numpy as np
import pytest

import tfio
from tests.cli.test_guides import follow
from tests.conftest import ROOT


@pytest.mark.oracle
def test_guide_with_the_real_weights(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    for package in ("tokenizers", "safetensors"):
        pytest.importorskip(package)
    if not all(hub.try_to_load_from_cache("openai-community/gpt2", n) for n in ("model.safetensors", "tokenizer.json")):
        pytest.skip("the weights are not in the cache; examples/gpt2/write_checkpoint.py downloads them")
    try:
        follow("gpt2.md", tmp_path, HF_HUB_OFFLINE="1")
    finally:
        shutil.rmtree(tmp_path)  # a gigabyte


def test_remembered_keys_and_values_give_what_the_whole_prompt_does(tmp_path):
    width, random = 128, np.random.default_rng(0)
    shapes = {"wte": (50, width), "wpe": (9, width)}
    shapes |= {f"{norm}/{part}": (width,) for norm in ("h0/ln_1", "h0/ln_2", "ln_f") for part in "gb"}
    for name, factor in {"attn/c_attn": 3, "attn/c_proj": 1, "mlp/c_fc": 1, "mlp/c_proj": 1}.items():
        shapes |= {f"h0/{name}/w": (1, width, factor * width), f"h0/{name}/b": (factor * width,)}
    tfio.save(tmp_path / "tiny", {f"model/{name}": random.standard_normal(s, np.float32) for name, s in shapes.items()})

    model, past = runpy.run_path(str(ROOT / "examples/gpt2/generate.py"))["GPT2"](tmp_path / "tiny"), {}
    model.next_logits([3, 1, 4], 0, past)
    np.testing.assert_allclose(model.next_logits([5], 3, past), model.next_logits([3, 1, 4, 5], 0, {}), atol=1e-2)
