"""Traces each op, and its gradients, with an unbacked leading size. Prints what fails or gives another shape."""

import json

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_leaves

import npu_ops
from npu_ops.runtime.contracts.calls import Sample, samples
from npu_ops.runtime.contracts.results import tensors_of
from npu_ops.testing.cases.drawing import draw_cases

NAMED = ("ScalarType", "MemoryFormat", "Layout")


def trace(op, case):
    rows = samples(case.args)[0].shape[0]
    expected = op.contract.infer(case.env, case.args)
    given = list(case.args)
    if op.contract.kind == "out":  # ATen cannot resize a tensor to an unbacked size either
        given[-len(expected) :] = [Sample(output.shape, output.dtype) for output in expected]
    env = ShapeEnv()
    with FakeTensorMode(shape_env=env), torch.set_grad_enabled(bool(op.gradients)):
        unbacked = env.create_unbacked_symint()
        torch._check(unbacked >= 0)
        symbol = unbacked.node.expr

        def made(input, value):
            if isinstance(value, tuple):
                return [made(input, item) for item in value]
            if isinstance(value, Sample):
                shape = [unbacked if axis == 0 and size == rows else size for axis, size in enumerate(value.shape)]
                tensor = torch.empty(shape, dtype=getattr(torch, value.dtype))
                wanted = input.name in op.gradients and op.contract.kind == "functional"
                return tensor.requires_grad_(value.requires_grad or (wanted and tensor.is_floating_point()))
            if input.type.base == "Generator":
                return None
            return getattr(torch, value) if value and input.type.base in NAMED else value

        pairs = [(input, made(input, arg)) for input, arg in zip(op.contract.inputs, given, strict=True)]
        args = [arg for input, arg in pairs if not input.keyword]
        results = op.overload(*args, **{input.name: arg for input, arg in pairs if input.keyword})
        results = tensors_in([args[0] if results is None and expected else results])
        for result in results if op.gradients else ():
            if result.requires_grad:
                leaves = tensors_in([arg for input, arg in pairs if input.name in op.gradients])
                leaves = [leaf for leaf in leaves if leaf.requires_grad]
                torch.autograd.grad(result, leaves, torch.empty_like(result), retain_graph=True, allow_unused=True)

    def value(size):
        return int(size.node.expr.subs(symbol, rows)) if isinstance(size, torch.SymInt) else size

    described = [output for each in expected for output in tensors_of(each)]
    for result, output in zip(results, described, strict=True):
        assert result.ndim == len(output.shape)
        closed = [axis for axis in range(result.ndim) if axis not in output.open_axes]
        assert [value(result.shape[axis]) for axis in closed] == [output.shape[axis] for axis in closed], result.shape


def is_valid_when_contiguous(op, case):
    """`trace` makes contiguous tensors, and a packed weight may have to be transposed."""

    def contiguous(value):
        if isinstance(value, tuple):
            return tuple(map(contiguous, value))
        return Sample(value.shape, value.dtype) if isinstance(value, Sample) and not value.is_contiguous() else value

    try:
        op.contract.infer(case.env, contiguous(tuple(case.args)))
    except npu_ops.ContractError:
        return False
    return True


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


faults, traced = {}, 0
for name, op in npu_ops.OPS.items():
    if op.contract.kind == "out" and op.contract.value_sizes:
        continue  # its target would have to take an unbacked size
    cases = [case for case in draw_cases(op.contract, [npu_ops.Env()]) if case.valid and samples(case.args)]
    cases = [case for case in cases if samples(case.args)[0].shape[:1] > (1,)]
    cases = [case for case in cases if is_valid_when_contiguous(op, case)]
    assert cases, name
    for case in sorted(cases, key=lambda case: (case.degeneracy, -len(samples(case.args))))[:3]:
        try:
            trace(op, case)
            traced += 1
        except npu_ops.ContractError as error:
            if "is not supported" not in str(error):  # a mode that the backward op leaves out
                raise
        except Exception as error:
            faults[name] = f"{case.args}: {error!r}"[:300]
print(json.dumps({"faults": faults, "traced": traced}))
