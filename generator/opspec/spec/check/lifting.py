"""Makes a statement of each call that launches or writes, so that no later stage meets one inside an expression.

`y = f(ops.a(x)) if c else x` becomes an `if` whose first branch calls the op, names its result, and then calls `f`.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtins import OtherOp, TupleMember
from opspec.lang.check.conversions import negation
from opspec.lang.loops import as_loop, assignment
from opspec.lang.types import Type
from opspec.runtime.backports import assert_never


def is_step(value: ir.Node) -> bool:
    if isinstance(value, ir.Call):
        return value.function.acts
    return isinstance(value, ir.Apply) and (bool(value.builtin.writes) or isinstance(value.builtin.origin, OtherOp))


def _has_step(*values: ir.Expr) -> bool:
    return any(map(is_step, ir.walk(values)))


def lifted(statement: ir.Statement, fresh: Callable[[str], str], targets: Container[str]) -> list[ir.Statement]:
    """The statement, after those that its own expressions need. Assigning one of the `targets` is a copy."""
    lifter = _Lifter(fresh)
    last = lifter.statement(statement, targets)
    return [*lifter.statements, last]


class _Lifter:
    def __init__(self, fresh: Callable[[str], str]) -> None:
        self.fresh = fresh
        self.statements: list[ir.Statement] = []

    def statement(self, node: ir.Statement, targets: Container[str]) -> ir.Statement:
        match node:
            case ir.Assign() if is_step(node.value) and node.name not in targets:
                return self.calling(node.value, (node.name,), (node.type,), node)
            case ir.Unpack() if is_step(node.value):
                return self.calling(node.value, node.targets, node.types, node)
            case ir.Effect() if is_step(node.value):
                return self.calling(node.value, (), (), node)
            case ir.Assign(value=ir.Conditional() as choice) if _has_step(choice) and node.name not in targets:
                return self.branches(choice, ir.Var(node.type, node.name, node.type))
            case ir.Assign() | ir.Unpack() | ir.Append() | ir.Effect():
                return replace(node, value=self.value(node.value))
            case ir.Return() if node.value is not None:
                return replace(node, value=self.value(node.value))
            case ir.If() | ir.Require():
                return replace(node, test=self.value(node.test))
            case ir.For():
                return replace(node, source=self.value(node.source))
            case ir.Launch():
                args = self.values(node.args)
                return replace(node, args=args, workspace=node.workspace and self.value(node.workspace))
        return node

    def calling(self, call: ir.Expr, names: Sequence[str], declared: Sequence[Type], place: ir.Located) -> ir.Statement:
        """The statement that makes a call and gives its results these names."""
        assert isinstance(call, ir.Apply | ir.Call)
        call = replace(call, args=self.values(call.args))
        if isinstance(call, ir.Apply) and isinstance(callee := call.builtin.origin, OtherOp):
            return ir.OpCall(
                targets=tuple(names),
                op=callee.op,
                form=callee.form,
                args=call.args,
                types=tuple(declared),
                route=callee.route,
                span=place.span,
            )
        if not names:
            return ir.Effect(call, span=place.span)
        if call.type.members:
            return ir.Unpack(tuple(names), tuple(declared), call, span=place.span)
        return ir.Assign(names[0], declared[0], call, span=place.span)

    def values(self, nodes: Sequence[ir.Expr]) -> tuple[ir.Expr, ...]:
        return tuple(self.value(node) for node in nodes)

    def value(self, node: ir.Expr) -> ir.Expr:
        if not _has_step(node):
            return node
        match node:
            case ir.Apply() | ir.Call():
                return self.call(node)
            case ir.ListOf():
                return replace(node, items=self.values(node.items))
            case ir.IsNone() | ir.Member():
                return replace(node, value=self.value(node.value))
            case ir.Conditional():
                return self.conditional(node)
            case ir.Logic():
                return self.logic(node)
            case ir.Comprehension():
                return self.comprehension(node)
            case ir.Var() | ir.Const() | ir.InFamilies() | ir.Gate():
                return node
            case _:
                assert_never(node)

    def call(self, node: ir.Apply | ir.Call) -> ir.Expr:
        if isinstance(node, ir.Apply) and isinstance(member := node.builtin.origin, TupleMember):
            (results,) = node.args
            if is_step(results):
                picked = self.temporary(results, node.type)
                names = [picked.name if index == member.index else "_" for index in range(len(results.type.members))]
                self.statements.append(self.calling(results, names, results.type.members, node))
                return picked
        if not is_step(node):
            return replace(node, args=self.values(node.args))
        declared = node.type.members or (node.type,)
        variables = tuple(self.temporary(node, each) for each in declared)
        self.statements.append(self.calling(node, [each.name for each in variables], declared, node))
        return ir.ListOf(node.type, variables, span=node.span) if node.type.members else variables[0]

    def temporary(self, source: ir.Expr, declared: Type) -> ir.Var:
        stem = "result"
        if isinstance(source, ir.Call):
            stem = f"{source.function.name}_result"
        elif isinstance(source, ir.Apply) and isinstance(source.builtin.origin, OtherOp):
            stem = f"{source.builtin.origin.op}_result"
        return ir.Var(declared, self.fresh(stem), declared, span=source.span)

    def apart(self, node: ir.Expr) -> tuple[ir.Block, ir.Expr]:
        """A part that is not always evaluated: the statements that it needs, and what is then left of it."""
        inner = _Lifter(self.fresh)
        value = inner.value(node)
        return tuple(inner.statements), value

    def assigning(self, variable: ir.Var, node: ir.Expr) -> ir.Block:
        return tuple(lifted(assignment(variable, node), self.fresh, ()))

    def conditional(self, node: ir.Conditional) -> ir.Expr:
        if not _has_step(node.then, node.otherwise):
            return replace(node, test=self.value(node.test))
        chosen = ir.Var(node.type, self.fresh("chosen"), node.type, span=node.span)
        self.statements.append(self.branches(node, chosen))
        return chosen

    def branches(self, node: ir.Conditional, chosen: ir.Var) -> ir.If:
        test = self.value(node.test)
        return ir.If(test, self.assigning(chosen, node.then), self.assigning(chosen, node.otherwise), span=node.span)

    def logic(self, node: ir.Logic) -> ir.Expr:
        holds = ir.Var(types.BOOL, self.fresh("holds"), types.BOOL, span=node.span)
        goes_on = holds if node.operator is ir.Connective.AND else negation(holds)
        first, *later = node.operands
        self.statements += self.assigning(holds, first)
        self.statements += [ir.If(goes_on, self.assigning(holds, operand), (), span=node.span) for operand in later]
        return holds

    def comprehension(self, node: ir.Comprehension) -> ir.Expr:
        source = self.value(node.source)
        before_test, test = self.apart(node.test) if node.test else ((), None)
        before_item, item = self.apart(node.item)
        result = ir.Var(node.type, self.fresh("results"), node.type, span=node.span)
        self.statements += as_loop(replace(node, source=source, test=test, item=item), result, before_test, before_item)
        return result
