"""Holds a call on the device to what the schema and the fake say of its memory."""

from __future__ import annotations

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.pytorch.device import using_env
from ....target.formats import FORMATS
from ...cases.case import Case
from ..common import tensors
from ..common.form import FormUnderTest, Values
from ..common.tensors import named_tensors
from ..results import Failure, ProblemKind

Snapshot = dict[str, torch.Tensor]  # the bytes behind each input, by its name


def snapshot(form: FormUnderTest, given: Values) -> Snapshot:
    """The inputs that the op may not write."""
    mutated = tensors.flat([given[name] for name in form.mutated])
    return {
        name: _contents(tensor)
        for name, tensor in named_tensors(given)
        if _is_readable(tensor) and not any(_share(tensor, other) for other in mutated)
    }


def check(form: FormUnderTest, case: Case, values: Values, given: Values, before: Snapshot, results: Values) -> None:
    for name, after in snapshot(form, given).items():
        if not torch.equal(after, before[name]):
            raise Failure(ProblemKind.MEMORY, f"the device overwrites {name}, which is not declared as mutated")

    contract = form.contract
    made = dict(named_tensors({name: results[name] for name in contract.made_outputs}))
    # The CPU tier holds any other fake to the strides that the contract declares.
    if form.has_plain_fake(case) and not (form.is_open and form.outputs_need_the_device(case)):
        with using_env(case.env), torch.no_grad():
            fakes = dict(named_tensors(form.call(tensors.place(form, case, values, "meta"))))
        for name, tensor in made.items():
            if _layout(tensor) != _layout(fakes[name]):
                found = f"the device gives {name} {_layout(tensor)}"
                raise Failure(ProblemKind.MEMORY, f"{found}; the fake gives it {_layout(fakes[name])}")

    if contract.kind is FormKind.FUNCTIONAL:
        others = dict(named_tensors(given))
        for name, tensor in made.items():
            for other_name, other in others.items():
                if _share(tensor, other):
                    raise Failure(ProblemKind.MEMORY, f"the device gives {name} in the memory of {other_name}")
            others[name] = tensor


def _share(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage() is b.untyped_storage()


def _layout(tensor: torch.Tensor) -> str:
    return f"the strides {list(tensor.stride())} and the storage offset {tensor.storage_offset()}"


def _is_readable(tensor: torch.Tensor) -> bool:
    """Whether a plain copy to the host gives its bytes. Any other would launch kernels, which may be missing."""
    if tensor.is_quantized or not tensor.numel():
        return False
    return tensor.device.type == "cpu" or bool(torch.ops.npu.get_npu_format(tensor) != FORMATS["NZ"].code)


def _contents(tensor: torch.Tensor) -> torch.Tensor:
    """With the gaps between a view's elements."""
    whole = tensor if tensor._base is None else tensor._base
    return whole.detach().to("cpu", copy=True).reshape(-1).view(torch.uint8)
