"""Trains a small transformer block on the CPU and on the NPU, and checks that the losses match.

    opspec sim -- python examples/train_block.py

On the CPU the ops are their references; on the NPU they are the generated C++.
"""

import copy

import torch
import torch.nn.functional as F
from torch import nn

import npu_ops  # noqa: F401  (registers torch.ops.npu_ops)

ops = torch.ops.npu_ops

WIDTH, HEADS, LENGTH, BATCH = 32, 2, 6, 4
STEPS, LEARNING_RATE = 8, 0.5


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH))
        self.gammas = nn.ParameterList(torch.ones(WIDTH) for _ in range(2))
        self.betas = nn.ParameterList(torch.zeros(WIDTH) for _ in range(2))
        # The frequencies are learnt, so the gradient has to flow through rotary's cos and sin.
        self.frequencies = nn.Parameter(torch.logspace(0, -2, WIDTH // HEADS // 2))

    def attend(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3 * HEADS, -1)).transpose(1, 2).chunk(3, 1)
        angles = torch.arange(x.shape[1], dtype=x.dtype, device=x.device)[:, None] * self.frequencies
        angles = torch.cat([angles, angles], -1)[None, None]
        cos, sin = angles.cos(), angles.sin()
        q, k = ops.npu_rotary_mul(q, cos, sin), ops.npu_rotary_mul(k, cos, sin)
        weights = torch.softmax(q @ k.mT * (WIDTH // HEADS) ** -0.5, -1)
        return self.projection((weights @ v).transpose(1, 2).flatten(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        _, _, x = ops.npu_deep_norm(x, self.attend(x), self.betas[0], self.gammas[0], alpha=1.2)
        y, _, _, _ = ops.npu_add_layer_norm(x, self.mlp(x), self.gammas[1], self.betas[1])
        return y


def train(block: Block, x: torch.Tensor, target: torch.Tensor, device: str) -> list[float]:
    """The loss at each step of gradient descent on a copy of the block."""
    block, x, target = copy.deepcopy(block).to(device), x.to(device), target.to(device)
    losses = []
    for _ in range(STEPS):
        block.zero_grad()
        loss = F.mse_loss(block(x), target)
        loss.backward()
        with torch.no_grad():
            for parameter in block.parameters():
                parameter -= LEARNING_RATE * parameter.grad
        losses.append(loss.item())
    return losses


def main() -> None:
    if not hasattr(torch, "npu"):
        raise SystemExit("This needs torch_npu. With no NPU, run it under `opspec sim`.")
    torch.manual_seed(0)
    block, x = Block(), torch.randn(BATCH, LENGTH, WIDTH)
    target = x.roll(1, 1)  # Each position must give the token before it.
    on_cpu, on_npu = (train(block, x, target, device) for device in ("cpu", "npu"))
    print("step       cpu       npu")
    for step, (cpu_loss, npu_loss) in enumerate(zip(on_cpu, on_npu, strict=True)):
        print(f"{step:4}  {cpu_loss:.6f}  {npu_loss:.6f}")
    torch.testing.assert_close(on_npu, on_cpu, rtol=1e-4, atol=0)
    print("The losses match.")


if __name__ == "__main__":
    main()
