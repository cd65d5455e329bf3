"""The spec's own Python that an op's tests use: its oracle, and what adjusts inputs and outputs for a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from opspec.emit.python.torch_rules import returning, spec_code
from opspec.lang.python_text import definition, dict_of, literal
from opspec.lang.records import record
from opspec.lang.source_text import INDENT
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Op, Overload


@record
class FormTests:
    """For the template: a form's name, and the code of each argument that its tests take."""

    name: str
    oracle: str
    prepare: str
    canonical: str
    on_device: str
    tolerance: str
    unused_outputs: str
    autocast: str
    unconverted: str
    follows_kernels: str


class OpTestModule:
    def __init__(self, op: Op) -> None:
        self.functions: list[str] = []
        self.reads: set[str] = set()  # by the spec's own Python
        self.forms: list[FormTests] = []
        for overload in op.overloads:
            self._add(overload)

    def _add(self, overload: Overload) -> None:
        tolerances = {name: (each.rtol, each.atol) for name, each in overload.tolerance.items()}
        tests = FormTests(
            name="",
            oracle=self._oracle(overload),
            prepare=self._prepare(overload),
            canonical=self._canonical(overload),
            on_device=self._on_device(overload),
            tolerance=literal(tolerances),
            unused_outputs=literal(tuple(output.name for output in overload.outputs if output.is_unused)),
            unconverted=literal(
                tuple(each.name for each in overload.tensors() if each.on_device and not each.on_device.value)
            ),
            follows_kernels=literal(overload.follows_kernels),
            autocast=literal(overload.autocast and overload.autocast.value),
        )
        self.forms += [replace(tests, name=form.name) for form in overload.forms]

    def _oracle(self, overload: Overload) -> str:
        code = overload.oracle
        if not isinstance(code, Code):
            return literal(code)
        outputs = [output for output in overload.outputs if output.name in code.assigns]
        mutated = [each.name for each in overload.inputs if each.mutated and each.name in code.assigns]
        unset = [
            f"{INDENT}{output.name} = None"
            for output in outputs
            if output.may_be_none or output.present_if or output.written_if
        ]
        body = [*unset, *spec_code(code), *_returning_each([*(output.name for output in outputs), *mutated])]
        return self._define("oracle", overload, code, body)

    def _prepare(self, overload: Overload) -> str:
        if (code := overload.prepare) is None:
            return "None"
        body = [*spec_code(code), *_returning_each(each.name for each in overload.inputs)]
        return self._define("prepare", overload, code, body)

    def _canonical(self, overload: Overload) -> str:
        if (code := overload.canonical) is None:
            return "None"
        body = [*spec_code(code), *_returning_each(output.name for output in overload.outputs)]
        return self._define("canonical", overload, code, body, takes_outputs=True)

    def _on_device(self, overload: Overload) -> str:
        meanings = {
            tensor.name: tensor.on_device.value
            for tensor in overload.tensors()
            if tensor.on_device and tensor.on_device.value
        }
        if not meanings:
            return "None"
        lines = ["return {"]
        for name, value in meanings.items():
            lines += [f'{INDENT}"{name}": None if {name} is None else (', f"{INDENT * 2}{value.text}", f"{INDENT}),"]
        reads = frozenset(name for value in meanings.values() for name in value.reads)
        code = replace(next(iter(meanings.values())), text="\n".join([*lines, "}"]), reads=reads)
        return self._define("on_device", overload, code, spec_code(code), takes_outputs=True)

    def _define(
        self, role: str, overload: Overload, code: Code, body: Sequence[str], *, takes_outputs: bool = False
    ) -> str:
        name = f"{role}_{overload.name}" if overload.name else role
        params = [each.name for each in overload.inputs]
        if takes_outputs:
            params += [f"{output.name}=None" for output in overload.outputs]
        self.reads |= code.reads
        self.functions.append(definition(name, params, "dict", body))
        return name


def _returning_each(names: Iterable[str]) -> list[str]:
    return returning(dict_of({name: name for name in names}))
