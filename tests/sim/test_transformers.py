"""Small random language models train on the simulator as they do on the CPU."""

import copy

import pytest
import torch

from opspec.sim import session

SIZES = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "attn_implementation": "sdpa",
}


def losses(model, batch, device):
    model = copy.deepcopy(model).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    found = []
    for _ in range(3):
        with torch.autocast(device, torch.bfloat16):
            loss = model(**{name: tensor.to(device) for name, tensor in batch.items()}).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found


# One test, because importing transformers takes most of the time.
@pytest.mark.shipped
def test_llama_and_qwen3_moe_train_with_the_cpus_losses():
    import transformers

    torch.manual_seed(0)
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "head_dim": 16}
    tokens = torch.randint(96, (2, 16))
    padded = torch.ones_like(tokens)
    padded[1, 11:] = 0
    batches = [{"labels": tokens}, {"attention_mask": padded, "labels": tokens.masked_fill(padded == 0, -100)}]
    for config in (transformers.LlamaConfig(**SIZES), transformers.Qwen3MoeConfig(**SIZES, **experts)):
        model = transformers.AutoModelForCausalLM.from_config(config)
        with session.record(unique_addresses=False) as launches:
            for batch in batches:
                actual, expected = (losses(model, batch | {"input_ids": tokens}, device) for device in ("npu", "cpu"))
                assert expected[2] < expected[0] - 0.3, "the steps change too little to show a wrong gradient"
                assert actual == pytest.approx(expected, abs=0.02), config.model_type
        assert any(launch.kernel.startswith("aclnnFlashAttentionScoreGrad") for launch in launches)
