"""Shape patterns, such as `[...batch, H]`. Each new name in one is a dimension: a named value read from an input."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import overflow, syntax
from opspec.lang.check.conversions import built
from opspec.lang.check.expressions import Typer
from opspec.lang.check.names import check_name, why_not
from opspec.lang.check.scopes import Names
from opspec.lang.records import record
from opspec.lang.text import Text
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.literals import literal
from opspec.spec.model.tensors import Datum, Input, PatternItem
from opspec.spec.read.nodes import Items, Table

_MAX_ITEMS = 16
_DOTS = "..."


@record
class _Item:
    """An item of a pattern, before it is typed."""

    written: Text
    code: str  # a name or a rule, without the dots. It is a made-up name where the spec has `_` or a bare `...`
    unpacked: bool
    anonymous: bool


@record
class _Place:
    """Where a dimension stands in one input's pattern."""

    tensor: Input
    before: Sequence[_Item]
    after: Sequence[_Item]
    from_end: bool = False  # a single axis is counted from the last one


class Dimensions:
    """Finds the dimensions in the inputs' patterns, and defines each in the scope."""

    def __init__(self, inputs: Sequence[Input], fields: Mapping[str, Table], scope: Names) -> None:
        self._scope = scope
        self._inputs = {each.name: each for each in inputs}
        self._patterns: dict[str, list[_Item]] = {}  # by input
        self._first: dict[str, _Item] = {}  # where each dimension first appears, even one with a faulty name
        self.names: list[str] = []
        for each in inputs:
            shape = fields[each.name].entries.get("shape")
            if isinstance(shape, Items) and each.type.optional_items:
                advice = "put a rule about its items under `where`"
                raise fault("bad-shape", "a `Tensor?[]` has no item to read dimensions from", shape.span, advice)
            if isinstance(shape, Items) and each.type.base is BaseType.TENSOR:
                syntax.at_most(_MAX_ITEMS, len(shape.items), "dimensions", shape.span)
                texts = [item for item in shape.items if isinstance(item, Text)]
                self._patterns[each.name] = [self._item(each, index, text) for index, text in enumerate(texts)]
        self._define_all()

    def pattern(self, name: str) -> tuple[PatternItem, ...]:
        """An input's pattern, typed."""
        return tuple(
            PatternItem(self._typed(item), unpacked=item.unpacked, anonymous=item.anonymous)
            for item in self._patterns[name]
        )

    def pattern_text(self, name: str) -> str:
        items = (_DOTS + item.code if item.unpacked else item.code for item in self._patterns[name])
        return f"[{', '.join(items)}]"

    def hints(self, sizes: Table) -> dict[str, tuple[Datum, ...]]:
        """Each dimension, with the sizes that the spec says are worth testing."""
        hints: dict[str, tuple[Datum, ...]] = dict.fromkeys(self.names, ())
        for name, key in sizes.keys.items():
            with self._scope.report:
                if name not in hints:
                    raise fault("unknown-name", f"no dimension is named `{name}`", key.span, suggest(name, hints))
                size_type = types.INTS if self._first[name].unpacked else types.INT
                hints[name] = tuple(literal(node, size_type) for node in sizes.nodes(name))
        return hints

    # Finding the dimensions

    def _item(self, tensor: Input, index: int, text: Text) -> _Item:
        unpacked = text.value.startswith(_DOTS)
        code = text.value.removeprefix(_DOTS).strip()
        anonymous = code in ("", "_")
        if anonymous:
            stem = "input" if why_not(tensor.name) else tensor.name.strip("_").lower()  # a bad name is reported already
            code = f"{stem}_{'sizes' if unpacked else 'size'}{index}"
            while self._is_declared(code) or code in self._first:
                code += "x"
        item = _Item(written=text, code=code, unpacked=unpacked, anonymous=anonymous)
        if code.isidentifier() and not self._is_declared(code):
            with self._scope.report:
                self._note_dimension(item)
        return item

    def _is_declared(self, name: str) -> bool:
        return name in self._scope.variables or name in self._scope.definitions

    def _note_dimension(self, item: _Item) -> None:
        name, span = item.code, item.written.span
        first = self._first.setdefault(name, item)
        check_name(name, span)
        if first is item:
            self.names.append(name)
        elif first.unpacked != item.unpacked:
            advice = f"write `{_DOTS + name if first.unpacked else name}` here too"
            raise fault("type", f"`{name}` is both one dimension and several", span, advice)

    def _define_all(self) -> None:
        """Reads each dimension from the first required input that settles it, else from whichever optional is there."""
        unsettled = list(self.names)
        for from_optionals in (False, True):
            while self._define_next(unsettled, from_optionals=from_optionals):
                pass
        for name in self._first:
            if name not in self._scope.definitions:
                self._scope.variables[name] = None  # faulty, so its uses are not reported too
        if unsettled:
            with self._scope.report:
                name = unsettled[0]
                message = f"nothing settles how many axes `{name}` has"
                advice = "give one of the pattern's `...names` an input of its own, or use `where`"
                raise fault("bad-shape", message, self._first[name].written.span, advice)

    def _define_next(self, unsettled: list[str], *, from_optionals: bool) -> bool:
        """Defines the first dimension that can be read, and takes it off the list. False if there is none."""
        for name in unsettled:
            found = (self._place(name, tensor, unsettled) for tensor in self._patterns)
            places = [place for place in found if place is not None]
            required = [place for place in places if not place.tensor.type.optional]
            if required or (places and from_optionals):
                rule = functools.partial(self._rule, name, required[:1] or places)
                self._scope.define(name, self._first[name].written.span, rule)
                unsettled.remove(name)
                return True
        return False

    def _place(self, name: str, tensor: str, unsettled: Sequence[str]) -> _Place | None:
        """The dimension's place in the input's pattern, if the other items fix it."""

        def is_fixed(items: Sequence[_Item]) -> bool:
            return not any(item.unpacked and item.code in unsettled for item in items)

        items = self._patterns[tensor]
        for index, item in enumerate(items):
            if item.code != name or item.unpacked != self._first[name].unpacked:
                continue
            before, after = items[:index], items[index + 1 :]
            if item.unpacked:
                if is_fixed(before) and is_fixed(after):
                    return _Place(self._inputs[tensor], before, after)
            elif is_fixed(before) or is_fixed(after):
                from_end = is_fixed(after) and any(each.unpacked for each in before)
                return _Place(self._inputs[tensor], before, after, from_end=from_end)
        return None

    # The rule that reads a dimension

    def _rule(self, name: str, places: Sequence[_Place]) -> ir.Rule:
        """Reads it from the first of the places whose input is there. Without any, it is 0 or has no axes."""
        item = self._first[name]
        value: ir.Expr = ir.ListOf(types.INTS, ()) if item.unpacked else ir.Const(types.INT, 0)
        for place in reversed(places):
            read = self._read(place, unpacked=item.unpacked)
            if place.tensor.type.optional:
                is_there = ir.IsNone(types.BOOL, place.tensor.var, negated=True)
                value = ir.Conditional(type=read.type, test=is_there, then=read, otherwise=value)
            else:
                value = read
        return ir.Rule(ir.placed(value, item.written.span), name, item.written.span)

    def _read(self, place: _Place, *, unpacked: bool) -> ir.Expr:
        tensor = first_tensor(place.tensor)
        if unpacked:
            return self._read_axes(tensor, place)
        if place.from_end:
            return built(BuiltinName.SIZE, tensor, _negative(self._widths(place.after, more=1)))
        return built(BuiltinName.SIZE, tensor, _sum(self._widths(place.before)))

    def _read_axes(self, tensor: ir.Expr, place: _Place) -> ir.Expr:
        shape = built(BuiltinName.SHAPE, tensor)
        start = _sum(self._widths(place.before))
        if not place.after:
            return _applied(BuiltinName.SLICE_FROM, shape, start) if place.before else shape
        if any(item.unpacked for item in place.after):
            # A negative index would be wrong where those lists are empty.
            stop = _difference(built(BuiltinName.NDIM, tensor), self._widths(place.after))
        else:
            stop = _negative(self._widths(place.after))
        return (
            _applied(BuiltinName.SLICE, shape, start, stop)
            if place.before
            else _applied(BuiltinName.SLICE_UP_TO, shape, stop)
        )

    def _widths(self, items: Sequence[_Item], more: int = 0) -> list[ir.Expr]:
        """Terms that add up to the items' number of axes, and `more`: each list's length, then a constant."""
        terms = [_applied(BuiltinName.LEN, self._typed(item)) for item in items if item.unpacked]
        singles = len(items) - len(terms) + more
        return [*terms, ir.Const(types.INT, singles)] if singles else terms

    def _typed(self, item: _Item) -> ir.Expr:
        if item.anonymous:
            value = self._scope.lookup(item.code)
            assert value is not None
            return value
        snippet, tree = syntax.expression(item.written, len(_DOTS) if item.unpacked else 0)
        return Typer(self._scope, snippet).typed(tree, types.INTS if item.unpacked else types.INT)


def first_tensor(tensor: Input) -> ir.Expr:
    """An input that is known to be there. A list is stood for by its first item."""
    there = ir.Var(tensor.type.rule_type.required, tensor.name, tensor.type.rule_type, span=tensor.span)
    return _applied(BuiltinName.ITEM, there, ir.Const(types.INT, 0, span=tensor.span)) if tensor.type.is_list else there


def _applied(builtin: str, *args: ir.Expr) -> ir.Expr:
    return overflow.guarded(built(builtin, *args))


def _sum(terms: Sequence[ir.Expr]) -> ir.Expr:
    if not terms:
        return ir.Const(types.INT, 0)
    total, *rest = terms
    for term in rest:
        total = _applied(BuiltinName.ADD, total, term)
    return total


def _difference(start: ir.Expr, terms: Sequence[ir.Expr]) -> ir.Expr:
    for term in terms:
        start = _applied(BuiltinName.SUBTRACT, start, term)
    return start


def _negative(terms: Sequence[ir.Expr]) -> ir.Expr:
    first, *rest = terms
    if isinstance(first, ir.Const) and isinstance(first.value, int):
        return _difference(ir.Const(types.INT, -first.value), rest)
    return _difference(_applied(BuiltinName.NEGATE, first), rest)
