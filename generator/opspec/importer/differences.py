"""Where a spec must differ from the C++ that it was imported from, because the language holds every op to more."""

from collections.abc import Callable, Sequence

from opspec.importer.lifting import Lifted
from opspec.importer.results import Result
from opspec.importer.simplify import joined
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, FormKind
from opspec.spec.model.op import Difference
from opspec.spec.unparse.drafts import FormDraft

_OURS_RAISES = "only ours raises"


def known(
    form: Lifted,
    draft: FormDraft,
    holders: Sequence[str],
    results: Sequence[Result],
    finished: Callable[[ir.Expr], ir.Expr],
) -> list[Difference]:
    """`holders` are the form's names for the overload's results. `finished` gives a rule as the spec has it."""
    found = []

    def add(what: str, tests: Sequence[ir.Expr], reason: str) -> None:
        if tests:
            when = ir.Rule(joined(ir.Connective.OR, *tests), "", form.entry.span)
            found.append(Difference((what,), reason, None, when))

    misshapen = [
        rule("x.shape != shape", x=ir.Var(types.TENSOR, holder, types.TENSOR), shape=finished(result.shape))
        for holder, own, result in zip(holders, form.results, results, strict=False)
        if result.shape is not None and result.each is None and not own.is_always_sized
        if form.kind is FormKind.OUT
        or (form.kind is FormKind.INPLACE and result.shape != rule("x.shape", x=form.targets[0]))
    ]
    if form.kind is FormKind.OUT:
        add(ANY_DIFFERENCE, misshapen, "The vendor does not resize its out= tensor.")
    else:
        add(_OURS_RAISES, misshapen, "The vendor leaves it to the kernel to refuse a result of another shape.")
    inputs = [finished(result.is_input_if) for result in form.results if result.is_input_if is not None]
    add(ANY_DIFFERENCE, inputs, "The vendor returns an input's memory, which a functional op must not.")
    return found
