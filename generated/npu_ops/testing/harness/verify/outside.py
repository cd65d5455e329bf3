"""Which differences count for a call that the spec makes no promise about.

Inside op-plugin nothing enforces the domain, so such a call still reaches the adapter. But two right adapters may make
different nonsense of tensors that do not fit one another, and a kernel then refuses both.
"""

from __future__ import annotations

from ....runtime.contracts.errors import CheckError, RuleError
from ....runtime.contracts.kinds import is_aclnn
from ....runtime.contracts.plan import Plan
from ...cases.case import Case
from ...cases.variations import Alteration, change_of
from ..common.foreign_errors import is_from_tensor_arithmetic
from .differences import Aspect, FoundDifference
from .traces import CallTrace

# What two right adapters may take from different operands, if those always agree inside the domain.
_FROM_OPERANDS = (
    Aspect.LENGTH,
    Aspect.SHAPE,
    Aspect.STRIDES,
    Aspect.DTYPE,
    Aspect.FORMAT,
    Aspect.IDENTITY,
    Aspect.REFUSAL,
)


def must_take(case: Case, plan: Plan, ours: CallTrace, *, has_domain: bool) -> bool:
    """Whether our raising is a fault, should the vendor's op take the call."""
    # Where ours finds an index out of range, the vendor's may write past the end of a list.
    if ours.raised(IndexError):
        return False
    if any(tensor.is_number for tensor in case.tensors):
        return True
    if isinstance(plan.error, CheckError):
        return has_domain or change_of(case) is Alteration.VALUE
    return _has_fitting_operands(case)


def indexes_out_of_range(plan: Plan) -> bool:
    """Whether a rule does. Hand-written C++ seldom checks an index, and then does something else on each run."""
    return isinstance(plan.error, RuleError) and isinstance(plan.error.cause, IndexError)


def has_tripped(vendor: CallTrace) -> bool:
    """Whether it raises from ATen's indexing or arithmetic, and not by a check of its own."""
    return vendor.raised(IndexError) or is_from_tensor_arithmetic(vendor.ending)


def real_differences(
    case: Case, ours: CallTrace, vendor: CallTrace, found: list[FoundDifference]
) -> list[FoundDifference]:
    if vendor.crashed:
        return []
    if vendor.error:
        # The vendor has a check that ours lacks, unless it merely tripped over the call.
        return found if ours.launches and not has_tripped(vendor) else []
    if not vendor.is_accepted:
        return []
    if _has_fitting_operands(case):
        return found
    # torch_npu copies and transposes an aclop kernel's operands by their shapes, so there even the launches follow.
    if not all(is_aclnn(launch.kernel) for launch in vendor.launches):
        return found if ours.error else []
    return [difference for difference in found if difference.aspect not in _FROM_OPERANDS]


def _has_fitting_operands(case: Case) -> bool:
    change = change_of(case)
    return change is Alteration.VALUE or (case.valid and change is not Alteration.OPERAND)
