"""A kernel's line in a table, which has five columns:

    aclnnGelu | self, out out | A2 A3 Ascend310P? | self out: float16 bfloat16, Ascend310P lack bfloat16 | socs: page

They are the name, the prototype, the families, the dtypes and the sources. `unknown`, or a `?` after a family, marks
what is not known.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from opspec.kernel_table.facts import KernelFacts, Origin, Topic
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role
from opspec.target.dtypes import ACL_DTYPES
from opspec.target.socs import FAMILIES

KERNEL_NAME = r"acl(?:nn|[A-Z])\w+"  # a few kernels, such as aclStft, lack the `nn`
UNKNOWN = "unknown"
_LACK = " lack "
_PARAM = re.compile(
    r"(?:(?P<role>out|inout) )?"
    r"(?:(?P<type>(?:Tensor|Scalar|int|float|bool)\[\]|Scalar|bool|u?int(?:8|32|64)_t|double|float|char\*|dtype) )?"
    r"(?P<name>[A-Za-z_]\w*)(?P<optional>\?)?",
    re.ASCII,
)


def parse_line(line: str) -> KernelFacts:
    """Raises ValueError for a line that is not well formed."""
    columns = [" ".join(column.split()) for column in line.split("|")]
    if len(columns) != 5:
        raise ValueError(f"it has {len(columns)} columns, not 5: name | prototype | SoCs | dtypes | sources")
    name, prototype, socs, dtypes, sources = columns
    params = tuple(map(_param, _parts(prototype, ",")))
    names = [param.name for param in params]
    if len(set(names)) != len(names):
        raise ValueError("two parameters have one name")
    families = None if socs == UNKNOWN else _words(socs.replace("?", ""), FAMILIES, "family of SoCs")
    return KernelFacts(
        name=name,
        params=params,
        socs=families,
        unknown_socs=tuple(word.removesuffix("?") for word in socs.split() if word.endswith("?")),
        dtypes=() if dtypes == UNKNOWN else tuple(_limit(part, names) for part in _parts(dtypes, ";")),
        sources=dict(map(_sources, _parts(sources, ";"))),
    )


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _words(text: str, known: Collection[str], kind: str) -> tuple[str, ...]:
    for word in text.split():
        if word not in known:
            raise ValueError(f"`{word}` is no {kind}")
    return tuple(text.split())


def _param(text: str) -> Param:
    match = _PARAM.fullmatch(text)
    if match is None:
        raise ValueError(f"`{text}` is not a parameter")
    return Param(match["name"], match["type"] or "Tensor", Role(match["role"] or Role.IN), bool(match["optional"]))


def _limit(text: str, names: Collection[str]) -> DtypeLimit:
    params, _, rest = text.partition(":")
    allowed, *exceptions = (part.strip() for part in rest.split(","))
    lacking = {}
    for exception in exceptions:
        families, _, dtypes = exception.partition(_LACK)
        for family in _words(families, FAMILIES, "family of SoCs"):
            lacking[family] = _words(dtypes, ACL_DTYPES, "dtype")
    listed = None if allowed == UNKNOWN else _words(allowed, ACL_DTYPES, "dtype")
    return DtypeLimit(_words(params, names, "parameter of it"), listed, lacking)


def _sources(text: str) -> tuple[Topic, tuple[Origin, ...]]:
    topic, _, origins = text.partition(":")
    return Topic(topic), tuple(map(Origin, origins.split()))


def line_of(facts: KernelFacts) -> str:
    socs = UNKNOWN
    if facts.socs is not None:
        socs = " ".join(f"{family}?" if family in facts.unknown_socs else family for family in facts.socs)
    dtypes = "; ".join(map(limit_text, facts.dtypes)) or UNKNOWN
    sources = "; ".join(f"{topic}: {' '.join(origins)}" for topic, origins in facts.sources.items())
    return " | ".join((facts.name, prototype_text(facts.params), socs, dtypes, sources))


def prototype_text(params: Iterable[Param]) -> str:
    return ", ".join(map(_param_text, params))


def _param_text(param: Param) -> str:
    text = f"{param.name}?" if param.optional else param.name
    if param.type != "Tensor":
        text = f"{param.type} {text}"
    return text if param.role is Role.IN else f"{param.role} {text}"


def limit_text(limit: DtypeLimit) -> str:
    alike: dict[Sequence[str], list[str]] = {}
    for family, dtypes in limit.lacking.items():
        alike.setdefault(dtypes, []).append(family)
    exceptions = [" ".join(families) + _LACK + " ".join(dtypes) for dtypes, families in alike.items()]
    allowed = UNKNOWN if limit.allowed is None else " ".join(limit.allowed)
    return f"{' '.join(limit.params)}: {', '.join((allowed, *exceptions))}"
