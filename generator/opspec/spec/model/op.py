"""A checked op."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.ir import Block, Expr, Rule
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.schema import SchemaType

Version = tuple[int, int]
OLDEST: Version = (2, 1)  # the first release in op-plugin's table
NEWEST: Version = (99, 0)


class OnDevice(NamedTuple):
    when: Rule | None
    holds: str
    value: Code


class Domain(NamedTuple):
    """What one input may be."""

    shape: Rule | None = None
    rank: tuple[int, bool] | None = None  # the least rank that its pattern fits, and whether that is the only one
    broadcasts_to: Rule | None = None
    dtypes: tuple[str, ...] = ()
    dtype: Rule | None = None
    min: Rule | None = None
    max: Rule | None = None

    @property
    def rules(self) -> list[Expr]:
        return [rule.expr for rule in (self.shape, self.broadcasts_to, self.dtype, self.min, self.max) if rule]


class Input(NamedTuple):
    name: str
    type: SchemaType
    span: Span
    default: Expr | None = None
    default_text: str = ""  # as the schema spells it
    keyword: bool = False
    doc: str = ""
    domain: Domain = Domain()
    values: Mapping[Any, int | None] = {}  # the allowed values, each with its number if it has one
    samples: tuple[Any, ...] = ()
    mutated: Rule | None = None
    cpu_scalar: bool = False
    on_device: OnDevice | None = None
    target: bool = False  # it receives an output of an out= or in-place variant
    differentiable: bool = True

    @property
    def var(self) -> ir.Var:
        return ir.Var(self.type.rule_type, self.name, self.type.rule_type)

    @property
    def written_to(self) -> bool:
        return self.target or self.mutated is not None

    @property
    def is_plain_tensor(self) -> bool:
        return self.type.base == "Tensor" and not self.type.is_list and not self.type.optional


class Output(NamedTuple):
    name: str
    span: Span
    shape: Rule
    dtype: Rule
    present_if: Rule | None = None
    absent: str = "none"  # or "empty", "scalar"
    written_if: Rule | None = None
    alias: str | None = None
    on_device: OnDevice | None = None
    doc: str = ""
    differentiable: bool = True

    @property
    def may_be_none(self) -> bool:
        return self.present_if is not None and self.absent == "none"

    @property
    def allocated_shape(self) -> Expr:
        """The shape, or that of the placeholder where a tensor stands for an absent output."""
        if self.present_if is None or self.may_be_none:
            return self.shape.expr
        placeholder = ir.ListOf(types.INTS, (ir.Const(types.INT, 0),) * (self.absent == "empty"))
        return ir.Conditional(types.INTS, self.present_if.expr, self.shape.expr, placeholder)


class Check(NamedTuple):
    rule: Rule
    message: ir.Message
    unsupported: bool = False  # it refuses a mode that the spec leaves out


class Fallback(NamedTuple):
    when_missing: tuple[str, ...]
    also_when: Rule | None


class Backend(NamedTuple):
    body: Block | None  # after the checks: fallback, allocation, steps and return. None if hand-written
    span: Span
    fallback: Fallback | None = None
    internal_formats: bool = False
    steps: str = ""  # as written


class Difference(NamedTuple):
    what: tuple[str, ...]
    reason: str
    route: str | None
    when: Rule | None


class Form(NamedTuple):
    """One function of the op table: an overload, or its out= or in-place variant."""

    op: str  # "add_" for an in-place variant
    overload: str  # "" for the unnamed one
    kind: str  # "functional", "out", "inplace"
    params: tuple[Input, ...]  # with the out= targets
    checks: tuple[Check, ...]  # in the order that they run: enum values, unsupported modes, the spec's own
    target_checks: tuple[Check, ...]
    op_api: Backend | None
    acl_op: Backend | None
    versions: tuple[Version, Version]
    exposed: bool
    differences: tuple[Difference, ...]

    @property
    def name(self) -> str:
        return f"{self.op}.{self.overload}" if self.overload else self.op

    @property
    def function_name(self) -> str:
        """In C++."""
        return self.op + "_out" * (self.kind == "out")

    @property
    def hidden_op(self) -> str:
        """The op that does the work, if this one returns its inputs."""
        return f"_{self.op}_kernel"

    @property
    def backends(self) -> dict[str, Backend]:
        return {name: backend for name, backend in (("op_api", self.op_api), ("acl_op", self.acl_op)) if backend}


class Gradient(NamedTuple):
    inputs: tuple[str, ...]  # "_" skips a result
    value: Expr | ir.OpCall
    text: str


def needs_grad(input: str) -> ir.Var:
    """`needs_grad(input)` in a gradient. No name in a spec can be spelt like this."""
    return ir.Var(types.BOOL, f"needs.{input}", types.BOOL)


class Overload(NamedTuple):
    name: str
    doc: str
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    named_outputs: bool
    lets: Mapping[str, Rule]  # with the dimensions, each read from the inputs
    dimensions: Mapping[str, tuple[Any, ...]]  # with the sizes worth testing
    where: tuple[Rule, ...]
    forms: tuple[Form, ...]
    reference: Code | Literal["aten"] | None
    oracle: Code | Literal["aten"] | None
    prepare: Code | None
    canonical: Code | None
    tolerance: Mapping[str, tuple[float, float]]  # rtol and atol by output, or for "*"
    examples: tuple[str, ...]
    backward: tuple[Gradient, ...]

    def values(self) -> ir.Values:
        return ir.Values({name: rule.expr for name, rule in self.lets.items()})

    def optional_sources(self, dimension: str) -> list[ir.Var]:
        """The optional inputs that a dimension is read from. There are none if a required input has it."""
        read = (node.name for node in ir.walk([self.lets[dimension].expr]) if isinstance(node, ir.Var))
        optional = {input.name: input.var for input in self.inputs if input.type.optional}
        return [optional[name] for name in dict.fromkeys(read) if name in optional]

    def tensors(self) -> list[Input | Output]:
        return [*(input for input in self.inputs if input.type.base == "Tensor"), *self.outputs]

    def outputs_with_gradient(self) -> list[str]:
        """The outputs whose gradient the backward reads."""
        read = set(ir.reads(gradient.value for gradient in self.backward))
        read -= {input.name for input in self.inputs} | {output.name for output in self.outputs}
        return [output.name for output in self.outputs if f"grad_{output.name}" in read]

    def roots(self, *, steps: bool = True) -> list[object]:
        """Every rule and statement that the contract evaluates."""
        rules: list[Rule | None] = [*self.lets.values(), *self.where]
        for output in self.outputs:
            rules += [output.shape, output.dtype, output.present_if, output.written_if]
        roots: list[object] = [rule.expr for rule in rules if rule]
        for input in self.inputs:
            roots += input.domain.rules
        for form in self.forms:
            roots += [ir.Require(check.rule.expr, check.message) for check in form.checks]
            roots += [statement for backend in form.backends.values() if steps for statement in backend.body or ()]
        return roots


class Op(NamedTuple):
    name: str
    span: Span  # of its name; `span.source` is the spec file
    doc: str
    aten: bool
    overloads: tuple[Overload, ...]
    kernels: Mapping[str, Kernel]  # those that its steps launch
    callees: Mapping[str, Op]  # ops that its steps or gradients call
    waivers: Mapping[str, tuple[str, Span]]  # a warning's name: the reason

    def forms(self) -> list[tuple[Overload, Form]]:
        return [(overload, form) for overload in self.overloads for form in overload.forms]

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
        return next(pair for pair in self.forms() if pair[1].name == name)


def schema(overload: Overload, form: Form, *, for_table: bool) -> str:
    """The op table keeps upstream's schema, which may leave a mutation unannotated. PyTorch needs it annotated."""
    mutated = [p.name for p in form.params if p.target or p.type.annotated or (p.mutated and not for_table)]
    alias = {name: chr(ord("a") + index) for index, name in enumerate(mutated)}
    words: list[str] = []
    # op-plugin writes the table's defaults into C++ declarations, where none may come before a required parameter.
    required = max(index for index, param in enumerate(overload.inputs) if not param.default) if for_table else -1
    for index, param in enumerate(form.params):
        if param.keyword and "*" not in words:
            words.append("*")
        default = f"={param.default_text}" if param.default_text and index > required else ""
        words.append(f"{param.type.spelled(alias.get(param.name, ''))} {param.name}{default}")
    targets = [param for param in form.params if param.target]
    results = [param.type.spelled(alias[param.name]) for param in targets] or ["Tensor"] * len(overload.outputs)
    if overload.named_outputs and form.kind != "inplace":
        results = [f"{result} {output.name}" for result, output in zip(results, overload.outputs, strict=True)]
    returned = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"{form.name}({', '.join(words)}) -> {returned}"
