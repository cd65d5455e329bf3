"""Holds the launches that the simulator recorded to those that the contract predicts."""

from __future__ import annotations

import cmath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ....runtime.contracts.kernel import Kernel, Param
from ....runtime.contracts.plan import Plan, PlannedLaunch
from ....runtime.contracts.rules import DEVICE_SETTING, is_bool, is_integral
from ....runtime.contracts.signature import Argument, items_of
from ....runtime.contracts.tensor import Number, Tensor
from ....runtime.contracts.unpredicted import UNPREDICTED, is_predicted
from ....target.dtypes import DTYPES
from ..common.form import FormUnderTest, Values
from ..common.recorded import (
    RecordedLaunch,
    RecordedTensor,
    is_recorded_scalar,
    is_recorded_tensor,
    names_by_storage,
    storage,
)
from ..common.tensors import effective_strides, named_tensors
from ..results import Failure, ProblemKind


def hold_to_plan(form: FormUnderTest, plan: Plan, seen: list[RecordedLaunch], given: Values, results: Values) -> None:
    """Casts and other ATen calls launch kernels of their own, so the plan need only be a subsequence."""
    owners = names_by_storage(given, results)
    # A workspace is recorded by where it starts, which need not be where its storage does.
    for name, tensor in named_tensors(given):
        if storage(tensor) and tensor.storage_offset():
            owners.setdefault(tensor.data_ptr(), []).append(name)
    remaining = iter(seen)
    for planned in plan.launches:
        name = planned.kernel.name
        faults = []
        for launch in remaining:
            if launch.kernel == name:
                fault = _first_fault(planned, launch, owners, with_strides=form.contract.reads_strides)
                if fault is None:
                    break
                faults.append(fault)
        else:
            if faults:
                raise Failure(ProblemKind.LAUNCH, f"{name} gets {faults[0]}")
            route = f"the contract launches {name} on the {plan.route} route ({plan.why})"
            launched = ", ".join(launch.kernel for launch in seen) or "nothing"
            raise Failure(ProblemKind.ROUTE, f"{route}; the device launches {launched}")
    # An op of ATen's may launch one of the op's own kernels, and so may the steps after the plan has stopped.
    is_whole = not (plan.unknown_after or plan.aten_calls or plan.handed_to_aten)
    if is_whole and (stray := unplanned(form, plan, seen)):
        raise Failure(
            ProblemKind.ROUTE, f"the device launches {stray}, which the contract's {plan.route} route does not"
        )


def unplanned(
    form: FormUnderTest, plan: Plan, seen: list[RecordedLaunch], key: Callable[[str], str] = str
) -> str | None:
    """One of the op's own aclnn kernels that ran although the plan lacks it. Names with one `key` count as one."""
    own = {key(kernel.name) for kernel in form.contract.kernels if kernel.is_aclnn}
    own -= {key(launch.kernel.name) for launch in plan.launches}
    return next((launch.kernel for launch in seen if key(launch.kernel) in own), None)


def _first_fault(
    planned: PlannedLaunch, launch: RecordedLaunch, owners: dict[int, list[str]], *, with_strides: bool
) -> str | None:
    kernel, slots = planned.kernel, launch.args
    if kernel.is_aclnn and len(slots) == len(kernel.params):
        # Two ops that launch an undeclared kernel may each have their own names for its slots.
        slots = dict(zip((param.name for param in kernel.params), slots.values(), strict=True))
    for param in kernel.params:
        want, got = planned.args[param.name], slots.get(param.name)
        # A kernel that reports a size gets a contiguous copy of a target with gaps.
        if _Slot(kernel, param, owners, with_strides and param.name not in planned.resized).fits(want, got):
            continue
        found, wanted = str(got), repr(want)
        if is_recorded_tensor(got) and got.address in owners:
            found += f" (the memory of {owners[got.address][0]})"
        if isinstance(want, Tensor) and want.label:
            wanted = f"{want.label}, {wanted}"
        if isinstance(want, Tensor) and with_strides:
            wanted += f" with the strides {list(want.strides)}"
        return f"{found} as {param.name}; the contract says {wanted}"
    workspace = planned.workspace
    if workspace is not None and workspace.origin and workspace.numel():
        used = owners.get(launch.workspace, ["a new tensor"])
        if workspace.origin not in used:
            return f"{used[0]} as its workspace; the contract says {workspace.label}"
    return None


@dataclass(frozen=True)
class _Slot:
    """One parameter of a kernel, which decides how a planned argument looks when it is recorded."""

    kernel: Kernel
    param: Param
    owners: dict[int, list[str]]
    with_strides: bool  # whether the op's rules read strides, so that a wrong one could take it another way

    def fits(self, want: Argument, got: object) -> bool:
        if want is DEVICE_SETTING or want is UNPREDICTED:
            return True
        if want == () and self.param.type == "Tensor[]" and self.kernel.is_aclnn:
            return got is None  # torch_npu makes no aclTensorList of an empty list
        if isinstance(want, tuple):
            return isinstance(got, tuple) and len(want) == len(got) and all(map(self.fits, want, got))
        if want is None:
            return got in (None, "undefined")
        if got is None:
            return isinstance(want, Tensor) and _agree(want.shape, (0,))
        if isinstance(want, Tensor):
            return is_recorded_tensor(got) and self._tensor_fits(want, got)
        if self.param.type == "dtype" and isinstance(want, str) and want in DTYPES:
            return got == DTYPES[want].acl
        value = got.value if is_recorded_scalar(got) else got
        is_single_precision = self.param.type in ("float", "float[]") or not self.kernel.is_aclnn
        return want == value or _close(want, value, 1e-6 if is_single_precision else 0.0)

    def _tensor_fits(self, want: Tensor, got: RecordedTensor) -> bool:
        if got.value is not None and want.value is not None:
            items = items_of(want.value)
            if is_bool(want.dtype):
                items = tuple(item if item is UNPREDICTED else bool(item) for item in items)
            elif is_integral(want.dtype):
                items = tuple(int(item) if isinstance(item, float) and cmath.isfinite(item) else item for item in items)
            return len(items) == len(got.value) and all(map(partial(_close, tolerance=1e-2), items, got.value))
        if got.dtype != (want.wrapped or DTYPES[want.dtype].acl):
            return False
        # OpCommand gives a 0-dim tensor an axis, and a 4-bit dtype has more elements than its storage.
        has_added_axis = (
            not self.kernel.is_aclnn and is_predicted(*want.shape) and {got.shape, want.shape} == {(), (1,)}
        )
        if not _agree(want.shape, got.shape) and want.wrapped is None and not has_added_axis:
            return False
        is_passed_as_it_is = self.kernel.is_aclnn and want.origin and want.wrapped is None and want.format == "ND"
        if self.with_strides and is_passed_as_it_is and 0 not in got.shape:
            predicted, recorded = (effective_strides(got.shape, strides) for strides in (want.strides, got.strides))
            if not _agree(predicted, recorded):
                return False
        # OpCommand passes a contiguous copy of a view, so an address that belongs to no argument may be right.
        return want.origin is None or got.address not in self.owners or want.origin in self.owners[got.address]


def _agree(predicted: Sequence[object], recorded: Sequence[int]) -> bool:
    pairs = zip(predicted, recorded, strict=False)
    return len(predicted) == len(recorded) and all(want is UNPREDICTED or want == got for want, got in pairs)


def _close(a: object, b: object, tolerance: float) -> bool:
    if a is UNPREDICTED:
        return True
    if not isinstance(a, Number) or not isinstance(b, Number):
        return False
    return (cmath.isnan(a) and cmath.isnan(b)) or cmath.isclose(a, b, rel_tol=tolerance)
