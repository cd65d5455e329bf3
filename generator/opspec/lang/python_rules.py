"""Rules and statements as Python. Lists are tuples, and dtypes are names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtins import SLICES
from opspec.lang.check.conversions import negation
from opspec.lang.notation import Precedence, Printed
from opspec.lang.printer import Printer, constant_precedence
from opspec.lang.python_text import definition, function_name, literal, private_name, tuple_of
from opspec.lang.source_text import INDENT, WIDTH, pieces, python_string, wrapped
from opspec.lang.types import Kind, Type
from opspec.runtime.backports import assert_never

# The statements that only a contract has, and no rule function.
ContractStatement = (
    ir.ExpectRank
    | ir.ExpectTensor
    | ir.ExpectRange
    | ir.ExpectSizes
    | ir.CheckOverlap
    | ir.Warn
    | ir.Launch
    | ir.OpCall
    | ir.Allocate
    | ir.Resize
    | ir.FallBack
    | ir.Finish
)

_SHADOWABLE = frozenset({"len", "abs", "any", "all", "list", "tuple"})
_FREE_SLICES = 12  # in one function. More could fill the memory with copies, so they count towards the limit on work.
_NAMED = (ir.Assign, ir.For, ir.Comprehension, ir.Allocate, ir.Var)
_BY_NAME = (Kind.DTYPE, Kind.ACL_DTYPE, Kind.FORMAT, Kind.GENERATOR, Kind.MEMORY_FORMAT, Kind.LAYOUT, Kind.DEVICE)
_ANNOTATIONS = {**dict.fromkeys(_BY_NAME, "str"), Kind.SCALAR: "Number", Kind.VOID: "None"}
_ERRORS = {ir.Refusal.CHECK: "CheckError", ir.Refusal.DOMAIN: "DomainError"}


def annotation(kind: Type, uses: set[str]) -> str:
    """Adds the class that it names to `uses`."""
    if kind.members:
        name = f"tuple[{', '.join(annotation(member, uses) for member in kind.members)}]"
    elif kind.item:
        name = f"tuple[{annotation(kind.item_type, uses)}, ...]"
    else:
        name = _ANNOTATIONS.get(kind.kind, str(kind.kind))
        uses.add(name)
    return f"{name} | None" if kind.optional else name


class PythonRules(Printer):
    """Prints the body of one function. `uses` collects the names that the module around it must provide."""

    def __init__(self, uses: set[str], names: Iterable[str] = (), roots: Iterable[ir.Node] = ()) -> None:
        self.lines: list[str] = []
        self.depth = 1
        self.uses = uses
        self._locals: set[str] = set()
        self._shadowed: set[str] = set()
        self._slices = 0
        self._growing: set[str] = set()  # lists that are Python lists for the length of a loop
        self.note_locals(names)
        self.note_names(roots)

    def note_locals(self, names: Iterable[str]) -> None:
        self._locals.update(names)
        self._shadowed |= _SHADOWABLE & self._locals

    def note_names(self, roots: Iterable[ir.Node]) -> None:
        """Comes before the roots are printed, since their names may hide Python's built-ins or rule functions."""
        for node in ir.walk(roots):
            if type(node) is ir.Var or type(node) is ir.Comprehension:
                if node.name in _SHADOWABLE:
                    self._shadowed.add(node.name)
            elif type(node) is ir.Assign or type(node) is ir.For or type(node) is ir.Allocate:
                self.note_locals([node.name])
            elif type(node) is ir.OpCall or type(node) is ir.Unpack:
                self.note_locals(node.targets)

    def runtime(self, name: str) -> str:
        """A name in the runtime's `rules` module."""
        self.uses.add("rules")
        return f"rules.{name}"

    def _builtin(self, name: str) -> str:
        """One of Python's built-ins, safe from an input named `abs`, say."""
        return self.runtime(f"builtins.{name}") if name in self._shadowed else name

    def called_as(self, function: ir.Function) -> str:
        """In Python a local hides a function throughout the body, even before it is assigned."""
        name = private_name(function.name) if function.name in self._locals else function_name(function.name)
        self.uses.add(name)
        return name

    # Expressions

    def print_var(self, node: ir.Var) -> Printed:
        return Printed(node.name)

    def print_const(self, node: ir.Const) -> Printed:
        if node.type == types.SOC:
            return Printed(self.runtime(f"Soc.{node.value}"))
        return Printed(literal(node.value), constant_precedence(node))

    def print_apply(self, node: ir.Apply) -> Printed:
        notation = node.builtin.python
        callee = notation.text.partition("(")[0]
        if callee.startswith("rules."):
            self.uses.add("rules")
        elif callee in self._shadowed:
            notation = replace(notation, text=self._builtin(callee) + notation.text.removeprefix(callee))
        printed = notation.filled([self.printed(arg) for arg in node.args])
        if node.builtin.name in SLICES:
            self._slices += 1
            if self._slices > _FREE_SLICES:
                return Printed(f"{self.runtime('counted')}({printed.text})")
        return printed

    def print_list_of(self, node: ir.ListOf) -> Printed:
        return Printed(tuple_of([self.expr(item) for item in node.items]))

    def print_conditional(self, node: ir.Conditional) -> Printed:
        then, test = self.expr(node.then, Precedence.OR), self.expr(node.test, Precedence.OR)
        otherwise = self.expr(node.otherwise, Precedence.CONDITIONAL)
        return Printed(f"{then} if {test} else {otherwise}", Precedence.CONDITIONAL)

    def print_logic(self, node: ir.Logic) -> Printed:
        return self.joined(node.operator, node)

    def print_is_none(self, node: ir.IsNone) -> Printed:
        operator = "is not" if node.negated else "is"
        return Printed(f"{self.expr(node.value, Precedence.SUM)} {operator} None", Precedence.COMPARISON)

    def print_member(self, node: ir.Member) -> Printed:
        options = tuple_of([self.expr(option) for option in node.options])
        return _membership(self.expr(node.value, Precedence.SUM), options, negated=node.negated)

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        return _membership("env.family", literal(node.families), negated=node.negated)

    def print_gate(self, node: ir.Gate) -> Printed:
        match node.subject:
            case ir.GateSubject.TORCH:
                return Printed(f"env.torch >= {tuple_of(node.value.split('.'))}", Precedence.COMPARISON)
            case ir.GateSubject.KERNEL:
                return Printed(f"env.has_kernel({literal(node.value)})")
            case ir.GateSubject.CANN:
                return Printed(f"env.cann_at_least({literal(node.value)})")
            case _:
                assert_never(node.subject)

    def print_comprehension(self, node: ir.Comprehension) -> Printed:
        test = f" if {self.expr(node.test, Precedence.OR)}" if node.test else ""
        reduction = self._builtin("tuple" if node.reduction is ir.Reduction.LIST else str(node.reduction))
        return Printed(f"{reduction}({self.expr(node.item)} for {node.name} in {self.looped(node.source)}{test})")

    def print_call(self, node: ir.Call) -> Printed:
        args = [self.expr(arg) for arg in node.args]
        if node.function.reads_env:
            args.insert(0, "env")
        if node.function.acts:
            args.insert(0, "run")
        return Printed(f"{self.called_as(node.function)}({', '.join(args)})")

    def looped(self, source: ir.Expr) -> str:
        """What a loop runs over. Its turns count towards the limit on work."""
        return f"{self.runtime('each')}({self.expr(source)})"

    # Statements

    def line(self, before: str, value: str = "", after: str = "") -> None:
        """Brackets the value if the line must be broken where it has none of its own."""
        margin = INDENT * self.depth
        lines = wrapped(f"{margin}{before}{value}{after}", inside_brackets=True)
        if value and (len(lines) > 1 or len(lines[0]) > WIDTH):
            inner = wrapped(f"{margin}{INDENT}{value}")
            lines = [f"{margin}{before}(", *inner, f"{margin}){after}"]
        self.lines += lines

    def block(self, statements: Iterable[ir.Statement]) -> None:
        for node in statements:
            self.statement(node)

    def statement(self, node: ir.Statement) -> None:
        match node:
            case ir.Assign():
                self.line(f"{node.name} = ", self.expr(node.value))
            case ir.Unpack():
                self.line(f"{', '.join(node.targets)} = ", self.expr(node.value))
            case ir.Append():
                self._append(node)
            case ir.Effect():
                self.line(self.expr(node.value))
            case ir.Require():
                self._require(node)
            case ir.If():
                self._if(node, "if")
            case ir.For():
                self._for(node)
            case ir.Jump():
                self.line(node.keyword)
            case ir.Return():
                if node.value is None:
                    self.line("return")
                else:
                    self.line("return ", self.expr(node.value))
            case _:
                self.contract_statement(node)

    def contract_statement(self, node: ContractStatement) -> None:
        raise AssertionError(f"only a contract can hold {node}")

    def _nested(self, statements: ir.Block) -> None:
        self.depth += 1
        self.block(statements)
        if not statements:
            self.line("pass")
        self.depth -= 1

    def _append(self, node: ir.Append) -> None:
        name, value = node.target.name, self.expr(node.value)
        if name in self._growing:
            self.line(f"{self.runtime('append')}({name}, {value})")
        else:
            self.line(f"{name} = {self.runtime('concat')}({name}, ({value},))")

    def _require(self, node: ir.Require) -> None:
        parts: list[str] = []
        for part in node.message:
            if isinstance(part, str):
                parts += map(python_string, pieces(part))
            else:
                parts.append(self.expr(part))
        self.line("if ", self.expr(negation(node.test)), ":")
        self.line(f"{INDENT}raise {self.runtime(_ERRORS[node.error])}({', '.join(parts)})")

    def _if(self, node: ir.If, keyword: str) -> None:
        self.line(f"{keyword} ", self.expr(node.test), ":")
        self._nested(node.then)
        if len(node.otherwise) == 1 and isinstance(node.otherwise[0], ir.If):
            self._if(node.otherwise[0], "elif")
        elif node.otherwise:
            self.line("else:")
            self._nested(node.otherwise)

    def _for(self, node: ir.For) -> None:
        # Adding to a tuple copies it, which would make the loop quadratic.
        growing = [name for name in _only_appended_to(node) if name not in self._growing]
        for name in growing:
            self.line(f"{name} = {self._builtin('list')}({name})")
        self._growing.update(growing)
        self.line(f"for {node.name} in {self.looped(node.source)}:")
        self._nested(node.body)
        self._growing.difference_update(growing)
        for name in growing:
            self.line(f"{name} = {self._builtin('tuple')}({name})")


def _membership(value: str, options: str, *, negated: bool) -> Printed:
    return Printed(f"{value} {'not in' if negated else 'in'} {options}", Precedence.COMPARISON)


def _only_appended_to(loop: ir.For) -> list[str]:
    nodes = ir.walk([loop])
    appends = Counter(node.target.name for node in nodes if isinstance(node, ir.Append))
    mentions = Counter(node.name for node in nodes if isinstance(node, _NAMED))
    return [name for name, count in appends.items() if mentions[name] == count]


def python_function(function: ir.Function, uses: set[str]) -> str:
    """A function that does not act on the device. Adds the names that it needs of its module to `uses`."""
    return function_definition(function, function.body, PythonRules(uses))


def function_definition(function: ir.Function, body: ir.Block, printer: PythonRules) -> str:
    uses = printer.uses
    printer.note_locals(param.name for param in function.params)
    printer.note_names(body)
    if function.depth > 1:  # calls can multiply as loops do
        printer.line(f"{printer.runtime('spend')}()")
    printer.block(body)
    if not printer.lines:
        printer.line("pass")
    params = [f"{param.name}: {annotation(param.type, uses)}" for param in function.params]
    if function.reads_env:
        uses.add("Env")
        params.insert(0, "env: Env")
    if function.acts:
        uses.add("Run")
        params.insert(0, "run: Run")
    result = annotation(function.result, uses)
    return definition(function_name(function.name), params, result, printer.lines, function.doc)
