"""Rules as Python on torch's own tensors and dtypes, for a module that imports nothing of ours."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from dataclasses import replace

from opspec.landing.older_torch import NEWER_DTYPES
from opspec.lang import ir, types
from opspec.lang.builtins import Lookup
from opspec.lang.notation import UNCHANGED, Notation, Precedence, Printed, call, infix, member, prefix
from opspec.lang.python_rules import ContractStatement, PythonRules
from opspec.lang.python_text import literal
from opspec.lang.source_text import INDENT, WIDTH, python_long_string, wrapped
from opspec.lang.types import Kind
from opspec.runtime.backports import assert_never
from opspec.target.socs import FAMILIES, Soc

HELPER = "_opspec_"  # starts the name of each helper in templates/op_plugin/meta_helpers.py.j2
FUNCTION = "_opspec_rule_"  # and of each shared function

# In place of the functions of the contracts' `rules` module.
_RUNTIME = {
    "absolute": call("abs({0})"),
    "add": infix("+"),
    "ascending": call("tuple(sorted({0}))"),
    "can_cast": call("torch.can_cast({0}, {1})"),
    "concat": Notation("(*{0}, *{1})", operands=(Precedence.SUM, Precedence.SUM)),
    "maximum": call("torch.sym_max({0}, {1})"),
    "minimum": call("torch.sym_min({0}, {1})"),
    "multiply": infix("*"),
    "negate": prefix("-"),
    "promote": call("torch.promote_types({0}, {1})"),
    "repeat": infix("*"),
    "subtract": infix("-"),
    "times": infix("*"),
    "to_float": call("torch.sym_float({0})"),
    "to_int": call("torch.sym_int({0})"),
    "total": call("sum({0})"),
    "itemsize": member("{0}.itemsize"),
    "upper": member("{0}.upper()"),
    "lower": member("{0}.lower()"),
    "byte_count": call("len({0}.encode())"),
    "find": member("{0}.find({1})"),
}
# What a rule can ask of a tensor that has no data and no device, by the built-in's name.
_OF_TENSORS = {
    ".shape": member("{0}.shape"),
    ".ndim": member("{0}.dim()"),
    ".dtype": member("{0}.dtype"),
    ".numel()": member("{0}.numel()"),
    "size": member("{0}.size({1})"),
    ".strides": member("{0}.stride()"),
    ".stride()": member("{0}.stride({1})"),
    ".storage_offset": member("{0}.storage_offset()"),
    ".dense_strides()": call("torch.empty_like({0}).stride()"),
    ".memory_format": call("torch._prims_common.suggest_memory_format({0})"),
    ".requires_grad": member("{0}.requires_grad"),
}
_BUILTINS = re.compile(r"(abs|all|any|int|len|list|sorted|sum|tuple)\(")


class NoMeta(Exception):
    """What a rule needs that a meta does not have."""


class MetaRules(PythonRules):
    """Prints the body of one function. `called` collects the shared functions that it needs."""

    def __init__(self, helpers: Container[str], names: Iterable[str], roots: Iterable[ir.Node]) -> None:
        super().__init__(set(), names, roots)
        self._helpers = helpers
        self.called: dict[str, ir.Function] = {}

    def runtime(self, name: str) -> str:
        if name.startswith("builtins."):
            return f"{HELPER}builtins().{name.removeprefix('builtins.')}"
        return HELPER + name

    def looped(self, source: ir.Expr) -> str:
        return self.expr(source, Precedence.OR)

    def print_const(self, node: ir.Const) -> Printed:
        if node.value is not None:
            if node.type.kind is Kind.DTYPE and node.value in NEWER_DTYPES:
                return Printed(f'{HELPER}dtype("{node.value}")')
            if node.type.kind in (Kind.DTYPE, Kind.MEMORY_FORMAT, Kind.LAYOUT):
                return Printed(f"torch.{node.value}")
            if node.type.kind is Kind.SOC:
                return Printed(str(Soc[str(node.value)].value))
        return super().print_const(node)

    def print_apply(self, node: ir.Apply) -> Printed:
        if isinstance(node.builtin.origin, Lookup):
            return self._lookup(node, node.builtin.origin)
        notation = self._notation(node)
        if (builtin := _BUILTINS.match(notation.text)) and builtin[1] in self._locals:
            notation = replace(notation, text=self.runtime("builtins.") + notation.text)
        return notation.filled([self.printed(arg) for arg in node.args])

    def _notation(self, node: ir.Apply) -> Notation:
        builtin = node.builtin
        text = builtin.python.text
        if builtin.python == UNCHANGED:
            return UNCHANGED
        if builtin.params == (types.BOOL, types.BOOL) and builtin.name in ("==", "!="):
            # torch cannot compare a symbolic bool with another bool.
            return Notation(f"bool({{0}}) {builtin.name} bool({{1}})", Precedence.COMPARISON)
        if builtin.name == "soc":
            return call(f"{HELPER}soc()")
        if builtin.name in _OF_TENSORS:
            return _OF_TENSORS[builtin.name]
        if builtin.name == ".is_contiguous()":
            return member("{0}.is_contiguous(memory_format={1})" if len(node.args) == 2 else "{0}.is_contiguous()")
        if name := re.match(r"rules\.(\w+)\(", text):
            if name[1] in _RUNTIME:
                return _RUNTIME[name[1]]
            if HELPER + name[1] in self._helpers:
                return replace(builtin.python, text=HELPER + text.removeprefix("rules."))
        elif not (builtin.acts or builtin.reads_env or "rules." in text or types.TENSOR in builtin.params):
            return builtin.python
        raise NoMeta(f"`{builtin.name.strip('.')}`")

    def _lookup(self, node: ir.Apply, lookup: Lookup) -> Printed:
        keys = [self.expr(ir.Const(node.builtin.params[0], key)) for key in lookup.keys]
        values = [self.expr(ir.Const(node.builtin.result, value)) for value in lookup.values]
        pairs = ", ".join(f"({key}, {value})" for key, value in zip(keys, values, strict=True))
        return Printed(f"{HELPER}lookup([{pairs}], {self.listed(node.args)})")

    def print_in_families(self, node: ir.InFamilies) -> Printed:
        numbers = [soc.value for family in node.families for soc in FAMILIES[family]]
        return Printed(f"{HELPER}soc() {'not in' if node.negated else 'in'} {literal(numbers)}", Precedence.COMPARISON)

    def print_gate(self, node: ir.Gate) -> Printed:
        match node.subject:
            case ir.GateSubject.TORCH:
                return Printed(f"{HELPER}torch_at_least({node.value.replace('.', ', ')})")
            case ir.GateSubject.CANN:
                return Printed(f"{HELPER}cann_at_least({literal(node.value)})")
            case ir.GateSubject.KERNEL:
                raise NoMeta("`has_kernel`")
            case _:
                assert_never(node.subject)

    def print_call(self, node: ir.Call) -> Printed:
        if node.function.acts:
            raise NoMeta(f"`{node.function.name}`, which acts on the device")
        self.called[node.function.name] = node.function
        return Printed(f"{FUNCTION}{node.function.name}({self.listed(node.args)})")

    def _append(self, node: ir.Append) -> None:
        name, value = node.target.name, self.expr(node.value)
        self.line(f"{name}.append({value})" if name in self._growing else f"{name} = (*{name}, {value})")

    def _require(self, node: ir.Require) -> None:
        """torch._check lets a test of a size that depends on data wait until the graph runs."""
        values = [self.expr(part) for part in node.message if not isinstance(part, str)]
        words = [part.replace("{", "{{").replace("}", "}}") if isinstance(part, str) else "{}" for part in node.message]
        message = python_long_string("".join(words if values else map(str, node.message)))
        if values:
            message += f".format({', '.join(values)})"
        margin, test = INDENT * self.depth, self.expr(node.test)
        if len(line := f"{margin}torch._check({test}, lambda: {message})") <= WIDTH:
            self.lines.append(line)
            return
        inner = [*wrapped(f"{margin}{INDENT}{test},"), *wrapped(f"{margin}{INDENT}lambda: {message},")]
        self.lines += [f"{margin}torch._check(", *inner, f"{margin})"]

    def contract_statement(self, node: ContractStatement) -> None:
        raise NoMeta("a step that acts on the device")


def definition(name: str, params: Iterable[str], body: list[str]) -> str:
    head = wrapped(f"def {name}({', '.join(params)}):", inside_brackets=True)
    return "\n".join([*head, *(body or [f"{INDENT}pass"])]) + "\n"
