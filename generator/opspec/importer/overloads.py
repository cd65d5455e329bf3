"""Joins an op's functional, out= and in-place entries into the draft of one overload."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from opspec.importer import differences
from opspec.importer.cpp.guards import ALL_RELEASES, run_around
from opspec.importer.cpp.library import Library
from opspec.importer.failure import Untranslatable
from opspec.importer.grouping import group, has_room, result_shape, writes_buffers
from opspec.importer.known_ops import facts_of, known_rule
from opspec.importer.lifting import Lifted, Outline
from opspec.importer.named_values import FormNames, NamedValues
from opspec.importer.passes.body import statements_in, with_each_statement
from opspec.importer.passes.memory import Memory
from opspec.importer.passes.names import free_name, usable_name, with_names
from opspec.importer.passes.presence import Present
from opspec.importer.references import counterpart, reference
from opspec.importer.result_names import result_names
from opspec.importer.results import Result, slot, with_empty_returns
from opspec.importer.signatures import Schema
from opspec.importer.skeletons import input_draft, like_first_tensor, output_names
from opspec.importer.table import TableEntry
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.check.conversions import present_when
from opspec.lang.releases import LAST_TORCH
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.model.backend import unprobed_kernels
from opspec.spec.model.op import TargetDtype, Version
from opspec.spec.unparse.drafts import (
    BackendDraft,
    CheckDraft,
    FallbackDraft,
    FormDraft,
    InputDraft,
    NewTensor,
    OutputDraft,
    OverloadDraft,
)
from opspec.spec.unparse.tensors import with_likeness

_RESIZES_ARGUMENT = "it resizes an argument, which only an `out=` variant does"


@dataclass
class ImportedOverload:
    forms: Sequence[Lifted]  # the first gives the overload its rules
    draft: OverloadDraft
    notes: list[str]  # warnings for the user
    todo: list[str] = field(default_factory=list)  # comments for the top of the spec

    @property
    def schema(self) -> Schema:
        return self.forms[0].schema

    @property
    def form_names(self) -> list[str]:
        op = self.schema.op
        return [
            f"{op}{'_' if form.kind is FormKind.INPLACE else ''}.{form.overload}".rstrip(".")
            for form in self.draft.forms
        ]

    @property
    def calls_aten(self) -> bool:
        return "torch.ops.aten." in self.draft.reference

    def rules(self) -> list[ir.Node]:
        """All of it that may call a function or launch a kernel."""
        draft = self.draft
        found: list[ir.Node | None] = [*draft.lets.values()]
        for output in draft.outputs:
            tensor = output.tensor
            found += [output.value, output.present_if, output.written_if, output.each and output.each[1]]
            found += [tensor.shape, tensor.dtype] if isinstance(tensor, NewTensor) else []
        for form in draft.forms:
            found += [
                part for check in form.checks for part in (check.test, *check.message) if not isinstance(part, str)
            ]
            found += [each.when.expr for each in form.differences if each.when]
            for backend in filter(None, (form.op_api, form.acl_op)):
                found += [*(backend.steps or ()), backend.fallback.also_when if backend.fallback else None]
        return [node for node in found if node is not None]


def overloads_of(forms: Sequence[Lifted], left: Sequence[TableEntry], library: Library) -> list[ImportedOverload]:
    """`left` are the op's entries that have no translation. One whose rules another entry gives stays hand-written."""
    overloads: list[ImportedOverload] = []
    for members in group(forms):
        taken = {overload.draft.name for overload in overloads}
        builder = _Builder(members, taken, library, [entry for entry in left if has_room(members, entry.schema)])
        overload = builder.build()
        for entry in left:
            kinds = [form.kind for form in overload.draft.forms]
            is_placed = any(entry.schema.full_name in other.form_names for other in overloads)
            if (
                not is_placed
                and entry.schema.kind not in (FormKind.FUNCTIONAL, *kinds)
                and has_room(members, entry.schema)
            ):
                overload.draft.forms = [*overload.draft.forms, builder.hand_written(entry)]
        overloads.append(overload)
    return overloads


class _Builder:
    def __init__(
        self, forms: Sequence[Lifted], taken_names: Collection[str], library: Library, left: Sequence[TableEntry]
    ) -> None:
        """`left` are the entries with no translation that could be among its forms."""
        self.forms = forms
        self.left = left
        self.library = library
        self.main = forms[0]
        self.schema = self.main.schema
        self.facts = facts_of(self.main.entry)
        self.notes: list[str] = []
        self.writes_buffers = writes_buffers(self.main)
        self.inputs = self.schema.arguments if self.writes_buffers else self.schema.inputs
        self.counterpart = None if self.writes_buffers else counterpart(self.main.entry)
        self.name = self._name(taken_names)
        self.outputs = output_names(self._wanted_output_names(), self.inputs)
        self.results = [self._completed(position) for position in range(len(self.outputs))]
        taken = [*(argument.var.name for argument in self.inputs), *self.outputs, *library.functions]
        self.values = NamedValues(taken)

    def build(self) -> ImportedOverload:
        steps = [self._steps(form) for form in self.forms]
        names = [
            self.values.adopt(form, self._rules(form), block, self.outputs)
            for form, block in zip(self.forms, steps, strict=True)
        ]
        for form, own in zip(self.forms, names, strict=True):
            self.values.share(form, own)
        checks = [self._checks(form, own) for form, own in zip(self.forms, names, strict=True)]
        # A variant's checks must guard all that the outputs rely on.
        present = frozenset.intersection(*map(_guarded_by, checks))
        draft = OverloadDraft(
            name=self.name,
            inputs=self._inputs(),
            open_domain=True,
            examples=self.facts.get("examples", []),
            lets=self.values.lets,
            outputs=self._outputs(names[0], present),
            named_outputs=bool(self.outputs) and [result.name for result in self.schema.returns] == self.outputs,
            forms=[self._form(*parts, names[0]) for parts in zip(self.forms, names, checks, steps, strict=True)],
            symint=self._symint(),
            prepare=self.facts.get("prepare", ""),
            canonical=self.facts.get("canonical", ""),
            verbatim={"where": self.facts.get("where", [])},
        )
        if not self.writes_buffers:
            draft.reference = self.facts.get("reference") or reference(self.main.entry, self.name, self.outputs)
        if any(form.outline is None for form in self.forms):
            draft.reference = draft.reference or "kernels"
        return ImportedOverload(self.forms, draft, self.notes)

    def _symint(self) -> bool | None:
        has_symint = any(argument.type.base == "SymInt" for argument in self.inputs)
        is_symint = self.main.entry.symint and has_symint
        return None if is_symint == (has_symint and not self.main.entry.aten) else is_symint

    def _name(self, taken: Collection[str]) -> str:
        name = self.schema.overload
        if self.main.kind is not FormKind.FUNCTIONAL and not self.writes_buffers:
            if self.counterpart is not None:
                name = self.counterpart.overload
            elif self.main.kind is FormKind.OUT:
                name = ""  # the entry's own name goes to the variant
        while name in taken:
            name = f"{name}_{self.main.kind}".lstrip("_")
        return name

    def _wanted_output_names(self) -> list[str]:
        # Callers pass a custom op's targets by the table's names, and an ATen op's by ATen's.
        for schema in [*(form.schema for form in self.forms), *(each.schema for each in self.left if not each.aten)]:
            if schema.kind is FormKind.OUT:
                return [target.name for target in schema.targets][: len(schema.returns)]
        if self.main.kind is FormKind.INPLACE:
            return [""]
        pairs = zip(self.schema.returns, result_names(self.main), strict=True)
        return [
            returned.name or (name and free_name(usable_name(name), self.library.functions)) for returned, name in pairs
        ]

    # Results

    def _completed(self, position: int) -> Result:
        """The result as the overload states it. A variant that stands alone may leave its rules unsaid."""
        result = self.main.results[position]
        if self.writes_buffers:
            return Result(alias=self.main.targets[position].name)
        if self.main.kind is FormKind.FUNCTIONAL or self.main.outline is Outline.ATEN:
            return result
        if self.main.kind is FormKind.INPLACE:
            target = self.main.targets[0]
            each = self.main.adapter.body.fresh(types.TENSOR, "tensor") if target.type.is_list else None
            shape, dtype = (rule(f"x.{key}", x=each or target) for key in ("shape", "dtype"))
            return Result(shape=shape, dtype=dtype, each=(each.name, target) if each else None)
        usual = result.dtype or known_rule(self.main.entry, position, "dtype")
        return replace(result, shape=result_shape(self.main, position), dtype=usual)

    def _rules(self, form: Lifted) -> list[ir.Expr]:
        rules = [form.also_when, *(part for check in form.checks for part in (check.test, *check.message))]
        for result in self.results if form is self.main else ():
            rules += [
                result.shape,
                result.dtype,
                result.value,
                result.present_if,
                result.written_if,
                result.is_input_if,
            ]
            rules.append(result.each and result.each[1])
        return [each for each in rules if each is not None and not isinstance(each, str)]

    def _outputs(self, names: FormNames, present: Present) -> list[OutputDraft]:
        if self.writes_buffers:
            self.notes.append("it gives its out= tensors no shape, so they are inputs that it writes")
        outputs: list[OutputDraft] = []
        for position, name in enumerate(self.outputs):
            outputs.append(self._output(name, position, names, present, outputs))
        return outputs

    def _output(
        self, name: str, position: int, names: FormNames, present: Present, earlier: Sequence[OutputDraft]
    ) -> OutputDraft:
        result = self.results[position]
        returned = self.schema.returns[position] if self.schema.returns else None
        kind = returned.type if returned else replace(self.schema.arguments[0].type, annotated=False)
        if result.alias:
            return OutputDraft(
                name=name,
                tensor=result.alias,
                type=replace(kind, annotated=bool(returned and returned.alias)),
            )
        item = {}
        if result.each:
            item = {
                result.each[0]: free_name(usable_name(self.main.adapter.body.hints[result.each[0]]), self.values.taken)
            }
        there = present | present_when(result.present_if, True) if result.present_if else present

        def finished(expr: ir.Expr | None, known: Present = present) -> ir.Expr | None:
            return expr and names.rule(expr, known, item)

        draft = OutputDraft(
            name=name,
            tensor=NewTensor(finished(result.shape, there), finished(result.dtype, there)),
            type=kind,
            each=result.each and (item[result.each[0]], names.rule(result.each[1], present)),
            value=finished(result.value),
            strides=result.strides,
            present_if=finished(result.present_if),
            written_if=finished(result.written_if),
            left_out_by_steps=result.may_be_absent and result.present_if is None,
        )
        assert isinstance(draft.tensor, NewTensor)
        if result.dtype is None and self.main.kind is FormKind.OUT and not self.main.outline:
            self.notes.append(f"it takes any dtype for `{name}`; see the TODO")
            draft.todo = "TODO: the vendor takes any dtype; state the usual one"
            draft.tensor = replace(draft.tensor, dtype=like_first_tensor(self.inputs).dtype)
        if draft.tensor.shape is not None and draft.tensor.dtype is not None:
            tensor = with_likeness(
                draft.tensor,
                []
                if result.each or result.present_if
                else [each for each in earlier if not each.present_if and not each.each],
            )
            if draft.each and tensor.like == draft.each[0] and isinstance(draft.each[1], ir.Var):
                tensor = replace(tensor, like=draft.each[1].name)
            draft.tensor = tensor
        return draft

    def _inputs(self) -> list[InputDraft]:
        drafts = []
        for argument in self.inputs:
            draft, name = input_draft(argument), argument.var.name
            is_mutated = any(name in form.mutated and argument.var not in form.targets for form in self.forms)
            if is_mutated and not argument.type.annotated:
                draft.mutated = ir.TRUE
            is_written = is_mutated or argument.type.annotated
            draft.cpu_scalar = not is_written and any(name in form.cpu_scalars for form in self.forms)
            draft.verbatim = self.facts.get("inputs", {}).get(draft.name, {})
            drafts.append(draft)
        return drafts

    # Forms

    def _checks(self, form: Lifted, names: FormNames) -> list[CheckDraft]:
        checks: list[CheckDraft] = []
        for check in form.checks:
            present = _guarded_by(checks)
            message = tuple(part if isinstance(part, str) else names.rule(part, present) for part in check.message)
            if (test := names.rule(check.test, present)) != ir.TRUE and all(other.test != test for other in checks):
                checks.append(CheckDraft(test, message, check.code))
        return checks

    def _steps(self, form: Lifted) -> ir.Block:
        """With the results under the overload's names."""
        if form.kind is FormKind.FUNCTIONAL:
            for statement in statements_in(form.steps):
                if isinstance(statement, ir.Resize):
                    raise Untranslatable(_RESIZES_ARGUMENT, statement.span)
            return with_names(form.steps, {slot(position).name: name for position, name in enumerate(self.outputs)})
        targets = [target.name for target in form.targets]

        def sized(statement: ir.Statement) -> list[ir.Statement]:
            if not isinstance(statement, ir.Resize):
                return [statement]
            target = statement.target
            if target.name not in targets or self.writes_buffers:
                raise Untranslatable(_RESIZES_ARGUMENT, statement.span)
            position = targets.index(target.name)
            if form.kind is FormKind.INPLACE and form is self.main:
                test = rule("x.shape == shape", x=target, shape=statement.shape)
                return [ir.Require(test, (f"{target.name} does not have the result's shape",), span=statement.span)]
            if self.results[position].shape is not None:
                return []
            made = rule("empty(shape, x.dtype)", shape=statement.shape, x=target)
            return [ir.Assign(target.name, target.type, made, span=statement.span)]

        block = with_each_statement(form.steps, sized)
        if self.writes_buffers:
            return block
        memory = Memory(replace(form.adapter.body, block=block), self.library.kernel, targets)
        block = with_empty_returns(block, set(targets), memory)
        return with_names(block, dict(zip(targets, self.outputs, strict=True))) if form.kind is FormKind.OUT else block

    def _dtype_checks(self, form: Lifted, names: FormNames) -> ir.Block:
        """Those that the C++ holds its targets to, where they are not the overload's rules."""
        if self.writes_buffers or self._target_dtype(form) is TargetDtype.ANY:
            holders = (
                form.targets
                if form.kind is FormKind.INPLACE or self.writes_buffers
                else [ir.Var(types.TENSOR, name, types.TENSOR) for name in self.outputs]
            )
            pairs = zip(holders, form.results, strict=False)
            return tuple(
                ir.Require(
                    rule("x.dtype == wanted", x=holder, wanted=form.closer.in_full(result.dtype)),
                    (f"{holder.name} has the wrong dtype",),
                )
                for holder, result in pairs
                if result.dtype is not None
            )
        return ()

    def _target_dtype(self, form: Lifted) -> TargetDtype | None:
        """None for the one that is usual for its kind."""
        wanted = [result.dtype and self.main.closer.in_full(result.dtype) for result in self.results]
        if form.kind is FormKind.INPLACE and (
            wanted == [rule("x.dtype", x=form.targets[0])] if not form.targets[0].type.is_list else True
        ):
            return None if form.results[0].dtype is None else TargetDtype.ANY
        own = [result.dtype and form.closer.in_full(result.dtype) for result in form.results]
        if None in wanted or (not form.entry.structured and (None in own or own != wanted)):
            return TargetDtype.ANY
        return TargetDtype.SAME if form.kind is FormKind.INPLACE else None

    def _form(
        self, form: Lifted, names: FormNames, checks: list[CheckDraft], block: ir.Block, main_names: FormNames
    ) -> FormDraft:
        entry, present = form.entry, _guarded_by(checks)
        is_variant = form.kind is not FormKind.FUNCTIONAL
        if is_variant:
            block = (*self._dtype_checks(form, names), *block)
        also_when = form.also_when and names.rule(form.also_when, present)
        steps = names.steps(block, self.outputs, present | present_when(also_when or ir.FALSE, False))
        backend = BackendDraft(steps=steps, comments=form.adapter.body.comments_in(steps))
        backend.formats = {
            name: result.format for name, result in zip(self.outputs, form.results, strict=False) if result.format
        }
        if form.when_missing or also_when:
            is_usual = set(form.when_missing) == set(unprobed_kernels(steps))
            backend.fallback = FallbackDraft(None if is_usual else tuple(form.when_missing), also_when)
        draft = self.hand_written(entry)
        draft.checks, draft.versions = checks, self._versions(form)
        if form.outline is None and entry.route is Route.OP_API:
            draft.op_api = replace(backend, internal_formats=entry.internal_formats)
        elif form.outline is None:
            draft.acl_op = backend
        if is_variant and not self.writes_buffers:
            draft.target_dtype = self._target_dtype(form)
        holders = self.outputs if form.kind is not FormKind.INPLACE else [form.targets[0].name]
        draft.differences = differences.known(form, draft, holders, self.results, lambda rule: main_names.rule(rule))
        return draft

    def hand_written(self, entry: TableEntry) -> FormDraft:
        kind = FormKind.FUNCTIONAL if self.writes_buffers else entry.schema.kind
        return FormDraft(
            kind=kind,
            overload=entry.schema.overload,
            target_dtype=None if kind is FormKind.FUNCTIONAL else TargetDtype.ANY,
            op_api=BackendDraft(steps=None) if entry.route is Route.OP_API else None,
            acl_op=BackendDraft(steps=None) if entry.acl_op else None,
            versions=(entry.releases.first, entry.releases.last),
            exposed=entry.exposed,
        )

    def _versions(self, form: Lifted) -> tuple[Version, Version]:
        """Those of the entry for which the translated C++ is the one that is compiled."""
        first, last = form.entry.releases.first, form.entry.releases.last
        if all(release in form.adapter.releases for release in ALL_RELEASES if first <= release <= last):
            return first, last
        own_first, own_last = run_around(min(max(self.library.release, first), last), form.adapter.releases)
        self.notes.append("its C++ for other releases of torch differs, and is not imported")
        return max(first, own_first), last if own_last == LAST_TORCH else min(last, own_last)


def _guarded_by(checks: Sequence[CheckDraft]) -> Present:
    return frozenset().union(*(present_when(check.test, True) for check in checks))
