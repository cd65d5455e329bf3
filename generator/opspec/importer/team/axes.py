"""C++ raises where it asks for the size of an axis that is not there, even if nothing comes of the size.

A spec computes a value only where it is used, so it needs a check to refuse the same calls.
"""

from collections.abc import Iterable, Iterator

from opspec.importer.overloads import ImportedOverload
from opspec.importer.passes.body import head_of, statements_in
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.spec.unparse.drafts import CheckDraft, NewTensor


def check_unused_axes(overload: ImportedOverload) -> None:
    draft = overload.draft
    shapes = [each.tensor.shape for each in draft.outputs if isinstance(each.tensor, NewTensor) and not each.present_if]
    for form, own in zip(overload.forms, draft.forms, strict=True):
        tests = [check.test for check in own.checks]
        steps = _before_any_return(own.op_api.steps or ()) if own.op_api else ()
        body = form.adapter.body
        evaluated = _always_evaluated(_before_any_return(body.block))
        needed = _least_ranks(node for node in evaluated if node in body.checked_sizes)
        assured = _least_ranks(_always_evaluated([*draft.lets.values(), *filter(None, shapes), *tests, *steps]))
        checked = set(ir.walk(tests))
        for tensor in (each.var for each in form.schema.inputs if each.var.type == types.TENSOR):
            rank = needed.get(tensor.name, 0)
            if rank > assured.get(tensor.name, 0) and rule("x.ndim", x=tensor) not in checked:
                own.checks = [*own.checks, CheckDraft(rule(f"x.ndim >= {rank}", x=tensor), ())]


def _before_any_return(block: ir.Block) -> Iterator[ir.Node]:
    for statement in block:
        yield from head_of(statement)
        if any(isinstance(each, ir.Finish) for each in statements_in((statement,))):
            return


def _least_ranks(nodes: Iterable[ir.Node]) -> dict[str, int]:
    """For each tensor, how many axes it must have for the nodes to be evaluated."""
    ranks: dict[str, int] = {}
    for node in nodes:
        match node:
            case ir.Apply(args=(ir.Var(name=name), ir.Const(value=int(axis)))) if node.builtin.name == BuiltinName.SIZE:
                ranks[name] = max(ranks.get(name, 0), axis + 1, -axis)
    return ranks


def _always_evaluated(roots: Iterable[ir.Node]) -> Iterator[ir.Node]:
    for node in roots:
        yield node
        match node:
            case ir.Conditional(test=first) | ir.Logic(operands=(first, *_)) | ir.Comprehension(source=first):
                yield from _always_evaluated([first])
            case _:
                yield from _always_evaluated(ir.children(node))
