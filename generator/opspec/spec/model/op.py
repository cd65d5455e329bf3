"""A checked op, with its overloads and their forms."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Literal

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.ir import Expr, Rule
from opspec.lang.records import Remembering, record
from opspec.lang.releases import FIRST_TORCH
from opspec.lang.text import Text
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.kinds import Autocast, FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.backend import Backend
from opspec.spec.model.checks import Check, KeptAtDefault, RefusedMode
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.tensors import Datum, Input, Output

Version = tuple[int, int]
OLDEST: Version = FIRST_TORCH
NEWEST: Version = (99, 0)


@record
class Tolerance:
    """How far a result may be from its reference."""

    rtol: float
    atol: float


@record
class ExampleCall:
    """A call that is always tested."""

    text: str
    written: Text | None = field(default=None, compare=False)  # where a spec has it


@record
class Waiver:
    """Why a warning does not apply to an op."""

    reason: str
    span: Span = field(compare=False)


@record
class Difference:
    """A known difference from the vendor's op."""

    what: tuple[str, ...]
    reason: str
    route: Route | None
    when: Rule | None


class TargetDtype(StrEnum):
    """Which dtypes a variant's target may have."""

    SAME = "same"
    CASTABLE = "castable"
    ANY = "any"


@record
class Variant:
    """What the spec says under `out` or `inplace`, beside the name."""

    dtype: TargetDtype
    own_keys: frozenset[str] = frozenset()  # those that it gives itself and does not inherit, such as `op_api`


@record
class Form(Remembering):
    """One function of the op table: an overload, or its out= or in-place variant."""

    op: str  # "add_" for an in-place variant
    overload: str  # "" for the unnamed one
    kind: FormKind
    params: tuple[Input, ...]  # with the out= targets
    checks: tuple[Check, ...]  # in the order that they run: enum values, unsupported modes, the spec's own
    target_checks: tuple[Check, ...]
    op_api: Backend | None
    acl_op: Backend | None
    versions: tuple[Version, Version]
    exposed: bool
    differences: tuple[Difference, ...]
    variant: Variant | None = None  # None for the functional form
    symint: bool = False  # it is in the table's `symint` section, so its C++ takes symbolic ints

    @functools.cached_property
    def name(self) -> str:
        return f"{self.op}.{self.overload}" if self.overload else self.op

    @functools.cached_property
    def is_out_in_table(self) -> bool:
        """op-plugin's generator takes any keyword argument that is annotated as written for an out= target."""
        return self.kind is FormKind.OUT or any(param.keyword and param.type.annotated for param in self.params)

    @property
    def function_name(self) -> str:
        """In C++."""
        name = f"{self.op}_out" if self.is_out_in_table else self.op
        return f"{name}_symint" if self.symint else name

    @property
    def hidden_op(self) -> str:
        """The op that does the work, if this one returns its inputs."""
        return f"_{self.op}_kernel"

    @functools.cached_property
    def backends(self) -> Mapping[Route, Backend]:
        both = {Route.OP_API: self.op_api, Route.ACL_OP: self.acl_op}
        return {route: backend for route, backend in both.items() if backend}


@record
class Gradient:
    """The gradients of a group of inputs."""

    inputs: tuple[str, ...]  # "_" skips a result
    value: Expr | ir.OpCall
    text: str = field(compare=False)


def needs_grad(name: str) -> ir.Var:
    """`needs_grad(input)` in a gradient."""
    return ir.Var(types.BOOL, ir.NEEDS_GRAD + name, types.BOOL)


@record
class Overload(Remembering):
    """One signature of an op, with its out= and in-place variants."""

    name: str
    doc: str
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    named_outputs: bool
    lets: Mapping[str, Rule]  # with the dimensions, each read from the inputs
    dimensions: Mapping[str, tuple[Datum, ...]]  # with the sizes worth testing
    where: tuple[Rule, ...]
    forms: tuple[Form, ...]
    reference: Code | Literal["aten"] | None
    oracle: Code | Literal["aten"] | None
    prepare: Code | None
    canonical: Code | None
    tolerance: Mapping[str, Tolerance]  # by output, or for "*"
    examples: tuple[ExampleCall, ...]
    backward: tuple[Gradient, ...]
    unsupported: tuple[KeptAtDefault | RefusedMode, ...] = ()  # the forms' checks are made from these too
    value_sizes: tuple[str, ...] = ()  # the lets that stand for sizes which depend on values. Each is its upper bound
    autocast: Autocast | None = None
    open_domain: bool = False  # `domain: kernels`
    follows_kernels: bool = False  # `reference: kernels`, which only tests can run. `reference` is then None

    def values(self) -> ir.Values:
        return ir.Values({name: rule.expr for name, rule in self.lets.items()})

    def optional_sources(self, dimension: str) -> list[ir.Var]:
        """The optional inputs that a dimension is read from. There are none if a required input has it."""
        read = (node.name for node in ir.walk([self.lets[dimension].expr]) if isinstance(node, ir.Var))
        optional = {each.name: each.var for each in self.inputs if each.type.optional}
        return [optional[name] for name in dict.fromkeys(read) if name in optional]

    def tensors(self) -> list[Input | Output]:
        both: list[Input | Output] = [*self.inputs, *self.outputs]
        return [each for each in both if each.type.base is BaseType.TENSOR]

    def results(self, form: Form) -> tuple[Output, ...]:
        """The outputs that a form returns. As in ATen, an in-place variant on a list returns nothing."""
        if form.kind is FormKind.INPLACE and self.outputs[0].type.is_list:
            return ()
        return self.outputs

    def outputs_with_gradient(self) -> list[str]:
        """The outputs whose gradient the backward reads."""
        read = set(ir.reads(gradient.value for gradient in self.backward))
        read -= {each.name for each in self.inputs} | {output.name for output in self.outputs}
        return [output.name for output in self.outputs if f"grad_{output.name}" in read]

    def roots(self, *, steps: bool = True) -> list[ir.Node]:
        """Every rule and statement of the spec that the contract evaluates."""
        roots = list(self._rules)
        for form in self.forms:
            roots += [ir.Require(check.rule.expr, check.message, span=check.rule.span) for check in form.checks]
            if steps:
                roots += [root for backend in form.backends.values() for root in backend.roots()]
        return roots

    @functools.cached_property
    def _rules(self) -> Sequence[ir.Node]:
        """Those that all the forms have."""
        rules = [rule.expr for rule in (*self.lets.values(), *self.where)]
        for output in self.outputs:
            rules += output.rules
        for each in self.inputs:
            rules += each.domain.rules
        return rules


@record
class LinkedFunction(ir.Function):
    """A shared function that launches kernels or calls ops. Each op that calls it takes these as its own."""

    kernels: Mapping[str, Kernel] = field(default_factory=dict, compare=False)
    callees: Mapping[str, Op] = field(default_factory=dict, compare=False)

    __hash__ = ir.Function.__hash__


@record
class Op(Remembering):
    """All that one spec says."""

    name: str
    span: Span = field(compare=False)  # of its name; `span.source` is the spec file
    doc: str
    aten: bool
    overloads: tuple[Overload, ...]
    kernels: Mapping[str, Kernel]  # those that its steps launch
    callees: Mapping[str, Op]  # ops that its steps or gradients call
    waivers: Mapping[str, Waiver]  # by the warning's name

    def forms(self) -> list[tuple[Overload, Form]]:
        return [(overload, form) for overload in self.overloads for form in overload.forms]

    def roots(self) -> list[ir.Node]:
        return [root for overload in self.overloads for root in overload.roots()]

    @functools.cached_property
    def functions(self) -> Mapping[str, ir.Function]:
        """Those that its `roots` call, directly or not."""
        return ir.functions(self.roots())

    @functools.cached_property
    def nodes(self) -> Sequence[ir.Node]:
        """All that is in its `roots`, and in its `functions`."""
        return ir.walk([*self.roots(), *(node for function in self.functions.values() for node in function.body)])

    def all_callees(self) -> list[Op]:
        """The ops that it calls, directly or not."""
        found: dict[str, Op] = {}
        pending = list(self.callees.values())
        for callee in pending:
            if callee.name not in found:
                found[callee.name] = callee
                pending += callee.callees.values()
        return list(found.values())

    def function_names(self) -> list[str]:
        """A variant's name, `add_` or `add_out`, may be another op's too. So may that of a hidden op."""
        names = {form.function_name for _, form in self.forms()}
        names |= {form.hidden_op for overload, form in self.forms() if any(output.alias for output in overload.outputs)}
        return sorted(names)

    def find(self, name: str) -> tuple[Overload, Form]:
        return next((overload, form) for overload, form in self.forms() if form.name == name)


def schema(overload: Overload, form: Form, *, for_table: bool) -> str:
    """The op table keeps upstream's schema, which may leave a mutation unannotated. PyTorch needs it annotated."""
    annotated = [param.name for param in form.params if _is_annotated(param, for_table=for_table)]
    letters = {name: chr(ord("a") + index) for index, name in enumerate(annotated)}
    first_default = 0
    if for_table and not form.is_out_in_table:
        # op-plugin writes these defaults into C++ declarations, where none may come before a required parameter.
        required = [index for index, param in enumerate(overload.inputs) if not _has_cpp_default(param)]
        first_default = 1 + max(required, default=-1)
    params: list[str] = []
    for index, param in enumerate(form.params):
        if param.keyword and "*" not in params:
            params.append("*")
        default = f"={param.default_text}" if param.default_text and index >= first_default else ""
        name = param.schema_name if for_table else param.name  # torch.compile writes an op's names into Python
        params.append(f"{param.type.spelled(letters.get(param.name, ''))} {name}{default}")
    return f"{form.name}({', '.join(params)}) -> {_schema_results(overload, form, letters, for_table=for_table)}"


def _is_annotated(param: Input, *, for_table: bool) -> bool:
    if not for_table:
        return bool(param.target or param.type.annotated or param.mutated)
    # op-plugin's generator would declare `Tensor(a!)?` as a tensor that is never absent.
    return param.target or (param.type.annotated and param.type.rule_type != types.TENSOR.or_none)


def _has_cpp_default(param: Input) -> bool:
    """Of the ways in which a schema spells a dtype, op-plugin's generator turns only `long` into C++."""
    if param.type.base is BaseType.SCALAR_TYPE:
        return param.default_text in ("None", "long")
    return param.default is not None


def _table_result(output: Output, letters: Mapping[str, str]) -> str:
    """op-plugin's generator has no optional results. An absent tensor is an undefined one there."""
    letter = letters[output.alias] if output.alias and output.type.annotated else ""
    return replace(output.type, optional=False).spelled(letter)


def _schema_results(overload: Overload, form: Form, letters: Mapping[str, str], *, for_table: bool) -> str:
    outputs = overload.results(form)
    if form.kind is FormKind.FUNCTIONAL:
        results = [_table_result(output, letters) if for_table else output.type.spelled() for output in outputs]
    else:
        results = [param.type.spelled(letters[param.name]) for param in form.params if param.target and outputs]
    if overload.named_outputs and form.kind is not FormKind.INPLACE:
        results = [f"{result} {output.name}" for result, output in zip(results, outputs, strict=True)]
    return results[0] if len(results) == 1 else f"({', '.join(results)})"
