"""Numbers that stand for what rules mean. Two rules get one number if they differ only in spelling.

Named values and functions count by what they compute, and locals by the order in which they are bound.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.check.conversions import negation
from opspec.lower.backends import own_statements
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.op import Form, Op, Overload, needs_grad

Key = int
Keys = dict[Hashable, Key]  # shared by the two sides of a comparison

_MIRRORED = {">": "<", ">=": "<="}
_SYMMETRIC = frozenset({"==", "!=", "promote"})
_SYMMETRIC_FOR_INTS = frozenset({"+", "*", "min", "max"})


class Meanings:
    """One side's ops. With `words`, the text of errors and warnings counts too."""

    def __init__(self, ops: Mapping[str, Op], keys: Keys, *, words: bool) -> None:
        self.ops, self.words = ops, words
        self._keys = keys
        self._known: dict[tuple[str, ...], Key] = {}

    def key(self, *parts: Hashable) -> Key:
        return self._keys.setdefault(parts, len(self._keys) + 1)

    def function(self, function: ir.Function) -> Key:
        if ("function", function.name) not in self._known:
            scope = Scope(self, {param.name: self.key("param", index) for index, param in enumerate(function.params)})
            self._known["function", function.name] = scope.block(function.body)
        return self._known["function", function.name]

    def callee(self, name: str, form_name: str) -> Key:
        """All that a caller's steps can see of another op."""
        if ("op", form_name) not in self._known:
            op = self.ops[name]
            overload, form = op.find(form_name)
            scope = self.scope(overload, form, {p.name: str(index) for index, p in enumerate(form.params)})
            rules = [rule for o in overload.outputs for rule in (o.shape, o.dtype, o.present_if, o.written_if)]
            self._known["op", form_name] = self.key(
                frozenset(map(scope.rule, (*(check.rule for check in form.checks), *overload.where))),
                *map(scope.rule, rules),
                *((p.domain.dtypes, *map(scope.expr, p.domain.rules)) for p in form.params),
                *(
                    (
                        route,
                        scope.steps(op, overload, form, route),
                        each.fallback and (each.fallback.when_missing, scope.rule(each.fallback.also_when)),
                    )
                    for route, each in form.backends.items()
                ),
                frozenset(
                    (k.name, prototype(k), k.socs, frozenset(map(self.kernel_scope(k).rule, k.requires)))
                    for k in launched(op, form).values()
                ),
            )
        return self._known["op", form_name]

    def references(self, name: str) -> Key:
        """The mathematics of another op, whose reference may lead back to its caller."""
        if ("reference", name) not in self._known:
            self._known["reference", name] = 0
            op = self.ops.get(name)
            self._known["reference", name] = self.key(
                *(self.scope(each, each.forms[0], {}).code(each.reference) for each in (op.overloads if op else ()))
            )
        return self._known["reference", name]

    def scope(self, overload: Overload, form: Form, renamed: Mapping[str, str]) -> Scope:
        """`renamed` gives inputs and outputs the names by which both sides know them."""
        names: dict[str, Key] = {}
        for index, output in enumerate(overload.outputs):
            position = renamed.get(output.name, index)
            names |= {output.name: self.key("output", position), f"grad_{output.name}": self.key("grad", position)}
        for input in overload.inputs:
            name = renamed.get(input.name, input.name)
            names |= {input.name: self.key("input", name), needs_grad(input.name).name: self.key("needs", name)}
        return Scope(self, names, overload.lets)

    def kernel_scope(self, kernel: Kernel) -> Scope:
        return Scope(self, {param.name: self.key("param", index) for index, param in enumerate(kernel.params)})


def launched(op: Op, form: Form) -> dict[str, Kernel]:
    nodes = ir.walk(node for backend in form.backends.values() for node in backend.steps or ())
    return {node.kernel: op.kernels[node.kernel] for node in nodes if isinstance(node, ir.Launch)}


def prototype(kernel: Kernel) -> Hashable:
    """A parameter's name matters only where OpCommand passes it."""
    return tuple(
        param
        if not kernel.is_aclnn and (kernel.named_slots or not param.is_tensor)
        else (param.type, param.role, param.optional)
        for param in kernel.params
    )


def conjuncts(expr: ir.Expr, operator: str = "and") -> list[ir.Expr]:
    if isinstance(expr, ir.Logic) and expr.operator == operator:
        return [part for operand in expr.operands for part in conjuncts(operand, operator)]
    return [expr]


class Scope:
    def __init__(self, meanings: Meanings, names: Mapping[str, Key], lets: Mapping[str, ir.Rule] = {}) -> None:
        self.meanings, self.key, self.lets = meanings, meanings.key, lets
        self._names = dict(names)
        self._values: dict[str, Key] = {}
        self._locals = 0
        self._items: dict[str, Key] = {}  # the variables of the comprehensions around a node

    def rule(self, rule: ir.Rule | None) -> Key | None:
        return self.expr(rule.expr) if rule else None

    def message(self, message: ir.Message) -> Key:
        return self.key(*(part if isinstance(part, str) else self.expr(part) for part in message))

    def value(self, name: str) -> Key:
        if name not in self._values:
            around, self._items = self._items, {}
            self._values[name] = self.expr(self.lets[name].expr)
            self._items = around
        return self._values[name]

    def expr(self, node: ir.Expr) -> Key:
        match node:
            case ir.Const():
                return self.key("const", repr(node.value))
            case ir.Var(name=name):
                known = self._items.get(name) or self._names.get(name)
                return known or (self.value(name) if name in self.lets else self.key("name", name))
            case ir.Apply():
                return self._apply(node)
            case ir.Logic(operator=operator):
                return self.key(operator, *map(self.expr, conjuncts(node, operator)))
            case ir.Member():
                return self.key("in", self.expr(node.value), frozenset(map(self.expr, node.options)), node.negated)
            case ir.Comprehension():
                source, around = self.expr(node.source), self._items
                self._items = around | {node.name: self.key("item", len(around))}
                key = self.key(node.reduction, source, node.test and self.expr(node.test), self.expr(node.item))
                self._items = around
                return key
            case ir.Call():
                return self.key("call", self.meanings.function(node.function), *map(self.expr, node.args))
            case ir.ListOf():
                return self.key("list", *map(self.expr, node.items))
            case ir.Conditional():
                return self.key("if", *map(self.expr, (node.test, node.then, node.otherwise)))
            case ir.IsNone():
                return self.key("is None", self.expr(node.value), node.negated)
            case ir.InFamilies() | ir.Gate():
                return self.key(node)

    def _apply(self, node: ir.Apply) -> Key:
        name, args = node.builtin.name, node.args
        if name == "not" and (opposite := negation(args[0])) != node:
            return self.expr(opposite)
        if name in _MIRRORED:
            name, args = _MIRRORED[name], args[::-1]
        of_ints = node.builtin.params == (types.INT, types.INT)
        if name == "<" and of_ints and isinstance(args[0], ir.Const) and isinstance(args[0].value, int):
            name, args = "<=", (replace(args[0], value=args[0].value + 1), args[1])
        elif name == "<" and of_ints and isinstance(args[1], ir.Const) and isinstance(args[1].value, int):
            name, args = "<=", (args[0], replace(args[1], value=args[1].value - 1))
        keys = list(map(self.expr, args))
        symmetric = name in _SYMMETRIC or (of_ints and name in _SYMMETRIC_FOR_INTS)
        return self.key("apply", name, *(sorted(keys) if symmetric else keys))

    def steps(self, op: Op, overload: Overload, form: Form, route: Route) -> Key | None:
        """None for hand-written code."""
        if form.backends[route].hand_written:
            return None
        return Scope(self.meanings, self._names, self.lets).block(own_statements(op, overload, form, route))

    def block(self, block: ir.Block) -> Key:
        """Outputs are allocated in the order that they are declared, which is compared elsewhere."""
        keys: list[Key] = []
        allocations = set()
        for node in block:
            if isinstance(node, ir.If) and not node.otherwise and list(map(type, node.then)) == [ir.Allocate]:
                node = node.then[0]
            if isinstance(node, ir.Allocate):
                allocations.add((self._bound(node.name), node.format and self.expr(node.format)))
            elif not isinstance(node, ir.Resize) and (self.meanings.words or not isinstance(node, ir.Warn)):
                keys.append(self.statement(node))
        return self.key("block", frozenset(allocations), *keys)

    def _bound(self, name: str) -> Key:
        if name not in self._names:
            self._locals += 1
            self._names[name] = self.key("local", self._locals)
        return self._names[name]

    def _all(self, nodes: Iterable[ir.Expr]) -> tuple[Key, ...]:
        return tuple(map(self.expr, nodes))

    def statement(self, node: ir.Statement) -> Key:
        parts: tuple[Hashable, ...]
        match node:
            case ir.Assign():
                parts = (self.expr(node.value), self._bound(node.name))
            case ir.Require():
                parts = (self.expr(node.test), self.meanings.words and self.message(node.message))
            case ir.If():
                parts = (self.expr(node.test), self.block(node.then), self.block(node.otherwise))
            case ir.For():
                source = self.expr(node.source)
                self._names.pop(node.name, None)
                parts = (source, self._bound(node.name), self.block(node.body))
            case ir.Launch():
                parts = (node.kernel, self._all(node.args))
            case ir.OpCall():
                args = self._all(node.args)
                targets = tuple(name != "_" and self._bound(name) for name in node.targets)
                parts = (node.form, self.meanings.callee(node.op, node.form), args, targets)
            case ir.Finish():
                parts = (frozenset(self._all(node.results)),)
            case ir.Append():
                parts = self._all((node.target, node.value))
            case ir.Return() | ir.Effect():
                parts = (self.expr(node.value),)
            case _:
                parts = (node,)
        return self.key(type(node).__name__, *parts)

    def code(self, code: Code | str | None) -> Key | None:
        """A spec's own Python, which is only parsed."""
        if not isinstance(code, Code):
            return None if code is None else self.key(code)
        tree = ast.parse(code.text)
        nodes = list(ast.walk(tree))
        bound = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        bound += [n.arg for n in nodes if isinstance(n, ast.arg)]
        names = {name: f"local {index}" for index, name in enumerate(dict.fromkeys(bound))}
        names |= {name: f"name {key}" for name, key in self._names.items()}
        others = []
        for node in nodes:
            match node:
                case ast.Attribute(value=ast.Name(id="reference")):
                    others.append(self.meanings.references(node.attr))
                case ast.Name():
                    node.id = names.get(node.id, node.id)
                case ast.arg():
                    node.arg = names[node.arg]
        return self.key("code", ast.dump(tree), *others)
