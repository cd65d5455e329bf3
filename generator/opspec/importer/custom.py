"""Turns an aclnn header into kernel declarations and op specs, with a TODO wherever a header cannot say."""

import keyword
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import Finding, Severity
from opspec.errors import UserError
from opspec.importer.destination import Destination, Outcome
from opspec.importer.headers import Prototype, plain_name, read_header
from opspec.importer.layout import Remark, Value, document
from opspec.importer.roles import Roles, assign_roles
from opspec.importer.schema import REFERENCE_HINT, placeholder_output
from opspec.importer.signatures import Argument
from opspec.importer.table import skipped
from opspec.importer.terms import Untranslatable
from opspec.spec.model.kernel import Param

_ROLES = {"in": "only read", "out": "an output", "inout": "updated in place"}
_SCHEMA_TYPES = {"double": "float", "char*": "str", "dtype": "ScalarType", "bool[]": "bool[1]"}


def import_header(path: Path, destination: Destination) -> Outcome:
    found = {prototype.name: prototype for prototype in read_header(path)}
    if not found:
        raise UserError(f"{path} declares no kernel", "an aclnn header has a function named aclnn...GetWorkspaceSize")
    outcome = Outcome(total=len(found))
    for name, prototype in found.items():
        try:
            roles = assign_roles(prototype)
            files = _files(prototype, roles, destination)
            if obstacles := [each for file, text in files.items() if (each := destination.obstacle(file, text))]:
                outcome.findings += [skipped(name, prototype.span, each.reason, each.fix) for each in obstacles]
                continue
            if not files.keys().isdisjoint(outcome.files):
                raise Untranslatable("another kernel in the header gives an op of the same name")
            for fault in destination.faults(outcome.files | files).values():
                raise Untranslatable(f"its spec does not pass `check`: {fault.message}")
        except Untranslatable as error:
            outcome.findings.append(skipped(name, prototype.span, error))
            continue
        outcome.files |= files
        outcome.imported.append(name)
        outcome.remarks += [f"wrote {file}: {text.count('TODO')} TODO to settle" for file, text in files.items()]
        if roles.guessed:
            guesses = ", ".join(f"`{param.name}` is {_ROLES[param.role]}" for param in roles.guessed)
            message = f"{name}: the header does not settle which tensors it writes; the guess is that {guesses}"
            help = f"confirm or correct `params` in {destination.kernel_path(name)}, and the op's outputs"
            outcome.findings.append(Finding("guessed", message, prototype.span, help, Severity.WARNING))
    return outcome


def _files(prototype: Prototype, roles: Roles, destination: Destination) -> dict[str, str]:
    if prototype.problem:
        raise Untranslatable(prototype.problem)
    params = _renamed(roles.params)
    op = plain_name(prototype.name.removeprefix("aclnn") + "_")[:-1]
    listed: Value = ", ".join(map(str, params))
    # msopgen's own headers make every tensor const and name the outputs last; any other deserves a second look.
    if roles.guessed or prototype.writable:
        listed = Remark(listed, "TODO: confirm which tensors are `out` or `inout`, and which may be null (`?`)")
    kernel = document({"kernels": {prototype.name: Remark({"params": listed}, "TODO: list its `socs`")}})
    return {destination.kernel_path(prototype.name): kernel, destination.op_path(op): _op(op, prototype.name, params)}


def _renamed(params: Sequence[Param]) -> list[Param]:
    renamed: list[Param] = []
    for param in params:
        name = plain_name(param.name + "_")[:-1] if param.role == "in" and param.name.endswith("Out") else None
        name = name or plain_name(param.name)
        while keyword.iskeyword(name) or any(name == other.name for other in renamed):
            name += "_out" if param.role == "out" else "_"
        renamed.append(replace(param, name=name))
    return renamed


def _op(op: str, kernel: str, params: Sequence[Param]) -> str:
    inputs: dict[str, Value] = {}
    arguments = []
    for param in params:
        if param.type == "Scalar[]" or (param.role == "out" and param.type != "Tensor"):
            raise Untranslatable(f"an op cannot yet take or return `{param}`")
        if param.role == "out":
            continue
        type = "int" if param.type.endswith("_t") else _SCHEMA_TYPES.get(param.type, param.type)
        type += "?" if param.optional and param.type != "bool[]" else ""
        argument = Argument(param.name, type, "", None, False)
        arguments.append(argument)
        fields: dict[str, Value] = {"mutated": "true"} if param.role == "inout" else {}
        doubt = "its default, and its range or values"
        if param.is_tensor or param.type == "bool[]":
            doubt = "its shape and dtypes" if param.is_tensor else "its length"
        inputs[param.name] = Remark(argument.declaration(**fields), f"TODO: state {doubt}")
    outputs = {param.name: placeholder_output(arguments) for param in params if param.role == "out"}
    steps = f"{kernel}({', '.join(param.name for param in params)})"
    return document({"op": op, "inputs": inputs, "outputs": outputs, "op_api": {"steps": steps}}) + REFERENCE_HINT
