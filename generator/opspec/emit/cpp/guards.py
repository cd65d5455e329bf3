"""The function that the extension calls before any backend, to refuse what the contract refuses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from opspec.emit.cpp.adapters import FormBody
from opspec.emit.text import cpp_string
from opspec.lang import ir, types
from opspec.lower.admission import admission, overlap_checks
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Form, Overload

# Built-ins whose result has no negative number: always, or if their arguments have none.
_SIZES = frozenset({".shape", "size", ".ndim", ".numel()", "len", "abs"})
_KEEP_SIGN = frozenset({"+", "*", "//", "%", "ceil_div", "min", "max", "sum", "prod"})
_SELECT_ITEMS = frozenset({"[]", "[i:]", "[:j]", "[i:j]", "[::-1]", "sorted"})


def guard(overload: Overload, form: Form) -> str | None:
    """None if the form takes every call."""
    statements = [*admission(overload, form), *_output_checks(overload, form), *overlap_checks(overload, form)]
    if not statements:
        return None
    return _Guard(form, overload.values().place(statements)).definition("void")


def _output_checks(overload: Overload, form: Form) -> Iterator[ir.Statement]:
    """The output rules that can refuse a call: by a `require` in a function, or by giving a negative size."""
    lets = {name: rule.expr for name, rule in overload.lets.items()}
    signs = _Signs(lets)
    checked = []
    for output in overload.outputs:
        shape, dtype = output.allocated_shape, output.dtype.expr
        if output.present_if and output.may_be_none:
            shape = ir.Conditional(types.INTS, output.present_if.expr, shape, ir.ListOf(types.INTS, ()))
            dtype = ir.Conditional(types.DTYPE, output.present_if.expr, dtype, ir.Const(types.DTYPE, "float32"))
        if shape not in checked and (_may_refuse(overload, shape) or not signs.never_negative(shape)):
            yield ir.ExpectSizes(f"{form.name}: {output.name}", shape)
        checked.append(shape)
        rules = [dtype] if form.kind is FormKind.FUNCTIONAL else []
        if output.written_if and not output.may_be_none:
            rules.append(output.written_if.expr)
        for rule in rules:
            if rule not in checked and _may_refuse(overload, rule):
                yield ir.Effect(rule)
            checked.append(rule)


def _may_refuse(overload: Overload, rule: ir.Expr) -> bool:
    nodes = ir.walk_through_calls([*overload.values().needed_by(rule), rule])
    return any(isinstance(node, ir.Require) for node in nodes)


class _Signs:
    def __init__(self, lets: Mapping[str, ir.Expr]) -> None:
        self.lets = lets
        self.known: dict[str, bool] = {}

    def never_negative(self, node: ir.Expr) -> bool:
        match node:
            case ir.Const(value=int(value)):
                return value >= 0
            case ir.Var(name=name) if name in self.lets:
                if name not in self.known:
                    self.known[name] = self.never_negative(self.lets[name])
                return self.known[name]
            case ir.ListOf(items=items):
                return all(map(self.never_negative, items))
            case ir.Conditional(then=then, otherwise=otherwise):
                return self.never_negative(then) and self.never_negative(otherwise)
            case ir.Apply(builtin=builtin, args=args) if builtin.name in _SELECT_ITEMS:
                return self.never_negative(args[0])
            case ir.Apply(builtin=builtin, args=args) if builtin.name in _KEEP_SIGN:
                return all(map(self.never_negative, args))
            case ir.Apply(builtin=builtin):
                return builtin.name in _SIZES
        return False


class _Guard(FormBody):
    def subject(self, tensors: ir.Var) -> str:
        return f'"{tensors.name}", {self.tensor_list(tensors)}'

    def _ExpectRank(self, node: ir.ExpectRank) -> None:
        helper = "expect_rank" if node.exactly else "expect_least_rank"
        self.line(f"opspec::{helper}({self.subject(node.subject)}, {node.least});")

    def _ExpectTensor(self, node: ir.ExpectTensor) -> None:
        fields = []
        if node.shape:
            fields.append(f".shape = at::IntArrayRef({self.braced(node.shape)})")
        if node.dtypes:
            fields.append(f".dtypes = {self.braced(node.dtypes)}")
        if node.broadcasts_to:
            fields.append(f".broadcasts_to = at::IntArrayRef({self.braced(node.broadcasts_to)})")
        self.line(f"opspec::expect({self.subject(node.subject)}, {{{', '.join(fields)}}});")

    def _ExpectRange(self, node: ir.ExpectRange) -> None:
        name = node.subject.name
        low, high = (self.expr(bound) if bound else "std::nullopt" for bound in (node.low, node.high))
        self.line(f'opspec::expect_range("{name}", {name}, {low}, {high});')

    def _ExpectSizes(self, node: ir.ExpectSizes) -> None:
        self.line(f"opspec::expect_sizes({cpp_string(node.output)}, {self.braced(node.shape)});")

    def _Effect(self, node: ir.Effect) -> None:
        self.line(f"static_cast<void>({self.expr(node.value)});")
