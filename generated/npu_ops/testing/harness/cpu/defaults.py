"""Holds the defaults of one of ATen's ops to ATen's own. Cases pass every argument, so they cannot show a wrong one."""

from __future__ import annotations

from collections.abc import Iterator

from ..common.form import FormUnderTest, default_of, find_overload
from ..results import Problem, ProblemKind


def unlike_atens(form: FormUnderTest) -> Iterator[Problem]:
    overload = find_overload("aten", form.name) if form.contract.vendor == "aten" else None
    if overload is None:
        return
    atens = {slot.name: default_of(slot) for slot in overload._schema.arguments if slot.has_default_value()}
    declared = {name for difference in form.contract.differences for name in difference.what}
    for slot in form.op.overload._schema.arguments:
        difference = f"argument {slot.name} default"
        if slot.name not in atens or not slot.has_default_value() or difference in declared:
            continue
        if default_of(slot) != atens[slot.name]:
            message = f"{form.name}: {slot.name} defaults to {default_of(slot)}, and in ATen to {atens[slot.name]}"
            remedy = f"use ATen's default, or list `{difference}` under `differences` with the reason"
            yield Problem(ProblemKind.DEFAULT, message, remedy, slot.name)
