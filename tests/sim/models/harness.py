"""What the models' tests are written with. `conftest.py` runs each test marked `launches` on a simulated device."""

import importlib
import zlib
from dataclasses import dataclass

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

from opspec.target.env import Env
from opspec.target.socs import find_soc

TESTED = set()  # every kernel that a test of an imported module must launch


class _Vendor:
    """torch_npu, which only the simulated process can import."""

    def __getattr__(self, name):
        if name.startswith("__") or name.startswith("_pytest") or name == "pytestmark":
            raise AttributeError(name)
        return getattr(importlib.import_module("torch_npu"), name)


torch_npu = _Vendor()


def launches(kernels, *, soc="A2", jit=False, hide="", cann=Env.cann):
    """The test runs on this device, and fails unless it launches each of `kernels`. Names are separated by spaces."""
    TESTED.update(kernels.split())
    return pytest.mark.launches(frozenset(kernels.split()), Env(find_soc(soc), jit, frozenset(hide.split()), cann))


def randn(*shape, dtype=torch.float32, seed=None):
    """Each call gives other values, and each run the same, whichever files are collected."""
    return torch.randn(shape, generator=_generator(seed)).to(dtype)


def rand(*shape, low=0.0, high=1.0, dtype=torch.float32, seed=None):
    return (low + (high - low) * torch.rand(shape, generator=_generator(seed))).to(dtype)


def randint(low, high, *shape, dtype=torch.int64, seed=None):
    return torch.randint(low, high, shape, generator=_generator(seed)).to(dtype)


def _generator(seed):
    return torch.default_generator if seed is None else torch.Generator().manual_seed(seed)


def reseed(name):
    torch.default_generator.manual_seed(zlib.crc32(name.encode()))


def to_npu(value):
    """A copy on the device of each tensor in `value`."""
    return tree_map(lambda leaf: leaf.detach().npu() if isinstance(leaf, torch.Tensor) else leaf, value)


def to_cpu(value):
    return tree_map(lambda leaf: leaf.detach().cpu().clone() if isinstance(leaf, torch.Tensor) else leaf, value)


def check(function, *args, oracle=None, grad=False, **closeness):
    """`function` on the device must give what `oracle` does on the CPU; by default, `function` itself.

    With `grad`, the gradients of the floating inputs must agree too. `closeness` goes to `assert_close`.
    """
    actual = _evaluate(function, to_npu(args), grad)
    expected = _evaluate(oracle or function, to_cpu(args), grad)
    assert tree_leaves(expected[0]) not in ([], [None]), "the oracle gives nothing to compare"
    torch.testing.assert_close(to_cpu(actual), to_cpu(expected), **closeness)


def _evaluate(function, args, grad):
    if not grad:
        return (function(*args),)
    inputs = [leaf.requires_grad_() for leaf in tree_leaves(args) if _is_differentiable(leaf)]
    result = function(*args)
    outputs = [leaf for leaf in tree_leaves(result) if _is_differentiable(leaf) and leaf.requires_grad]
    weights = [randn(*out.shape, dtype=out.dtype, seed=index).to(out.device) for index, out in enumerate(outputs)]
    return result, torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def _is_differentiable(value):
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


@dataclass
class _Case:
    function: object
    args: tuple
    options: dict


def case(kernels, function, *args, soc="A2", jit=False, hide="", cann=Env.cann, **options):
    """A row for `table`: `check(function, *args, **options)` must pass, and launch `kernels`."""
    mark = launches(kernels, soc=soc, jit=jit, hide=hide, cann=cann)
    return pytest.param(_Case(function, args, options), marks=mark, id="+".join(kernels.split()))


def table(*cases):
    """A test for each `case`. Assign it to a name that starts with `test_`."""

    @pytest.mark.parametrize("row", cases)
    def test(row):
        check(row.function, *row.args, **row.options)

    return test
