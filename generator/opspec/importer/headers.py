"""Reads kernel prototypes from aclnn headers, and holds declarations against them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from opspec.diagnostics import Finding, Source, Span
from opspec.errors import UserError
from opspec.importer.syntax import children, parse_file, text, walk
from opspec.model.kernel import PARAM_TYPES, Kernel, Param
from opspec.read.nodes import read_source

_SUFFIX = "GetWorkspaceSize"
_TYPES = {name: name for name in PARAM_TYPES if name.islower() and "[" not in name and name != "dtype"} | {
    "aclTensor*": "Tensor",
    "aclTensorList*": "Tensor[]",
    "aclScalar*": "Scalar",
    "aclScalarList*": "Scalar[]",
    "aclIntArray*": "int[]",
    "aclFloatArray*": "float[]",
    "aclBoolArray*": "bool[]",
    "aclDataType": "dtype",
    "int": "int32_t",
    "size_t": "uint64_t",
}


@dataclass(frozen=True)
class Prototype:
    name: str
    params: tuple[Param, ...]  # named as in the header; a role or `?` is what CANN's naming rules say
    span: Span
    writable: frozenset[str]  # the tensors that are not const
    problem: str = ""  # why `params` is incomplete


def read_header(path: Path) -> list[Prototype]:
    return list(prototypes(read_source(path, str(path))))


def prototypes(source: Source) -> Iterator[Prototype]:
    encoded = source.text.encode()
    for node, _ in walk(parse_file(source.text)):
        name = node.child_by_field_name("declarator") if node.type == "function_declarator" else None
        parameters = node.child_by_field_name("parameters")
        if name and parameters and (match := re.fullmatch(rf"(?:.*\s)?(aclnn\w+){_SUFFIX}", text(name), re.A | re.S)):
            end = len(encoded[: name.end_byte].decode(errors="ignore"))
            span = Span(source, end - len(match[1] + _SUFFIX), end)
            try:
                params, writable = _params(parameters)
                yield Prototype(match[1], params, span, writable)
            except ValueError as error:
                yield Prototype(match[1], (), span, frozenset(), str(error))


def _params(parameters: Node) -> tuple[tuple[Param, ...], frozenset[str]]:
    if parameters.has_error:
        raise ValueError("its parameters are not valid C")
    declared = [_declaration(node) for node in children(parameters)]
    if [type for type, _, _ in declared[-2:]] != ["uint64_t*", "aclOpExecutor**"]:
        raise ValueError("it does not end with `uint64_t *workspaceSize, aclOpExecutor **executor`")
    params = []
    for c_type, name, _ in declared[:-2]:
        if c_type not in _TYPES:
            raise ValueError(f"`{name}` has the type `{c_type}`, which a launch cannot pass")
        stem = name.removesuffix("Optional")
        role = "in"
        if c_type.startswith("aclTensor"):
            role = "inout" if stem.endswith("Ref") else "out" if stem == "out" or stem.endswith("Out") else "in"
        params.append(Param(name, _TYPES[c_type], role, stem != name and c_type.endswith("*")))
    writable = [name for c_type, name, const in declared if c_type.startswith("aclTensor") and not const]
    return tuple(params), frozenset(writable)


def _declaration(node: Node) -> tuple[str, str, bool]:
    """A parameter's C type, its name, and whether it is const."""
    type, declarator = node.child_by_field_name("type"), node.child_by_field_name("declarator")
    stars = ""
    while declarator and declarator.type == "pointer_declarator":
        stars += "*"
        declarator = declarator.child_by_field_name("declarator")
    if type is None or declarator is None or declarator.type != "identifier":
        raise ValueError(f"`{text(node)}` is not a plain parameter with a name")
    return text(type) + stars, text(declarator), any(text(child) == "const" for child in node.children)


def plain_name(name: str) -> str:
    """`dxOutOptional` as `dx`: in snake case, without the suffixes that mark its role."""
    stem = re.sub(r"(?<=.)(Out|Ref)?(Optional)?$", "", name, count=1)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", stem).lower()


def compare(kernels: Mapping[str, Kernel], folder: Path) -> list[Finding]:
    """How the kernels differ from the headers under `folder`. A kernel that has no header there is not compared."""
    wanted = {f"{name}{_SUFFIX}".encode() for name, kernel in kernels.items() if kernel.is_aclnn}
    findings: list[Finding] = []
    compared = set()
    for path in sorted(path for path in folder.rglob("*.h") if path.is_file()):
        mentioned = wanted.intersection(re.findall(rb"aclnn\w+", path.read_bytes()))
        for prototype in read_header(path) if mentioned else ():
            if prototype.name in kernels:
                compared.add(prototype.name)
                findings += _differences(kernels[prototype.name], prototype)
    if not compared:
        raise UserError(f"no header under {folder} declares any of the project's kernels", "name CANN's include folder")
    return findings


def _differences(kernel: Kernel, header: Prototype) -> Iterator[Finding]:
    def finding(message: str, severity: str = "error") -> Finding:
        return Finding("header-mismatch", f"{kernel.name}: {message}", kernel.span, f"see {header.span}", severity)

    if header.problem:
        yield finding(f"the header cannot be compared, as {header.problem}", "warning")
        return
    if len(kernel.params) != len(header.params):
        names = ", ".join(param.name for param in header.params)
        yield finding(f"it has {len(kernel.params)} parameters here, but {len(header.params)} in the header: {names}")
        return
    theirs = [plain_name(param.name) for param in header.params]
    for position, (ours, real) in enumerate(zip(kernel.params, header.params, strict=True)):
        name = plain_name(ours.name)
        elsewhere = header.params[theirs.index(name)] if name in theirs and name != theirs[position] else None
        if ours.type != real.type:
            yield finding(f"`{ours.name}` is {ours.type} here, but `{real.name}` is {real.type} in the header")
        elif elsewhere and kernel.declared and (elsewhere.role == "in") == (real.role == "in"):
            yield finding(f"`{ours.name}` is parameter {position + 1} here, where the header has `{real.name}`")
        elif real.role == "inout" and ours.role == "in":
            yield finding(f"`{ours.name}` is only read here, but the kernel writes `{real.name}`")
