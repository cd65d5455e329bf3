"""Reads kernel prototypes from aclnn headers, and holds declarations against them."""

import bisect
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tree_sitter import Node

from opspec.diagnostics import Finding, Severity, Source, Span, fault, printable
from opspec.errors import UserError
from opspec.importer.preprocessor import live_code
from opspec.importer.syntax import children, parse_file, text, walk
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import PARAM_TYPES, CType, Kernel, Param
from opspec.spec.read.sources import read_source

HEADER_SUFFIXES = (".h", ".hpp")
_SUFFIX = "GetWorkspaceSize"
_OUTPUT_NAME = re.compile(r"^out$|Out$")
_DOCUMENTED_OUTPUT = re.compile(r"[@\\]param *\[out\] *(\w+)")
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
    writable: frozenset[str] = frozenset()  # the tensors that are not const
    documented_outputs: frozenset[str] = frozenset()  # by `@param [out]` in the comment above
    problem: str = ""  # why `params` is incomplete


def read_header(path: Path) -> list[Prototype]:
    """Each kernel once. Only comments hold more than ASCII, so their encoding does not matter."""
    found: dict[str, Prototype] = {}
    source = read_source(path, str(path), errors="replace")
    if "\0" in source.text:
        raise fault("encoding", "the file is UTF-16, or is not text", Span(source, 0, 0), "save it as UTF-8")
    for prototype in _prototypes(source):
        first = found.setdefault(prototype.name, prototype)
        if (first.params, first.writable) != (prototype.params, prototype.writable) and not first.problem:
            problem = f"line {prototype.span.line} declares it differently, and the header does not settle which holds"
            found[first.name] = replace(first, params=(), problem=problem)
    return list(found.values())


def _prototypes(source: Source) -> Iterator[Prototype]:
    live = live_code(source)
    # With a byte for each character, the parser's positions are those of the source.
    code = re.sub(r"[^\S\n]", " ", live.text).encode("ascii", errors="replace").decode()
    unparsed = {match[1]: match.span() for match in re.finditer(rf"\b(aclnn\w+){_SUFFIX}(?=\s*\()", code)}
    for node, _ in walk(parse_file(code)):
        name = node.child_by_field_name("declarator") if node.type == "function_declarator" else None
        parameters = node.child_by_field_name("parameters")
        if name and parameters and (match := re.fullmatch(rf"(?:.*\s)?(aclnn\w+){_SUFFIX}", text(name), re.A | re.S)):
            span = Span(source, name.end_byte - len(match[1] + _SUFFIX), name.end_byte)
            comment = source.text[code.rfind(";", 0, span.start) + 1 : span.start]
            unparsed.pop(match[1], None)
            try:
                if parameters.has_error:
                    raise ValueError(_why_invalid(live.text, span.start))
                if bisect.bisect(live.undecided, span.start) != bisect.bisect(live.undecided, node.end_byte):
                    raise ValueError("its parameters depend on a condition that the header does not settle")
                params, writable = _params(parameters)
                yield Prototype(match[1], params, span, writable, frozenset(_DOCUMENTED_OUTPUT.findall(comment)))
            except ValueError as error:
                yield Prototype(match[1], (), span, problem=str(error))
    for kernel, (start, end) in unparsed.items():
        yield Prototype(kernel, (), Span(source, start, end), problem=_why_invalid(live.text, start))


def _why_invalid(code: str, start: int) -> str:
    """Text pasted from a web page or typed with a Chinese keyboard holds characters that only look like C."""
    odd = re.compile(r"[^\s!-~]|;").search(code, start)
    if odd and odd[0] != ";":
        return f"its declaration holds `{printable(odd[0])}`, which is not C"
    return "its declaration is not valid C"


def _params(parameters: Node) -> tuple[tuple[Param, ...], frozenset[str]]:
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
            role = "inout" if stem.endswith("Ref") else "out" if _OUTPUT_NAME.search(stem) else "in"
        params.append(Param(name, CType(_TYPES[c_type]), Role(role), stem != name and c_type.endswith("*")))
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


def read_headers(folder: Path, kernels: Collection[str]) -> tuple[list[Prototype], set[str]]:
    """The prototypes of these kernels under `folder`, and the name of every kernel that has one there."""
    prototypes: list[Prototype] = []
    names: set[str] = set()
    for path in _header_files(folder):
        mentioned = {name.decode() for name in re.findall(rb"\b(aclnn\w+)GetWorkspaceSize", path.read_bytes())}
        if not mentioned.isdisjoint(kernels):
            declared = read_header(path)
            prototypes += [prototype for prototype in declared if prototype.name in kernels]
            mentioned = {prototype.name for prototype in declared}
        names |= mentioned
    if not prototypes:
        raise UserError(f"no header under {folder} declares any of the project's kernels", "name CANN's include folder")
    return prototypes, names


def _header_files(folder: Path) -> list[Path]:
    """Through links, of which an installed CANN has many."""
    found: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        found += [Path(parent, name) for name in sorted(names) if name.lower().endswith(HEADER_SUFFIXES)]
    return [path for path in found if path.is_file()]


def compare(kernels: Mapping[str, Kernel], prototypes: Iterable[Prototype]) -> list[Finding]:
    return [finding for prototype in prototypes for finding in _differences(kernels[prototype.name], prototype)]


def _differences(kernel: Kernel, header: Prototype) -> Iterator[Finding]:
    def finding(message: str, severity: Severity = Severity.ERROR) -> Finding:
        return Finding("header-mismatch", f"{kernel.name}: {message}", kernel.span, f"see {header.span}", severity)

    if header.problem:
        yield finding(f"the header cannot be compared, as {header.problem}", Severity.WARNING)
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
