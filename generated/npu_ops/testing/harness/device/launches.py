"""Holds the launches that the simulator recorded to those that the contract predicts."""

from __future__ import annotations

import cmath
from typing import Any

from ....runtime.contracts.kernel import Kernel, Param
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.rules import DEVICE_SETTING
from ....target.dtypes import DTYPES
from ..common.devices import storage
from ..common.form import FormUnderTest, Values
from ..common.tensors import flat
from ..results import Failure, Rule


def hold_to_plan(form: FormUnderTest, plan: Plan, seen: list[Any], given: Values, results: Values) -> None:
    """Casts and other ATen calls launch kernels of their own, so the plan need only be a subsequence."""
    owners = names_by_storage(given, results)
    position = 0
    for planned in plan.launches:
        kernel, args = planned.kernel, planned.args
        faults = []
        for index in range(position, len(seen)):
            if seen[index].kernel == kernel.name:
                slots = seen[index].args
                if kernel.is_aclnn and len(slots) == len(kernel.params):
                    # Two ops that launch an undeclared kernel may each have their own names for its slots.
                    slots = dict(zip((param.name for param in kernel.params), slots.values(), strict=True))
                found = (_fault(kernel, param, args[param.name], slots, owners) for param in kernel.params)
                faults.append(next(filter(None, found), None))
                if faults[-1] is None:
                    position = index + 1
                    break
        else:
            if faults:
                raise Failure(Rule.LAUNCH, f"{kernel.name} gets {faults[0]}")
            route = f"the contract launches {kernel.name} on the {plan.route} route ({plan.why})"
            raise Failure(Rule.ROUTE, f"{route}; the device launches {', '.join(x.kernel for x in seen) or 'nothing'}")
    if stray := unplanned(form, plan, seen):
        raise Failure(Rule.ROUTE, f"the device launches {stray}, which the contract's {plan.route} route does not")


def unplanned(form: FormUnderTest, plan: Plan, seen: list[Any]) -> str | None:
    """One of the op's own aclnn kernels that ran although the plan lacks it."""
    own = {kernel.name for kernel in form.contract.kernels if kernel.is_aclnn}
    own -= {launch.kernel.name for launch in plan.launches}
    return next((launch.kernel for launch in seen if launch.kernel in own), None)


def names_by_storage(*groups: Values) -> dict[int, list[str]]:
    owners: dict[int, list[str]] = {}
    for values in groups:
        for name, value in values.items():
            for index, tensor in enumerate(flat(value)):
                owners.setdefault(storage(tensor), []).append(f"{name}[{index}]" if isinstance(value, list) else name)
    owners.pop(0, None)
    return owners


def _fault(kernel: Kernel, param: Param, planned: Any, seen: Values, owners: dict[int, list[str]]) -> str | None:
    aclnn = kernel.is_aclnn

    def fits(want: Any, got: Any) -> bool:
        if want is DEVICE_SETTING:
            return True
        if want == () and param.type == "Tensor[]" and aclnn:
            return got is None  # torch_npu makes no aclTensorList of an empty list
        if isinstance(want, tuple):
            return isinstance(got, tuple) and len(want) == len(got) and all(map(fits, want, got))
        if want is None or got is None:
            return (want is None or getattr(want, "shape", None) == (0,)) and got in (None, "undefined")
        if hasattr(want, "origin"):
            return hasattr(got, "address") and _tensor_fits(want, got, owners, aclnn)
        if param.type == "dtype":
            return bool(got == (DTYPES[want].acl if want in DTYPES else want))
        got = getattr(got, "value", got)
        single = param.type in ("float", "float[]") or not aclnn
        return bool(want == got or (not isinstance(want, str) and _close(want, got, 1e-6 if single else 0.0)))

    got: Any = seen.get(param.name)
    if fits(planned, got):
        return None
    memory = f" (the memory of {owners[got.address][0]})" if getattr(got, "address", 0) in owners else ""
    label = f"{planned.label}, " if getattr(planned, "label", "") else ""
    return f"{got}{memory} as {param.name}; the contract says {label}{planned!r}"


def _tensor_fits(want: Any, got: Any, owners: dict[int, list[str]], aclnn: bool) -> bool:
    if got.value is not None and want.value is not None:
        items = want.value if isinstance(want.value, tuple) else (want.value,)
        return len(items) == len(got.value) and all(_close(a, b, 1e-2) for a, b in zip(items, got.value, strict=True))
    if got.dtype != (want.wrapped or DTYPES[want.dtype].acl):
        return False
    # OpCommand gives a 0-dim tensor an axis, and a 4-bit dtype has more elements than its storage.
    if want.wrapped is None and got.shape != want.shape and (aclnn or got.shape + want.shape != (1,)):
        return False
    # OpCommand passes a contiguous copy of a view, so an address that belongs to no argument may be right.
    return want.origin is None or want.origin in owners.get(got.address, [want.origin])


def _close(a: complex, b: complex, tolerance: float) -> bool:
    return (cmath.isnan(a) and cmath.isnan(b)) or cmath.isclose(a, b, rel_tol=tolerance)
