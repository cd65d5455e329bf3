"""Checks the statements that functions and steps have in common, following what is known along each path."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opspec.diagnostics import Fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import messages
from opspec.lang.check.conversions import present_when
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, at_most, too_deep
from opspec.lang.types import Type

MAX_LINES = 1024
_LOOP_DEPTH = 6  # levels of nesting that a loop counts as; Python compiles at most 20 nested loops


class Path(NamedTuple):
    """What holds at one point, whichever way execution came."""

    bound: frozenset[str] = frozenset()
    present: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    ended: bool = False

    def join(self, other: Path) -> Path:
        if self.ended or other.ended:
            return other if self.ended else self
        return Path(self.bound & other.bound, self.present & other.present, self.written & other.written)


def annotation(snippet: Snippet, node: ast.expr) -> Type:
    text = ast.unparse(node)
    name = text.removesuffix(" | None")
    if name not in types.NAMED:
        raise snippet.fault("type", f"no type is named `{text}`", node, suggest(name, types.NAMED))
    return types.NAMED[name] if name == text else types.NAMED[name].or_none


class Statements:
    """Also the scope of the rules inside: it adds the locals to the outer names."""

    def __init__(self, outer: Names, snippet: Snippet, result: Type | None = None) -> None:
        self.outer = outer
        self.report = outer.report
        self.function = outer.function
        self.function_names = outer.function_names
        self.snippet = snippet
        self.fault = snippet.fault
        self.result = result
        self.knows_strides = False
        self.locals: dict[str, Type | None] = {}  # None: its first assignment is faulty
        self.first_assigned: dict[str, ast.AST] = {}
        self.loop_names: dict[str, ir.Var] = {}
        self.path = Path(present=outer.present)
        self.depth = 0
        self.loops = 0

    def lookup(self, name: str) -> ir.Expr | None:
        if name in self.locals and name in self.path.bound:
            if (kind := self.locals[name]) is None:
                raise Fault
            return ir.Var(kind, name, kind)
        return self.loop_names.get(name) or self.outer.lookup(name)

    def names(self) -> Iterable[str]:
        return [*self.path.bound, *self.loop_names, *self.outer.names()]

    def numbers(self, name: str) -> Mapping[Any, int | None]:
        return self.outer.numbers(name)

    @property
    def typer(self) -> Typer:
        return Typer(self, self.snippet, self.path.present)

    def body(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        faults = self.report.faults
        at_most(
            MAX_LINES,
            self.snippet.code.count(";") + (nodes[-1].end_lineno or 0) - nodes[0].lineno if nodes else 0,
            "lines",
            self.snippet.text.span,
        )
        block = self.block(nodes)
        if self.first_assigned and self.report.faults == faults:
            appended = {id(node.target) for node in ir.walk(block) if isinstance(node, ir.Append)}
            read = {node.name for node in ir.walk(block) if isinstance(node, ir.Var) and id(node) not in appended}
            for name, node in self.first_assigned.items():
                if name not in read:
                    with self.report:
                        raise self.fault("unused-value", f"`{name}` is never used", node, "remove it")
        return block

    def block(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        block: list[ir.Statement] = []
        self.depth += 1
        for node in nodes:
            with self.report:
                if self.depth > MAX_DEPTH:
                    raise too_deep(self.snippet.span(node))
                if self.path.ended:
                    raise self.fault("unreachable", "this is never reached", node, "remove it")
                block += self.statement(node)
        self.depth -= 1
        return tuple(block)

    def statement(self, node: ast.stmt) -> list[ir.Statement]:
        method: Callable[[Any], list[ir.Statement]] | None = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise self.typer.outside(node)
        try:
            return method(node)
        except Fault as error:
            self.explain_unbound(error, node)
            if not isinstance(node, ast.For):
                for name in assigned_names(node):
                    if name not in self.outer.variables:
                        self.locals.setdefault(name, None)
                        self.path = self.path._replace(bound=self.path.bound | {name})
            raise

    def explain_unbound(self, error: Fault, node: ast.stmt) -> None:
        finding = error.finding
        for name in self.locals.keys() - self.path.bound:
            if finding and finding.message == f"no input or value is named `{name}`":
                message = f"`{name}` is not assigned on every path to here"
                error.finding = finding._replace(
                    message=message, help="assign it before the branch, or in every branch"
                )

    def _Pass(self, node: ast.Pass) -> list[ir.Statement]:
        return []

    def _Assign(self, node: ast.Assign) -> list[ir.Statement]:
        target = node.targets[0]
        if len(node.targets) == 1 and isinstance(target, ast.Name):
            return self.assign(target, node.value)
        if len(node.targets) == 1 and isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
            replaced = self.typer.builtin("replace", node, [target.value, target.slice, node.value])
            return [self.bind(target.value, replaced, None, node.value)]
        raise self.fault("syntax", "assign one name at a time", target, "write a statement for each")

    def _AnnAssign(self, node: ast.AnnAssign) -> list[ir.Statement]:
        if not isinstance(node.target, ast.Name) or node.value is None:
            raise self.fault("syntax", "a typed name needs a value", node, "write `name: type = value`")
        kind = annotation(self.snippet, node.annotation)
        return [self.bind(node.target, self.typer.typed(node.value, kind), kind, node.value)]

    def _AugAssign(self, node: ast.AugAssign) -> list[ir.Statement]:
        value = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        return self._Assign(ast.copy_location(ast.Assign([node.target], value), node))

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        return [self.bind(target, self.typer.infer(node), None, node)]

    def bind(self, target: ast.Name, value: ir.Expr, stated: Type | None, node: ast.AST) -> ir.Assign:
        kind = self.introduce(target, stated or value.type)
        value = self.typer.fit(value, kind, node)
        present = self.path.present - {target.id} if value.type.optional else self.path.present | {target.id}
        self.path = self.path._replace(present=present)
        return ir.Assign(target.id, kind, value)

    def introduce(self, target: ast.Name, kind: Type) -> Type:
        """Marks a local as assigned, and gives the type that it has had since its first assignment."""
        name = target.id
        if name not in self.locals:
            self.typer.new_name(name, target)
            if name in self.loop_names or name in self.outer.variables:
                raise self.fault("bad-name", f"`{name}` cannot be assigned", target, "bind a new name instead")
            self.locals[name] = self.typer.storable(kind, target)
            self.first_assigned[name] = target
        self.path = self.path._replace(bound=self.path.bound | {name})
        if (declared := self.locals[name]) is None:
            raise Fault
        return declared

    def _Expr(self, node: ast.Expr) -> list[ir.Statement]:
        call = node.value
        if isinstance(call, ast.Constant) and isinstance(call.value, str):
            return []
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == "require":
            if len(call.args) != 2 or call.keywords:
                raise self.fault("bad-call", "`require` takes a condition and a message", call, 'add f"..."')
            test = self.typer.typed(call.args[0], types.BOOL)
            message = messages.in_code(self.typer, call.args[1])
            self.path = self.path._replace(present=self.path.present | present_when(test, True))
            return [ir.Require(test, message)]
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "append":
            target = self.typer.infer(call.func.value)
            if not (
                isinstance(target, ir.Var) and target.name in self.locals and target.type.item and len(call.args) == 1
            ):
                raise self.fault(
                    "type", "`append` adds one item to a list bound here", call, "copy the list to a new name"
                )
            return [ir.Append(target, self.typer.typed(call.args[0], target.type.item_type))]
        return self.effect(call)

    def effect(self, node: ast.expr) -> list[ir.Statement]:
        self.typer.infer(node)
        raise self.fault("unused-value", "this has no effect here", node, "assign it to a name, or remove it")

    def _If(self, node: ast.If) -> list[ir.Statement]:
        test: ir.Expr | None = None
        with self.report:
            test = self.typer.typed(node.test, types.BOOL)
        before = self.path
        branches = []
        for outcome, nodes in ((True, node.body), (False, node.orelse)):
            # With a faulty test, every optional counts as guarded, so that the fault is reported once.
            guarded = present_when(test, outcome) if test else frozenset(self.names())
            self.path = before._replace(present=before.present | guarded)
            branches.append((self.block(nodes), self.path))
        (then, first), (otherwise, second) = branches
        self.path = first.join(second)
        return [ir.If(test or ir.TRUE, then, otherwise)]

    def _For(self, node: ast.For) -> list[ir.Statement]:
        if node.orelse:
            raise self.typer.outside(node.orelse[0])
        source, variable = self.typer.loop_variable(node.target, node.iter)
        if variable.name in self.locals:
            raise self.fault("bad-name", f"`{variable.name}` already has a meaning", node.target, "pick another name")
        before = self.path = self.path._replace(present=self.path.present - assigned_names(node))
        outer_names, self.loop_names = self.loop_names, self.loop_names | {variable.name: variable}
        self.depth, self.loops = self.depth + _LOOP_DEPTH - 1, self.loops + 1
        body = self.block(node.body)
        self.depth, self.loops = self.depth - _LOOP_DEPTH + 1, self.loops - 1
        self.loop_names, self.path = outer_names, before._replace(written=self.path.written)
        return [ir.For(variable.name, source, body)]

    def _Break(self, node: ast.Break | ast.Continue) -> list[ir.Statement]:
        if not self.loops:
            raise self.fault("syntax", "this is not inside a loop", node, "use `return`")
        self.path = self.path._replace(ended=True)
        return [ir.Jump(ir.JumpKind.BREAK if isinstance(node, ast.Break) else ir.JumpKind.CONTINUE)]

    _Continue = _Break

    def _Return(self, node: ast.Return) -> list[ir.Statement]:
        assert self.result is not None
        typer, self.path = self.typer, self.path._replace(ended=True)
        if node.value is None:
            raise self.fault("type", f"this function returns {self.result}", node, "give the value")
        return [ir.Return(typer.typed(node.value, self.result))]


def assigned_names(node: ast.AST) -> set[str]:
    targets: list[ast.expr] = []
    for each in ast.walk(node):
        if isinstance(each, ast.Assign):
            targets += each.targets
        elif isinstance(each, ast.AnnAssign | ast.AugAssign):
            targets.append(each.target)
    targets += [item for target in targets if isinstance(target, ast.Tuple) for item in target.elts]
    return {target.id for target in targets if isinstance(target, ast.Name)}
