"""Writes a file of kernels and rule functions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.lang.unparse.statements import function_text
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import LinkedFunction
from opspec.spec.unparse.calls import call_text, callees_of
from opspec.spec.unparse.layout import Fields, Section, Value, as_lines, document, flag, remarked, without_blanks


@dataclass(frozen=True)
class KernelDraft:
    kernel: Kernel
    todo: str = ""  # a comment beside its name
    params_todo: str = ""  # and one beside its parameters


def library_text(kernels: Sequence[KernelDraft], functions: Sequence[ir.Function] = ()) -> str:
    fields: Fields = {
        "kernels": Section({draft.kernel.name: _kernel(draft) for draft in kernels}),
        "functions": as_lines("\n\n".join(map(_function, functions))),
    }
    return document(without_blanks(fields))


def _function(function: ir.Function) -> str:
    if function.constant:
        return f"{function.name} = {rule_text(replace(function.constant, name=''))}"
    if not isinstance(function, LinkedFunction):
        return function_text(function)
    return function_text(function, functools.partial(call_text, callees_of(function.kernels, function.callees)))


def _kernel(draft: KernelDraft) -> Value:
    kernel = draft.kernel
    fields = without_blanks({"doc": kernel.doc})
    fields["params"] = remarked(", ".join(str(param) for param in kernel.params), draft.params_todo)
    if kernel.socs is not None:
        fields["socs"] = list(kernel.socs)
    fields |= without_blanks(
        {
            "requires": [rule_text(rule.expr) for rule in kernel.requires],
            "complete": flag(kernel.complete),
            "named_slots": flag(kernel.named_slots),
            "uncached": flag(not kernel.cached),
            "model": "" if kernel.model is None else kernel.model.text,
        }
    )
    return remarked(fields, draft.todo)
