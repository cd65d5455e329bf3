"""States a translated value by the function's inputs alone, as a rule outside the steps must."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from opspec.importer.passes.body import Body, statements_in
from opspec.importer.simplify import chosen, simpler
from opspec.importer.templates import bounded, rule, substitute
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName, Sharing

SHAPE: str = BuiltinName.SHAPE
DTYPE: str = BuiltinName.DTYPE
_OF_SHAPE: dict[str, str] = {
    BuiltinName.NDIM: "len(shape)",
    BuiltinName.NUMEL: "prod(shape)",
    BuiltinName.SIZE: "shape[i]",
}
# For each built-in that makes a tensor, the positions of the arguments that give its shape and its dtype.
_LAYOUT_ARGUMENTS: dict[str, tuple[int | None, int | None]] = {
    **dict.fromkeys(("empty", "empty_with_format", "zeros"), (0, 1)),
    **dict.fromkeys((".new_empty()", ".new_zeros()", ".new_ones()"), (1, 2)),
    **dict.fromkeys((".to()", "dtype_cast"), (0, 1)),
    **dict.fromkeys(("given", ".contiguous()", ".clone()", ".upload()", "format_cast", "neg"), (0, 0)),
    **dict.fromkeys(("aten.empty_like", "aten.zeros_like", "aten.ones_like"), (0, 1)),
    **dict.fromkeys(("aten.zeros", "aten.ones", "aten.empty.memory_format"), (0, 1)),
    "aten.to.device": (0, 2),
    "aten.full": (0, 2),
    "device_scalar": (None, 1),
}


class Open(Exception):
    """The value depends on more than the inputs."""


class Closer:
    def __init__(self, body: Body, inputs: Collection[str]) -> None:
        self.body = body
        self.inputs = frozenset(inputs)
        self.lets: dict[str, ir.Expr] = {}  # the names that a closed rule may read, with their closed values
        self._closed: dict[str, ir.Expr | None] = {}
        self._full: dict[str, ir.Expr] = {}

    def attempt(self, expr: ir.Expr) -> ir.Expr | None:
        try:
            return self.closed(expr)
        except Open:
            return None

    def allow(self, name: str) -> None:
        """Lets closed rules read the name. It must be one that every call computes."""
        value = self.body.values.get(name)
        if value is not None and not value.type.holds_tensors and (closed := self.attempt(value)):
            self.lets[name] = closed
            self._full[name] = self.in_full(closed)

    def in_full(self, expr: ir.Expr) -> ir.Expr:
        """A closed rule with no name but the inputs', and its comprehensions' variables numbered from the start."""
        expr = substitute(expr, self._full)
        variables = [node.name for node in ir.walk([expr]) if isinstance(node, ir.Comprehension)]
        names = {name: f"_v{index}" for index, name in enumerate(dict.fromkeys(variables))}

        def numbered(node: ir.Node) -> ir.Node:
            if isinstance(node, ir.Var | ir.Comprehension) and node.name in names:
                return replace(node, name=names[node.name])
            return simpler(node)

        return ir.rewrite(expr, numbered)

    def same(self, first: ir.Expr, second: ir.Expr) -> bool:
        return first == second or self.in_full(first) == self.in_full(second)

    def closed(self, expr: ir.Expr, bound: frozenset[str] = frozenset()) -> ir.Expr:
        match expr:
            case ir.Var():
                return expr if expr.name in bound else self._name(expr)
            case ir.Comprehension():
                inner = bound | {expr.name}
                test = expr.test and self.closed(expr.test, inner)
                source, item = self.closed(expr.source, bound), self.closed(expr.item, inner)
                return replace(expr, source=source, test=test, item=item)
            case ir.Apply(args=(tensor, *others)) if expr.builtin.name in (SHAPE, DTYPE, *_OF_SHAPE):
                if expr.builtin.name in (SHAPE, DTYPE):
                    return self.described(tensor, expr.builtin.name, bound)
                parts = {"i": self.closed(others[0], bound)} if others else {}
                shape = self.described(tensor, SHAPE, bound)
                if isinstance(shape, ir.Apply) and shape.builtin.name == SHAPE:
                    return replace(expr, args=(shape.args[0], *parts.values()))
                return simpler(rule(_OF_SHAPE[expr.builtin.name], shape=shape, **parts))
            case ir.Apply() | ir.Call():
                return self._call(expr, bound)
            case ir.Conditional():
                then, otherwise = self.closed(expr.then, bound), self.closed(expr.otherwise, bound)
                return chosen(self.closed(expr.test, bound), then, otherwise, expr.type)
            case ir.Logic():
                return simpler(replace(expr, operands=tuple(self.closed(each, bound) for each in expr.operands)))
            case ir.ListOf():
                return replace(expr, items=tuple(self.closed(each, bound) for each in expr.items))
            case ir.IsNone():
                return self._absence(expr, bound)
            case ir.Member():
                return replace(expr, value=self.closed(expr.value, bound))
        return expr

    def meaning(self, name: str) -> ir.Expr | None:
        """What a name stands for, whether or not that could be evaluated again."""
        if name in self.body.members:
            results, index = self.body.members[name]
            return rule(f"results[{index}]", results=results)
        return None if name in self.body.pinned else self.body.values.get(name) or self.body.joins.get(name)

    def _name(self, variable: ir.Var) -> ir.Expr:
        name = variable.name
        if name in self.inputs or name in self.lets:
            return variable
        if name not in self._closed:
            meaning = self.meaning(name)
            self._closed[name] = meaning and self.attempt(meaning)
        closed = self._closed[name]
        if closed is None:
            raise Open
        return bounded(closed)

    def _absence(self, test: ir.IsNone, bound: frozenset[str]) -> ir.Expr:
        value = test.value
        if isinstance(value, ir.Var) and value.type.holds_tensors:
            value = self.meaning(value.name) or value
        if isinstance(value, ir.Conditional):
            then, otherwise = (
                self._absence(replace(test, value=each), bound) for each in (value.then, value.otherwise)
            )
            return then if then == otherwise else chosen(self.closed(value.test, bound), then, otherwise, types.BOOL)
        if not value.type.optional:
            return ir.Const(types.BOOL, test.negated)
        if value is not test.value:
            return self._absence(replace(test, value=value), bound)
        return simpler(replace(test, value=self.closed(value, bound)))

    def _call(self, call: ir.Apply | ir.Call, bound: frozenset[str]) -> ir.Expr:
        if isinstance(call, ir.Apply):
            makes_tensor = call.type.holds_tensors and call.builtin.sharing not in (
                Sharing.VIEW,
                Sharing.REARRANGED,
                Sharing.ITEMS,
            )
            if call.builtin.acts or makes_tensor:
                raise Open
        elif call.function.acts or call.type.holds_tensors:
            raise Open
        args = []
        for position, arg in enumerate(call.args):
            try:
                args.append(self.closed(arg, bound))
            except Open:
                args.append(self._stand_in(arg, _attributes_read(call, position), bound))
        return simpler(replace(call, args=tuple(args)))

    def _stand_in(self, tensor: ir.Expr, attributes: Collection[str] | None, bound: frozenset[str]) -> ir.Expr:
        """An input that a callee cannot tell from the tensor."""
        if tensor.type != types.TENSOR or not attributes:
            raise Open
        owners = set()
        for attribute in attributes:
            described = self.in_full(self.described(tensor, attribute, bound))
            if not isinstance(described, ir.Apply) or described.builtin.name != attribute:
                raise Open
            owners.add(described.args[0])
        if len(owners) > 1:
            raise Open
        return owners.pop()

    def described(self, tensor: ir.Expr, attribute: str, bound: frozenset[str] = frozenset()) -> ir.Expr:
        """The tensor's shape or dtype, on the ways where it is there."""
        described = self.described_if_there(tensor, attribute, bound)
        if described is None:
            raise Open
        return described

    def described_if_there(
        self, tensor: ir.Expr, attribute: str, bound: frozenset[str] = frozenset()
    ) -> ir.Expr | None:
        match tensor:
            case ir.Const():
                return None
            case ir.Var(name=name) if name in self.body.layouts:
                known = self.body.layouts[name].get(attribute)
                if known is None:
                    raise Open
                return self.closed(known, bound)
            case ir.Var(name=name) if meaning := self.meaning(name):
                return self.described_if_there(meaning, attribute, bound)
            case ir.Conditional():
                then, otherwise = (
                    self.described_if_there(each, attribute, bound) for each in (tensor.then, tensor.otherwise)
                )
                return self.merged(tensor.test, then, otherwise)
            case ir.Apply() if (source := _source_of(tensor, attribute)) is not None:
                if source.type.holds_tensors:
                    return self.described_if_there(source, attribute, bound)
                return self.closed(source, bound)
        closed = self.closed(tensor, bound)
        return rule(f"{'given(x)' if closed.type.optional else 'x'}{attribute}", x=closed)

    def merged(self, test: ir.Expr, then: ir.Expr | None, otherwise: ir.Expr | None) -> ir.Expr | None:
        """One closed rule for two ways. None stands for a way on which any value will do."""
        if then is None or otherwise is None or self.same(then, otherwise):
            return otherwise or then
        return bounded(chosen(self.closed(test), then, otherwise, then.type))

    def over_ways(
        self, block: ir.Block, at: Callable[[ir.Statement], ir.Expr | bool | None], after: ir.Expr | None = None
    ) -> ir.Expr | None:
        """One rule for what `at` gives where each way through the block first meets a statement that it is about.

        `at` gives False for any other statement, and None where any value will do.
        """
        for position, statement in enumerate(block):
            found = at(statement)
            if not isinstance(found, bool):
                return found
            if isinstance(statement, ir.If | ir.For) and any(
                at(each) is not False for each in statements_in((statement,))
            ):
                rest = self.over_ways(block[position + 1 :], at, after)
                if isinstance(statement, ir.If):
                    arms = (self.over_ways(arm, at, rest) for arm in (statement.then, statement.otherwise))
                    return self.merged(statement.test, *arms)
                inside = [at(each) for each in statements_in(statement.body)]
                if any(not isinstance(each, bool | None) and rest and not self.same(each, rest) for each in inside):
                    raise Open
                return rest
        return after


def _source_of(made: ir.Apply, attribute: str) -> ir.Expr | None:
    """The tensor that a new one takes its shape or dtype from, or the rule for it."""
    name, args = made.builtin.name, made.args
    if name == "device_scalar" and attribute == SHAPE:
        is_item = isinstance(args[0], ir.Apply) and args[0].builtin.name == ".item()"
        return args[0].args[0] if isinstance(args[0], ir.Apply) and is_item else ir.ListOf(types.INTS, ())
    if name in _LAYOUT_ARGUMENTS:
        position = _LAYOUT_ARGUMENTS[name][0 if attribute == SHAPE else 1]
        source = args[position] if position is not None and position < len(args) else None
        if source is None or (isinstance(source, ir.Const) and source.value is None):
            return args[0] if args[0].type == types.TENSOR else None
        return None if source.type == types.DTYPE.or_none else source
    if made.builtin.is_view or name == BuiltinName.RESHAPE:
        if attribute == DTYPE:
            return args[0] if not name.startswith("aten.") else None
        if name in (".view()", ".reshape()", ".expand()") and ir.Const(types.INT, -1) not in ir.walk(args[1:]):
            return args[1]
    return None


def _attributes_read(call: ir.Apply | ir.Call, position: int) -> set[str] | None:
    """All that the callee asks of a tensor argument, if that is no more than its shape and its dtype."""
    if isinstance(call, ir.Apply):
        if call.builtin.name in (SHAPE, *_OF_SHAPE):
            return {SHAPE}
        return {DTYPE} if call.builtin.name == DTYPE else {SHAPE, DTYPE} if call.builtin.name == "result_type" else None
    name, nodes = call.function.params[position].name, ir.walk(call.function.body)
    reads = sum(isinstance(node, ir.Var) and node.name == name for node in nodes)
    attributes = set()
    for node in nodes:
        for index, arg in enumerate(node.args if isinstance(node, ir.Apply | ir.Call) else ()):
            if isinstance(arg, ir.Var) and arg.name == name and isinstance(node, ir.Apply | ir.Call):
                inner = _attributes_read(node, index)
                if inner is None:
                    return None
                attributes |= inner
                reads -= 1
    return (attributes or {SHAPE}) if reads == 0 else None
