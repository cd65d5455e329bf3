"""Reads kernel prototypes from aclnn headers."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tree_sitter import Node

from opspec.diagnostics import Source, Span, fault, printable
from opspec.importer.failure import Untranslatable
from opspec.importer.preprocessor import LiveCode, live_code
from opspec.importer.syntax import children, parse_file, text, walk
from opspec.kernel_table.lines import KERNEL_NAME
from opspec.project import MAX_SPEC_BYTES
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Param
from opspec.spec.read.sources import read_source

HEADER_SUFFIXES = (".h", ".hpp")
_SUFFIX = "GetWorkspaceSize"
_MENTION = re.compile(rf"\b({KERNEL_NAME}){_SUFFIX}(?=\s*\()")
# The parser takes a macro such as ACLNN_API for the result's type, and the real type for part of the name.
_DECLARED_NAME = re.compile(rf"(?:.*\s)?({KERNEL_NAME}){_SUFFIX}", re.ASCII | re.DOTALL)
_DOCUMENTED_OUTPUT = re.compile(r"[@\\]param *\[out\] *(\w+)")
_TYPES = {
    "aclTensor*": CType.TENSOR,
    "aclTensorList*": CType.TENSORS,
    "aclScalar*": CType.SCALAR,
    "aclScalarList*": CType.SCALARS,
    "aclIntArray*": CType.INTS,
    "aclFloatArray*": CType.FLOATS,
    "aclBoolArray*": CType.BOOLS,
    "aclDataType": CType.DTYPE,
    "bool": CType.BOOL,
    "int": CType.INT32,
    "int8_t": CType.INT8,
    "int32_t": CType.INT32,
    "int64_t": CType.INT64,
    "uint8_t": CType.UINT8,
    "uint32_t": CType.UINT32,
    "uint64_t": CType.UINT64,
    "size_t": CType.UINT64,
    "float": CType.FLOAT,
    "double": CType.DOUBLE,
    "char*": CType.STRING,
}


@dataclass(frozen=True)
class Prototype:
    """A kernel as a header declares it."""

    name: str
    span: Span
    params: tuple[Param, ...] = ()  # named as in the header; a role or `?` is what CANN's naming rules say
    writable: frozenset[str] = frozenset()  # the tensors that are not const
    documented_outputs: frozenset[str] = frozenset()  # by `@param [out]` in the comment above
    problem: str = ""  # why the parameters are not known


@dataclass(frozen=True)
class _CParameter:
    type: str  # without `const` or spaces
    name: str
    is_const: bool


def read_code(path: Path, limit: int = MAX_SPEC_BYTES) -> Source:
    """Only comments hold more than ASCII, so their encoding does not matter."""
    source = read_source(path, str(path), limit, errors="replace")
    if "\0" in source.text:
        raise fault("encoding", "the file is UTF-16, or is not text", Span(source, 0, 0), "save it as UTF-8")
    return source


def read_header(path: Path) -> list[Prototype]:
    """Each kernel once."""
    found: dict[str, Prototype] = {}
    for prototype in prototypes_in(read_code(path)):
        first = found.setdefault(prototype.name, prototype)
        differs = first.params != prototype.params or first.writable != prototype.writable
        if differs and not first.problem:
            problem = f"line {prototype.span.line} declares it differently, and the header does not settle which holds"
            found[first.name] = replace(first, params=(), problem=problem)
    return list(found.values())


def prototypes_in(source: Source) -> Iterator[Prototype]:
    live = live_code(source)
    # With a byte for each character, the parser's positions are those of the source.
    code = re.sub(r"[^\S\n]", " ", live.text).encode("ascii", errors="replace").decode()
    unparsed = {mention[1]: Span(source, *mention.span()) for mention in _MENTION.finditer(code)}
    for node, _ in walk(parse_file(code)):
        if node.type != "function_declarator":
            continue
        declarator, parameters = node.child_by_field_name("declarator"), node.child_by_field_name("parameters")
        if declarator is None or parameters is None or not (named := _DECLARED_NAME.fullmatch(text(declarator))):
            continue
        name = named[1]
        unparsed.pop(name, None)
        span = Span(source, declarator.end_byte - len(name + _SUFFIX), declarator.end_byte)
        try:
            _refuse_unclear(parameters, live, span.start, node.end_byte)
            comment = source.text[code.rfind(";", 0, span.start) + 1 : span.start]
            yield _prototype(name, span, parameters, comment)
        except Untranslatable as error:
            yield Prototype(name, span, problem=str(error))
    for name, span in unparsed.items():
        yield Prototype(name, span, problem=_why_invalid(live.text, span.start))


def _refuse_unclear(parameters: Node, live: LiveCode, start: int, end: int) -> None:
    if parameters.has_error:
        raise Untranslatable(_why_invalid(live.text, start))
    if bisect.bisect(live.undecided, start) != bisect.bisect(live.undecided, end):
        raise Untranslatable("its parameters depend on a condition that the header does not settle")


def _why_invalid(code: str, start: int) -> str:
    """Text pasted from a web page or typed with a Chinese keyboard holds characters that only look like C."""
    odd_or_end = re.compile(r"[^\s!-~]|;").search(code, start)
    if odd_or_end and odd_or_end[0] != ";":
        return f"its declaration holds `{printable(odd_or_end[0])}`, which is not C"
    return "its declaration is not valid C"


def _prototype(name: str, span: Span, parameters: Node, comment: str) -> Prototype:
    declared = [_c_parameter(node) for node in children(parameters)]
    own, closing = declared[:-2], declared[-2:]
    if [parameter.type.replace("size_t", "uint64_t") for parameter in closing] != ["uint64_t*", "aclOpExecutor**"]:
        raise Untranslatable("it does not end with `uint64_t *workspaceSize, aclOpExecutor **executor`")
    params = tuple(_param(parameter) for parameter in own)
    constant = {parameter.name for parameter in own if parameter.is_const}
    return Prototype(
        name,
        span,
        params=params,
        writable=frozenset(param.name for param in params if param.is_tensor and param.name not in constant),
        documented_outputs=frozenset(_DOCUMENTED_OUTPUT.findall(comment)),
    )


def _c_parameter(node: Node) -> _CParameter:
    base, declarator = node.child_by_field_name("type"), node.child_by_field_name("declarator")
    stars = ""
    while declarator is not None and declarator.type == "pointer_declarator":
        stars += "*"
        declarator = declarator.child_by_field_name("declarator")
    if base is None or declarator is None or declarator.type != "identifier":
        raise Untranslatable(f"`{text(node)}` is not a plain parameter with a name")
    return _CParameter(text(base) + stars, text(declarator), any(text(child) == "const" for child in node.children))


def _param(parameter: _CParameter) -> Param:
    """CANN's names end in `Out` for an output, in `Ref` for what is updated, and in `Optional` for what may be null."""
    if parameter.type not in _TYPES:
        raise Untranslatable(f"`{parameter.name}` has the type `{parameter.type}`, which a launch cannot pass")
    optional = parameter.name.endswith("Optional") and parameter.type.endswith("*")
    param = Param(parameter.name, _TYPES[parameter.type], optional=optional)
    stem = parameter.name.removesuffix("Optional")
    if param.is_tensor and stem.endswith("Ref"):
        return replace(param, role=Role.INOUT)
    if param.is_tensor and (stem == "out" or stem.endswith("Out")):
        return replace(param, role=Role.OUT)
    return param
