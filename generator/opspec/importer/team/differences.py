"""Where a spec must differ from the team's op that it was imported from, and why."""

from opspec.importer.cpp.sources import Program
from opspec.importer.lifting import Lifted
from opspec.importer.overloads import ImportedOverload
from opspec.importer.results import slot
from opspec.importer.simplify import joined
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, FormKind
from opspec.spec.model.op import Difference

_FACTORIES = frozenset(
    {"empty", "zeros", ".new_empty()", ".new_zeros()", ".new_ones()", "aten.empty.memory_format"}
    | {f"aten.{name}{like}" for name in ("empty", "zeros", "ones", "full") for like in ("", "_like")}
)


def declare_result_names(overload: ImportedOverload) -> None:
    """Callers get a plain tuple either way."""
    draft = overload.draft
    if overload.schema.kind is not FormKind.FUNCTIONAL or draft.named_outputs:
        return
    pairs = zip(draft.outputs, overload.schema.returns, strict=True)
    if names := tuple(f"result {output.name} name" for output, returned in pairs if returned.name):
        reason = "A spec names all of its results or none, and none as an input."
        draft.forms[0].differences = [*draft.forms[0].differences, Difference(names, reason, None, None)]


def only_fills_new_tensors(form: Lifted) -> bool:
    """Then nothing overlaps, and no copy that lowering provides for is ever made."""
    assignments = [node for node in ir.walk(form.steps) if isinstance(node, ir.Assign)]

    def is_new(value: ir.Expr, seen: frozenset[str] = frozenset()) -> bool:
        match value:
            case ir.Var(name=name) if name not in seen:
                values = [each.value for each in assignments if each.name == name]
                return bool(values) and all(is_new(each, seen | {name}) for each in values)
            case ir.Conditional():
                return is_new(value.then, seen) and is_new(value.otherwise, seen)
            case ir.ListOf():
                return all(is_new(each, seen) for each in value.items)
        return isinstance(value, ir.Apply) and value.builtin.name in _FACTORIES

    results = {slot(position).name for position in range(len(form.results))}
    returned = [value for _, value in {(each.name, each.value) for each in assignments if each.name in results}]
    named = [each for each in returned if isinstance(each, ir.Var)]
    return not form.mutated and len(set(named)) == len(named) and all(map(is_new, returned))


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
