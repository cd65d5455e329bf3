"""Time per step of models on the simulator, against the same on the CPU. It runs under `opspec sim`, in any folder."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from measure import medians, row
from torch import nn

from opspec.sim import session

Step = Callable[[], object]


def training(model: nn.Module, x: torch.Tensor, y: torch.Tensor, optimizer: torch.optim.Optimizer) -> Step:
    loss_of = F.mse_loss if y.is_floating_point() else F.cross_entropy

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def mlp(device: str, *, batch: int, width: int, optimizer: Callable[..., torch.optim.Optimizer]) -> Step:
    layers = [nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)]
    model = nn.Sequential(*layers).to(device)
    x, y = torch.randn(batch, width).to(device), torch.randint(10, [batch]).to(device)
    return training(model, x, y, optimizer(model.parameters(), lr=1e-3))


class Block(nn.Module):
    """A transformer's block, whose time is not all in its matrix products."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv, self.up, self.down = (
            nn.Linear(width, 3 * width),
            nn.Linear(width, 4 * width),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        x = x + (torch.softmax(q @ k.mT / q.shape[-1] ** 0.5, -1) @ v).transpose(1, 2).flatten(2)
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * value)


def block(device: str) -> Step:
    model = Block(256).to(device)
    x, y = torch.randn(2, 8, 512, 256).to(device)
    return training(model, x, y, torch.optim.AdamW(model.parameters()))


def convolutions(device: str) -> Step:
    layers = [layer for _ in range(2) for layer in (nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())]
    model = nn.Sequential(*layers).to(device)
    x, y = torch.randn(2, 8, 32, 64, 64).to(device)
    return training(model, x, y, torch.optim.SGD(model.parameters(), lr=1e-3))


def elementwise(device: str) -> Step:
    x, y = torch.randn(2, 4096, 4096).to(device)
    return lambda: ((x * y + 1).relu() * torch.sigmoid(x)).sum().item()


# Each with its steps in a round, and its target.
WORK: dict[str, tuple[Callable[[str], Step], int, float]] = {
    "small MLP, SGD": (partial(mlp, batch=32, width=128, optimizer=torch.optim.SGD), 30, 2),
    "small MLP, Adam": (partial(mlp, batch=32, width=128, optimizer=torch.optim.Adam), 30, 2),
    "large MLP, Adam": (partial(mlp, batch=512, width=1536, optimizer=torch.optim.Adam), 1, 1.3),
    "transformer block, AdamW": (block, 1, 1.3),
    "convolutions, SGD": (convolutions, 1, 1.3),
    "elementwise, 64 MB tensors": (elementwise, 1, 1.3),
}


def timed(step: Step, count: int, clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(count):
        step()
    return (clock() - start) / count


def timed_idle(step: Step, count: int, clock: Callable[[], float]) -> float:
    """What torch_npu itself costs: no kernel is checked or computed."""
    with session.idle():
        return timed(step, count, clock)


def main(words: list[str]) -> None:
    """The words choose rows by a part of their names. With `--cpu-time`, all threads' time counts, and waiting none."""
    clock = time.process_time if "--cpu-time" in words else time.perf_counter
    chosen = [word for word in words if word != "--cpu-time"] or [""]
    for name, (make, count, target) in WORK.items():
        if any(word in name for word in chosen):
            work = {device: partial(timed, make(device), count, clock) for device in ("npu", "cpu")}
            if count > 1:
                work["idle"] = partial(timed_idle, make("npu"), count, clock)
            times = medians(work, 21 if count > 1 else 5)
            row(f"A step on the simulator, against the CPU: {name}", times["npu"], times["cpu"], target)
            if "idle" in times:
                row("The same with idle kernels", times["idle"], times["cpu"])


if __name__ == "__main__":
    main(sys.argv[1:])
