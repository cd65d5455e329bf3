"""Calls each meta that has landed in a file, and the package's fake, with plain and with symbolic sizes.

Run it with a generated package on the path and the file as its argument. It prints where the two differ.
"""

import json
import runpy
import sys
from types import SimpleNamespace

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_leaves

import npu_ops
from npu_ops.runtime.contracts.calls import Sample, samples
from npu_ops.testing.cases.drawing import draw_cases

NAMED = ("ScalarType", "MemoryFormat", "Layout")
CASES = 6

# A meta asks torch_npu for the SoC and for CANN's version. Here it gets those that the fakes assume for CPU tensors.
sys.modules["torch_npu.npu.utils"] = SimpleNamespace(
    get_soc_version=lambda: int(npu_ops.Env().soc), _is_gte_cann_version=npu_ops.Env().cann_at_least
)
library = torch.library.Library("npu", "FRAGMENT")
for op in npu_ops.OPS.values():
    if op.contract.vendor == "npu":
        library.define(op.contract.schema)
metas = runpy.run_path(sys.argv[1])


def outputs(overload, contract, case, is_symbolic):
    """Each output's dtype and sizes, with a symbolic size as its value for this call and whether it is still open."""
    mode = FakeTensorMode(shape_env=ShapeEnv(duck_shape=False))

    def made(declared, value):
        if isinstance(value, tuple):
            return [made(declared, item) for item in value]
        if isinstance(value, Sample):
            tensor = torch.empty_strided(value.shape, value.strides, dtype=getattr(torch, value.dtype))
            return mode.from_tensor(tensor, static_shapes=not is_symbolic)
        if declared.type.base == "Generator":
            return None
        return getattr(torch, value) if value and declared.type.base in NAMED else value

    def size(value):
        if isinstance(value, torch.SymInt):
            return int(value.node.hint), bool(value.node.expr.free_symbols)
        return value, False

    pairs = [(declared, made(declared, arg)) for declared, arg in zip(contract.inputs, case.args, strict=True)]
    with mode:
        results = overload(
            *(arg for declared, arg in pairs if not declared.keyword),
            **{declared.name: arg for declared, arg in pairs if declared.keyword},
        )
    return [
        (str(each.dtype), *map(size, each.shape)) if torch.is_tensor(each) else each for each in tree_leaves(results)
    ]


def agree(landed, fake):
    """The meta may leave a size open that the fake's domain has fixed, but not the other way round."""
    if not (isinstance(landed, tuple) and isinstance(fake, tuple)):
        return landed == fake
    if landed[0] != fake[0] or len(landed) != len(fake):
        return False
    return all(ours == theirs or ours == (theirs[0], True) for ours, theirs in zip(landed[1:], fake[1:], strict=True))


faults, compared = {}, {}
for name, op in npu_ops.OPS.items():
    if op.contract.vendor != "npu" or not torch._C._dispatch_has_kernel_for_dispatch_key(f"npu::{name}", "Meta"):
        continue
    packet, _, overload = name.partition(".")
    landed = getattr(getattr(torch.ops.npu, packet), overload or "default")
    cases = [case for case in draw_cases(op.contract, [npu_ops.Env()]) if case.valid and samples(case.args)]
    cases = cases[:: max(1, len(cases) // CASES)][:CASES]
    compared[name] = len(cases)
    for index, case in enumerate(cases):
        for is_symbolic in (False, True)[: 2 if index < CASES // 2 else 1]:
            fake = outputs(op.overload, op.contract, case, is_symbolic)
            try:
                ours = outputs(landed, op.contract, case, is_symbolic)
            except Exception as error:
                ours = [repr(error)]
            if len(ours) != len(fake) or not all(map(agree, ours, fake)):
                faults[name] = f"{case.args}: {ours} but the fake gives {fake}"[-500:]
print(json.dumps({"faults": faults, "compared": compared}))
