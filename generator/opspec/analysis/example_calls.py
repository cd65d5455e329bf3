"""Warns of `examples` that the tests could not read, by reading them with the tests' own parser."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.diagnostics import Finding, Severity
from opspec.runtime.contracts import signature
from opspec.runtime.contracts.call_syntax import CallError
from opspec.runtime.contracts.calls import parse_call
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Op, Overload
from opspec.spec.model.tensors import Input


def bad_examples(op: Op) -> Iterator[Finding]:
    """An example that stands above `overloads` is a call of each overload, so it must fit them all."""
    for overload in op.overloads:
        advice = "the op's tests fail at this example; correct it, or remove it"
        if len(op.overloads) > 1:
            advice += f", or move it under the overloads that it is for. It does not fit `{overload.forms[0].name}`"
        callee = _signature(op, overload)
        for example in overload.examples:
            written = example.written
            if written is None:
                continue
            try:
                parse_call(callee, written.value.replace("\n", " "))
            except CallError as error:
                yield Finding(
                    "bad-example", str(error), written.within(error.start, error.end), advice, Severity.WARNING
                )


def _signature(op: Op, overload: Overload) -> signature.Signature:
    """All the forms share the examples. One may name the targets of the out= form, and the tests make up the rest."""
    inputs = [_parameter(each) for each in overload.inputs]
    if any(form.kind is FormKind.OUT for form in overload.forms):
        inputs += [
            signature.Input(output.name, "Tensor", None, keyword=True, target=True) for output in overload.outputs
        ]
    name = f"{op.name}.{overload.name}" if overload.name else op.name
    return signature.Signature(name=name, schema="", inputs=tuple(inputs))


def _parameter(param: Input) -> signature.Input:
    """Only whether it has a default matters here, and not which."""
    default = signature.REQUIRED if param.default is None else None
    return signature.Input(
        param.name,
        str(param.type),
        default,
        keyword=param.keyword,
        on_host=param.on_host,
        takes_number=param.takes_number,
    )
