"""The rows of the site's front page, and the words that its search understands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from opspec.analysis.dtype_sets import EVERYDAY
from opspec.analysis.dtypes import FormDtypes, InputDtypes
from opspec.analysis.route_lints import kernel_names
from opspec.analysis.support import Cell
from opspec.emit.docs.description import Description
from opspec.emit.docs.dtypes import in_order
from opspec.emit.docs.tables import Line, prose
from opspec.spec.model.op import Op
from opspec.target.dtypes import DTYPES, SPELLINGS
from opspec.target.socs import FAMILIES, FAMILY_OF, SOC_SPELLINGS

LISTED_DTYPES = in_order(DTYPES)
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])|\n")
_NO_TENSOR = InputDtypes(taken=frozenset(), unknown=EVERYDAY, is_open=True)
_BITS = {name: 1 << position for position, name in enumerate(LISTED_DTYPES)}


class MatrixRow(NamedTuple):
    """One form."""

    op: str
    form: str
    anchor: str  # on the op's page. The first form has none, so that its link leads to the top
    doc: Line
    cells: dict[str, Cell]
    dtypes: str  # for each family, two sets of `LISTED_DTYPES` as bits in hexadecimal: those taken, and those not known
    words: str  # what a search looks through, beside the names


def matrix_rows(op: Op, description: Description) -> list[MatrixRow]:
    words = " ".join([*dict.fromkeys([*op.kernels, *kernel_names(op)]), *op.doc.split()])
    rows: list[MatrixRow] = []
    for _, form in op.forms():
        row = MatrixRow(
            op=op.name,
            form=form.name,
            anchor=f"#form-{form.name}" if rows else "",
            doc=() if rows else prose(_SENTENCE_END.split(op.doc)[0]),
            cells=description.matrix[form.name],
            dtypes=_dtype_sets(description.dtypes[form.name]),
            words=f"{form.function_name} {words}",
        )
        rows.append(row)
    return rows


def _dtype_sets(dtypes: FormDtypes) -> str:
    """Any input may take a dtype, but the first has the last word.

    A dtype that it takes only on other SoCs does not count, whatever a saved statistic may be. And only the first may
    leave a dtype unknown, or nearly every op would, by some mask.
    """
    taken, unknown = dict.fromkeys(FAMILIES, 0), dict.fromkeys(FAMILIES, 0)
    firsts = {socs: next(iter(inputs.values()), _NO_TENSOR) for socs, inputs in dtypes.items()}
    taken_somewhere = {dtype for first in firsts.values() for dtype in first.taken}
    for socs, inputs in dtypes.items():
        only_elsewhere = taken_somewhere - firsts[socs].taken
        by_any_input = {dtype for found in inputs.values() for dtype in found.taken}
        for family in {FAMILY_OF[soc] for soc in socs}:
            taken[family] |= _bits(by_any_input - only_elsewhere)
            unknown[family] |= _bits(firsts[socs].unknown)
    return " ".join(f"{taken[family]:x},{unknown[family] & ~taken[family]:x}" for family in FAMILIES)


def _bits(dtypes: Iterable[str]) -> int:
    return sum({_BITS[name] for name in dtypes})


def offered_dtypes(rows: Iterable[MatrixRow]) -> list[str]:
    """Those that some op may take."""
    found = 0
    for sets in {row.dtypes for row in rows}:
        for bits in sets.replace(",", " ").split():
            found |= int(bits, 16)
    return [name for name in LISTED_DTYPES if found & _BITS[name]]


def vocabulary() -> dict[str, object]:
    """What the page's script needs in order to read "310P" or "bf16" in a search."""
    socs = {spelling: FAMILY_OF[soc] for spelling, soc in SOC_SPELLINGS.items()}
    socs["910b"] = "A2"  # in everyday use, though torch_npu has an older chip of that name
    return {"families": list(FAMILIES), "socs": socs, "dtypes": LISTED_DTYPES, "dtypeSpellings": SPELLINGS}
