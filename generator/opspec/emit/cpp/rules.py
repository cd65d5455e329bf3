"""Rules as C++ expressions."""

from __future__ import annotations

import re
from collections.abc import Iterable

from opspec.emit.cpp import lookups, spelling
from opspec.emit.cpp.names import camel_case, unused_name
from opspec.emit.cpp.needs import Needs
from opspec.lang import ir, types
from opspec.lang.builtin_table import AS_OUTPUT, AS_STRIDED_OUTPUT, EACH_AS_OUTPUT, EACH_UNSHARED, UNSHARED
from opspec.lang.builtins import AtenOp, BuiltinName, Lookup
from opspec.lang.notation import Header, Precedence, Printed
from opspec.lang.printer import Printer, constant_precedence
from opspec.lang.types import Kind, Type
from opspec.runtime.backports import assert_never

# Built-ins whose second argument is an at::TensorList, which can be written as a braced list.
_TAKE_TENSOR_LISTS = (UNSHARED, EACH_UNSHARED, AS_OUTPUT, AS_STRIDED_OUTPUT, EACH_AS_OUTPUT)
_ARITHMETIC = frozenset({BuiltinName.ADD, BuiltinName.SUBTRACT, BuiltinName.MULTIPLY, BuiltinName.DIVIDE})
_REDUCERS = {ir.Reduction.LIST: "collect", ir.Reduction.ANY: "any_of", ir.Reduction.ALL: "all_of"}


def is_none(node: ir.Expr) -> bool:
    return isinstance(node, ir.Const) and node.value is None


def subject_of(node: ir.Expr, builtin: BuiltinName) -> ir.Expr | None:
    """What the named built-in is applied to, if that is what the node does: `x` in `x.shape`."""
    if isinstance(node, ir.Apply) and node.builtin.name == builtin:
        return node.args[0]
    return None


def _is_literal(node: ir.Expr) -> bool:
    """Whether C++ gives it a literal's type, `int` or `const char*`, in place of the rule's."""
    if isinstance(node, ir.Conditional):
        return _is_literal(node.then) and _is_literal(node.otherwise)
    if isinstance(node, ir.Apply) and node.builtin.keeps_literal:
        return _is_literal(node.args[0])
    if isinstance(node, ir.Apply) and node.builtin.name in ("&", "|", "^"):
        return all(map(_is_literal, node.args))
    return isinstance(node, ir.Const)


def _needs_exact_type(node: ir.Apply) -> bool:
    """Whether literals would go wrong here: `int` would overflow, and `const char*` would compare addresses."""
    is_int_arithmetic = node.type == types.INT and node.builtin.name in _ARITHMETIC
    compares_strings = types.STR in node.builtin.params and node.builtin.cpp.precedence is Precedence.COMPARISON
    return (is_int_arithmetic or compares_strings) and all(map(_is_literal, node.args))


class CppRules(Printer):
    """Prints the expressions of one function, and notes what they need around them."""

    def __init__(self, needs: Needs, *, taken: Iterable[str] = (), boxed: Iterable[str] = ()) -> None:
        self.needs = needs
        self.taken = set(taken)  # every name of the spec's, and the temporaries in scope
        self.boxed = frozenset(boxed)  # tensors that arrive as c10::optional
        self.owners: set[str] = set()  # locals, which own their lists
        self.used: set[str] = set()  # the variables that the code has named
        self.gates: dict[ir.Gate, str] = {}  # each with the static variable that holds its answer
        self.constants: dict[str, str] = {}  # by a library's name for each, its variable
        self.statics: list[str] = []  # declarations that the current statement needs before it

    def fresh(self, wanted: str, suffix: str = "_arg") -> str:
        """A name for a new variable."""
        name = unused_name(wanted, self.taken, suffix)
        self.taken.add(name)
        return name

    def use(self, name: str) -> str:
        """A variable's name, for code that reads it. A parameter that never comes through here is marked as unused."""
        self.used.add(name)
        return name

    def helper(self, name: str) -> str:
        """The full name of something in OpSpecRules.h."""
        self.needs.headers.add(Header.RULES)
        return f"opspec::{name}"

    def value_type(self, kind: Type) -> str:
        if spelling.is_opspec_list(kind):
            self.needs.headers.add(Header.RULES)
        return spelling.value_type(kind)

    def stored(self, node: ir.Expr, kind: Type) -> Printed:
        """The value as exactly `value_type(kind)`."""
        value = self.printed(node)
        if kind.is_list:
            needs_conversion = not value.owns
        elif kind.kind is Kind.STR:
            needs_conversion = not self._owns_string(node) or kind.optional != node.type.optional
        else:
            needs_conversion = kind.optional and not node.type.optional and kind.kind is not Kind.TENSOR
        if needs_conversion:
            return Printed(f"{self.value_type(kind)}({value.text})", owns=True)
        return value

    def _owns_string(self, node: ir.Expr) -> bool:
        """Whether it is a std::string, and not a view of one."""
        if isinstance(node, ir.Conditional):
            return node.type.optional or self._owns_string(node.then) or self._owns_string(node.otherwise)
        if isinstance(node, ir.Apply):
            return node.builtin.owns_list or bool(node.args and node.args[0].type.members)
        return isinstance(node, ir.Call) or (isinstance(node, ir.Var) and node.name in self.owners)

    def step_helper(self, name: str) -> str:
        """The full name of something in OpSpecSteps.h."""
        self.needs.headers.add(Header.STEPS)
        return f"opspec::{name}"

    def braced(self, node: ir.Expr) -> str:
        """A list for a parameter that is an ArrayRef."""
        if isinstance(node, ir.ListOf) and (node.items or node.type == types.TENSORS):
            return f"{{{self.listed(node.items)}}}"
        return self.expr(node)

    def op_argument(self, kind: Type, value: ir.Expr) -> str:
        """An argument of another op's function, typed exactly so that C++ picks the right overload."""
        if isinstance(value, ir.Var) and value.name in self.boxed and kind.optional:
            return self.use(value.name)
        if kind == types.OPTIONAL_TENSORS:
            return f"{self.step_helper('optionals')}({self.braced(value)})"
        if kind.required == types.BOOLS and is_none(value):
            return "c10::nullopt"
        if kind.required == types.BOOLS and isinstance(value, ir.ListOf):
            return f"std::array<bool, {len(value.items)}>{self.braced(value)}"
        if kind.kind in (Kind.INT, Kind.STR) and not isinstance(value, ir.Var) and not value.type.optional:
            return f"{spelling.parameter_type(kind.required)}{{{self.expr(value)}}}"
        return self.expr(value)

    def symbolic(self, kind: Type, text: str) -> str:
        """An argument for a `SymInt` parameter of a `_symint` function."""
        if kind.optional:
            return f"{self.step_helper('optional_symints' if kind.is_list else 'optional_symint')}({text})"
        return f"c10::fromIntArrayRefSlow({text})" if kind.is_list else f"c10::SymInt({text})"

    def by_reference(self, tensor: ir.Expr) -> str:
        """An argument for a parameter of type `at::Tensor&`. Only statements can declare a variable for it."""
        raise TypeError(f"only a step can write to {tensor}")

    def _aten_argument(self, kind: Type, value: ir.Expr) -> str:
        """Some of ATen's ops take an undefined tensor inside an optional for one that is there."""
        is_boxed = isinstance(value, ir.Var) and value.name in self.boxed
        if kind != types.TENSOR.or_none or is_boxed or not value.type.optional:
            return self.op_argument(kind, value)
        if is_none(value):
            return "c10::optional<at::Tensor>()"
        return f"{self.step_helper('optional')}({self.expr(value)})"

    # One method for each class of expression

    def print_const(self, node: ir.Const) -> Printed:
        if not node.name:
            return Printed(spelling.constant(node), constant_precedence(node), owns=True)
        if node.name not in self.constants:
            name = self.constants[node.name] = self.fresh(f"k{camel_case(node.name.lower())}")
            self.statics.append(f"constexpr {spelling.parameter_type(node.type)} {name} = {spelling.constant(node)};")
        return Printed(self.constants[node.name], owns=True)

    def print_var(self, node: ir.Var) -> Printed:
        name, owns = self.use(node.name), node.name in self.owners
        if name in self.boxed and node.type.optional:
            return Printed(f"{name}.value_or(at::Tensor())")
        is_optional_in_cpp = name in self.boxed or (node.declared.optional and node.type.kind is not Kind.TENSOR)
        if is_optional_in_cpp and not node.type.optional:
            return Printed(f"{name}.value()", owns=owns)
        return Printed(name, owns=owns)

    def print_apply(self, node: ir.Apply) -> Printed:
        builtin = node.builtin
        if isinstance(builtin.origin, Lookup):
            return self.print_lookup(node, builtin.origin)
        self.needs.headers.update(builtin.cpp.headers)
        match builtin.name, node.args:
            case _, operands if isinstance(builtin.origin, AtenOp):
                args = [
                    Printed(
                        self.by_reference(arg)
                        if index in builtin.origin.by_reference
                        else self._aten_argument(kind, arg)
                    )
                    for index, (kind, arg) in enumerate(zip(builtin.params, operands, strict=True))
                ]
                if builtin.cpp.operands:  # it is a method of its first argument
                    args[0] = self.printed(operands[0])
                return builtin.cpp.filled(args)
            case BuiltinName.CAT, (ir.ListOf() as tensors, dim) if tensors.items:
                return Printed(f"at::cat({self.braced(tensors)}, {self.expr(dim)})")
            case _, (value, *lists) if builtin in _TAKE_TENSOR_LISTS:
                args = [self.printed(value), *(Printed(self.braced(each)) for each in lists)]
            case name, operands if name in _ARITHMETIC and node.type == types.TENSOR:
                # Beside a tensor, C++ makes a Scalar of a number by itself.
                args = [self.printed(subject_of(operand, BuiltinName.AS_SCALAR) or operand) for operand in operands]
            case _:
                args = [self.printed(arg) for arg in node.args]
        if _needs_exact_type(node):
            args[0] = Printed(f"{spelling.parameter_type(node.args[0].type)}{{{args[0].text}}}")
        return builtin.cpp.filled(args, owns=builtin.owns_list)

    def print_lookup(self, node: ir.Apply, lookup: Lookup) -> Printed:
        if lookup.enum:
            return Printed(f"{lookups.enum_function(node.builtin, lookup, self.needs)}({self.listed(node.args)})")
        self.needs.headers.add(Header.STEPS)
        return Printed(lookups.mapping_call(node.builtin, lookup, self.listed(node.args)))

    def print_list_of(self, node: ir.ListOf) -> Printed:
        if node.type.members:
            members = [self.stored(item, kind).text for item, kind in zip(node.items, node.type.members, strict=True)]
            return Printed(f"std::make_tuple({', '.join(members)})", owns=True)
        return Printed(f"{self.value_type(node.type)}{{{self.listed(node.items)}}}", owns=True)

    def print_conditional(self, node: ir.Conditional) -> Printed:
        if node.type == types.STR and not self._owns_string(node):
            branches = self.printed(node.then), self.printed(node.otherwise)
        else:
            branches = self.stored(node.then, node.type), self.stored(node.otherwise, node.type)
        then, otherwise = branches[0].at_least(Precedence.OR), branches[1].at_least(Precedence.CONDITIONAL)
        test = self.expr(node.test, Precedence.COMPARISON)
        return Printed(f"{test} ? {then} : {otherwise}", Precedence.CONDITIONAL, owns=True)

    def print_logic(self, node: ir.Logic) -> Printed:
        return self.joined("&&" if node.operator is ir.Connective.AND else "||", node)

    def is_given(self, tensor: str) -> Printed:
        return Printed(f"{self.helper('is_given')}({tensor})")

    def print_is_none(self, node: ir.IsNone) -> Printed:
        value = node.value
        if isinstance(value, ir.Var) and value.name in self.boxed:
            is_given = self.is_given(self.use(value.name))
            return is_given if node.negated else Printed(f"!{is_given.text}", Precedence.UNARY)
        method = "defined" if value.type.kind is Kind.TENSOR else "has_value"
        is_present = f"{self.expr(value, Precedence.ATOM)}.{method}()"
        return Printed(is_present if node.negated else f"!{is_present}", Precedence.UNARY)

    def print_member(self, node: ir.Member) -> Printed:
        value = self.expr(node.value, Precedence.SUM)
        if node.value.type == types.STR and _is_literal(node.value):
            value = f"c10::string_view{{{value}}}"
        options = [self.expr(option) for option in node.options]
        if node.negated:
            return Printed(" && ".join(f"{value} != {option}" for option in options), Precedence.AND)
        return Printed(" || ".join(f"{value} == {option}" for option in options), Precedence.OR)

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        families = ", ".join(self.helper(f"k{family}") for family in node.families)
        test = f"{self.helper('soc_in')}({{{families}}})"
        return Printed(f"!{test}" if node.negated else test, Precedence.UNARY)

    def print_gate(self, node: ir.Gate) -> Printed:
        match node.subject:
            case ir.GateSubject.TORCH:
                return Printed(f"VERSION_BETWEEN(V{node.value.replace('.', 'R')}, VERSION_NEWEST)")
            case ir.GateSubject.KERNEL:
                self.needs.headers.add(Header.OP_API_COMMON)
                words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", node.value.removeprefix("aclnn")).lower()
                return self._asked_once(node, f"has_{words}", f'check_aclnn_kernel_available("{node.value}")')
            case ir.GateSubject.CANN:
                self.needs.headers.add(Header.CANN_INFO)
                release = re.sub("[.-]", "_", node.value.lower())
                return self._asked_once(node, f"is_gte_cann_{release}", f'IsGteCANNVersion("{node.value}", "CANN")')
            case _:
                assert_never(node.subject)

    def _asked_once(self, node: ir.Gate, name: str, test: str) -> Printed:
        """The answer cannot change while the process runs, so a static variable keeps it."""
        if node not in self.gates:
            self.gates[node] = self.fresh(name)
            self.statics.append(f"static const bool {self.gates[node]} = {test};")
        return Printed(self.gates[node])

    def print_comprehension(self, node: ir.Comprehension) -> Printed:
        functions = [self._lambda(node, node.item)]
        if node.test is not None:
            functions.append(self._lambda(node, node.test))
        helper = self.helper(_REDUCERS[node.reduction])
        return Printed(f"{helper}({self.expr(node.source)}, {', '.join(functions)})", owns=True)

    def _lambda(self, loop: ir.Comprehension, body: ir.Expr) -> str:
        parameter = spelling.parameter_type(loop.source.type.item_type)
        if loop.name in ir.reads([body]):
            parameter += f" {loop.name}"
        return f"[&]({parameter}) -> {self.value_type(body.type)} {{ return {self.expr(body)}; }}"

    def print_call(self, node: ir.Call) -> Printed:
        self.needs.rule_functions.add(node.function.name)
        return Printed(f"op_rules::{node.function.name}({self.listed(node.args)})", owns=True)
