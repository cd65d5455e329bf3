"""What a spec may use that older torch releases lack. op-plugin builds the same sources for them all."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from opspec.landing.cpp_items import PROSE
from opspec.landing.releases import Releases, parse_release
from opspec.lang import ir
from opspec.lang.builtins import AtenOp
from opspec.runtime.backports import parse_toml
from opspec.spec.model.op import OLDEST, Version
from opspec.target.dtypes import DTYPES

# torch 2.1's at::ScalarType ends with this one, and later releases only add to it.
_LAST_CODE = DTYPES["float8_e4m3fn"].torch_code
NEWER_DTYPES = {name: dtype for name, dtype in DTYPES.items() if dtype.torch_code > _LAST_CODE}
_CODES = {dtype.aten: dtype.torch_code for dtype in NEWER_DTYPES.values()}
_NEWER_DTYPE = re.compile(rf"{PROSE.pattern}|\bat::k(?P<dtype>{'|'.join(_CODES)})\b")


def with_dtypes_by_number(code: str) -> str:
    """A number compiles everywhere, and no tensor has it where torch lacks the dtype."""

    def by_number(match: re.Match[str]) -> str:
        name = match["dtype"]
        return f"static_cast<at::ScalarType>({_CODES[name]} /* {name} */)" if name else match[0]

    return _NEWER_DTYPE.sub(by_number, code)


@functools.cache
def _first_releases() -> dict[str, Version]:
    table = parse_toml(Path(__file__).with_name("aten_headers.toml").read_text("utf-8"))
    return {name: parse_release(release) for release, names in table.items() for name in names}


def with_aten_functions(nodes: Iterable[ir.Node], known: Releases) -> Releases:
    """The releases that have every ATen function which the nodes call."""
    first = OLDEST
    for node in nodes:
        if isinstance(node, ir.Apply) and isinstance(node.builtin.origin, AtenOp):
            name = node.builtin.origin.name.partition(".")[0]
            headers = [name.removesuffix("_"), *(Path(header).stem for header in node.builtin.cpp.headers)]
            first = max(first, *(_first_releases().get(header, OLDEST) for header in headers))
    return frozenset(release for release in known if release >= first)
