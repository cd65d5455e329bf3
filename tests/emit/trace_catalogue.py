"""Traces each op, and its gradients, with an unbacked leading size. Prints what fails or gives another shape."""

import json

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import npu_ops
from npu_ops.runtime.contracts.calls import Sample, samples
from npu_ops.testing.cases.drawing import draw_cases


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
            return getattr(torch, value) if value and input.type.base == "ScalarType" else value

        pairs = [(input, made(input, arg)) for input, arg in zip(op.contract.inputs, given, strict=True)]
        args = [arg for input, arg in pairs if not input.keyword]
        results = op.overload(*args, **{input.name: arg for input, arg in pairs if input.keyword})
        results = results if isinstance(results, tuple) else (results,)
        for result in results if op.gradients else ():
            if result is not None and result.requires_grad:
                leaves = [arg for input, arg in pairs if input.name in op.gradients and arg is not None]
                torch.autograd.grad(result, leaves, torch.empty_like(result), retain_graph=True, allow_unused=True)

    def value(size):
        return int(size.node.expr.subs(symbol, rows)) if isinstance(size, torch.SymInt) else size

    found = [None if result is None else tuple(map(value, result.shape)) for result in results]
    assert found == [output and output.shape for output in expected], found


faults, traced = {}, 0
for name, op in npu_ops.OPS.items():
    cases = [case for case in draw_cases(op.contract, [npu_ops.Env()]) if case.valid and samples(case.args)[0].ndim]
    cases = [case for case in cases if samples(case.args)[0].shape[0] > 1]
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
