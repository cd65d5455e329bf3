"""Turns an aclnn header into kernel declarations and op specs, with a TODO wherever a header cannot say."""

import keyword
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import Finding, Severity
from opspec.errors import UserError
from opspec.importer.destination import Destination, ImportResult
from opspec.importer.failure import Untranslatable, not_imported
from opspec.importer.headers import Prototype, read_header
from opspec.importer.roles import Roles, assign_roles
from opspec.importer.signatures import Argument
from opspec.importer.skeletons import input_draft, placeholder_output, skeleton_text
from opspec.kernel_table.names import plain_name, snake_case
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import FormKind, Role
from opspec.spec.model.kernel import PARAM_TYPES, CType, Kernel, Param
from opspec.spec.model.schema import SchemaType
from opspec.spec.unparse.drafts import BackendDraft, FormDraft, InputDraft, OpDraft, OverloadDraft
from opspec.spec.unparse.libraries import KernelDraft, library_text

FOR_SOME_SOCS = {"unsupported-kernel": "The op is only for the SoCs that have its kernel."}  # a waiver
_ROLE_WORDS = {Role.IN: "only read", Role.OUT: "an output", Role.INOUT: "updated in place"}
# Schemas spell the other types as prototypes do, and have one type for all integers.
_SCHEMA_TYPES = {CType.DOUBLE: "float", CType.STRING: "str", CType.DTYPE: "ScalarType", CType.BOOLS: "bool[1]"}


def import_header(path: Path, destination: Destination) -> ImportResult:
    prototypes = read_header(path)
    if not prototypes:
        raise UserError(f"{path} declares no kernel", "an aclnn header has a function named aclnn...GetWorkspaceSize")
    outcome = ImportResult(total=len(prototypes))
    for prototype in prototypes:
        try:
            _import_kernel(prototype, destination, outcome)
        except Untranslatable as error:
            outcome.findings.append(not_imported(prototype.name, prototype.span, str(error)))
    return outcome


def _import_kernel(prototype: Prototype, destination: Destination, outcome: ImportResult) -> None:
    if prototype.problem:
        raise Untranslatable(prototype.problem)
    roles = assign_roles(prototype)
    kernel = Kernel(prototype.name, _renamed(roles.params), prototype.span)
    is_added = add_kernel_and_op(
        kernel, _kernel_text(kernel, prototype, roles), op_of_kernel(kernel), destination, outcome
    )
    if is_added and roles.guessed:
        guesses = ", ".join(f"`{param.name}` is {_ROLE_WORDS[param.role]}" for param in roles.guessed)
        message = f"{kernel.name}: the header does not settle which tensors it writes; the guess is that {guesses}"
        fix = f"confirm or correct `params` in {destination.kernel_path(kernel.name)}, and the op's outputs"
        outcome.findings.append(Finding("guessed", message, kernel.span, fix, Severity.WARNING))


def add_kernel_and_op(
    kernel: Kernel, declaration: str, op: OpDraft, destination: Destination, outcome: ImportResult
) -> bool:
    """False if files of the project's are in the way."""
    files = {destination.kernel_path(kernel.name): declaration, destination.op_path(op.name): skeleton_text(op)}
    obstacles = [obstacle for path, text in files.items() if (obstacle := destination.obstacle(path, text))]
    if obstacles:
        outcome.findings += [not_imported(kernel.name, kernel.span, each.reason, each.fix) for each in obstacles]
        return False
    if not files.keys().isdisjoint(outcome.files):
        raise Untranslatable("another kernel in the file gives an op of the same name")
    if faults := list(destination.faults(outcome.files | files).values()):
        raise Untranslatable(f"its spec does not pass `check`: {faults[0].message}")
    outcome.files |= files
    outcome.imported.append(kernel.name)
    outcome.remarks += [f"wrote {path}: {text.count('TODO')} TODO to settle" for path, text in files.items()]
    return True


def _kernel_text(kernel: Kernel, prototype: Prototype, roles: Roles) -> str:
    params_todo = ""
    # msopgen's own headers make every tensor const and name the outputs last; any other deserves a second look.
    if roles.guessed or prototype.writable:
        params_todo = "TODO: confirm which tensors are `out` or `inout`, and which may be null (`?`)"
    return library_text([KernelDraft(kernel, "TODO: list its `socs`", params_todo)])


def _renamed(params: Sequence[Param]) -> tuple[Param, ...]:
    """With names in a spec's style, each its own."""
    renamed: dict[str, Param] = {}
    for param in params:
        # In an input such as `gradOut`, the suffix is part of the name and marks no role.
        keeps_suffix = param.role is Role.IN and param.name.endswith("Out")
        name = snake_case(param.name) if keeps_suffix else plain_name(param.name)
        while keyword.iskeyword(name) or name in renamed:
            name += "_out" if param.role is Role.OUT else "_"
        renamed[name] = replace(param, name=name)
    return tuple(renamed.values())


def op_of_kernel(kernel: Kernel) -> OpDraft:
    taken = [param for param in kernel.params if param.role is not Role.OUT]
    arguments = [_argument(param) for param in taken]
    passed = tuple(ir.Var(param.rule_type, param.name, param.rule_type) for param in kernel.params)
    overload = OverloadDraft(
        inputs=[_input(param) for param in taken],
        outputs=[
            placeholder_output(param.name, arguments, SchemaType.parse(param.type))
            for param in kernel.params
            if param.role is Role.OUT
        ],
        forms=[FormDraft(kind=FormKind.FUNCTIONAL, op_api=BackendDraft(steps=(ir.Launch(kernel.name, passed),)))],
    )
    return OpDraft(name=snake_case(kernel.name.removeprefix("aclnn")), overloads=[overload])


def _argument(param: Param) -> Argument:
    spelling = "int" if PARAM_TYPES[param.type] == types.INT else _SCHEMA_TYPES.get(param.type, param.type)
    if param.optional and param.type is not CType.BOOLS:  # a schema's bool list is never optional
        spelling += "?"
    try:
        return Argument(name=param.name, type=SchemaType.parse(spelling))
    except ValueError as error:
        raise Untranslatable(f"an op cannot yet take `{param}`: {error}") from None


def _input(param: Param) -> InputDraft:
    draft = input_draft(_argument(param))
    if param.role is Role.INOUT:
        draft.mutated = ir.TRUE
    if param.is_tensor:
        draft.todo = "TODO: state its shape and dtypes"
    elif param.type is CType.BOOLS:
        draft.todo = "TODO: state its length"
    else:
        draft.todo = "TODO: state its default, and its range or values"
    return draft
