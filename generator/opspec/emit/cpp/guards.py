"""The function that the extension calls before any backend, to refuse what the contract refuses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from opspec.emit.cpp.form_body import FormBody
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.statements import Expectation
from opspec.lang import ir, types
from opspec.lang.builtins import SLICES, BuiltinName
from opspec.lang.failures import failures
from opspec.lang.source_text import cpp_string
from opspec.lower.admission import admission, overlap_checks
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Form, Op, Overload

# Built-ins whose result has no negative number: always, if no argument has one, or if their list has none.
_SIZES = frozenset(
    {BuiltinName.SHAPE, BuiltinName.SIZE, BuiltinName.NDIM, BuiltinName.NUMEL, BuiltinName.LEN, BuiltinName.ABS}
)
_KEEP_SIGN = frozenset(
    {
        BuiltinName.ADD,
        BuiltinName.MULTIPLY,
        BuiltinName.FLOOR_DIVIDE,
        BuiltinName.MODULO,
        BuiltinName.CEIL_DIV,
        BuiltinName.MIN,
        BuiltinName.MAX,
        BuiltinName.SUM,
        BuiltinName.PROD,
    }
)
_SELECT_ITEMS = SLICES | {BuiltinName.ITEM, BuiltinName.SORTED}


def guard(op: Op, overload: Overload, form: Form, needs: Needs) -> str | None:
    """None if the form takes every call."""
    statements = [*admission(overload, form), *_output_checks(overload, form), *overlap_checks(overload, form)]
    if not statements:
        return None
    return _Guard(needs, op, form, overload.values().place(statements)).definition("void")


def _output_checks(overload: Overload, form: Form) -> Iterator[ir.Statement]:
    """The output rules that can refuse a call: by a `require` in a function, or by giving a negative size.

    The backend evaluates the others. Those that can raise are evaluated here too if one that can refuse comes after
    them, so that it does not hide their errors.
    """
    signs = _Signs({name: rule.expr for name, rule in overload.lets.items()})
    checked: list[ir.Expr] = []
    passed_over: list[ir.Statement] = []  # rules that can raise, and that nothing has yet made it necessary to evaluate
    for output in overload.outputs:
        if output.allocated_shape is None or output.dtype is None or output.each:
            continue  # the steps raise for these before they launch
        shape, dtype = output.allocated_shape, output.dtype.expr
        if output.present_if and output.may_be_none:
            shape = ir.Conditional(types.INTS, output.present_if.expr, shape, ir.ListOf(types.INTS, ()))
            dtype = ir.Conditional(types.DTYPE, output.present_if.expr, dtype, ir.Const(types.DTYPE, "float32"))
        rules = [shape, dtype] if form.kind is FormKind.FUNCTIONAL else [shape]
        if output.written_if and not output.may_be_none:
            rules.append(output.written_if.expr)
        for rule in rules:
            if rule in checked:
                continue
            checked.append(rule)
            statement = ir.ExpectSizes(f"{form.name}: {output.name}", rule) if rule is shape else ir.Effect(rule)
            if _may_refuse(overload, rule) or (rule is shape and not signs.never_negative(shape)):
                yield from passed_over
                passed_over.clear()
                yield statement
            elif failures([rule]):
                passed_over.append(statement)


def _may_refuse(overload: Overload, rule: ir.Expr) -> bool:
    nodes = ir.walk_through_calls([*overload.values().needed_by(rule), rule])
    return any(isinstance(node, ir.Require) for node in nodes)


class _Signs:
    """Finds the numbers and lists that cannot be negative, reading through an overload's named values."""

    def __init__(self, lets: Mapping[str, ir.Expr]) -> None:
        self._lets = lets
        self._known: dict[str, bool] = {}

    def never_negative(self, node: ir.Expr) -> bool:
        match node:
            case ir.Const(value=int(value)):
                return value >= 0
            case ir.Var(name=name) if name in self._lets:
                if name not in self._known:
                    self._known[name] = self.never_negative(self._lets[name])
                return self._known[name]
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
            case _:
                return False


class _Guard(FormBody):
    def effect(self, node: ir.Effect) -> None:
        """A rule that is evaluated only for the checks inside it."""
        self.line(f"static_cast<void>({self.expr(node.value)});")

    def expectation(self, node: Expectation) -> None:
        match node:
            case ir.ExpectRank():
                helper = self.helper("expect_rank" if node.exactly else "expect_least_rank")
                self.line(f"{helper}({self.named_tensors(node.subject)}, {node.least});")
            case ir.ExpectTensor():
                self.line(f"{self.helper('expect')}({self.named_tensors(node.subject)}, {self._tensor_domain(node)});")
            case ir.ExpectRange():
                name, low, high = self.use(node.subject.name), self._bound(node.low), self._bound(node.high)
                is_tensor_list = node.subject.declared.holds_tensors and node.subject.declared.is_list
                subject = self.named_tensors(node.subject) if is_tensor_list else f'"{name}", {name}'
                self.line(f"{self.helper('expect_range')}({subject}, {low}, {high});")
            case ir.ExpectSizes():
                self.line(f"{self.helper('expect_sizes')}({cpp_string(node.output)}, {self.braced(node.shape)});")
            case _:
                assert_never(node)

    def _tensor_domain(self, node: ir.ExpectTensor) -> str:
        fields = []
        if node.shape is not None:
            fields.append(f".shape = at::IntArrayRef({self.braced(node.shape)})")
        if node.dtypes is not None:
            fields.append(f".dtypes = {self.braced(node.dtypes)}")
        if node.broadcasts_to is not None:
            fields.append(f".broadcasts_to = at::IntArrayRef({self.braced(node.broadcasts_to)})")
        return f"{{{', '.join(fields)}}}"

    def _bound(self, bound: ir.Expr | None) -> str:
        return "std::nullopt" if bound is None else self.expr(bound)
