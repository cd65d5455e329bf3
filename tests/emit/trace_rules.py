"""Traces the ops r0, r1... with backed and unbacked sizes, and prints where that differs from plain sizes."""

import itertools
import json
import sys

import sympy
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

import npu_ops


def plain(op, n, m):
    try:
        return list(op(torch.empty(n, device="meta"), torch.empty(m, device="meta")).shape)
    except RuntimeError:
        return None


def traced(op, backed, hints):
    """A function that gives the traced shape for sizes, or None where a guard or an assertion fails."""
    env = ShapeEnv(duck_shape=False)
    mode = FakeTensorMode(shape_env=env)
    context = StatelessSymbolicContext([DimDynamic.DYNAMIC])
    tensors = [mode.from_tensor(torch.empty(hint), symbolic_context=context) for hint in hints]
    with mode:
        for index in () if backed else (0, 1):
            size = env.create_unbacked_symint()
            torch._check(size >= 0)
            tensors[index] = torch.empty(size)
        symbols = [tensor.shape[0].node.expr for tensor in tensors]
        shape = [
            size.node._expr if isinstance(size, torch.SymInt) else sympy.Integer(size) for size in op(*tensors).shape
        ]
    conditions = [guard.expr for guard in env.guards]
    conditions += [each.expr for group in env.deferred_runtime_asserts.values() for each in group]

    def at(*sizes):
        def value(formula):
            return sympy_interp(PythonReferenceAnalysis, dict(zip(symbols, sizes, strict=True)), formula)

        return list(map(value, shape)) if all(map(value, conditions)) else None

    return at


faults = {}
for name, rule in json.loads(sys.argv[1]).items():
    op = npu_ops.OPS[name].overload
    hints = next(pair for pair in [(6, 4), (6, 6), (4, 6)] if plain(op, *pair))
    for backed in (True, False):
        try:
            at = traced(op, backed, hints)
            for n, m in itertools.product((2, 3, 4, 6, 9) if backed else (0, 1, 2, 3, 4, 6, 9), repeat=2):
                # As in ATen, an unbacked 1 is not broadcast against another unbacked size.
                excused = "broadcast" in rule and n == 1 and at(n, m) is None
                assert excused or at(n, m) == plain(op, n, m), f"{n, m} gives {at(n, m)}, not {plain(op, n, m)}"
        except Exception as error:
            faults[f"{rule}, {'backed' if backed else 'unbacked'}"] = repr(error)[:200]
print(json.dumps(faults))
