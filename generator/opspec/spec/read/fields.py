"""The keys that spec files may hold. The reader and the JSON Schema both come from these definitions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from opspec.lang.records import record

FORMAT_VERSION = 1
_FLAG_CHOICES = ("true", "false")


@record
class Field:
    """What a value may be: text, a list, a record or a mapping by name, or several of them."""

    doc: str = ""
    text: bool = False
    choices: tuple[str, ...] = ()  # the only texts allowed, in any letter case
    items: Field | None = None  # what each item may be, if it may be a list
    fields: Mapping[str, Field] | None = None  # its keys, if it may be a record
    required: tuple[str, ...] = ()  # the keys that a record must have
    values: Field | None = None  # what each value may be, if it may be a mapping by name

    @property
    def takes_mapping(self) -> bool:
        return self.fields is not None or self.values is not None

    @property
    def is_flag(self) -> bool:
        return self.choices == _FLAG_CHOICES


def _text(doc: str) -> Field:
    return Field(doc, text=True)


def _choice(doc: str, *choices: str) -> Field:
    return Field(doc, text=True, choices=choices)


def _flag(doc: str) -> Field:
    return _choice(doc, *_FLAG_CHOICES)


def _texts(doc: str) -> Field:
    """One text, or a list of them."""
    return Field(doc, text=True, items=_text(doc))


def _records(doc: str, fields: Mapping[str, Field], *required: str, text: bool = False) -> Field:
    """A list of records. With `text`, an item may be text instead."""
    return Field(doc, items=Field(doc, text=text, fields=fields, required=required))


_DOC = _text("A description.")
_LITERALS = Field(text=True, items=Field(text=True, items=Field(text=True)))

_ON_DEVICE = Field(
    "Where the device gives this tensor another meaning than the reference does.",
    fields={
        "when": _text("A rule for when it does. Always, by default."),
        "holds": _text("What the tensor holds then."),
        "value": _text("A torch expression that converts from the reference's meaning, if one can."),
    },
    required=("holds",),
)

_INPUT = Field(
    "A schema type with an optional default, such as `float = 1e-05`, or a mapping.",
    text=True,
    fields={
        "type": _text("A schema type with an optional default. `Tensor` by default."),
        "doc": _DOC,
        "shape": _texts("A pattern such as `[...batch, H]`, or a rule."),
        "broadcasts_to": _texts("A shape that this tensor must broadcast to."),
        "dtype": _texts("The allowed dtypes, or a rule for the one dtype."),
        "like": _text("A tensor input whose shape and dtype are the defaults of this one's."),
        "min": _text("A rule for the least value."),
        "max": _text("A rule for the greatest value."),
        "values": Field("The allowed values, or a mapping of them to numbers.", items=_text(""), values=_text("")),
        "samples": replace(_LITERALS, doc="Values worth testing."),
        "mutated": _text("`true`, or a rule for when, if the op writes to this tensor."),
        "differentiable": _flag("`false` if the tensor has no gradient on purpose, nor has what the op writes to it."),
        "cpu_scalar": _flag("Whether a 0-dim CPU tensor is accepted."),
        "takes_number": _flag("Whether a Python number is accepted for the tensor, as `torch.add` accepts one."),
        "on_host": _flag("Whether the tensor is always a CPU tensor."),
        "length": _text("A rule for the number of items in a list."),
        "each_like": _text("A list of tensors whose length, shapes and dtypes this list has, item by item."),
        "on_device": _ON_DEVICE,
    },
)
_OUTPUT = Field(
    "A result of the op: a mapping, or just its type if the steps assign it.",
    text=True,
    fields={
        "type": _text("`Tensor` (the default), `Tensor?`, `Tensor[]`, `int`, `SymInt`, `float`, `bool` or `Scalar`."),
        "doc": _DOC,
        "for": _text("Makes it a list of tensors, with an item for each turn: `t in xs` or `i in range(n)`."),
        "value": _text("A rule for a number."),
        "strides": _texts("A tensor whose layout it keeps, a memory format, or a rule for the strides."),
        "shape": _texts("A rule for the shape."),
        "dtype": _text("A rule for the dtype."),
        "like": _text("An input or earlier output whose shape and dtype are the defaults."),
        "present_if": _text("A rule for when the output exists."),
        "absent": _choice("What stands for an absent output.", "none", "empty", "scalar"),
        "written_if": _text("A rule for when the kernel writes the output."),
        "differentiable": _flag("`false` if no gradient flows through the output, as for a saved statistic."),
        "alias": _text("The input, or the earlier output, that is returned in its place."),
        "on_device": _ON_DEVICE,
    },
)

_BACKEND_FIELDS = {
    "steps": _text("Statements that write the outputs."),
    "formats": Field("An input whose format the outputs take, or a format's name.", text=True, values=_text("")),
}
_FALLBACK = Field(
    "The backend that runs when a kernel is missing from the installed CANN.",
    text=True,
    fields={
        "to": _text("The backend: `acl_op`."),
        "also_when": _text("A rule for other calls that fall back."),
        "when_missing": _texts("The kernels whose absence causes the fallback."),
    },
    required=("to",),
)
_ACL_OP = Field(
    "The backend that runs OpCommands.",
    text=True,
    choices=("hand_written", "none"),
    fields=_BACKEND_FIELDS,
    required=("steps",),
)
_OP_API = replace(
    _ACL_OP,
    doc="The backend that launches aclnn kernels.",
    fields=_BACKEND_FIELDS
    | {"fallback": _FALLBACK, "internal_formats": _flag("Whether the kernels take internal formats such as NZ.")},
)

_MESSAGE = _text("The error's text. `{...}` holds a rule.")
_ERROR_CODE = _text("The member of torch_npu's ErrCode that the C++ gives, such as `TYPE`. `PARAM` by default.")
VARIANT_FIELDS = {
    "op_api": _OP_API,
    "acl_op": _ACL_OP,
    "checks": _records(
        "Errors that Python and C++ both raise.",
        {"require": _text("A rule that must hold."), "message": _MESSAGE, "code": _ERROR_CODE},
        "require",
    ),
    "differences": _records(
        "Where the op differs from the vendor's on purpose.",
        {
            "what": _texts("The differences, as `opspec verify` names them."),
            "route": _choice("The route that they occur on.", "op_api", "acl_op"),
            "when": _text("A rule for the calls that they occur in."),
            "reason": _text("Why ours is right."),
        },
        "what",
        "reason",
    ),
    "versions": Field("The first and last torch release, such as `[2.7, newest]`.", items=_text("")),
    "exposed": _flag("Whether the op is public API of torch_npu."),
}
_VARIANT = Field(
    text=True,
    fields={
        "overload": _text("The variant's overload name, or `default`."),
        "dtype": _choice("Which dtypes the target may have.", "same", "castable", "any"),
    }
    | VARIANT_FIELDS,
)

_TOLERANCE = {"rtol": _text("Relative tolerance."), "atol": _text("Absolute tolerance.")}
_OVERLOAD_FIELDS = {
    "doc": _DOC,
    "inputs": Field("The arguments, in order.", values=_INPUT),
    "keyword_inputs": Field("The keyword-only arguments.", values=_INPUT),
    "where": _texts("Predicates that complete the domain."),
    "domain": _choice("`kernels` leaves it to the kernels which calls are valid, as imported specs do.", "kernels"),
    "let": Field("Named values, in any order.", values=_texts("A rule.")),
    "unsupported": _records(
        "Modes that the spec leaves out: inputs that must keep their default, or conditions.",
        {"when": _text("A rule for the calls that are refused."), "message": _MESSAGE},
        "when",
        "message",
        text=True,
    ),
    "value_sizes": Field("Sizes of outputs that depend on the inputs' values.", values=_text("An upper bound.")),
    "outputs": Field("The results, in order.", values=_OUTPUT),
    "named_outputs": _flag("Whether the schema names the outputs."),
    **VARIANT_FIELDS,
    "symint": _flag("Whether the op is in the table's `symint` section. True for a custom op with a `SymInt`."),
    "autocast": _choice("What `torch.autocast` casts the inputs to.", "lower_precision", "float32", "promote"),
    "reference": _text(
        "torch code that computes the outputs, `aten`, or `kernels` for the steps on the kernels' models."
    ),
    "oracle": _text("torch code that computes the outputs another way, or `aten`."),
    "prepare": _text("torch code that makes random test inputs agree with one another."),
    "canonical": _text("torch code that puts outputs with several right values into one form, before tests compare."),
    "tolerance": Field("`rtol` and `atol`, for all outputs or for each.", values=Field(text=True, fields=_TOLERANCE)),
    "examples": _texts("Calls that are always tested, such as `x=f16[2, 8], dim=1`."),
    "sizes": Field("For a dimension, the sizes worth testing.", values=_LITERALS),
    "backward": Field("For each group of inputs, a rule for their gradients.", values=_text("A rule.")),
    "out": replace(_VARIANT, doc="Derives the out= variant with this overload name."),
    "inplace": replace(_VARIANT, doc="Derives the in-place variant with this overload name, or `default`."),
    "functional": _flag("`false` leaves only the variants."),
}

_FORMAT = _text("The version of the spec format.")
OP = Field(
    "An op.",
    fields={
        "op": _text("The op's name."),
        "format": _FORMAT,
        "aten": _flag("Whether this is one of ATen's ops."),
        **_OVERLOAD_FIELDS,
        "overloads": Field("Overloads by name. They share the op's other keys.", values=Field(fields=_OVERLOAD_FIELDS)),
        "waive": Field("For each warning that does not apply, the reason.", values=_text("The reason.")),
    },
    required=("op",),
)

KERNEL = Field(
    "A kernel's prototype, support and model.",
    fields={
        "doc": _DOC,
        "params": _text("`[out|inout] [type] name[?]` for each parameter, separated by commas."),
        "socs": _texts("The SoC families that have the kernel."),
        "requires": _texts("Rules that the arguments must satisfy."),
        "complete": _flag("Whether it takes every launch that `socs` and `requires` allow."),
        "model": _text("torch code that assigns the outputs."),
        "named_slots": _flag("Whether OpCommand passes the tensors' names."),
        "uncached": _flag("Whether launches bypass CANN's cache of executors."),
    },
    required=("params",),
)
LIBRARY = Field(
    "Kernels and rule functions that ops share.",
    fields={
        "format": _FORMAT,
        "doc": _DOC,
        "kernels": Field("Kernels by name.", values=KERNEL),
        "functions": _text("Typed `def`s in the rule language."),
    },
)
