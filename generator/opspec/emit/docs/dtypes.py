"""The dtypes of a form's inputs on each SoC, in words."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator

from opspec.analysis.dtype_sets import EVERYDAY
from opspec.analysis.dtypes import FormDtypes, InputDtypes
from opspec.analysis.soc_groups import SocGroup, soc_names
from opspec.analysis.table import Routing, table_on
from opspec.emit.docs.tables import Row, code, words
from opspec.spec.model.tensors import Input
from opspec.target.dtypes import DTYPES
from opspec.target.socs import Soc

_NONE = "none: every call that gives it is refused"
_COMMONEST = ("float32", "float16", "bfloat16", "float64", "int8", "int16", "int32", "int64", "uint8", "bool")
_RANK = {name: rank for rank, name in enumerate(dict.fromkeys([*_COMMONEST, *DTYPES]))}


def in_order(dtypes: Collection[str]) -> list[str]:
    return sorted(dtypes, key=_RANK.__getitem__)


def dtype_rows(routing: Routing, dtypes: FormDtypes) -> Iterator[Row]:
    """Inputs that have the same dtypes everywhere share their rows, and so do SoCs."""
    needs_jit = {socs for socs in dtypes if table_on(routing, socs[0]).support[0].needs_jit}
    inputs: dict[tuple[tuple[str, SocGroup], ...], list[str]] = {}
    for name in next(iter(dtypes.values()), ()):
        texts: dict[str, SocGroup] = {}
        for socs, found in dtypes.items():
            text = _text(found[name])
            if socs in needs_jit and text != _NONE:
                text = f"only with JIT on: {text}"
            texts[text] = texts.get(text, ()) + socs
        inputs.setdefault(tuple(texts.items()), []).append(name)
    for rows, names in inputs.items():
        for text, socs in rows:
            where = "Every SoC" if len(socs) == len(Soc) else soc_names(tuple(sorted(socs)))
            yield code(", ".join(names)), words(where), words(text)


def _listed(dtypes: Collection[str]) -> str:
    return ", ".join(in_order(dtypes))


@functools.cache
def _text(found: InputDtypes) -> str:
    taken, unknown, is_open = found
    if not unknown:
        return _listed(taken) or _NONE
    refused = EVERYDAY - taken - unknown
    if is_open and len(refused) < len(unknown):
        text = f"{_listed(taken)}; others not known" if taken else "not known"
        return f"{text}, but not {_listed(refused)}" if refused else text
    return f"{_listed(taken)}; not known for {_listed(unknown)}" if taken else f"not known; at most {_listed(unknown)}"


def stated_dtypes(declared: Input, dtypes: FormDtypes) -> str:
    """Those that the spec lists, each with the SoCs that run the op and refuse the dtype."""
    texts = []
    for dtype in declared.domain.dtypes:
        refusing = [socs for socs, found in dtypes.items() if not found[declared.name].may_have(dtype)]
        if refusing:
            texts.append(f"{dtype} (not on {soc_names(tuple(sorted(soc for socs in refusing for soc in socs)))})")
        else:
            texts.append(dtype)
    return ", ".join(texts)
