"""Everyday torch code, as functions of two 4x6 tensors, that the standard kernels must cover."""

import multiprocessing

import torch
import torch._dynamo  # Optimizers import it, which would cost each child a second.
import torch.nn.functional as F

from opspec.sim import session
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE, Soc


def in_place(name, *args, **kwargs):
    def run(x, y):
        return getattr(x.clone(), name)(*(y if arg is Ellipsis else arg for arg in args), **kwargs)

    return run


def assign(x, y):
    x = x.clone()
    x[1:3, ::2] = y[:2, 3:]
    x[0] = 7
    x.t()[1].copy_(y[:, 0])
    x[:, 2:4] += 1
    return x


def gradients(loss):
    def run(x, y):
        x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
        return torch.cat(torch.autograd.grad(loss(x, y), [x, y]))

    return run


def sgd(foreach):
    def run(x, y):
        weight = torch.nn.Parameter(x.clone())
        optimizer = torch.optim.SGD([weight], lr=0.1, momentum=0.9, weight_decay=0.01, foreach=foreach)
        for _ in range(2):
            optimizer.zero_grad()
            (weight * weight * y).sum().backward()
            optimizer.step()
        return weight.detach()

    return run


def random(x, y):
    torch.manual_seed(1)
    normal, uniform = (torch.empty(20_000, device=x.device) for _ in range(2))
    normal, uniform = normal.normal_(3, 2).cpu(), uniform.uniform_(1, 5).cpu()
    moments = torch.stack([normal.mean(), normal.std(), uniform.min(), uniform.max()]).round()
    first, second = (torch.randn(4, device=x.device) for _ in range(2))
    return moments + torch.equal(first, second)


def transformer(x, y):
    generator = torch.Generator().manual_seed(0)
    weights = [(torch.randn(6, 6, generator=generator) / 3).to(x.device).requires_grad_() for _ in range(5)]
    bias = torch.zeros(6, device=x.device, requires_grad=True)
    optimizer = torch.optim.SGD([*weights, bias], lr=0.1)
    x, y, losses = x.view(2, 2, 6), y.view(2, 2, 6), []
    for _ in range(3):
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5)
        q, k, v = (F.linear(normed, weight).view(2, 2, 2, 3).transpose(1, 2) for weight in weights[:3])
        hidden = x + (torch.softmax(q @ k.transpose(-1, -2) / 3**0.5, -1) @ v).transpose(1, 2).reshape(2, 2, 6)
        loss = F.mse_loss(hidden + F.linear(F.silu(F.linear(hidden, weights[3], bias)), weights[4]), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


# These run by aclnn and by aclop.
BASIC = {
    "clone": lambda x, y: x.clone(),
    "transpose": lambda x, y: x.t().contiguous(),
    "permute": lambda x, y: x.view(2, 2, 2, 3).permute(3, 1, 0, 2).contiguous(),
    "slice": lambda x, y: x[1:3, 2:5].contiguous(),
    "rows": lambda x, y: x[1:3] + y[2:],
    "step": lambda x, y: x[:, 1::2].contiguous(),
    "select": lambda x, y: x[:, 2].contiguous(),
    "slice of transpose": lambda x, y: x.t()[1:, 1:3] * 2,
    "as_strided": lambda x, y: x.as_strided((3, 3), (2, 5), 1).contiguous(),
    "expand": lambda x, y: x[:1].expand(3, 4, 6).contiguous(),
    "broadcast copy": lambda x, y: x.clone().copy_(y[0]),
    "repeat": lambda x, y: x.repeat(2, 1, 2),
    "assign": assign,
    "half": lambda x, y: x.half(),
    "long": lambda x, y: (x * 4).long(),
    "bool": lambda x, y: x.int().bool(),
    "casting copy": lambda x, y: x.half().copy_(y),
    "zeros": lambda x, y: torch.zeros(2, 3, device=x.device),
    "ones": lambda x, y: torch.ones(2, 3, device=x.device),
    "full": lambda x, y: torch.full((2, 3), 2.5, device=x.device),
    "like": lambda x, y: torch.ones_like(x) + torch.zeros_like(x),
    "fill_": in_place("fill_", 3),
    "fill_ tensor": lambda x, y: x.clone().fill_(y[0, 0]),
    "zero_": in_place("zero_"),
    "add alpha": lambda x, y: torch.add(x, y, alpha=2),
    "sub alpha": lambda x, y: torch.sub(x, y, alpha=2),
    "add_ alpha": in_place("add_", ..., alpha=2),
    "mixed dtypes": lambda x, y: x.half() * y + y[0],
    "scalar first": lambda x, y: (2 - x) + (2 / x) + 2**x,
    "cat": lambda x, y: torch.cat([x, y[:, :2], x], -1),
    "stack": lambda x, y: torch.stack([x, y], 1),
    "chunk": lambda x, y: torch.cat(x.chunk(2, -1)[::-1], -1),
    "sum": lambda x, y: x.sum(),
    "sum axis": lambda x, y: x.sum(0, keepdim=True),
    "sum dtype": lambda x, y: x.half().sum(-1, dtype=torch.float32),
    "mean": lambda x, y: x.mean(),
    "mean axis": lambda x, y: x.mean(-1),
    "empty": lambda x, y: x[:0] + 1,
    "autograd": gradients(lambda x, y: ((x * y).sin() + x.exp() / y.sqrt() - x[:, :1] ** 2).mean(0).sum()),
    "sgd": sgd(foreach=False),
}
for name in ("add", "sub", "mul", "div", "pow"):
    BASIC[name] = lambda x, y, name=name: getattr(x, name)(y)
    BASIC[f"{name} scalar"] = lambda x, y, name=name: getattr(x, name)(1.5)
    BASIC[f"{name}_"] = in_place(f"{name}_", ...)
    BASIC[f"{name}_ scalar"] = in_place(f"{name}_", 1.5)
for name in ("neg", "sqrt", "rsqrt", "exp", "sin", "cos", "reciprocal"):
    BASIC[name] = lambda x, y, name=name: getattr(x, name)()
    BASIC[f"{name}_"] = in_place(f"{name}_")

ACLNN_ONLY = {
    # By aclop, torch_npu scales the wrong operand here.
    "scalar plus scaled": lambda x, y: torch.add(torch.tensor(2.0), x, alpha=3),
    "mm": lambda x, y: x.mm(y.t()),
    "bmm": lambda x, y: x.view(2, 2, 6).bmm(y.view(2, 6, 2)),
    "addmm": lambda x, y: torch.addmm(y[0, :4], x, y.t(), beta=2, alpha=3),
    "matmul": gradients(lambda x, y: (x.view(2, 2, 6) @ y.t()).sum()),
    "softmax": gradients(lambda x, y: (x.softmax(0) * y).sum()),
    "gelu": gradients(lambda x, y: (F.gelu(x - 1, approximate="tanh") * y).sum()),
    "silu": gradients(lambda x, y: (F.silu(x - 1) * y).sum()),
    "relu": gradients(lambda x, y: (F.relu(x - 1) * y).sum()),
    "relu_": lambda x, y: (x - 1).relu_(),
    "mse_loss": gradients(lambda x, y: F.mse_loss(x, y) + F.mse_loss(x, y, reduction="sum")),
    "isfinite": lambda x, y: (x / (x > 1)).isfinite(),
    "masks": lambda x, y: torch.where((x > 1) & ~(y > 1) | (x > y), x, y).masked_fill(x < 0.7, 0),
    "masked_select": lambda x, y: x.masked_select(y > 1),
    "extremes": lambda x, y: torch.stack([x.min(), x.max(), (x - 1).abs().ceil().sum()]),
    "all and any": lambda x, y: torch.stack([(x > 1).all(), (x > 1).any()]),
    "equal": lambda x, y: torch.tensor([torch.equal(x, y), torch.equal(x, x)]),
    "print": lambda x, y: torch.tensor(list(str(x)[:150].encode())),
    "arange": lambda x, y: torch.arange(1, 9, 2, device=x.device) + torch.arange(0, 2, 0.5, device=x.device),
    "log and tanh": lambda x, y: x.log() + y.tanh() + x.sigmoid(),
    "foreach sgd": sgd(foreach=True),
    "random": random,
    "transformer": transformer,
}
for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    ACLNN_ONLY[name] = lambda x, y, name=name: getattr(x.int(), name)(y.int())
    ACLNN_ONLY[f"{name} scalar"] = lambda x, y, name=name: getattr(x.int(), name)(1)


def compare(env):
    """Print how many cases equal the CPU's results on `env`, and why each of the others does not."""
    session.configure(env)
    torch.manual_seed(0)
    x, y = torch.rand(2, 4, 6) + 0.5
    cases, equal = BASIC if env.jit else BASIC | ACLNN_ONLY, 0
    for name, case in cases.items():
        try:
            with session.record():
                actual = case(x.npu(), y.npu())
            torch.testing.assert_close(actual.cpu(), case(x, y))
            equal += 1
        except (AssertionError, RuntimeError) as error:
            print(f"{name}: {error}")
    print(f"{env.soc}, jit {env.jit}: {'all' if equal == len(cases) else equal} equal", flush=True)


if __name__ == "__main__":
    for soc in REPRESENTATIVE.values():
        for jit in [False] if soc == Soc.Ascend950 else [False, True]:
            child = multiprocessing.get_context("fork").Process(target=compare, args=[Env(soc, jit)])
            child.start()
            child.join()
