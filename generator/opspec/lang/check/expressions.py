"""Types a rule's expression and turns it into the model's form."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from opspec.diagnostics import Fault, closest, suggest
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS, FUNCTIONS
from opspec.lang.check import gates, overflow
from opspec.lang.check.conversions import apply, built, common_type, convert, present_when
from opspec.lang.check.lists import joined
from opspec.lang.check.names import check_name, why_not
from opspec.lang.check.syntax import MAX_DEPTH, Snippet, too_deep
from opspec.lang.types import Kind, Type
from opspec.target.dtypes import ACL_CODES, DTYPES, find_dtype
from opspec.target.formats import FORMATS

OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"},
}
_MAX_REPEATED_NODES = 200_000  # in the copies of `a` that `a in [b, c, ...]` is printed with
_OTHER_SPELLINGS = {"size": "shape", "sizes": "shape", "dim": "ndim", "scalar_type": "dtype", "rank": "ndim"}


class Scope(Protocol):
    knows_strides: bool

    def lookup(self, name: str) -> ir.Expr | None:
        """Raises an empty `Fault` for a name whose own definition is faulty."""

    def names(self) -> Iterable[str]: ...

    def function(self, name: str) -> ir.Function | None: ...

    def function_names(self) -> Iterable[str]: ...

    def numbers(self, name: str) -> Mapping[Any, int | None]:
        """An enum input's values."""


class Typer:
    def __init__(self, scope: Scope, snippet: Snippet, present: frozenset[str] = frozenset()) -> None:
        self.scope = scope
        self.snippet = snippet
        self.fault = snippet.fault
        self.present = present  # optionals that a guard has shown to be there
        self.loop_names: dict[str, ir.Var] = {}
        self.depth = 0
        self.repeating = False

    def typed(self, node: ast.expr, wanted: Type) -> ir.Expr:
        if wanted == types.DTYPE and isinstance(node, ast.Name) and not self.knows(node.id):
            self.dtype(node)
        return self.fit(self.infer(node), wanted, node)

    def fit(self, value: ir.Expr, wanted: Type, node: ast.AST) -> ir.Expr:
        if converted := convert(value, wanted):
            return converted
        if not wanted.optional:
            self.need_present(value, node)
        helps = {
            (types.BOOL, types.INT): "compare it: `n != 0`",
            (types.INTS, types.INT): "put it in a list",
            (types.INTS, types.TENSOR): "add `.shape`",
            (types.DTYPE, types.TENSOR): "add `.dtype`",
            (types.INT, types.FLOAT): "use `//`, or convert it with `int(...)`",
            (types.DTYPE, types.STR): "leave out the quotes",
        }
        help = helps.get((wanted.required, value.type), f"give a value of type {wanted}")
        if wanted == types.BOOL and value.type.kind is Kind.LIST:
            help = "compare its length: `len(items) > 0`"
        raise self.fault("type", f"expected {wanted}, but this is {value.type}", node, help)

    def need_present(self, value: ir.Expr, node: ast.AST) -> None:
        if value.type.optional and value.type != types.NONE:
            name = value.name if isinstance(value, ir.Var) else "value"
            help = f"guard it: `... if {name} is not None else ...`"
            raise self.fault("unguarded-optional", f"`{ast.unparse(node)}` may be None here", node, help)

    def infer(self, node: ast.expr) -> ir.Expr:
        method: Callable[[Any], ir.Expr] | None = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise self.outside(node)
        if self.depth >= MAX_DEPTH:
            raise too_deep(self.snippet.span(node))
        self.depth += 1
        try:
            return method(node)
        finally:
            self.depth -= 1

    def outside(self, node: ast.AST) -> Fault:
        if isinstance(node, ast.Starred):
            return self.fault("syntax", "`*` unpacks only inside a list", node, "pass the list itself")
        return self.fault("syntax", "the rule language does not have this", node, "see docs/rules.md for what it has")

    @contextmanager
    def assuming(self, test: ir.Expr, outcome: bool) -> Iterator[None]:
        before = self.present
        self.present |= present_when(test, outcome)
        try:
            yield
        finally:
            self.present = before

    def builtin(self, name: str, node: ast.AST, nodes: Sequence[ast.expr], args: Sequence[ir.Expr] = ()) -> ir.Expr:
        args = args or [self.infer(each) for each in nodes]
        if result := apply(name, *args):
            return overflow.guarded(result)
        for arg, each in zip(args, nodes, strict=True):
            self.need_present(arg, each)
        shown = {"neg": "-"}.get(name, name)
        known = "; ".join(", ".join(map(str, builtin.params)) or "nothing" for builtin in BUILTINS[name][:8])
        given = ", ".join(str(arg.type) for arg in args) or "nothing"
        help = f"it takes {known}"
        if {arg.type for arg in args} == {types.INT, types.DTYPE}:
            help = "an `int` argument holds a dtype's code: write `torch_code(...)` around the dtype"
        raise self.fault("type", f"`{shown}` cannot take {given}", node, help)

    def repeated(self, node: ast.expr) -> ir.Expr:
        """An operand that is printed more than once. Nesting those would make the output grow exponentially."""
        if self.repeating and not isinstance(node, ast.Name | ast.Constant):
            raise self.fault("limit", "this is compared inside another comparison", node, "give it a name first")
        before, self.repeating = self.repeating, True
        try:
            return self.infer(node)
        finally:
            self.repeating = before

    # Names and constants

    def knows(self, name: str) -> bool:
        return name in self.loop_names or self.scope.lookup(name) is not None

    def new_name(self, name: str, node: ast.AST) -> None:
        if why_not(name):
            check_name(name, self.snippet.span(node))

    def dtype(self, node: ast.expr) -> ir.Const:
        name = ast.unparse(node)
        if found := find_dtype(name):
            return ir.Const(types.DTYPE, found)
        raise self.fault(
            "unknown-dtype", f"no dtype is named `{name}`", node, suggest(name, [*DTYPES, *self.scope.names()])
        )

    def _Name(self, node: ast.Name) -> ir.Expr:
        name = node.id
        if value := self.loop_names.get(name) or self.scope.lookup(name):
            narrowed = isinstance(value, ir.Var) and value.name in self.present
            return replace(value, type=value.type.required) if narrowed else value
        if dtype := find_dtype(name):
            return ir.Const(types.DTYPE, dtype)
        if name in ("soc", "jit"):
            return built(name)
        if name in ("true", "false"):
            return ir.Const(types.BOOL, name == "true")
        if name in FORMATS or name in ACL_CODES:
            return ir.Const(types.FORMAT if name in FORMATS else types.ACL_DTYPE, name)
        names = [*self.loop_names, *self.scope.names()]
        help = suggest(name, names if closest(name, names) or not closest(name, DTYPES) else DTYPES)
        raise self.fault("unknown-name", f"no input or value is named `{name}`", node, help)

    def _Constant(self, node: ast.Constant) -> ir.Expr:
        value = node.value
        kind = {bool: types.BOOL, int: types.INT, float: types.FLOAT, str: types.STR, type(None): types.NONE}
        if not isinstance(value, int | float | str | None):
            raise self.outside(node)
        if (isinstance(value, int) and value >= 1 << 63) or (isinstance(value, float) and not math.isfinite(value)):
            raise self.fault("bad-value", "this number does not fit in 64 bits", node, "use a smaller one")
        return ir.Const(kind[type(value)], self.printable(value, node) if isinstance(value, str) else value)

    def printable(self, text: str, node: ast.AST) -> str:
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise self.fault("bad-value", "a C string cannot hold a NUL or a lone surrogate", node, "remove it")
        return text

    def _Attribute(self, node: ast.Attribute) -> ir.Expr:
        if isinstance(node.value, ast.Name) and node.value.id == "torch":
            return self.dtype(node)
        if node.attr == "number" and isinstance(node.value, ast.Name):
            return self.number(node, self.infer(node.value), self.scope.numbers(node.value.id))
        return self.member(f".{node.attr}", node, node, [node.value])

    def number(self, node: ast.Attribute, value: ir.Expr, numbers: Mapping[Any, int | None]) -> ir.Expr:
        if not numbers or None in numbers.values():
            help = "give the input `values: {first: 0, second: 1}`"
            raise self.fault("type", "only an input with numbered `values` has `.number`", node, help)
        self.need_present(value, node.value)
        *others, (_, last) = numbers.items()
        if len(others) >= MAX_DEPTH:
            raise too_deep(self.snippet.span(node))
        result: ir.Expr = ir.Const(types.INT, last)
        for option, number in reversed(others):
            test = built("==", value, ir.Const(value.type, option))
            result = ir.Conditional(types.INT, test, ir.Const(types.INT, number), result)
        return result

    def member(self, name: str, node: ast.expr, attribute: ast.Attribute, nodes: Sequence[ast.expr]) -> ir.Expr:
        if name == ".is_contiguous()" and not self.scope.knows_strides:
            message = "a contract does not depend on strides; only `differences` may ask this"
            raise self.fault("type", message, node, "use `.contiguous()`, which copies only where it must")
        if name in BUILTINS:
            return self.builtin(name, node, nodes)
        owner = self.infer(attribute.value)
        members = [
            known for known, each in BUILTINS.items() if known[0] == "." and each[0].params[0] == owner.type.required
        ]
        help = suggest("." + _OTHER_SPELLINGS.get(attribute.attr, attribute.attr), members) if members else ""
        if name == ".size()" and len(nodes) == 2 and owner.type.required == types.TENSOR:
            help = f"write `{ast.unparse(attribute.value)}.shape[{ast.unparse(nodes[1])}]`"
        raise self.fault("unknown-name", f"{owner.type} has no `{name}`", node, help or "see docs/rules.md")

    # Operators

    def _BinOp(self, node: ast.BinOp) -> ir.Expr:
        if type(node.op) not in OPERATORS:
            raise self.outside(node)
        return self.builtin(OPERATORS[type(node.op)], node, [node.left, node.right])

    def _UnaryOp(self, node: ast.UnaryOp) -> ir.Expr:
        if isinstance(node.op, ast.Not):
            return built("not", self.typed(node.operand, types.BOOL))
        if not isinstance(node.op, ast.USub):
            raise self.outside(node)
        value = self.infer(node.operand)
        if isinstance(value, ir.Const) and value.type in (types.INT, types.FLOAT):
            assert isinstance(value.value, int | float)
            return ir.Const(value.type, -value.value)
        return self.builtin("neg", node, [node.operand], [value])

    def _BoolOp(self, node: ast.BoolOp) -> ir.Expr:
        is_and, before = isinstance(node.op, ast.And), self.present
        operands = []
        try:
            for each in node.values:
                operands.append(self.typed(each, types.BOOL))
                self.present |= present_when(operands[-1], is_and)
        finally:
            self.present = before
        return ir.Logic(types.BOOL, ir.Connective.AND if is_and else ir.Connective.OR, tuple(operands))

    def _IfExp(self, node: ast.IfExp) -> ir.Expr:
        test = self.typed(node.test, types.BOOL)
        with self.assuming(test, True):
            then = self.infer(node.body)
        with self.assuming(test, False):
            otherwise = self.infer(node.orelse)
        return self.conditional(node, test, then, otherwise)

    def conditional(self, node: ast.expr, test: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Expr:
        kind = common_type([then, otherwise])
        if kind is None:
            message = f"one branch is {then.type} and the other {otherwise.type}"
            raise self.fault("type", message, node, "give both the same type")
        kind = self.storable(kind, node)
        return ir.Conditional(kind, test, self.fit(then, kind, node), self.fit(otherwise, kind, node))

    def storable(self, kind: Type, node: ast.AST) -> Type:
        """The type that a name or a conditional has, given its value's."""
        if kind == types.EMPTY_LIST:
            return types.INTS
        if str(kind.required) not in types.NAMED or (kind.optional and kind.kind is Kind.LIST):
            help = "use it directly where it is needed"
            if kind == types.NONE:
                help = "state the type: `name: Tensor | None = None`"
            raise self.fault("type", f"a value of type {kind} cannot be chosen or named", node, help)
        return kind

    def _Compare(self, node: ast.Compare) -> ir.Expr:
        nodes = [node.left, *node.comparators]
        for inner in node.comparators[:-1]:
            self.repeated(inner)
        tests = tuple(
            self.comparison(node, left, OPERATORS[type(operator)], right)
            for left, operator, right in zip(nodes, node.ops, node.comparators, strict=False)
        )
        return tests[0] if len(tests) == 1 else ir.Logic(types.BOOL, ir.Connective.AND, tests)

    def comparison(self, node: ast.expr, left: ast.expr, operator: str, right: ast.expr) -> ir.Expr:
        if isinstance(left, ast.Name) and left.id in gates.SUBJECTS:
            return gates.comparison(self.snippet, left.id, operator, right)
        if isinstance(right, ast.Name) and right.id == "soc" and "i" not in operator:
            return gates.comparison(self.snippet, "soc", operator.translate({60: ">", 62: "<"}), left)
        if isinstance(right, ast.Constant) and right.value is None and operator in ("is", "is not", "==", "!="):
            value = self.infer(left)
            value = replace(value, type=value.declared) if isinstance(value, ir.Var) else value
            if not value.type.optional or value.type == types.NONE:
                raise self.fault("type", f"`{ast.unparse(left)}` is not optional", left, "drop the test")
            return ir.IsNone(types.BOOL, value, operator in ("is not", "!="))
        if operator in ("is", "is not"):
            raise self.fault("type", "`is` compares with None only", node, "use `==`")
        items = right.elts if isinstance(right, ast.List | ast.Tuple) else []
        if operator in ("in", "not in") and items and not any(isinstance(item, ast.Starred) for item in items):
            return self.membership(node, left, items, operator == "not in")
        result = self.builtin(operator, node, [left, right])
        assert isinstance(result, ir.Apply)
        self.check_option(result.args[0], result.args[1], right)
        return result

    def check_option(self, value: ir.Expr, option: ir.Expr, node: ast.expr) -> None:
        if value.type == types.STR and isinstance(value, ir.Var) and isinstance(option, ir.Const):
            allowed = self.scope.numbers(value.name)
            if allowed and option.value not in allowed:
                raise self.fault(
                    "bad-value", f"`{value.name}` is never {option.value!r}", node, suggest(str(option.value), allowed)
                )

    def membership(self, node: ast.expr, left: ast.expr, nodes: Sequence[ast.expr], negated: bool) -> ir.Expr:
        value = self.repeated(left)
        if (len(ir.walk([value])) - 1) * (len(nodes) - 1) > _MAX_REPEATED_NODES:
            raise self.fault("limit", "this is too long to compare with so many values", left, "give it a name first")
        tests = [
            self.builtin("!=" if negated else "==", node, [left, each], [value, self.infer(each)]) for each in nodes
        ]
        pairs = [test.args for test in tests if isinstance(test, ir.Apply)]
        for (_, option), each in zip(pairs, nodes, strict=True):
            self.check_option(value, option, each)
        constants = tuple(option for own, option in pairs if isinstance(option, ir.Const) and own is value)
        if len(tests) == 1:
            return tests[0]
        if len(constants) == len(tests):
            return ir.Member(types.BOOL, value, constants, negated)
        return ir.Logic(types.BOOL, ir.Connective.AND if negated else ir.Connective.OR, tuple(tests))

    # Lists

    def _List(self, node: ast.List | ast.Tuple) -> ir.Expr:
        parts = [
            (self.infer(each.value if isinstance(each, ast.Starred) else each), isinstance(each, ast.Starred))
            for each in node.elts
        ]
        return joined(
            parts, lambda message: self.fault("type", message, node, "a list holds ints, floats, bools or tensors")
        )

    _Tuple = _List

    def _Subscript(self, node: ast.Subscript) -> ir.Expr:
        if not isinstance(node.slice, ast.Slice):
            items, index = self.infer(node.value), self.typed(node.slice, types.INT)
            if isinstance(items, ir.Apply) and items.builtin.name == ".shape":
                return built("size", items.args[0], index)
            return self.builtin("[]", node, [node.value, node.slice], [items, index])
        lower, upper, step = node.slice.lower, node.slice.upper, node.slice.step
        if step is not None and (lower or upper or ast.unparse(step) != "-1"):
            raise self.fault(
                "syntax", "the only slice with a step is `[::-1]`", node, "use a comprehension over `range`"
            )
        if not (lower or upper or step):
            return self.infer(node.value)
        name = "[::-1]" if step else f"[{'i' if lower else ''}:{'j' if upper else ''}]"
        return self.builtin(name, node, [node.value, *filter(None, (lower, upper))])

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp, reduction: ir.Reduction = ir.Reduction.LIST) -> ir.Expr:
        clause = node.generators[0]
        if len(node.generators) > 1 or len(clause.ifs) > 1 or clause.is_async:
            raise self.fault("syntax", "a comprehension has one `for` and at most one `if`", node, "use a function")
        source, variable = self.loop_variable(clause.target, clause.iter)
        self.loop_names[variable.name] = variable
        try:
            test = self.typed(clause.ifs[0], types.BOOL) if clause.ifs else None
            with self.assuming(test or ir.TRUE, True):
                item = self.infer(node.elt) if reduction is ir.Reduction.LIST else self.typed(node.elt, types.BOOL)
        finally:
            del self.loop_names[variable.name]
        self.need_present(item, node.elt)
        if f"list[{item.type}]" not in types.NAMED:
            raise self.fault(
                "type", f"a list cannot hold {item.type}", node.elt, "it holds ints, floats, bools or tensors"
            )
        kind = types.list_of(item.type) if reduction is ir.Reduction.LIST else types.BOOL
        return ir.Comprehension(kind, reduction, variable.name, source, test, item)

    _GeneratorExp = _ListComp

    def loop_variable(self, target: ast.expr, over: ast.expr) -> tuple[ir.Expr, ir.Var]:
        if not isinstance(target, ast.Name):
            raise self.fault("syntax", "a loop has one variable", target, "loop over `range(len(...))` and index")
        if target.id != "_":
            self.new_name(target.id, target)
            if self.knows(target.id):
                raise self.fault("bad-name", f"`{target.id}` already has a meaning", target, "pick another name")
        source = self.infer(over)
        self.need_present(source, over)
        if not source.type.item:
            raise self.fault("type", f"a loop runs over a list, but this is {source.type}", over, "use `range(...)`")
        return source, ir.Var(source.type.item_type, target.id, source.type.item_type)

    # Calls

    def _Call(self, node: ast.Call) -> ir.Expr:
        callee = node.func
        name = callee.id if isinstance(callee, ast.Name) else ""
        if function := self.scope.function(name):
            if self.knows(name):
                raise self.fault("bad-name", f"`{name}` is both a value and a function", callee, "rename the value")
            return ir.Call(function.result, function, self.arguments(node, name, function.params))
        if gates.is_aclnn_name(name) or ast.unparse(callee).startswith(("aclop.", "ops.")):
            raise self.fault("syntax", "a launch or a call to an op is a step of its own", node, "put it in `steps`")
        if node.keywords:
            raise self.fault("syntax", "built-ins take no keyword arguments", node.keywords[0], "pass it by position")
        if isinstance(callee, ast.Attribute):
            return self.member(f".{callee.attr}()", node, callee, [callee.value, *node.args])
        match name, node.args:
            case "float", [ast.Constant(value="inf" | "-inf" | "nan" as word)]:
                return built(f"float {word!s}")
        if name == "has_kernel":
            return gates.kernel_probe(self.snippet, node)
        if name == "value_or" and len(node.args) == 2:
            return self.value_or(node)
        if name in ("any", "all") and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp):
            return self._ListComp(node.args[0], ir.Reduction(name))
        if name not in FUNCTIONS:
            help = suggest(name, [*FUNCTIONS, "has_kernel", "value_or", *self.scope.function_names()])
            raise self.fault("unknown-name", f"no function is named `{ast.unparse(callee)}`", callee, help)
        if name in ("min", "max") and len(node.args) > 2:
            return self.builtin(name, node, [ast.copy_location(ast.List(node.args), node)])
        return self.builtin(name, node, node.args)

    def value_or(self, node: ast.Call) -> ir.Expr:
        value = self.infer(node.args[0])
        if not isinstance(value, ir.Var) or not value.declared.optional:
            raise self.fault("type", "`value_or` takes the name of an optional", node.args[0], "use the value itself")
        test = ir.IsNone(types.BOOL, replace(value, type=value.declared), True)
        return self.conditional(node, test, replace(value, type=value.declared.required), self.infer(node.args[1]))

    def arguments(self, node: ast.Call, callee: str, params: Sequence[ir.Parameter]) -> tuple[ir.Expr, ...]:
        nodes = self.snippet.match(node, callee, [param.name for param in params], node.args, node.keywords)
        args = []
        for param in params:
            if param.name not in nodes and param.default is None:
                help = f"its parameters are {', '.join(each.name for each in params)}"
                raise self.fault("bad-call", f"`{callee}` needs `{param.name}`", node, help)
            args.append(self.typed(nodes[param.name], param.type) if param.name in nodes else param.default)
        return tuple(arg for arg in args if arg)
