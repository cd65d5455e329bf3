"""Rules as C++ expressions."""

from __future__ import annotations

import re
from collections.abc import Iterable

from opspec.emit.text import cpp_string
from opspec.lang import ir, types
from opspec.lang.check.names import why_not
from opspec.lang.printer import AND, ATOM, COMPARISON, CONDITIONAL, OR, SUM, UNARY, Printed, Printer
from opspec.lang.types import Kind, Type
from opspec.target.dtypes import DTYPES

_VALUE_TYPES = {
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "str": "c10::string_view",
    "dtype": "at::ScalarType",
    "acl_dtype": "aclDataType",
    "Scalar": "at::Scalar",
    "Tensor": "at::Tensor",
}
_VIEW_TYPES = {"int": "at::IntArrayRef", "Tensor": "at::TensorList"}
_ACL_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16", "undefined": "DT_UNDEFINED"}
_TAKE_TENSOR_LISTS = ("unshared", "each_unshared", "as_output")  # as their second argument


def value_type(kind: Type) -> str:
    """The type that owns a value. An absent tensor is an undefined one."""
    if kind.kind is Kind.LIST:
        return (
            "at::DimVector"
            if kind.item is None or kind.item is Kind.INT
            else f"opspec::List<{_VALUE_TYPES[kind.item]}>"
        )
    name = _VALUE_TYPES[kind.kind]
    return f"c10::optional<{name}>" if kind.optional and kind.kind is not Kind.TENSOR else name


def parameter_type(kind: Type) -> str:
    if kind.kind is Kind.LIST:
        assert kind.item is not None
        view = _VIEW_TYPES.get(kind.item) or f"at::ArrayRef<{_VALUE_TYPES[kind.item]}>"
        if kind.optional:
            return "at::OptionalIntArrayRef" if kind.item == "int" else f"c10::optional<{view}>"
        return view
    return f"const {value_type(kind)}&" if kind.kind in ("Tensor", "Scalar") else value_type(kind)


def acl_dtype_name(name: str) -> str:
    return f"ACL_{_ACL_NAMES.get(name, name.upper())}"


def _is_literal(node: ir.Expr) -> bool:
    """Whether C++ gives it a literal's type, `int` or `const char*`, in place of the rule's."""
    if isinstance(node, ir.Conditional):
        return _is_literal(node.then) and _is_literal(node.otherwise)
    if isinstance(node, ir.Apply) and node.builtin.keeps_literal:
        return _is_literal(node.args[0])
    return isinstance(node, ir.Const)


def _number_in(node: ir.Expr) -> ir.Expr:
    return node.args[0] if isinstance(node, ir.Apply) and node.builtin.name == "as Scalar" else node


class CppRules(Printer):
    def __init__(self, taken: Iterable[str] = (), boxed: Iterable[str] = ()) -> None:
        super().__init__()
        self.taken = set(taken)  # every name of the spec's, and the temporaries in scope
        self.boxed = set(boxed)  # tensors that arrive as c10::optional
        self.owners: set[str] = set()  # locals, which own their lists
        self.gates: dict[ir.Gate, str] = {}
        self.statics: list[str] = []  # declarations that the current statement needs

    def fresh(self, wanted: str, suffix: str = "_arg") -> str:
        name, count = wanted, 1
        while name in self.taken or why_not(name):
            name = re.sub(r"_+", "_", f"{wanted.lower()[:80]}{suffix}").lstrip("_") + (str(count) if count > 1 else "")
            name, count = f"is_{name}" if name.startswith(("aclnn", "aclop_")) else name, count + 1
        self.taken.add(name)
        return name

    def owns(self, node: ir.Expr) -> bool:
        if isinstance(node, ir.Var):
            return node.name in self.owners
        return not isinstance(node, ir.Apply) or node.builtin.owns_list

    def stored(self, node: ir.Expr, kind: Type, at_least: int = 0) -> str:
        """The value as exactly `value_type(kind)`."""
        if kind.kind is Kind.LIST:
            needed = not self.owns(node)
        else:
            needed = kind.optional and not node.type.optional and kind.kind is not Kind.TENSOR
        return f"{value_type(kind)}({self.expr(node)})" if needed else self.expr(node, at_least)

    def braced(self, node: ir.Expr) -> str:
        """A list for a parameter that is an ArrayRef."""
        if isinstance(node, ir.ListOf) and (node.items or node.type == types.TENSORS):
            return f"{{{self.listed(node.items)}}}"
        return self.expr(node)

    def _Const(self, node: ir.Const) -> Printed:
        value, kind = node.value, node.type.kind
        if value is None:
            kind_or_tensor = types.TENSOR if node.type == types.NONE else node.type
            return f"{(parameter_type if kind == 'list' else value_type)(kind_or_tensor)}()", ATOM
        if kind in ("int", "float"):
            return repr(value), UNARY if repr(value)[0] == "-" else ATOM
        if kind == "dtype":
            return f"at::k{DTYPES[str(value)].aten}", ATOM
        if kind == "format":
            return f"ACL_FORMAT_{'FRACTAL_NZ' if value == 'NZ' else value}", ATOM
        if kind == "soc":
            return f"c10_npu::SocVersion::{value}", ATOM
        return acl_dtype_name(str(value)) if kind == "acl_dtype" else cpp_string(str(value)) if kind == "str" else str(
            value
        ).lower(), ATOM

    def _Var(self, node: ir.Var) -> Printed:
        if node.name in self.boxed and node.type.optional:
            return f"{node.name}.value_or(at::Tensor())", ATOM
        unwrap = node.name in self.boxed or (node.declared.optional and node.type.kind is not Kind.TENSOR)
        return node.name + ".value()" * (unwrap and not node.type.optional), ATOM

    def _Apply(self, node: ir.Apply) -> Printed:
        if node.builtin.name == "cat" and isinstance(node.args[0], ir.ListOf) and node.args[0].items:
            return f"at::cat({self.braced(node.args[0])}, {self.expr(node.args[1])})", ATOM
        if node.builtin.name in _TAKE_TENSOR_LISTS:
            return node.builtin.cpp.filled([self.printed(node.args[0]), (self.braced(node.args[1]), ATOM)])
        # Beside a tensor, C++ makes a Scalar of a number by itself.
        is_arithmetic = node.type == types.TENSOR and node.builtin.name in ("+", "-", "*", "/")
        args = [self.printed(_number_in(arg) if is_arithmetic else arg) for arg in node.args]
        at_risk = node.builtin.name in ("+", "-", "*") if node.type == types.INT else types.STR in node.builtin.params
        if at_risk and all(map(_is_literal, node.args)):  # `int` would overflow, and `const char*` compare addresses
            args[0] = f"{value_type(node.args[0].type)}{{{args[0][0]}}}", ATOM
        return node.builtin.cpp.filled(args)

    def _ListOf(self, node: ir.ListOf) -> Printed:
        return f"{value_type(node.type)}{{{self.listed(node.items)}}}", ATOM

    def _Conditional(self, node: ir.Conditional) -> Printed:
        then, otherwise = self.stored(node.then, node.type, OR), self.stored(node.otherwise, node.type, CONDITIONAL)
        return f"{self.expr(node.test, COMPARISON)} ? {then} : {otherwise}", CONDITIONAL

    def _Logic(self, node: ir.Logic) -> Printed:
        return self.joined("&&" if node.operator is ir.Connective.AND else "||", node)

    def _IsNone(self, node: ir.IsNone) -> Printed:
        value, bang = node.value, "" if node.negated else "!"
        if isinstance(value, ir.Var) and value.name in self.boxed:
            word = "&&" if node.negated else "||"
            return f"{bang}{value.name}.has_value() {word} {bang}{value.name}->defined()", AND if node.negated else OR
        return f"{bang}{self.expr(value, ATOM)}.{'defined' if value.type.kind == 'Tensor' else 'has_value'}()", UNARY

    def _Member(self, node: ir.Member) -> Printed:
        value = self.expr(node.value, SUM)
        value = f"c10::string_view{{{value}}}" if node.value.type == types.STR and _is_literal(node.value) else value
        sign, word = ("!=", " && ") if node.negated else ("==", " || ")
        return word.join(f"{value} {sign} {self.expr(option)}" for option in node.options), AND if node.negated else OR

    def _InFamilies(self, node: ir.InFamilies) -> Printed:
        families = ", ".join(f"opspec::k{family}" for family in node.families)
        return f"{'!' * node.negated}opspec::soc_in({{{families}}})", UNARY

    def _Gate(self, node: ir.Gate) -> Printed:
        if node.subject is ir.GateSubject.TORCH:
            return f"VERSION_BETWEEN(V{node.value.replace('.', 'R')}, VERSION_NEWEST)", ATOM
        if node not in self.gates:
            if node.subject is ir.GateSubject.KERNEL:
                words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", node.value[5:]).lower()
                name, test = f"has_{words}", f'check_aclnn_kernel_available("{node.value}")'
            else:
                name, test = (
                    f"is_gte_cann_{re.sub('[.-]', '_', node.value.lower())}",
                    f'IsGteCANNVersion("{node.value}", "CANN")',
                )
            self.gates[node] = self.fresh(name)
            self.statics.append(f"static const bool {self.gates[node]} = {test};")
        return self.gates[node], ATOM

    def _Comprehension(self, node: ir.Comprehension) -> Printed:
        def function(body: ir.Expr) -> str:
            name = f" {node.name}" if node.name in ir.reads([body]) else ""
            kind = parameter_type(node.source.type.item_type)
            return f"[&]({kind}{name}) -> {value_type(body.type)} {{ return {self.expr(body)}; }}"

        helper = "collect" if node.reduction is ir.Reduction.LIST else f"{node.reduction}_of"
        functions = [function(part) for part in (node.item, node.test) if part]
        return f"opspec::{helper}({self.expr(node.source)}, {', '.join(functions)})", ATOM

    def _Call(self, node: ir.Call) -> Printed:
        return f"op_rules::{node.function.name}({self.listed(node.args)})", ATOM
