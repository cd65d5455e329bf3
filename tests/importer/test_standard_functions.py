"""The standard functions, run as the Python that they are a subset of, against torch and C's arithmetic."""

import itertools
import math

import pytest
import torch
import yaml

from opspec.project import STANDARD
from opspec.runtime.contracts import rules as _rules


def require(condition, message):
    if not condition:
        raise RuntimeError(message)


STD = {"require": require, "wrap_dim": _rules.wrap_dim, "ceil_div": _rules.ceil_div}
STD |= {"is_floating": lambda number: isinstance(number, float)}
for path in (STANDARD / "functions").glob("*.yaml"):
    exec("from __future__ import annotations\n" + yaml.safe_load(path.read_text())["functions"], STD)
SHAPES = [list(shape) for rank in range(4) for shape in itertools.product((0, 1, 3), repeat=rank)]


def outcome(function, *args):
    try:
        result = function(*args)
    except (RuntimeError, IndexError):
        return "raises"
    return list(getattr(result, "shape", result))


@pytest.mark.parametrize(
    ("name", "truth", "others"),
    [
        ("broadcast", lambda x, other: x + torch.ones(other), [(shape,) for shape in SHAPES]),
        ("reduce_shape", torch.sum, list(itertools.product([[], [0], [-1], [1], [0, 2], [-4]], [False, True]))),
        ("repeated_shape", lambda x, repeats: x.repeat(repeats), [([2],), ([2, 0],), ([1, 2, 3, 4],)]),
        ("diag_shape", torch.diag, [(offset,) for offset in range(-4, 5)]),
    ],
)
def test_shapes_are_torchs(name, truth, others):
    for shape, rest in itertools.product(SHAPES, others):
        assert outcome(STD[name], shape, *rest) == outcome(truth, torch.ones(shape), *rest), (shape, rest)


def test_division_is_cs():
    for a, b in itertools.product(range(-7, 8), (-3, -2, -1, 1, 2, 3)):
        assert (STD["trunc_div"](a, b), STD["trunc_mod"](a, b)) == (int(a / b), math.fmod(a, b))


def test_truncating_is_cs():
    for value in (-2.5, -0.4, 0.0, 7.9, 2.0**52 - 0.5, -1e300, math.inf):
        assert STD["truncated"](value) == math.modf(value)[1]


def test_a_negated_scalar_keeps_its_kind():
    assert [repr(STD["negated_scalar"](value)) for value in (2, 2.0, True)] == ["-2", "-2.0", "-1"]


def test_pooled_sizes_are_torchs():
    for size, window, pad, stride, dilation, ceil_mode in itertools.product(
        (5, 6, 9), (1, 2, 3), (0, 1), (1, 2, 4), (1, 2), (False, True)
    ):
        if pad <= window // 2:
            pooled = torch.max_pool1d(torch.ones(1, size), window, stride, pad, dilation, ceil_mode)
            assert STD["pooled_size"](size, window, pad, stride, dilation, ceil_mode) == pooled.shape[1]
