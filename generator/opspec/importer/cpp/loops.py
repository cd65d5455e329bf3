"""Translates C++'s `for` loops."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.containers import concatenated
from opspec.importer.cpp.conversions import as_term, expect, given, without_given
from opspec.importer.cpp.declarators import Declared, declared_by
from opspec.importer.cpp.expressions import place_of
from opspec.importer.cpp.flow import Path, is_storable
from opspec.importer.cpp.hazards import note_wrapping_bound
from opspec.importer.cpp.values import (
    Aggregate,
    Place,
    Term,
    Unfilled,
    Unset,
    Unusable,
    Value,
    Words,
    int_of,
    integer,
    type_name,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import free_names, is_pure, statements_in
from opspec.importer.passes.dead_code import without_dead_code
from opspec.importer.simplify import joined, negated, simpler
from opspec.importer.syntax import children, part, text, walk
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_NOT_COUNTED = "a loop that does not count from one number to another has no translation"
_MOST_UNROLLED = 16


@dataclass(frozen=True)
class _Head:
    name: str
    source: ir.Expr
    natural: bool = False
    bounds: Sequence[Node] = ()  # C++ evaluates these again for each turn
    counter: Place | None = None  # a variable from before the loop that it counts in
    final: ir.Expr | None = None  # what that holds afterwards


def loop(translator: Translator, node: Node) -> None:
    body = part(node, "body")
    with translator.within(translator.scope.new_child()):
        if node.type == "for_statement":
            head = _counted(translator, node)
        else:
            (declared,) = declared_by(node)
            source = translator.value(part(node, "right"))
            if _changes_case(translator, node, declared.names[0]):
                return
            if _unrolled(translator, declared, source, body):
                return
            head = _Head(declared.names[0], given(as_term(source).expr))
            if not head.source.type.is_list:
                raise Untranslatable(f"a loop over {type_name(source)} has no translation")
        _Loop(translator, head, body).translate()


def _changes_case(translator: Translator, node: Node, name: str) -> bool:
    """`for (auto& c : text) c = toupper(c);`"""
    statement = re.sub(r"[\s{};]|std::", "", text(part(node, "body")))
    change = re.fullmatch(rf"{name}=to(upper|lower)\({name}\)", statement)
    place = place_of(translator, part(node, "right"))
    if change is None or place is None:
        return False
    translator.store(place, Term(rule(f"x.{change[1]}()", x=expect(translator.load(place), types.STR).expr)))
    return True


def _unrolled(translator: Translator, declared: Declared, source: Value, body: Node) -> bool:
    """A table has no list to stand for it, and a check of a few named tensors reads better for each."""
    if not isinstance(source, Aggregate):
        return False
    jumps = any(each.type in ("break_statement", "continue_statement") for each, _ in walk(body))
    if jumps or len(source.items) > _MOST_UNROLLED:
        return False
    names = declared.names
    for item in source.items:
        with translator.within(translator.scope.new_child()):
            parts = item.items if isinstance(item, Aggregate) and len(names) > 1 else [item]
            for name, value in zip(names, parts, strict=False):
                translator.declare(name, value)
            if declared.type.is_writable_reference:
                translator.fix(names)
            translator.run([body])
    return True


def _counted(translator: Translator, node: Node) -> _Head:
    start, test, update = (node.child_by_field_name(each) for each in ("initializer", "condition", "update"))
    if test is None or update is None or update.type not in ("update_expression", "assignment_expression"):
        raise Untranslatable(_NOT_COUNTED)
    counter = update.child_by_field_name("argument") or part(update, "left")
    outer = place_of(translator, counter)
    if start is not None:
        translator.run([start]) if start.type == "declaration" else translator.value(start)
    initial = expect(translator.value(counter), types.INT)
    sign = text(part(update, "operator"))
    size = expect(translator.value(part(update, "right")), types.INT).expr if sign in ("+=", "-=") else integer(1)
    if sign not in ("++", "--", "+=", "-="):
        raise Untranslatable(_NOT_COUNTED)
    rising = sign.startswith("+")
    bounds = _bounds(test, text(counter))
    stops = [_stop(translator, comparison, rising=rising) for comparison in bounds]
    stop = stops[0]
    for other in stops[1:]:
        stop = rule("min(a, b)" if rising else "max(a, b)", a=stop, b=other)
    if rising and size == integer(1):
        source = rule("range(b)" if initial.expr == integer(0) else "range(a, b)", a=initial.expr, b=stop)
    else:
        step = size if rising else simpler(rule("0 - n", n=size))
        source = rule("range(a, b, step)", a=initial.expr, b=stop, step=step)
    repeated = [part(each, "right") for each in (*bounds, update) if each.child_by_field_name("right")]
    head = _Head(text(counter), source, rising and initial.natural, repeated)
    if outer is None or outer != place_of(translator, counter):
        return head
    final = rule("max(a, b)" if rising else "min(a, b)", a=initial.expr, b=stop) if size == integer(1) else None
    return replace(head, counter=outer, final=final)


def _bounds(test: Node, counter: str) -> list[Node]:
    """The comparisons of the counter that must all hold."""
    if test.type == "parenthesized_expression":
        return _bounds(children(test)[0], counter)
    if test.type == "binary_expression" and text(part(test, "operator")) == "&&":
        return _bounds(part(test, "left"), counter) + _bounds(part(test, "right"), counter)
    if test.type != "binary_expression" or _counter_side(test)[0] != counter:
        raise Untranslatable(_NOT_COUNTED)
    return [test]


def _counter_side(comparison: Node) -> tuple[str, Node | None]:
    """`i` or `i + offset`."""
    left = part(comparison, "left")
    if left.type == "binary_expression" and text(part(left, "operator")) == "+":
        return text(part(left, "left")), part(left, "right")
    return text(left), None


def _stop(translator: Translator, comparison: Node, *, rising: bool) -> ir.Expr:
    sign = text(part(comparison, "operator"))
    limit = as_term(translator.value(part(comparison, "right")))
    if limit.type == types.FLOAT:
        raise Untranslatable(_NOT_COUNTED)
    bound = expect(limit, types.INT).expr
    if rising:
        note_wrapping_bound(translator, part(comparison, "right"))
    if offset := _counter_side(comparison)[1]:
        bound = simpler(rule("a - b", a=bound, b=expect(translator.value(offset), types.INT).expr))
    if sign in ("<" if rising else ">", "!="):
        return bound
    if sign == ("<=" if rising else ">="):
        return simpler(rule("n + 1" if rising else "n - 1", n=bound))
    raise Untranslatable(_NOT_COUNTED)


def _fills(block: ir.Block, items: ir.Var) -> bool:
    """Whether each way through the block adds one item to the list, which nothing else reads."""

    def counts(inner: ir.Block) -> set[int]:
        totals = {0}
        for statement in inner:
            if isinstance(statement, ir.If):
                added = counts(statement.then) | counts(statement.otherwise)
            else:
                added = {1 if isinstance(statement, ir.Append) and statement.target == items else 0}
            totals = {total + more for total in totals for more in added}
        return totals

    inside = list(statements_in(block))
    appends = sum(isinstance(each, ir.Append) and each.target == items for each in inside)
    jumps = any(isinstance(each, ir.Jump) for each in inside)
    return counts(block) == {1} and not jumps and ir.reads(block).count(items.name) <= appends


class _Loop:
    def __init__(self, translator: Translator, head: _Head, body: Node) -> None:
        self.translator = translator
        self.flow = translator.flow
        self.head = head
        self.body = body
        self.variable = self.flow.body.fresh(head.source.type.item_type, head.name)
        self.initial: dict[int, Term] = {}  # by cell, what each carried variable holds before the loop
        self.carried: dict[int, ir.Var] = {}
        self.lost: set[int] = set()  # the cells that it changes, and that no name can carry
        self.filled: dict[int, ir.Var] = {}

    def translate(self) -> None:
        translator, flow = self.translator, self.flow
        source = flow.resolved(self.head.source)
        limits = source.args if isinstance(source, ir.Apply) and source.builtin.name == BuiltinName.RANGE else ()
        if [int_of(each) for each in limits] == [0]:
            return
        if len(limits) == 1:
            self._start_lists(limits[0])
        # Each try may show more variables that the body changes.
        while self._carry(turn := self._turn()):
            pass
        block = tuple(turn.block)
        if not all(cell in self.carried and _fills(block, self.carried[cell]) for cell in self.filled):
            raise Untranslatable("a loop does not set each item of a list of tensors once")
        bounds = {text(each) for bound in self.head.bounds for each, _ in walk(bound) if each.type == "identifier"}
        changed = {*self.carried, *self.lost}
        if any(name in bounds and place.cell in changed for name, place in translator.scope.items()):
            self._refuse_changed_bound(block)
        for cell in self.lost:
            is_text = isinstance(flow.path.cells[cell], Words)
            flow.path.cells[cell] = Words(("...",)) if is_text else Unusable("a loop changes a value that has no type")
        if not self._as_comprehensions(block):
            self._emit(block)
        if self.head.counter is not None:
            stops_early = any(each == ir.Jump(ir.JumpKind.BREAK) for each in statements_in(block))
            final = None if stops_early else self.head.final
            translator.store(self.head.counter, Term(final) if final else Unusable("a loop's counter is read after it"))

    def _start_lists(self, turns: ir.Expr) -> None:
        """`vector<Tensor> items(n)`, and then `items[i] = ...` for each `i` below `n`, adds an item in each turn."""
        flow = self.flow
        for name, place in self.translator.scope.items():
            held = flow.path.cells.get(place.cell)
            is_indexed = re.search(rf"\b{name}\s*\[", text(self.body))
            if isinstance(held, Unfilled) and is_indexed and flow.body.inlined(held.length) == flow.body.inlined(turns):
                flow.path.cells[place.cell] = Term(ir.ListOf(types.TENSORS, ()))
                self.filled[place.cell] = self.variable

    def _refuse_changed_bound(self, block: ir.Block) -> None:
        """Replacing a list's items leaves its length alone."""
        for statement in statements_in(block):
            match statement:
                case ir.Append():
                    raise Untranslatable("a loop changes its own bound")
                case ir.Assign() if statement.name in {each.name for each in self.carried.values()}:
                    if not statement.type.is_list and statement.type == types.INT:
                        raise Untranslatable("a loop changes its own bound")

    def _turn(self) -> Path:
        translator, flow = self.translator, self.flow
        outer = translator.carried, translator.filled, flow.changing, translator.stored
        translator.filled = translator.filled | self.filled
        translator.carried = translator.carried | self.carried
        flow.changing = flow.changing | {each.name for each in self.carried.values()}
        translator.stored = set()
        frame = replace(translator.frame, loops=translator.frame.loops + 1, can_jump=True)
        try:
            with flow.apart() as path, translator.within(translator.scope.new_child(), frame):
                path.cells |= {cell: self._holding(cell) for cell in self.carried}
                translator.declare(self.head.name, Term(self.variable, natural=self.head.natural))
                counter = translator.scope[self.head.name].cell
                translator.run([self.body])
        finally:
            self.stored = translator.stored
            translator.carried, translator.filled, flow.changing, translator.stored = outer
            translator.stored |= self.stored
        if counter in self.stored:
            raise Untranslatable("a loop's body changes the loop's own variable")
        return path

    def _holding(self, cell: int) -> Term:
        return Term(self.carried[cell], self.initial[cell].passed_as)

    def _carry(self, turn: Path) -> bool:
        """Gives a name to each variable that the turn has changed and that has none. Says if there was any."""
        flow = self.flow
        known = {*self.carried, *self.lost, *self.translator.carried}
        new = sorted((self.stored & flow.path.cells.keys()) - known)
        for cell in new:
            before, after = flow.path.cells[cell], turn.cells[cell]
            if isinstance(before, Unset) and isinstance(after, Term):
                before = Term(ir.Const(without_given(after.expr).type.or_none, None), after.passed_as)
            if not isinstance(before, Term) or not is_storable(before.type):
                self.lost.add(cell)
                flow.path.cells[cell] = before if isinstance(before, Words) else Unusable("a loop changes a struct")
                continue
            kind = after.type if isinstance(after, Term) and after.type.optional else before.type
            self.initial[cell] = before
            self.carried[cell] = flow.body.fresh(kind, flow.body.cell_names[cell])
        return bool(new)

    def _emit(self, block: ir.Block) -> None:
        flow = self.flow
        source = flow.once(self.head.source)
        for cell, variable in self.carried.items():
            flow.emit(ir.Assign(variable.name, variable.type, self.initial[cell].expr))
            flow.path.cells[cell] = self._holding(cell)
        flow.emit(ir.For(self.variable.name, source, block))

    def _as_comprehensions(self, block: ir.Block) -> bool:
        """A loop that only adds an item to each of its lists, or a term to each of its totals, is no loop in a spec."""
        names = {variable.name: cell for cell, variable in self.carried.items()}
        if not names or self.translator.carried.keys() & self.stored:
            return False
        test, updates = self._filtered(self._without_names(without_dead_code(block, names)))
        values = {}
        for update in updates:
            result = self._total(update, test, names)
            if result is None or result[0] in values or free_names([result[1]]) & names.keys():
                return False
            values[result[0]] = result[1]
        if values.keys() != set(self.carried) or sum(not is_pure(value) for value in values.values()) > 1:
            return False
        for cell, value in values.items():
            self.translator.store(Place(cell), Term(value, self.initial[cell].passed_as))
        return True

    def _without_names(self, block: ir.Block) -> ir.Block:
        """The block with the values of its own names in their place, as far as they can be moved."""
        body, first = self.flow.body, self.flow.body.number_of(self.variable.name)
        reads = ir.reads(block)
        values: dict[str, ir.Expr] = {}

        def substituted(node: ir.Node) -> ir.Node:
            return values.get(node.name, node) if isinstance(node, ir.Var) else node

        def cleaned(inner: ir.Block) -> ir.Block:
            kept: list[ir.Statement] = []
            for statement in inner:
                if isinstance(statement, ir.If):
                    test = ir.rewrite(statement.test, substituted)
                    kept.append(
                        replace(
                            statement, test=test, then=cleaned(statement.then), otherwise=cleaned(statement.otherwise)
                        )
                    )
                    continue
                statement = ir.rewrite(statement, substituted)
                name = statement.name if isinstance(statement, ir.Assign) else ""
                is_own = name in body.values and body.number_of(name) > first and not ir.acts([statement])
                if isinstance(statement, ir.Assign) and is_own and (is_pure(statement.value) or reads.count(name) == 1):
                    values[name] = statement.value
                else:
                    kept.append(statement)
            return tuple(kept)

        return cleaned(block)

    def _filtered(self, block: ir.Block) -> tuple[ir.Expr | None, ir.Block]:
        """The test that picks the turns which do anything, and what those do."""
        match block:
            case (ir.If(test=test, then=(ir.Jump(keyword=ir.JumpKind.CONTINUE),), otherwise=()), *rest):
                test = negated(test)
                inner, updates = self._filtered(tuple(rest))
            case (ir.If(test=test, then=then, otherwise=()),):
                inner, updates = self._filtered(then)
            case (ir.If(test=test, then=(), otherwise=otherwise),):
                test = negated(test)
                inner, updates = self._filtered(otherwise)
            case (ir.If(test=test, then=(ir.Append() as one,), otherwise=(ir.Append() as other,)),) if (
                one.target == other.target
            ):
                return None, (replace(one, value=ir.Conditional(one.value.type, test, one.value, other.value)),)
            case _:
                return None, block
        return test if inner is None else joined(ir.Connective.AND, test, inner), updates

    def _total(self, update: ir.Statement, test: ir.Expr | None, names: dict[str, int]) -> tuple[int, ir.Expr] | None:
        """The cell that the statement updates, and what that holds after the loop."""

        def each(item: ir.Expr) -> ir.Expr:
            kind = types.list_of(item.type)
            return simpler(ir.Comprehension(kind, ir.Reduction.LIST, self.variable.name, self.head.source, test, item))

        match update:
            case ir.Append(target=ir.Var(name=name), value=item) if name in names:
                items = each(item)
                if items.type == update.target.type and not ir.acts([item]):
                    return names[name], concatenated(self.flow, self.initial[names[name]].expr, items)
            case ir.Assign(name=name, type=types.INT, value=ir.Apply(args=(ir.Var(name=same), item)) as value):
                fold = {"+": "sum", "*": "prod"}.get(value.builtin.name)
                if name == same and name in names and fold:
                    total = rule(f"{fold}(x)", x=each(item))
                    initial = self.initial[names[name]].expr
                    return names[name], simpler(rule(f"a {value.builtin.name} b", a=total, b=initial))
        return None
