"""Where a spec must differ from the op that it was imported from, and why."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Span
from opspec.importer import aten
from opspec.importer.cpp.hazards import LIST_VALUES, OUTPUT_SHAPES
from opspec.importer.cpp.translator import Note
from opspec.importer.cpp.values import Term
from opspec.importer.dtype_codes import code_differences
from opspec.importer.lifting import Lifted
from opspec.importer.measured import measured_differences
from opspec.importer.passes.body import is_pure
from opspec.importer.passes.dead_code import without_dead_code
from opspec.importer.passes.memory import tensors_behind
from opspec.importer.results import Result, slot
from opspec.importer.simplify import joined
from opspec.importer.templates import rule, substitute
from opspec.lang import ir, types
from opspec.lower.backends import form_statements, function_statements
from opspec.lower.memory.helpers import may_copy
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, EXTRA_COPIES, LAUNCH_ORDER, OURS_RAISES_WITH, FormKind, Route
from opspec.spec.model.kernel import CType
from opspec.spec.model.op import Difference, Op, TargetDtype
from opspec.spec.unparse.drafts import FormDraft, OverloadDraft

_OURS_RAISES = "only ours raises"
_VENDOR_RAISES = "only vendor raises"
_COPIES = Difference(
    (EXTRA_COPIES,), "Ours copies a tensor that overlaps another, or has other strides than the fake.", None, None
)


def known(
    form: Lifted,
    draft: FormDraft,
    holders: Sequence[str],
    results: Sequence[Result],
    finished: Callable[[ir.Expr], ir.Expr],
) -> list[Difference]:
    """`holders` are the form's names for the overload's results. `finished` gives a rule as the spec has it."""
    found = [*_of_results(form, holders, results, finished), *_of_schema(form, holders)]
    checks_target = form.kind is FormKind.OUT and draft.target_dtype is not TargetDtype.ANY
    checks_target &= not form.fallback_checks_dtypes
    checks_target |= form.kind is FormKind.INPLACE and form.results[0].is_sized
    if form.falls_back and (form.checks_follow_fallback or checks_target):
        reason = "The vendor falls back before it checks the call."
        found.append(Difference((_OURS_RAISES,), reason, Route.ACL_OP, None))
    targets = form.targets if draft.kind is FormKind.OUT else []
    renamed = {target.name: replace(target, name=holder) for target, holder in zip(targets, holders, strict=False)}
    is_teams = form.entry.function is not None
    source = "the hand-written C++" if is_teams else "the vendor's C++"
    for note in dict.fromkeys(form.adapter.notes):
        if names := _names_of(note, form, holders):
            is_narrow = note.when is not None and note.when != ir.TRUE
            when = ir.Rule(substitute(note.when, renamed), "", form.entry.span) if note.when and is_narrow else None
            found.append(Difference(names, f"In {source}, {note.text}.", note.route, when))
    if is_teams:  # The rest is known of op-plugin's ops, whose names a team's may share.
        return found
    arguments = {each.var.name: renamed.get(each.var.name, each.var) for each in form.schema.arguments}
    if form.entry.structured and form.entry.recipe is not None:
        found.append(
            Difference(
                (_VENDOR_RAISES,),
                "The vendor runs ATen's own checks first, and its generated adapter has none.",
                None,
                None,
            )
        )
    return [
        *found,
        *_of_devices(form),
        *_of_unread_tensors(form),
        *code_differences(form, holders),
        *measured_differences(form, arguments),
    ]


def _names_of(note: Note, form: Lifted, holders: Sequence[str]) -> tuple[str, ...]:
    names = [name for name in note.differences if name not in (LIST_VALUES, OUTPUT_SHAPES)]
    if OUTPUT_SHAPES in note.differences:
        names += [f"output {holder} shape" for holder in holders]
    if LIST_VALUES in note.differences:
        launches = (node for node in ir.walk_through_calls(form.steps) if isinstance(node, ir.Launch))
        for kernel in filter(None, (form.memory.kernel(launch.kernel) for launch in launches)):
            names += [f"{kernel.name} {param.name} value" for param in kernel.params if param.type is CType.INTS]
    if any(name.endswith(" value") for name in names):  # A kernel that gets other numbers gives other results.
        names += [f"output {holder} values" for holder in holders]
    return tuple(dict.fromkeys(names))


def _of_devices(form: Lifted) -> Iterator[Difference]:
    entry, inputs = form.entry, form.schema.inputs
    if entry.aten:
        return
    tensors = [each for each in inputs if each.type.rule_type.holds_tensors]
    if not entry.checks_devices and len(tensors) > 1 and not form.cpu_scalars:
        reason = "The vendor checks no devices, and does not say which tensors may be on the CPU."
        yield Difference((OURS_RAISES_WITH + "to be on the same device",), reason, None, None)
    for device in (each.var for each in inputs if each.type.rule_type == types.DEVICE.or_none and not tensors):
        pinned = [rule("value_or(x, False)", x=each.var) for each in inputs if each.name == "pin_memory"]
        when = ir.Rule(joined(ir.Connective.OR, rule("x is None", x=device), *pinned), "", entry.span)
        reason = "The vendor fails to allocate with no device, or in pinned memory."
        yield Difference((_VENDOR_RAISES,), reason, None, when)


def _of_unread_tensors(form: Lifted) -> Iterator[Difference]:
    """The dispatcher checks the devices of positional tensors at most."""
    block = form.adapter.body.block
    if form.outline is not None:
        return
    reads = ir.reads(without_dead_code(block))
    unchecked = (each.var for each in form.schema.inputs if each.keyword or not form.entry.checks_devices)
    unread = [each.name for each in unchecked if each.type.holds_tensors and each.name not in reads]
    if unread:
        names = tuple(f"{OURS_RAISES_WITH}got {name} on cpu" for name in unread)
        yield Difference(names, "The vendor does not check the device of a tensor that it never reads.", None, None)


def _of_results(
    form: Lifted, holders: Sequence[str], results: Sequence[Result], finished: Callable[[ir.Expr], ir.Expr]
) -> Iterator[Difference]:
    def when_any(tests: Sequence[ir.Expr], what: str, reason: str) -> list[Difference]:
        when = ir.Rule(joined(ir.Connective.OR, *tests), "", form.entry.span)
        return [Difference((what,), reason, None, when)] if tests else []

    misshapen = []
    for holder, own, result in zip(holders, form.results, results, strict=False):
        if form.kind is FormKind.FUNCTIONAL or result.shape is None or result.each or own.is_always_sized:
            continue
        shape, wanted = rule("x.shape", x=ir.Var(types.TENSOR, holder, types.TENSOR)), finished(result.shape)
        if shape != wanted:
            misshapen.append(rule("a != b", a=shape, b=wanted))
    if form.kind is FormKind.OUT:
        yield from when_any(misshapen, ANY_DIFFERENCE, "The vendor does not resize its out= tensor.")
    else:
        reason = "The vendor leaves it to the kernel to refuse a result of another shape."
        yield from when_any(misshapen, _OURS_RAISES, reason)
    inputs = [finished(result.is_input_if) for result in form.results if result.is_input_if is not None]
    yield from when_any(inputs, ANY_DIFFERENCE, "The vendor returns an input's memory, which a functional op must not.")


def _of_schema(form: Lifted, outputs: Sequence[str]) -> Iterator[Difference]:
    """Callers get ATen's schema, whatever the table says."""
    theirs = aten.named(form.schema.full_name) if form.entry.aten else None
    if theirs is None or len(theirs.arguments) != len(form.schema.arguments):
        return
    names = []
    for own, other in zip(form.schema.arguments, theirs.arguments, strict=True):
        is_renamed = own.name != other.name and not (own.keyword and own.type.annotated)
        aspects = {
            "name": is_renamed and (own.name, other.name) != ("self", "input"),
            "type": (own.type.base, own.type.length) != (other.type.base, other.type.length),
            "default": (own.default is None) != (other.default is None),
            "keyword": own.keyword != other.keyword,
        }
        names += [f"argument {own.var.name} {aspect}" for aspect, differs in aspects.items() if differs]
    if form.kind is FormKind.FUNCTIONAL:
        # The results lose their names where the out= tensors have others.
        are_named = [result.name for result in form.schema.returns] == list(outputs)
        pairs = zip(outputs, theirs.returns, strict=False)
        names += [f"result {output} name" for output, other in pairs if other.name != (output if are_named else "")]
    if names:
        yield Difference(tuple(names), "The table's schema is not ATen's.", None, None)


def declare_copies(op: Op, drafts: Sequence[OverloadDraft]) -> None:
    """Declares the copies that lowering adds, in the drafts that the op was checked from."""
    for overload, draft in zip(op.overloads, drafts, strict=True):
        for form in overload.forms:
            statements = form_statements(op, overload, form)
            called = [
                each for function in ir.functions(statements).values() for each in function_statements(op, function)
            ]
            if may_copy(ir.walk([*statements, *called])):
                (own,) = (each for each in draft.forms if each.kind is form.kind)
                own.differences = [*own.differences, _COPIES]
                if (
                    form.kind is not FormKind.FUNCTIONAL
                    and own.op_api
                    and not own.acl_op
                    and _copies_an_input(statements)
                ):
                    own.differences = [*own.differences, _cannot_copy(op.span)]


def _copies_an_input(statements: Sequence[ir.Statement]) -> bool:
    return may_copy(ir.walk([each for each in statements if isinstance(each, ir.Assign)]))


def _cannot_copy(span: Span) -> Difference:
    """An op with an aclop adapter is itself refused there."""
    reason = "Ours copies an input that is also written, which torch_npu cannot do on the 950 with JIT compilation on."
    when = ir.Rule(rule("soc in Ascend950 and jit"), "", span)
    return Difference((OURS_RAISES_WITH + "only support aclnn operator",), reason, None, when)


def declare_stale_history(forms: Sequence[Lifted], draft: OverloadDraft) -> None:
    """For a custom op with no derivative. Autograd sees the calls to ATen in it, and none of its launches."""
    for form, own in zip(forms, draft.forms, strict=False):
        if form.kind is FormKind.OUT:
            continue
        results = [slot(position).name for position in range(len(form.results))]
        reaching = tensors_behind(form.steps, [*results, *(result.alias for result in form.results), *form.mutated])
        written = [name for name in _differentiable(form, forms) if name in reaching]
        if written:
            names = tuple(f"missing gradient of {name}" for name in written)
            reason = "The vendor has no formula, and passes the gradient on as if its kernel had written nothing."
            own.differences = [*own.differences, Difference(names, reason, None, None)]


def _differentiable(form: Lifted, forms: Sequence[Lifted]) -> list[str]:
    """The inputs whose gradients `verify` compares. Of those that the op writes, that is only an in-place target."""
    if form.outline is not None:  # Nothing is compared, so what is declared only informs the reader.
        return [each.var.name for each in form.schema.inputs]
    mutated = {name for each in forms for name in each.mutated - {target.name for target in each.targets}}
    return [
        each.var.name
        for each in form.schema.inputs
        if each.var in form.targets or not (each.type.annotated or each.var.name in mutated)
    ]


def declare_callees_gradients(form: Lifted, draft: FormDraft, differentiated: Mapping[str, Sequence[int]]) -> None:
    """For an op with no derivative. `differentiated` has the positions of the arguments that other ops have one for."""
    passed = [
        value.expr
        for call in form.adapter.dispatched
        for position, value in enumerate(call.arguments)
        if position in differentiated.get(call.name, ()) and isinstance(value, Term)
    ]
    reads = ir.reads([form.adapter.body.inlined(each) for each in passed])
    declared = {name for each in draft.differences for name in each.what}
    inputs = (each.var for each in form.schema.inputs if each.var.name in reads and each.var.type.holds_tensors)
    if names := tuple(name for each in inputs if (name := f"missing gradient of {each.name}") not in declared):
        reason = "The vendor calls another op through the dispatcher, and so gets that op's gradients."
        draft.differences = [*draft.differences, Difference(names, reason, None, None)]


def declare_backward_order(draft: OverloadDraft, callees: Sequence[Lifted]) -> None:
    """For a backward pass that calls these forms."""
    calls = (each.value.args for each in draft.backward if isinstance(each.value, ir.OpCall))
    is_open = any(sum(not is_pure(arg) for arg in args) > 1 for args in calls)
    if is_open or any(LAUNCH_ORDER in note.differences for form in callees for note in form.adapter.notes):
        reason = "In the vendor's backward, several operands of one call launch kernels, in the compiler's order."
        for form in draft.forms:
            if form.kind is not FormKind.OUT:
                form.differences = [*form.differences, Difference((LAUNCH_ORDER,), reason, None, None)]


def declare_backward_copies(draft: OverloadDraft, callees: Sequence[OverloadDraft]) -> None:
    """For a backward pass that calls these overloads."""
    if any(_COPIES in form.differences for callee in callees for form in callee.forms):
        for form in draft.forms:
            if form.kind is not FormKind.OUT and _COPIES not in form.differences:
                form.differences = [*form.differences, _COPIES]


def declare_missing_gradients(draft: OverloadDraft, inputs: Sequence[str]) -> None:
    if inputs:
        names = tuple(f"missing gradient of {name}" for name in inputs)
        form = draft.forms[0]
        form.differences = [*form.differences, Difference(names, "Its formula was not imported.", None, None)]
