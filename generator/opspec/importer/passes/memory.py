"""Follows a translated function's tensors back to the allocations and the arguments whose memory they are."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from opspec.importer.passes.body import Body, statements_in
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName, Sharing
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Kernel

_SAME_MEMORY = (Sharing.VIEW, Sharing.REARRANGED, Sharing.ITEMS)
# A write to one of these reaches its source in a spec, whether or not a copy was made.
_COPIES = (Sharing.ITSELF_OR_COPY,)
_TAKE_ONLY_A_LAYOUT = ("aten.empty_like", "aten.zeros_like", "aten.ones_like")


def is_allocation(value: ir.Expr) -> bool:
    return isinstance(value, ir.Apply) and value.builtin.name in (BuiltinName.EMPTY, BuiltinName.EMPTY_WITH_FORMAT)


def is_list_allocation(value: ir.Expr) -> bool:
    return isinstance(value, ir.Comprehension) and value.test is None and is_allocation(value.item)


def is_untouched(tensor: ir.Expr, statements: Iterable[ir.Statement]) -> bool:
    """Whether nothing but its shape and dtype has been read."""
    nodes = ir.walk(each for each in statements if not isinstance(each, ir.If | ir.For))
    asked = [node for node in nodes if isinstance(node, ir.Apply) and not node.type.holds_tensors]
    described = sum(node.args.count(tensor) for node in asked if not node.builtin.acts)
    return nodes.count(tensor) == described


def tensors_behind(block: ir.Block, names: Iterable[str]) -> set[str]:
    """The names, and the tensors that they are computed or copied from by anything but a launch."""
    sources: dict[str, set[str]] = {}
    for statement in statements_in(block):
        if isinstance(statement, ir.Assign | ir.Unpack | ir.Effect):
            value = statement.value
            written = []
            if isinstance(value, ir.Apply | ir.Call):
                written = [value.args[index] for index in ir.written_arguments(value)]
            for name in (*ir.bound_by(statement), *(each for target in written for each in _operands(target))):
                sources.setdefault(name, set()).update(_operands(value))
    found = list(names)
    for name in found:
        found += sources.pop(name, ())
    return set(found)


def _operands(value: ir.Node) -> set[str]:
    """The tensors whose values a rule reads."""
    if isinstance(value, ir.Var):
        return {value.name}
    if isinstance(value, ir.Apply) and (is_allocation(value) or value.builtin.name in _TAKE_ONLY_A_LAYOUT):
        return set()
    parts = (each for each in ir.children(value) if isinstance(each, ir.Expr) and each.type.holds_tensors)
    return set().union(*map(_operands, parts))


class Memory:
    def __init__(self, body: Body, kernel: Callable[[str], Kernel | None], results: Collection[str] = ()) -> None:
        """`results` name the tensors that the spec allocates for the body, or that its caller passes to be written."""
        self.kernel = kernel
        self.results = results
        self.sources: dict[str, list[ir.Expr]] = {}  # all that each name is given
        for statement in statements_in(body.block):
            if isinstance(statement, ir.Assign):
                self.sources.setdefault(statement.name, []).append(statement.value)
            elif isinstance(statement, ir.Append):
                self.sources.setdefault(statement.target.name, []).append(statement.value)
            elif isinstance(statement, ir.For):
                self.sources[statement.name] = [statement.source]

    def names(self, value: ir.Expr, *, through_copies: bool = False) -> set[str]:
        """Every name whose memory the value may be."""
        found: set[str] = set()
        pending = [value]
        for each in pending:
            if not each.type.holds_tensors:
                continue
            if isinstance(each, ir.Var):
                if each.name not in found:
                    found.add(each.name)
                    pending += self.sources.get(each.name, ())
            elif isinstance(each, ir.Apply):
                if each.builtin.sharing in _SAME_MEMORY or (through_copies and each.builtin.sharing in _COPIES):
                    pending += each.args if each.builtin.sharing is Sharing.ITEMS else each.args[:1]
            elif isinstance(each, ir.Comprehension):
                items = self.names(each.item, through_copies=through_copies)
                found |= items
                if each.name in items:
                    pending.append(each.source)
            elif isinstance(each, ir.Conditional | ir.ListOf):
                pending += [child for child in ir.children(each) if isinstance(child, ir.Expr)]
        return found

    def holds_allocation(self, value: ir.Expr) -> bool:
        values = [
            value,
            *(each for name in self.names(value, through_copies=True) for each in self.sources.get(name, ())),
        ]
        return any(is_allocation(node) for node in ir.walk(values) if isinstance(node, ir.Apply))

    def written_by(self, statement: ir.Statement) -> set[str]:
        """By the statement itself, without those inside it."""
        targets: list[ir.Expr] = []
        if isinstance(statement, ir.Launch):
            targets = self._launch_targets(statement)
        elif isinstance(statement, ir.Assign | ir.Unpack | ir.Effect) and isinstance(
            statement.value, ir.Apply | ir.Call
        ):
            targets = [statement.value.args[index] for index in ir.written_arguments(statement.value)]
        return {name for target in targets for name in self.names(target)}

    def certainly_written(self, statement: ir.Statement) -> set[str]:
        """Without what it writes only if a condition has chosen that tensor."""
        names = self.written((statement,))
        chosen: set[str] = set()
        for name in names:
            values = self.sources.get(name, ())
            if len(values) > 1 or any(isinstance(value, ir.Conditional) for value in values):
                chosen.update(*map(self.names, values))
        return names - chosen

    def written(self, block: ir.Block) -> set[str]:
        return {name for statement in statements_in(block) for name in self.written_by(statement)}

    def _launch_targets(self, launch: ir.Launch) -> list[ir.Expr]:
        """A kernel that is not known is taken to write the results, and whatever is new."""
        kernel = self.kernel(launch.kernel)
        if kernel is None or (kernel.is_aclnn and len(kernel.params) != len(launch.args)):
            return [
                arg for arg in launch.args if self.holds_allocation(arg) or self.names(arg).intersection(self.results)
            ]
        return [arg for param, arg in zip(kernel.params, launch.args, strict=False) if param.role is not Role.IN]
