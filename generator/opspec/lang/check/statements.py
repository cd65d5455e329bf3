"""Checks the statements that functions and steps have in common, following what is known along each path."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName, ErrorKind
from opspec.lang.check import messages
from opspec.lang.check.conversions import present_when
from opspec.lang.check.error_codes import error_code
from opspec.lang.check.expressions import Typer
from opspec.lang.check.loop_heads import loop_head
from opspec.lang.check.scopes import Names
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, at_most, too_deep
from opspec.lang.records import record
from opspec.lang.types import Type

MAX_LINES = 1024
_LOOP_DEPTH = 6  # levels of nesting that a loop counts as; Python compiles at most 20 nested loops


@record
class Path:
    """What holds at one point, whichever way execution came."""

    bound: frozenset[str] = frozenset()  # locals that are assigned
    present: frozenset[str] = frozenset()  # optionals that are there
    written: frozenset[str] = frozenset()  # outputs and inputs that steps have written
    ended: bool = False  # execution does not get here

    def join(self, other: Path) -> Path:
        """What holds where two ways meet."""
        if self.ended:
            return other
        if other.ended:
            return self
        return Path(self.bound & other.bound, self.present & other.present, self.written & other.written)


def annotation(snippet: Snippet, node: ast.expr) -> Type:
    """The type that an annotation names."""
    text = ast.unparse(node)
    name = text if text in types.NAMED else text.removesuffix(" | None")
    if name not in types.NAMED:
        raise snippet.fault("type", f"no type is named `{text}`", node, suggest(name, types.NAMED))
    return types.NAMED[name] if name == text else types.NAMED[name].or_none


class Statements:
    """Checks one body of statements. It is also the scope of the rules inside, and adds the locals to the outer names.

    A backend's steps are checked by a subclass, which overrides the public methods for the statements that it adds.
    """

    def __init__(self, outer: Names, snippet: Snippet, result: Type | None = None) -> None:
        self.outer = outer
        self.report = outer.report
        self.function = outer.function
        self.function_names = outer.function_names
        self.snippet = snippet
        self.fault = snippet.fault
        self.result = result
        self.may_act = True
        self.locals: dict[str, Type | None] = {}  # None: its first assignment is faulty
        self.first_assigned: dict[str, ast.AST] = {}
        self.loop_names: dict[str, ir.Var] = {}
        self.path = Path(present=outer.present)
        self.depth = 0

    def lookup(self, name: str) -> ir.Expr | None:
        if name in self.locals and name in self.path.bound:
            if (kind := self.locals[name]) is None:
                raise Fault
            return ir.Var(kind, name, kind)
        return self.loop_names.get(name) or self.outer.lookup(name)

    def is_unassigned(self, name: str) -> bool:
        return name in self.locals and name not in self.path.bound

    def names(self) -> Iterable[str]:
        return [*self.path.bound, *self.loop_names, *self.outer.names()]

    def numbers(self, name: str) -> Mapping[ir.Value, int | None]:
        return self.outer.numbers(name)

    @property
    def typer(self) -> Typer:
        return Typer(self, self.snippet, self.path.present)

    def body(self, nodes: Sequence[ast.stmt]) -> ir.Block:
        """All the statements. Faults go to the report."""
        faults = self.report.faults
        if nodes:
            lines = (nodes[-1].end_lineno or 0) - nodes[0].lineno + self.snippet.code.count(";")
            at_most(MAX_LINES, lines, "lines", self.snippet.text.span)
        block = self.block(nodes)
        if self.first_assigned and self.report.faults == faults:
            self._report_unused(block)
        return block

    def _report_unused(self, block: ir.Block) -> None:
        nodes = ir.walk(block)
        uses = Counter(node.name for node in nodes if isinstance(node, ir.Var))
        uses.subtract(node.target.name for node in nodes if isinstance(node, ir.Append))
        for name, target in self.first_assigned.items():
            if uses[name] == 0:
                with self.report:
                    raise self.fault("unused-value", f"`{name}` is never used", target, "remove it")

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
        """The IR of one statement. What has no span of its own gets the statement's."""
        try:
            made = self._statement(node)
        except Fault:
            if not isinstance(node, ast.For):
                self._mark_faulty(assigned_names(node))
            raise
        span = self.snippet.span(node)
        return [each if each.span else replace(each, span=span) for each in made]

    def _statement(self, node: ast.stmt) -> list[ir.Statement]:
        match node:
            case ast.Expr():
                return self._expression(node.value)
            case ast.Assign():
                return self.assignment(node)
            case ast.AnnAssign():
                return [self._annotated_assignment(node)]
            case ast.AugAssign():
                value = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
                return self.assignment(ast.copy_location(ast.Assign([node.target], value), node))
            case ast.If():
                return [self._branch(node)]
            case ast.For():
                return [self._loop(node)]
            case ast.Break():
                return [self._jump(node, ir.JumpKind.BREAK)]
            case ast.Continue():
                return [self._jump(node, ir.JumpKind.CONTINUE)]
            case ast.Return():
                return self.return_statement(node)
            case ast.Pass():
                return []
            case _:
                raise self.typer.outside(node)

    def _mark_faulty(self, names: Iterable[str]) -> None:
        """Counts what a faulty statement assigns as assigned, so that its uses give no more findings."""
        for name in names:
            if name not in self.outer.variables:
                self.locals.setdefault(name, None)
                self.path = replace(self.path, bound=self.path.bound | {name})

    # Assignments

    def assignment(self, node: ast.Assign) -> list[ir.Statement]:
        match node.targets:
            case [ast.Name() as target]:
                return self.assign(target, node.value)
            case [ast.Subscript(value=ast.Name() as items, slice=index)]:
                replaced = self.typer.builtin(BuiltinName.REPLACE, node, [items, index, node.value])
                return [self.bind(items, replaced, None, node.value)]
            case [ast.Tuple() as targets] if isinstance(node.value, ast.Call):
                return self.unpack(targets, node.value)
        raise self.fault("syntax", "assign one name at a time", node.targets[0], "write a statement for each")

    def unpack(self, targets: ast.Tuple, call: ast.Call) -> list[ir.Statement]:
        """`a, b = call`."""
        value = self.typer.infer(call)
        names = self.names_for(targets, value)
        declared = [self.bind_result(name, member) for name, member in zip(names, value.type.members, strict=True)]
        return [ir.Unpack(tuple(name.id for name in names), tuple(declared), value)]

    def names_for(self, targets: ast.Tuple, value: ir.Expr) -> list[ast.Name]:
        """A name for each of the value's members."""
        names = [target for target in targets.elts if isinstance(target, ast.Name)]
        if not len(names) == len(targets.elts) == len(value.type.members):
            advice = "assign each result to a name; `_` drops one"
            raise self.fault("bad-call", f"this call returns {value.type}", targets, advice)
        kept = [name.id for name in names if name.id != "_"]
        if len(set(kept)) != len(kept):
            raise self.fault("bad-name", "two results are given the same name", targets, "rename one")
        return names

    def bind_result(self, target: ast.Name, result: Type) -> Type:
        """Notes that a call has assigned a local, and gives the local's type."""
        if target.id == "_":
            return result
        assignment = self.bind(target, ir.Var(result, target.id, result), None, target)
        if assignment.type.required != result.required:
            message = f"`{target.id}` is {assignment.type}, but this result is {result}"
            raise self.fault("type", message, target, "bind a new name instead")
        return assignment.type

    def _annotated_assignment(self, node: ast.AnnAssign) -> ir.Assign:
        if not isinstance(node.target, ast.Name) or node.value is None:
            raise self.fault("syntax", "a typed name needs a value", node, "write `name: type = value`")
        stated = annotation(self.snippet, node.annotation)
        return self.bind(node.target, self.typer.typed(node.value, stated), stated, node.value)

    def assign(self, target: ast.Name, node: ast.expr) -> list[ir.Statement]:
        """`target = node`."""
        return [self.bind(target, self.typer.infer(node), None, node)]

    def bind(self, target: ast.Name, value: ir.Expr, stated: Type | None, node: ast.AST) -> ir.Assign:
        """Assigns a value, which was written as `node`, to a local."""
        declared = self._introduce(target, stated or value.type)
        value = self.typer.fit(value, declared, node)
        present = self.path.present - {target.id} if value.type.optional else self.path.present | {target.id}
        self.path = replace(self.path, present=present)
        self.note_holding(target.id, value)
        return ir.Assign(target.id, declared, value)

    def note_holding(self, name: str, value: ir.Expr) -> None:
        """Tells a subclass that a name now stands for this value, or for its items."""

    def _introduce(self, target: ast.Name, found: Type) -> Type:
        """Marks a local as assigned, and gives the type that it has had since its first assignment."""
        name = target.id
        if name not in self.locals:
            self.typer.new_name(name, target)
            if name in self.loop_names or name in self.outer.variables:
                raise self.fault("bad-name", f"`{name}` cannot be assigned", target, "bind a new name instead")
            self.locals[name] = self.typer.storable(found, target)
            self.first_assigned[name] = target
        self.path = replace(self.path, bound=self.path.bound | {name})
        if (declared := self.locals[name]) is None:
            raise Fault
        return declared

    # Expressions that stand alone

    def _expression(self, node: ast.expr) -> list[ir.Statement]:
        match node:
            case ast.Constant(value=str()):  # a docstring
                return []
            case ast.Call(func=ast.Name(id="require")):
                return [self._require(node)]
            case ast.Call(func=ast.Attribute(value=items, attr="append")):
                return [self.append(node, items)]
        return self.effect(node)

    def _require(self, call: ast.Call) -> ir.Require:
        if len(call.args) != 2 or any(keyword.arg != "code" for keyword in call.keywords):
            raise self.fault("bad-call", "`require` takes a condition and a message", call, 'add f"..."')
        test = self.typer.typed(call.args[0], types.BOOL)
        message = messages.in_code(self.typer, call.args[1])
        self.path = replace(self.path, present=self.path.present | present_when(test, True))
        if ir.acts(part for part in message if not isinstance(part, str)):
            raise self.fault("bad-call", "a message cannot act on the device", call.args[1], "name the value first")
        code = ir.ErrorCode.PARAM
        for keyword in call.keywords:
            code = error_code(ast.unparse(keyword.value).strip("'"), self.snippet.span(keyword.value))
        return ir.Require(test, message, code=code)

    def append(self, call: ast.Call, items: ast.expr) -> ir.Append:
        target = self.typer.infer(items)
        if isinstance(target, ir.Var) and target.name in self.locals and target.type.item and len(call.args) == 1:
            item = self.typer.typed(call.args[0], target.type.item_type)
            self.note_holding(target.name, ir.ListOf(target.type, (target, item)))
            return ir.Append(target, item)
        raise self.fault("type", "`append` adds one item to a list bound here", call, "copy the list to a new name")

    def effect(self, node: ast.expr) -> list[ir.Statement]:
        """Any other expression."""
        value = self.typer.infer(node)
        if (isinstance(value, ir.Apply) and value.builtin.acts) or (isinstance(value, ir.Call) and value.function.acts):
            return [ir.Effect(value)]
        has_checks = isinstance(value, ir.Call) and ErrorKind.CHECK in value.function.raises
        if value.type == types.VOID or has_checks:
            return [ir.Effect(value)]
        raise self.fault("unused-value", "this has no effect here", node, "assign it to a name, or remove it")

    # Control flow

    def _branch(self, node: ast.If) -> ir.If:
        test: ir.Expr | None = None
        with self.report:
            test = self.typer.typed(node.test, types.BOOL)
        before = self.path
        branches = []
        for outcome, nodes in ((True, node.body), (False, node.orelse)):
            # With a faulty test, every optional counts as guarded, so that the fault is reported once.
            guarded = present_when(test, outcome) if test else frozenset(self.names())
            self.path = replace(before, present=before.present | guarded)
            branches.append((self.block(nodes), self.path))
        (then, after_then), (otherwise, after_otherwise) = branches
        self.path = after_then.join(after_otherwise)
        return ir.If(test or ir.TRUE, then, otherwise)

    def _loop(self, node: ast.For) -> ir.For:
        if node.orelse:
            raise self.typer.outside(node.orelse[0])
        head = loop_head(self.typer, node.target, node.iter)
        variable = head.variable
        if variable.name in self.locals:
            raise self.fault("bad-name", f"`{variable.name}` already has a meaning", node.target, "pick another name")
        # An earlier turn may have assigned None to any local that the body assigns.
        before = replace(self.path, present=self.path.present - assigned_names(node))
        outer_names, outer_depth = self.loop_names, self.depth
        self.path = before
        self.loop_names = outer_names | {variable.name: variable}
        self.depth += _LOOP_DEPTH - 1  # `block` counts the last level
        self.note_holding(variable.name, head.source)
        items = []
        for name, item in head.items.items():
            with self.report:
                target = ast.copy_location(ast.Name(name), node.target)
                items.append(replace(self.bind(target, item, None, node.iter), span=item.span))
        body = self.block(node.body)
        self.loop_names, self.depth = outer_names, outer_depth
        self.path = replace(before, written=self.path.written)
        nodes = ir.walk(body)
        changed = {name for each in nodes for name in ir.bound_by(each)}
        changed |= {each.target.name for each in nodes if isinstance(each, ir.Append)}
        for name in head.lists & changed:
            raise self.fault("bad-name", f"the loop changes `{name}` while it runs over it", node.iter, "copy it first")
        return ir.For(variable.name, head.source, (*items, *body))

    def _jump(self, node: ast.stmt, keyword: ir.JumpKind) -> ir.Jump:
        if not self.loop_names:
            raise self.fault("syntax", "this is not inside a loop", node, "use `return`")
        self.path = replace(self.path, ended=True)
        return ir.Jump(keyword)

    def return_statement(self, node: ast.Return) -> list[ir.Statement]:
        assert self.result is not None
        self.path = replace(self.path, ended=True)
        if self.result == types.VOID:
            if node.value is not None:
                raise self.fault("type", "this function has no result", node.value, "give it a result type")
            return [ir.Return(None)]
        if node.value is None:
            raise self.fault("type", f"this function returns {self.result}", node, "give the value")
        if self.result.members and isinstance(node.value, ast.Tuple):
            return [ir.Return(self._tuple(node.value, self.result))]
        return [ir.Return(self.typer.typed(node.value, self.result))]

    def _tuple(self, node: ast.Tuple, wanted: Type) -> ir.Expr:
        if len(node.elts) != len(wanted.members):
            raise self.fault("type", f"this function returns {wanted}", node, "give a value for each")
        items = tuple(self.typer.typed(item, member) for item, member in zip(node.elts, wanted.members, strict=True))
        return ir.ListOf(wanted, items, span=self.snippet.span(node))


def assigned_names(node: ast.AST) -> set[str]:
    """The names that a statement assigns, anywhere inside it."""
    targets: list[ast.expr] = []
    for each in ast.walk(node):
        if isinstance(each, ast.Assign):
            targets += each.targets
        elif isinstance(each, ast.AnnAssign | ast.AugAssign):
            targets.append(each.target)
    targets += [item for target in targets if isinstance(target, ast.Tuple) for item in target.elts]
    return {target.id for target in targets if isinstance(target, ast.Name)}
