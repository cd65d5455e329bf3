"""The `let`s of an imported overload, which its forms share, and the last passes over each form's rules and steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from opspec.importer.lifting import Lifted
from opspec.importer.passes.body import free_names, with_each_statement
from opspec.importer.passes.dead_code import without_dead_code
from opspec.importer.passes.finishing import shortened, without_last_return
from opspec.importer.passes.names import free_name, local_names, usable_name, vague_name, with_names
from opspec.importer.passes.presence import Present, guarded, guarded_block
from opspec.importer.passes.tidying import is_worth_a_name, tidied
from opspec.importer.simplify import simpler
from opspec.lang import ir


class NamedValues:
    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)
        self.items: set[str] = set()  # the variables of the rules' comprehensions, which no later `let` may be named
        self.lets: dict[str, ir.Expr] = {}
        self._by_value: dict[ir.Expr, ir.Var] = {}  # by the value in full

    def adopt(self, form: Lifted, rules: Sequence[ir.Expr], steps: ir.Block, outputs: Iterable[str]) -> FormNames:
        """Names what these rules of the form read. Its steps read the same names, and those that other forms gave."""
        closer, hints, helpers = form.closer, form.adapter.body.hints, form.adapter.body.helpers
        needed = free_names(rules)
        for name, value in reversed(closer.lets.items()):
            if name in needed:
                needed |= free_names([value])
        own = with_each_statement(
            steps, lambda each: [] if isinstance(each, ir.Assign) and each.name in needed else [each]
        )
        values = [value for name, value in closer.lets.items() if name in needed]
        reads = Counter(ir.reads([*rules, *values, *without_dead_code(own, outputs)]))
        names = FormNames(self, form)
        for name, closed in closer.lets.items():
            in_full, value = closer.in_full(closed), names.substituted(closed)
            if in_full in self._by_value:
                names.values[name] = self._by_value[in_full]
            elif name in needed and is_worth_a_name(value, reads[name], is_named=name in hints):
                wanted = usable_name(hints.get(name) or helpers.get(in_full) or vague_name(value.type))
                is_update = wanted in ir.reads([value])
                own_name = free_name(f"new_{wanted}" if is_update else wanted, self.taken | self.items)
                self.taken.add(own_name)
                self.lets[own_name] = names.rule(closed)
                names.values[name] = self._by_value[in_full] = ir.Var(value.type, own_name, value.type)
            elif name in needed:
                names.values[name] = value
        return names

    def share(self, form: Lifted, names: FormNames) -> None:
        """Has the form read the `let`s that later forms gave, where it has the same values."""
        for name, closed in form.closer.lets.items():
            if let := self._by_value.get(form.closer.in_full(closed)):
                names.values[name] = let


class FormNames:
    def __init__(self, shared: NamedValues, form: Lifted) -> None:
        self.shared = shared
        self.body = form.adapter.body
        self.values: dict[str, ir.Expr] = {}  # what stands for each of the form's own names

    def _replaced(self, node: ir.Node) -> ir.Node:
        return self.values.get(node.name, node) if isinstance(node, ir.Var) else simpler(node)

    def substituted(self, expr: ir.Expr) -> ir.Expr:
        return ir.rewrite(expr, self._replaced)

    def rule(self, expr: ir.Expr, present: Present = frozenset(), item: Mapping[str, str] | None = None) -> ir.Expr:
        """`item` names the variable of an output's loop."""
        expr = shortened(with_names(self.substituted(expr), item or {}))
        taken = {*self.shared.taken, *(item or {}).values()}
        own = local_names([expr], self.body.hints, taken)
        self.shared.items.update(own.values())
        return guarded(with_names(expr, own), present)

    def steps(self, block: ir.Block, outputs: Iterable[str], present: Present) -> ir.Block:
        def is_named(statement: ir.Statement) -> bool:
            return isinstance(statement, ir.Assign) and statement.name in self.values

        block = ir.rewrite(with_each_statement(block, lambda each: [] if is_named(each) else [each]), self._replaced)
        block = shortened(tidied(without_last_return(tidied(block, self.body, outputs)), self.body, outputs))
        return guarded_block(with_names(block, local_names(block, self.body.hints, self.shared.taken)), present)
