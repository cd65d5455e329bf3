"""Runs two pretrained models on the NPU and on the CPU, and compares them. It needs transformers, and no project.

    opspec sim -- python pretrained.py

The first run downloads 450 MB from Hugging Face.
"""

import torch
import torch_npu  # noqa: F401
from transformers import AutoModelForCausalLM, AutoModelForImageClassification, AutoTokenizer


def generate() -> None:
    name = "distilbert/distilgpt2"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
    tokens = {}
    for device in ("cpu", "npu"):
        prompt = tokenizer("A compiler is a program that", return_tensors="pt").to(device)
        options = {"max_new_tokens": 24, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
        tokens[device] = model.to(device).generate(**prompt, **options)[0].tolist()
    assert tokens["npu"] == tokens["cpu"], tokens
    print(f"{name} generates the CPU's {len(tokens['npu'])} tokens: {tokenizer.decode(tokens['npu'])!r}")


def classify() -> None:
    name = "microsoft/resnet-50"
    model = AutoModelForImageClassification.from_pretrained(name)
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model(images).logits
        logits = model.npu()(images.npu()).logits.cpu()
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
    print(f"{name} gives the CPU's logits, to within {(logits - expected).abs().max():.1e}")


if __name__ == "__main__":
    generate()
    classify()
