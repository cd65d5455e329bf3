"""The torch side of an op: its reference, its gradients and its registration."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from dataclasses import replace

from opspec.emit.python.entries import Entry, keyword_lines
from opspec.emit.python.gradients import BackwardCode
from opspec.emit.python.only_read import only_read
from opspec.emit.python.torch_rules import TorchRules, returning, spec_code, torch_annotation
from opspec.lang import ir
from opspec.lang.python_text import definition, literal
from opspec.lang.source_text import INDENT, python_long_string, wrapped
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Form, Op, Overload, schema
from opspec.spec.model.tensors import Input, Output

_IMPORTED = ("register", "Backward", "Written", "aten_reference", "get_env", "overload_for", "Autocast", "only_reads")
_LONGEST_BARE_TUPLE = 99  # characters. A longer one gets brackets, inside which its line can be broken.


def hidden_name(form: Form) -> str:
    """PyTorch cannot trace an op that returns its inputs, so such an op is a composite over one that does not."""
    return form.name.replace(form.op, form.hidden_op, 1)


def has_aliases(overload: Overload) -> bool:
    return any(output.alias for output in overload.outputs)


def _hidden_schema(overload: Overload, form: Form) -> str:
    without_aliases = replace(overload, outputs=tuple(output for output in overload.outputs if not output.alias))
    return schema(without_aliases, form, for_table=False).replace(form.name, hidden_name(form), 1)


def _may_stay_unassigned(output: Output) -> bool:
    return bool(output.present_if or output.written_if or output.value) or output.left_out_by_steps


class PackageModule:
    """The functions and `register` entries of one op, and the names that they need imported."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.functions: list[str] = []
        self.entries: list[Entry] = []
        self.uses: set[str] = set()  # by the code that opspec prints
        self.reads: set[str] = set()  # by the spec's own Python
        self.rule_functions: list[str] = []
        gradients = [gradient.value for overload in op.overloads for gradient in overload.backward]
        self._taken = {*_IMPORTED, *ir.functions(gradients)}
        for overload in op.overloads:
            self._add(overload)

    def _add(self, overload: Overload) -> None:
        stem = f"{self.op.name}_{overload.name}" if overload.name else self.op.name
        reference, backward = self._reference(overload, stem), self._backward(overload, stem)
        non_differentiable = [tensor.name for tensor in overload.tensors() if not tensor.differentiable]
        for form in overload.forms:
            fields = {
                "reference": reference,
                "backward": backward,
                "non_differentiable": literal(non_differentiable) if non_differentiable else None,
                "hidden_schema": python_long_string(_hidden_schema(overload, form)) if has_aliases(overload) else None,
                "autocast": self._autocast(overload) if form.kind is FormKind.FUNCTIONAL else None,
            }
            self.entries.append(Entry(form.name, keyword_lines(fields, 1)))

    def _autocast(self, overload: Overload) -> str | None:
        """As in ATen, a variant has no policy, since its target settles its dtype."""
        if overload.autocast is None:
            return None
        self.uses.add("Autocast")
        return f"Autocast.{overload.autocast.name}"

    def _reference(self, overload: Overload, stem: str) -> str | None:
        code = overload.reference
        if code is None:
            return None
        if isinstance(code, Code):
            return self._define_reference(overload, code, self._free_name(stem))
        main = next((form for form in overload.forms if form.kind is FormKind.FUNCTIONAL), overload.forms[0])
        self.uses.add("aten_reference")
        return f'aten_reference(CONTRACTS["{main.name}"])'

    def _define_reference(self, overload: Overload, code: Code, name: str) -> str:
        """It returns the outputs that it makes, and then the inputs that it mutates."""
        self.reads |= {"torch", *code.reads}
        made = [output for output in overload.outputs if not output.alias]
        results = {
            each.name: each.rule_type.or_none if each.present_if or each.value else each.rule_type for each in made
        }
        results |= {each.name: each.type.rule_type for each in overload.inputs if each.mutated}
        annotations = [torch_annotation(kind) for kind in results.values()]
        result = annotations[0] if len(annotations) == 1 else f"tuple[{', '.join(annotations) or '()'}]"
        returned = ", ".join(results)
        if not returned or len(returned) > _LONGEST_BARE_TUPLE:
            returned = f"({returned})"
        absent = [f"{INDENT}{output.name} = None" for output in made if _may_stay_unassigned(output)]
        body = [*absent, *spec_code(code), *returning(returned)]
        function = definition(name, self._parameters(overload.inputs), result, body, overload.doc)
        self.functions.append("\n".join([*self._only_reads(overload, code), function]))
        return name

    def _only_reads(self, overload: Overload, code: Code) -> list[str]:
        """The lines of the decorator that spares those inputs their copies, if there are any."""
        if any(each.mutated for each in overload.inputs):
            return []  # The caller may pass a tensor that is written for another input too.
        tensors = [each for each in overload.inputs if each.type.base is BaseType.TENSOR and not each.type.is_list]
        names = only_read(code, [each.name for each in tensors])
        if not names:
            return []
        self.uses.add("only_reads")
        return wrapped(f"@only_reads({', '.join(map(literal, names))})", inside_brackets=True)

    def _parameters(self, inputs: Sequence[Input]) -> list[str]:
        params: list[str] = []
        for each in inputs:
            if each.keyword and "*" not in params:
                params.append("*")
            default = f" = {TorchRules(self.uses).expr(each.default)}" if each.default else ""
            params.append(f"{each.name}: {torch_annotation(each.type.rule_type)}{default}")
        return params

    def _free_name(self, wanted: str) -> str:
        """An op named `abs` or `dict` must not hide the built-in from its module, nor hide a rule function."""
        name = wanted
        while name in self._taken or name in vars(builtins):
            name += "_reference"
        self._taken.add(name)
        return name

    def _backward(self, overload: Overload, stem: str) -> str | None:
        if not overload.backward:
            return None
        self.reads.add("torch")
        code = BackwardCode(self.uses, self.op, overload, stem)
        self.functions += code.functions
        self.rule_functions += code.rule_functions
        return code.entry
