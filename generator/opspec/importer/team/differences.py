"""Where a spec must differ from the team's op that it was imported from, and why."""

from opspec.importer.cpp.sources import Program
from opspec.importer.overloads import ImportedOverload
from opspec.importer.simplify import joined
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, FormKind
from opspec.spec.model.op import Difference


def declare_result_names(overload: ImportedOverload) -> None:
    """Callers get a plain tuple either way."""
    draft = overload.draft
    if overload.schema.kind is not FormKind.FUNCTIONAL or draft.named_outputs:
        return
    pairs = zip(draft.outputs, overload.schema.returns, strict=True)
    if names := tuple(f"result {output.name} name" for output, returned in pairs if returned.name):
        reason = "A spec names all of its results or none, and none as an input."
        draft.forms[0].differences = [*draft.forms[0].differences, Difference(names, reason, None, None)]


def converts_lists_itself(program: Program) -> bool:
    """Whether the tree's launches make CANN's lists of tensors by their own code, and not by torch_npu's."""
    return any(
        function.body and [parameter.type.name for parameter in function.parameters] == ["TensorList"]
        for function in program.functions.named("ConvertType")
    )


def declare_empty_lists(overload: ImportedOverload) -> None:
    for form, draft in zip(overload.forms, overload.draft.forms, strict=True):
        launches = [node for node in ir.walk_through_calls(form.steps) if isinstance(node, ir.Launch)]
        if not any(arg.type.required == types.TENSORS for launch in launches for arg in launch.args):
            continue
        read = ir.reads(form.steps)
        lists = [each.var for each in form.schema.inputs if each.var.type.required == types.TENSORS]
        tests = [
            rule(
                f"{name} is not None and len({name}) == 0" if each.type.optional else f"len({name}) == 0",
                **{name: each},
            )
            for each in lists
            if (name := each.name) in read
        ]
        if tests:
            when = ir.Rule(joined(ir.Connective.OR, *tests), "", form.entry.span)
            reason = "torch_npu passes a kernel null for an empty list of tensors, where the C++ passes a list."
            draft.differences = [*draft.differences, Difference((ANY_DIFFERENCE,), reason, None, when)]
