"""Numbers that stand for what rules mean. Two rules get one number if they differ only in spelling.

Named values and functions count by what they compute, and locals by the order in which they are bound.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from opspec.kernel_table.lines import limit_text
from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, Builtin, BuiltinName, Lookup, Syntax
from opspec.lang.check.conversions import negation
from opspec.lower.backends import own_statements
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.kernel import Code, Kernel, Param
from opspec.spec.model.op import Form, Op, Overload, needs_grad
from opspec.spec.model.tensors import Output

Key = int
Keys = dict[Hashable, Key]  # shared by the two sides of a comparison

_MIRRORED: dict[str, str] = {
    BuiltinName.GREATER: BuiltinName.LESS,
    BuiltinName.GREATER_OR_EQUAL: BuiltinName.LESS_OR_EQUAL,
}
_SYMMETRIC = frozenset({BuiltinName.EQUAL, BuiltinName.NOT_EQUAL, BuiltinName.PROMOTE})
_SYMMETRIC_FOR_INTS = frozenset({BuiltinName.ADD, BuiltinName.MULTIPLY, BuiltinName.MIN, BuiltinName.MAX})


class Meanings:
    """One side's ops. With `words`, the text of errors and warnings counts too."""

    def __init__(self, ops: Mapping[str, Op], keys: Keys, *, words: bool) -> None:
        self.ops, self.words = ops, words
        self._keys = keys
        self._functions: dict[str, Key] = {}
        self._callees: dict[str, Key] = {}
        self._references: dict[str, Key] = {}

    def key(self, *parts: Hashable) -> Key:
        return self._keys.setdefault(parts, len(self._keys) + 1)

    def function(self, function: ir.Function) -> Key:
        if function.name not in self._functions:
            scope = self._positional_scope(param.name for param in function.params)
            cpp_name = function.external.name if function.external else None
            self._functions[function.name] = self.key(cpp_name, scope.block(function.body))
        return self._functions[function.name]

    def callee(self, op_name: str, form_name: str) -> Key:
        """All that a caller's steps can see of another op."""
        if form_name not in self._callees:
            op = self.ops[op_name]
            overload, form = op.find(form_name)
            scope = self.scope(overload, form, {param.name: str(index) for index, param in enumerate(form.params)})
            conditions = frozenset(map(scope.rule, (*(check.rule for check in form.checks), *overload.where)))
            outputs = tuple(map(scope.output, overload.outputs))
            domains = tuple((param.domain.dtypes, *map(scope.expr, param.domain.rules)) for param in form.params)
            backends = tuple(scope.backend(op, overload, form, route) for route in form.backends)
            kernels = frozenset(map(self._kernel, launched(op, form).values()))
            self._callees[form_name] = self.key(conditions, outputs, domains, backends, kernels)
        return self._callees[form_name]

    def _kernel(self, kernel: Kernel) -> Key:
        requirements = frozenset(map(self.kernel_scope(kernel).rule, kernel.requires))
        dtypes = tuple(map(limit_text, kernel.dtypes))
        return self.key(kernel.name, prototype(kernel), kernel.socs, dtypes, requirements)

    def references(self, op_name: str) -> Key:
        """The mathematics of another op."""
        if op_name not in self._references:
            self._references[op_name] = 0  # for a reference that leads back to this one
            overloads = self.ops[op_name].overloads if op_name in self.ops else ()
            codes = [self.scope(overload, overload.forms[0], {}).code(overload.reference) for overload in overloads]
            self._references[op_name] = self.key(*codes)
        return self._references[op_name]

    def scope(self, overload: Overload, form: Form, renamed: Mapping[str, str]) -> MeaningScope:
        """`renamed` gives inputs and outputs the names by which both sides know them."""
        names: dict[str, Key] = {}
        for index, output in enumerate(overload.outputs):
            position = renamed.get(output.name, index)
            names |= {output.name: self.key("output", position), f"grad_{output.name}": self.key("grad", position)}
        for declared in overload.inputs:
            name = renamed.get(declared.name, declared.name)
            names[declared.name] = self.key("input", name)
            names[needs_grad(declared.name).name] = self.key("needs", name)
        scope = MeaningScope(self, names, overload.lets)
        bounds = {name: scope.value(name) for name in overload.value_sizes}
        names |= {name: self.key("at most", bound, index) for index, (name, bound) in enumerate(bounds.items())}
        return MeaningScope(self, names, overload.lets)

    def kernel_scope(self, kernel: Kernel) -> MeaningScope:
        return self._positional_scope(param.name for param in kernel.params)

    def _positional_scope(self, params: Iterable[str]) -> MeaningScope:
        return MeaningScope(self, {name: self.key("param", index) for index, name in enumerate(params)}, {})


def launched(op: Op, form: Form) -> dict[str, Kernel]:
    nodes = ir.walk_through_calls(node for backend in form.backends.values() for node in backend.steps or ())
    return {node.kernel: op.kernels[node.kernel] for node in nodes if isinstance(node, ir.Launch)}


def prototype(kernel: Kernel) -> tuple[Param, ...]:
    """Without the names of the parameters, except where OpCommand passes them."""

    def is_named(param: Param) -> bool:
        return not kernel.is_aclnn and (kernel.named_slots or not param.is_tensor)

    return tuple(param if is_named(param) else replace(param, name="") for param in kernel.params)


def operands(expr: ir.Expr, connective: ir.Connective) -> list[ir.Expr]:
    """Those of a chain of `and`s or of `or`s, however it is bracketed."""
    if isinstance(expr, ir.Logic) and expr.operator is connective:
        return [part for operand in expr.operands for part in operands(operand, connective)]
    return [expr]


def constant_number(expr: ir.Expr) -> float | None:
    if isinstance(expr, ir.Apply) and expr.builtin.syntax is Syntax.CONVERSION:
        return constant_number(expr.args[0])
    return expr.value if isinstance(expr, ir.Const) and isinstance(expr.value, int | float) else None


def _made_for(builtin: Builtin) -> Hashable:
    """What tells apart the built-ins that the checker makes under one name."""
    match builtin.origin:
        case Lookup(keys=keys, values=values):
            return frozenset(zip(map(repr, keys), map(repr, values), strict=True))
        case AtenOp(takes_over=takes_over):
            return takes_over
    return None


class MeaningScope:
    """Gives meanings to the rules that can see one set of names."""

    def __init__(self, meanings: Meanings, names: Mapping[str, Key], lets: Mapping[str, ir.Rule]) -> None:
        self.meanings, self.key, self.lets = meanings, meanings.key, lets
        self._names = dict(names)
        self._values: dict[str, Key] = {}
        self._locals = 0
        self._items: dict[str, Key] = {}  # the variables of the comprehensions around a node

    def rule(self, rule: ir.Rule | None) -> Key | None:
        return self.expr(rule.expr) if rule else None

    def item_rule(self, output: Output, rule: ir.Rule | None) -> Key | None:
        """One of an output's rules, which may read the variable of its `for`."""
        around = self._items
        if output.each:
            self._items = around | {output.each.name: self.key("item", len(around))}
        key = self.rule(rule)
        self._items = around
        return key

    def output(self, output: Output) -> Key:
        source = output.each.source if output.each else None
        rules = source, output.shape, output.dtype, output.strides, output.value, output.present_if, output.written_if
        return self.key(output.rule_type, *(self.item_rule(output, rule) for rule in rules))

    def message(self, message: ir.Message) -> Key:
        return self.key(*(part if isinstance(part, str) else self.expr(part) for part in message))

    def value(self, name: str) -> Key:
        """Of a named value. That of a size which depends on values is its bound's."""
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
                return self._variable(name)
            case ir.Apply():
                return self._apply(node)
            case ir.Logic(operator=operator):
                return self.key(operator, *map(self.expr, operands(node, operator)))
            case ir.Member():
                return self.key("in", self.expr(node.value), frozenset(map(self.expr, node.options)), node.negated)
            case ir.Comprehension():
                source, around = self.expr(node.source), self._items
                self._items = around | {node.name: self.key("item", len(around))}
                test = self.expr(node.test) if node.test else None
                key = self.key(node.reduction, source, test, self.expr(node.item))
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
            case _:
                assert_never(node)

    def _variable(self, name: str) -> Key:
        if name in self._items:
            return self._items[name]
        if name in self._names:
            return self._names[name]
        return self.value(name) if name in self.lets else self.key("name", name)

    def _apply(self, node: ir.Apply) -> Key:
        name, args = node.builtin.name, node.args
        if name == BuiltinName.NOT and (opposite := negation(args[0])) != node:
            return self.expr(opposite)
        if name in _MIRRORED:
            name, args = _MIRRORED[name], args[::-1]
        of_ints = node.builtin.params == (types.INT, types.INT)
        if name == BuiltinName.LESS and of_ints:
            # `2 < n` means `3 <= n`, and `n < 2` means `n <= 1`.
            left, right = args
            if isinstance(left, ir.Const) and isinstance(left.value, int):
                name, args = BuiltinName.LESS_OR_EQUAL, (replace(left, value=left.value + 1), right)
            elif isinstance(right, ir.Const) and isinstance(right.value, int):
                name, args = BuiltinName.LESS_OR_EQUAL, (left, replace(right, value=right.value - 1))
        keys = list(map(self.expr, args))
        symmetric = name in _SYMMETRIC or (of_ints and name in _SYMMETRIC_FOR_INTS)
        return self.key("apply", name, _made_for(node.builtin), *(sorted(keys) if symmetric else keys))

    def backend(self, op: Op, overload: Overload, form: Form, route: Route) -> Key:
        steps, fallback = self.steps(op, overload, form, route), form.backends[route].fallback
        if fallback is None:
            return self.key(route, steps)
        return self.key(route, steps, fallback.when_missing, self.rule(fallback.also_when))

    def steps(self, op: Op, overload: Overload, form: Form, route: Route) -> Key | None:
        """None for hand-written code."""
        if form.backends[route].hand_written:
            return None
        return MeaningScope(self.meanings, self._names, self.lets).block(own_statements(op, overload, form, route))

    def block(self, block: ir.Block) -> Key:
        """Outputs are allocated in the order that they are declared, which is compared elsewhere."""
        keys: list[Key] = []
        allocations = set()
        for node in block:
            match node:
                case ir.If(then=(ir.Allocate() as inner,), otherwise=()) | ir.For(body=(ir.Allocate() as inner,)):
                    node = inner
            if isinstance(node, ir.Allocate):
                allocations.add((self._bound(node.name), self.expr(node.format) if node.format else None))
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

    def _targets(self, names: Iterable[str]) -> tuple[Key | None, ...]:
        return tuple(None if name == "_" else self._bound(name) for name in names)

    def statement(self, node: ir.Statement) -> Key:
        parts: tuple[Hashable, ...]
        match node:
            case ir.Assign():
                parts = (self.expr(node.value), self._bound(node.name))
            case ir.Unpack():
                parts = (self.expr(node.value), self._targets(node.targets))
            case ir.Require():
                wording = (self.message(node.message), node.code) if self.meanings.words else None
                parts = (self.expr(node.test), wording)
            case ir.If():
                parts = (self.expr(node.test), self.block(node.then), self.block(node.otherwise))
            case ir.For():
                source = self.expr(node.source)
                self._names.pop(node.name, None)
                parts = (source, self._bound(node.name), self.block(node.body))
            case ir.Launch():
                workspace = self.expr(node.workspace) if node.workspace else None
                parts = (node.kernel, self._all(node.args), node.resized, workspace, node.uncached)
            case ir.OpCall():
                args = self._all(node.args)
                callee = self.meanings.callee(node.op, node.form)
                parts = (node.form, node.route, callee, args, self._targets(node.targets))
            case ir.Finish():
                parts = (frozenset(self._all(node.results)),)
            case ir.Append():
                parts = self._all((node.target, node.value))
            case ir.Return() | ir.Effect():
                parts = (self.expr(node.value) if node.value else None,)
            case ir.Jump() | ir.Warn() | ir.FallBack() | ir.Allocate() | ir.Resize():
                parts = (node,)
            case ir.ExpectRank() | ir.ExpectTensor() | ir.ExpectRange() | ir.ExpectSizes() | ir.CheckOverlap():
                parts = (node,)
            case _:
                assert_never(node)
        return self.key(type(node).__name__, *parts)

    def code(self, code: Code | str | None) -> Key | None:
        """A spec's own Python, which is only parsed."""
        if not isinstance(code, Code):
            return None if code is None else self.key(code)
        tree = ast.parse(code.text)
        nodes = list(ast.walk(tree))
        bound = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        bound += [node.arg for node in nodes if isinstance(node, ast.arg)]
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
