"""What does not count as a difference from a team's own library.

Its op is to be replaced by ours in the stand-alone extension, guard included, and not inside op-plugin. It also lacks
what torch_npu puts around every op: a check of the devices, the handling of formats, and CANN's cache of executors.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from ....runtime.contracts.calls import Sample
from ....target.formats import ACL_FORMATS, BASE_FORMATS
from ....target.socs import REPRESENTATIVE
from ...cases.case import Case
from ...cases.changes import with_tensors_changed
from ...cases.variations import Alteration, change_of
from ..common import tensors
from ..common.foreign_errors import has_no_tensor_argument
from ..common.form import FormUnderTest
from ..common.recorded import RecordedTensor, is_recorded_tensor, names_by_storage
from .differences import Aspect, FoundDifference
from .traces import CallTrace


def shows_nothing(case: Case, theirs: CallTrace) -> bool:
    """Whether torch could not reach their adapter, or that gave a kernel memory which the kernel cannot read."""
    if theirs.error:
        return has_no_tensor_argument(theirs.error.text)
    if change_of(case) is not Alteration.PLACE:
        return False
    given = {tensor.untyped_storage().data_ptr(): tensor for tensor in tensors.flat(theirs.given) if tensor.numel()}
    return any(_is_misread(given[passed.address], passed) for passed in _passed(theirs) if passed.address in given)


def counted(
    form: FormUnderTest, case: Case, ours: CallTrace, theirs: CallTrace, found: list[FoundDifference]
) -> list[FoundDifference]:
    if theirs.error and (ours.error or _is_refused_everywhere(form, case)):
        return []  # A crash is reported as their bug.
    if ours.error and _ignores_cpu_scalar(form, case, theirs):
        return []
    return [difference for difference in found if difference.aspect is not Aspect.CACHING]


def _is_refused_everywhere(form: FormUnderTest, case: Case) -> bool:
    """By our guard or by a kernel, both of which `verify` has switched off."""
    envs = (replace(case.env, soc=soc) for soc in REPRESENTATIVE.values())
    return all(form.contract.plan(env, *case.args).error is not None for env in envs)


def _ignores_cpu_scalar(form: FormUnderTest, case: Case, theirs: CallTrace) -> bool:
    """Whether `verify` has moved an input to the CPU, which ours refuses, and nothing would have used that input."""
    if change_of(case) is not Alteration.PLACE or not any(tensor.is_cpu_scalar for tensor in case.tensors):
        return False
    known = names_by_storage(theirs.given, theirs.results)
    may_copy_it = any(math.prod(passed.shape) == 1 and passed.address not in known for passed in _passed(theirs))
    on_device = (with_tensors_changed(arg, _on_device) for arg in case.args)
    reads_it = bool(form.contract.plan(case.env, *on_device).waits)
    return not may_copy_it and not reads_it


def _on_device(tensor: Sample) -> Sample:
    return Sample((), tensor.dtype) if tensor.is_cpu_scalar and not tensor.on_host else tensor


def _passed(trace: CallTrace) -> Iterator[RecordedTensor]:
    for launch in trace.launches:
        for argument in launch.args.values():
            items = argument if isinstance(argument, tuple) else (argument,)
            yield from (item for item in items if is_recorded_tensor(item))


def _is_misread(tensor: torch.Tensor, passed: RecordedTensor) -> bool:
    """It is on the host, or it has an internal format and is described as having another."""
    if tensor.device.type == "cpu":
        return True
    code = torch.ops.npu.get_npu_format(tensor)
    actual = next(each for each in ACL_FORMATS if each.code == code)
    return actual.in_specs not in BASE_FORMATS and passed.format != actual.name
