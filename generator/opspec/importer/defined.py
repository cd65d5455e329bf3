"""Turns an op's definition, in C++ or in msopgen's JSON, into a kernel declaration and a spec."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from opspec.diagnostics import Source, Span, printable
from opspec.errors import UserError
from opspec.importer.cann import msopgen
from opspec.importer.cann.combinations import Combinations, combinations, torch_dtypes
from opspec.importer.cann.declarations import Members, defined_kernel, members_by_family
from opspec.importer.cann.defined_ops import Definition
from opspec.importer.cann.definitions import read_definitions
from opspec.importer.custom import FOR_SOME_SOCS, add_kernel_and_op, op_of_kernel
from opspec.importer.destination import Destination, ImportResult
from opspec.importer.failure import Untranslatable, not_imported
from opspec.importer.templates import rule
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Kernel
from opspec.spec.unparse.drafts import InputDraft, NewTensor, OpDraft, OutputDraft
from opspec.spec.unparse.libraries import KernelDraft, library_text
from opspec.target.socs import FAMILIES


def import_definitions(source: Source, destination: Destination) -> ImportResult:
    definitions = list(read_definitions(source))
    if not definitions:
        raise UserError(f"{source.path} defines no op", "a definition is a class that derives from OpDef")
    outcome = ImportResult(total=len(definitions))
    for definition in definitions:
        _import(definition.name, definition.span, partial(replace, definition), destination, outcome)
    return outcome


def import_msopgen(source: Source, destination: Destination) -> ImportResult:
    entries = list(msopgen.op_entries(source))
    if not entries:
        raise UserError(
            f"{source.path} is JSON, but describes no op for msopgen",
            'that is a list of objects with "op", "input_desc" and "output_desc"',
        )
    outcome = ImportResult(total=len(entries))
    for entry, span in entries:
        name = printable(str(entry["op"])[:80])
        _import(name, span, partial(msopgen.definition_of, entry, span), destination, outcome)
    return outcome


def _import(
    name: str, span: Span, read: Callable[[], Definition], destination: Destination, outcome: ImportResult
) -> None:
    """Of several versions, the newest kernel has all the parameters."""
    try:
        definition = read()
        *_, newest = definition.kernels()
        kernel = defined_kernel(definition, newest)
        by_family = list(members_by_family(definition, newest).values())
        text = library_text([KernelDraft(kernel, "" if kernel.socs else "TODO: list its `socs`", _params_todo(kernel))])
        add_kernel_and_op(kernel, text, _op(kernel, by_family), destination, outcome)
    except Untranslatable as error:
        outcome.findings.append(not_imported(name, span, str(error)))


def _params_todo(kernel: Kernel) -> str:
    writes = any(param.role is not Role.IN for param in kernel.params)
    return "" if writes else "TODO: it has no output, so mark the tensors that it updates `inout`"


def _op(kernel: Kernel, by_family: Sequence[Members]) -> OpDraft:
    """Its domain has what some SoC takes. The kernel's `requires` hold each to its own."""
    op = op_of_kernel(kernel)
    if kernel.socs is not None and set(kernel.socs) != set(FAMILIES):
        op.waivers = FOR_SOME_SOCS
    (overload,) = op.overloads
    tables = [combinations(members) for members in by_family]
    inputs = [_input(draft, by_family, tables) for draft in overload.inputs]
    overload.inputs = sorted(inputs, key=lambda draft: bool(draft.default))  # a default may only follow others
    variables = {each.name: ir.Var(each.rule_type, each.name, each.rule_type) for each in kernel.params}
    overload.outputs = [_output(draft, by_family, tables, variables) for draft in overload.outputs]
    names = {draft.name for draft in inputs}
    of_inputs = [combinations({name: members[name] for name in members if name in names}) for members in by_family]
    joint = [text for text in of_inputs[0].joint_rules() if all(text in each.joint_rules() for each in of_inputs)]
    if all(each.same_as == of_inputs[0].same_as for each in of_inputs):
        overload.where = [rule(text, **variables) for text in joint]
    return op


def _model(name: str, tables: Sequence[Combinations]) -> str | None:
    """The tensor whose dtype this one has on every SoC."""
    for model in dict.fromkeys(table.same_as[name] for table in tables if name in table.same_as):
        if all(table.same_as.get(name) == model or _have_one_dtype(name, model, table) for table in tables):
            return model
    return None


def _have_one_dtype(first: str, second: str, table: Combinations) -> bool:
    return len(table.allowed.get(first, ())) == 1 and table.allowed[first] == table.allowed.get(second)


def _dtypes(name: str, by_family: Sequence[Members]) -> list[str]:
    return list(dict.fromkeys(dtype for members in by_family for dtype in torch_dtypes(members[name])))


def _input(draft: InputDraft, by_family: Sequence[Members], tables: Sequence[Combinations]) -> InputDraft:
    member = by_family[0][draft.name]
    if member.type is CType.BOOLS:
        return draft  # a schema's list of bools has a length, and is never optional
    if not member.is_tensor:
        default = member.default or ("None" if member.is_nullable else "")
        kind = replace(draft.type, optional=default == "None")
        return replace(draft, type=kind, default=default, todo="TODO: state its range or values")
    draft = replace(draft, default="None" if member.is_optional else "", todo="TODO: state its shape")
    if model := _model(draft.name, tables):
        return replace(draft, verbatim={"dtype": f"{model}.dtype"})
    if all(draft.name in table.allowed for table in tables):
        return replace(draft, verbatim={"dtype": list(_dtypes(draft.name, by_family))})
    return replace(draft, todo="TODO: state its shape and dtypes")


def _output(
    draft: OutputDraft, by_family: Sequence[Members], tables: Sequence[Combinations], variables: Mapping[str, ir.Var]
) -> OutputDraft:
    assert isinstance(draft.tensor, NewTensor)
    dtypes, model = _dtypes(draft.name, by_family), _model(draft.name, tables)
    todo = draft.todo.replace("shape and dtype", "shape")
    if model and by_family[0][model].role is not Role.OUT:
        dtype = rule(f"{model}.dtype", **variables)
    elif len(dtypes) == 1:
        dtype = rule(dtypes[0])
    elif chosen := _chosen_by_input(draft.name, by_family):
        dtype = rule(chosen, **variables)
    elif dtypes:
        dtype, todo = rule(dtypes[0]), f"{todo}, and when its dtype is {' or '.join(dtypes[1:])}"
    else:
        return draft
    tensor = replace(draft.tensor, dtype=dtype)
    return replace(draft, tensor=tensor if tensor == draft.tensor else replace(tensor, like=""), todo=todo)


def _chosen_by_input(name: str, by_family: Sequence[Members]) -> str | None:
    """A rule for an output whose dtype is settled by that of one required input."""
    for other, member in by_family[0].items():
        if member.role is Role.OUT or member.type is not CType.TENSOR or member.is_optional:
            continue
        pairs = [(members[other], members[name]) for members in by_family]
        if not all(a.is_combined and b.is_combined and len(a.dtypes) == len(b.dtypes) > 0 for a, b in pairs):
            continue
        rows = dict.fromkeys(
            (*torch_dtypes(replace(a, dtypes=(first,))), *torch_dtypes(replace(b, dtypes=(second,))))
            for a, b in pairs
            for first, second in zip(a.dtypes, b.dtypes, strict=True)
        )
        if all(len(row) == 2 for row in rows) and len({row[0] for row in rows}) == len(rows):
            return f"{{{', '.join(f'{row[0]}: {row[1]}' for row in rows)}}}[{other}.dtype]"
    return None
