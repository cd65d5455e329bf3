"""What a spec says, and nothing that checking derives from it. A draft need not pass `check`.

`todo` is a comment to stand beside an item. `verbatim` holds keys that are spec text already, such as those that
come from a data file.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opspec.lang import ir
from opspec.runtime.contracts.kinds import Autocast, FormKind, Route
from opspec.spec.model.checks import KeptAtDefault, RefusedMode
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import NEWEST, OLDEST, Difference, TargetDtype, Tolerance, Version
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import TENSOR_RESULT, Absent, Datum, Domain, OnDevice
from opspec.spec.unparse.layout import Fields


@dataclass(kw_only=True)
class InputDraft:
    name: str
    type: SchemaType
    alias: str = ""  # the `a` of `Tensor(a!)`
    default: str = ""  # as a schema spells it
    keyword: bool = False
    doc: str = ""
    like: str = ""
    domain: Domain = field(default_factory=Domain)
    values: Mapping[ir.Value, int | None] = field(default_factory=dict)
    samples: Sequence[Datum] = ()
    mutated: ir.Expr | None = None
    cpu_scalar: bool = False
    takes_number: bool = False
    on_host: bool = False
    on_device: OnDevice | None = None
    differentiable: bool = True
    verbatim: Fields = field(default_factory=dict)
    todo: str = ""


@dataclass(frozen=True)
class NewTensor:
    shape: ir.Expr | None  # None where the steps decide it
    dtype: ir.Expr | None
    like: str = field(default="", compare=False)  # an input or an earlier output to state them by


@dataclass(kw_only=True)
class OutputDraft:
    name: str
    tensor: NewTensor | str  # or the name of the input that is returned
    type: SchemaType = TENSOR_RESULT
    each: tuple[str, ir.Expr] | None = None  # the name and the list of a `for`
    value: ir.Expr | None = None
    strides: ir.Expr | None = None
    left_out_by_steps: bool = False
    doc: str = ""
    present_if: ir.Expr | None = None
    absent: Absent = Absent.NONE
    written_if: ir.Expr | None = None
    on_device: OnDevice | None = None
    differentiable: bool = True
    todo: str = ""


@dataclass(frozen=True)
class CheckDraft:
    test: ir.Expr
    message: ir.Message  # empty for the default one
    code: ir.ErrorCode = ir.ErrorCode.PARAM


@dataclass(frozen=True)
class FallbackDraft:
    when_missing: tuple[str, ...] | None = None  # None for the kernels that the steps launch
    also_when: ir.Expr | None = None


@dataclass(kw_only=True)
class BackendDraft:
    steps: ir.Block | None  # None if it is hand-written
    formats: Mapping[str, ir.Expr] = field(default_factory=dict)  # by output
    fallback: FallbackDraft | None = None
    internal_formats: bool = False
    comments: Sequence[ir.Comment] = ()
    todo: str = ""


@dataclass(kw_only=True)
class FormDraft:
    kind: FormKind
    overload: str = ""  # a variant's own name
    target_dtype: TargetDtype | None = None  # which dtypes a variant's target may have, unless those usual for its kind
    own_keys: frozenset[str] | None = None  # those that a variant states itself; by default, those that differ
    checks: Sequence[CheckDraft] = ()
    op_api: BackendDraft | None = None
    acl_op: BackendDraft | None = None
    versions: tuple[Version, Version] = (OLDEST, NEWEST)
    exposed: bool = False
    differences: Sequence[Difference] = ()


@dataclass(frozen=True)
class GradientDraft:
    inputs: tuple[str, ...]
    value: ir.Expr | ir.OpCall


@dataclass(kw_only=True)
class OverloadDraft:
    name: str = ""
    doc: str = ""
    inputs: Sequence[InputDraft]
    where: Sequence[ir.Expr] = ()
    open_domain: bool = False
    examples: Sequence[str] = ()
    sizes: Mapping[str, Sequence[Datum]] = field(default_factory=dict)
    lets: Mapping[str, ir.Expr] = field(default_factory=dict)
    value_sizes: Mapping[str, ir.Expr] = field(default_factory=dict)
    symint: bool | None = None  # None for the default
    autocast: Autocast | None = None
    unsupported: Sequence[KeptAtDefault | RefusedMode] = ()
    outputs: Sequence[OutputDraft]
    named_outputs: bool = False
    forms: Sequence[FormDraft]
    reference: str = ""  # these four are Python, and so stay text
    oracle: str = ""
    prepare: str = ""
    canonical: str = ""
    tolerance: Mapping[str, Tolerance] = field(default_factory=dict)  # by output, or for "*"
    backward: Sequence[GradientDraft] = ()
    verbatim: Fields = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CalleeParameter:
    name: str
    keyword: bool
    default: ir.Expr | None = None  # an argument equal to this is left out


@dataclass(frozen=True)
class Callees:
    """What the steps and gradients call. A kernel that is not here is passed its arguments in order."""

    kernels: Mapping[str, Kernel] = field(default_factory=dict)
    ops: Mapping[str, Sequence[CalleeParameter]] = field(default_factory=dict)  # by the name of the form
    route: Route | None = None  # of the steps that are being written. A call of another backend names it


@dataclass(kw_only=True)
class OpDraft:
    name: str
    doc: str = ""
    aten: bool = False
    overloads: Sequence[OverloadDraft]
    waivers: Mapping[str, str] = field(default_factory=dict)
    callees: Callees = field(default_factory=Callees)
    comments: Sequence[str] = ()  # for the top of the file
