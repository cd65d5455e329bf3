"""Reads a kernel's page, `aclnnX.md`: the products that have it, and each parameter's direction and dtypes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opspec.diagnostics import Source, Span
from opspec.importer.cann.scanning import IDENTIFIER
from opspec.importer.cann.spellings import DTYPE_WORD, dtypes_in, products_in
from opspec.importer.cann.statements import Slot, Statement
from opspec.importer.headers import prototypes_in
from opspec.kernel_table.facts import Origin
from opspec.kernel_table.lines import KERNEL_NAME
from opspec.runtime.contracts.kinds import Role

_DECLARATION = re.compile(rf"aclnnStatus\s+{KERNEL_NAME}GetWorkspaceSize\s*\([^()]*\)")
_BULLET = re.compile(r"^\s*[-*] +[`*]*(\w+)[`* ]*[（(]([^）)\n]*输[入出][^）)\n]*)[）)](.*)", re.MULTILINE)
_NULLABLE = re.compile(
    r"可选(?!择|值|范围|项)|(?<![不非])(?:支持|可以?|允许)(?:传入?|为|是|输入)?(?:空指针|nullptr|null)"
)
_FOLLOWS_ANOTHER = re.compile("一致|相同|一样")
_CONVERTED = re.compile("推导|可转换|转换关系")
_DTYPE_LIST = rf"(?:{DTYPE_WORD}[、，,和与及或/ ]*)+"
# A note that says no more than which dtypes some parameters take, or do not take.
_PLAIN_NOTE = re.compile(
    rf"(?:参数|入参|出参)?(?P<params>[\w、和与及 ]*?)的?(?:数据类型)?"
    rf"(?P<verb>不支持|仅?支持)(?P<dtypes>{_DTYPE_LIST})(?:数据)?(?:类型)?",
    re.ASCII,
)


@dataclass(frozen=True)
class _Row:
    name: str
    direction: str
    dtypes: str
    text: str


def read_page(source: Source) -> Iterator[Statement]:
    socs = support_of(source.text)
    for declaration in _DECLARATION.finditer(source.text):
        for prototype in prototypes_in(Source(source.path, declaration[0] + ";")):
            section = _section(source.text, prototype.name)
            rows = {row.name: row for row in reversed(list(_rows(section)))}
            slots = {param.name: Slot(param.name, param.type) for param in prototype.params}
            for name, row in rows.items():
                if name in slots:
                    _read_row(slots[name], row, rows)
            _read_notes(section, slots)
            yield Statement(prototype.name, Origin.PAGE, Span(source, *declaration.span()), list(slots.values()), socs)


def support_of(page: str) -> dict[str, bool]:
    section = re.search(r"^#+ *(?:产品支持情况|支持的产品型号)(.*?)^#", page, re.MULTILINE | re.DOTALL)
    socs: dict[str, bool] = {}
    for line in section[1].splitlines() if section else ():
        for family in products_in(line):
            socs[family] = socs.get(family, False) or not re.search(r"不支持|×|✗|\|\s*[xX]\s*\|", line)
    return socs


def _section(page: str, kernel: str) -> str:
    """The part that describes the parameters of the kernel's first call, without its list of errors."""
    heading = re.search(rf"^#+ *{kernel}GetWorkspaceSize", page, re.MULTILINE)
    if heading is None:
        return ""
    return re.split(r"\*\*返回值|\n#+ *(?:acl|返回值)", page[heading.end() :], maxsplit=1)[0]


def _rows(section: str) -> Iterator[_Row]:
    html = [re.split(r"<t[dh]\b[^>]*>", row)[1:] for row in re.split(r"<tr\b[^>]*>", section.rpartition("</table>")[0])]
    markdown = [re.split(r"(?<!\\)\|", row) for row in re.findall(r"^\s*\|(.*)\|\s*$", section, re.MULTILINE)]
    titles: list[str] = []
    for row in html + markdown:
        cells = [re.sub(r"<[^<>]*>|[`\\]", " ", cell.replace("\\_", "_")).strip() for cell in row]
        if len(cells) < 3:
            continue
        if cells[0].startswith("参数"):
            titles = cells
        elif name := IDENTIFIER.search(cells[0]):
            # A cell that spans rows shifts the others, and the column of dtypes is then not known.
            columns = dict(zip(titles, cells, strict=True)) if len(titles) == len(cells) else {}
            yield _Row(name[0], cells[1], columns.get("数据类型") or columns.get("dtype", ""), " ".join(cells[1:]))
    for name, direction, text in _BULLET.findall(section):
        yield _Row(name, direction, " ".join(re.findall(r"数据类型(?:仅|只)?支持[^。]*", text)), direction + text)


def _read_row(slot: Slot, row: _Row, rows: Mapping[str, _Row]) -> None:
    if "输出" in row.direction:
        slot.role = Role.INOUT if "输入" in row.direction else Role.OUT
    elif "输入" in row.direction:
        slot.role = Role.IN
    slot.nullable = bool(_NULLABLE.search(row.text))
    slot.is_running_statistic = bool(re.search("running_?(mean|var)", slot.name + row.text, re.IGNORECASE))
    slot.dtypes = dtypes_in(row.dtypes)
    if _FOLLOWS_ANOTHER.search(row.dtypes):
        for name in IDENTIFIER.findall(row.dtypes):
            if name in rows:
                slot.dtypes |= dtypes_in(rows[name].dtypes)
    slot.is_open = bool(_CONVERTED.search(row.text))


def _read_notes(section: str, slots: Mapping[str, Slot]) -> None:
    """The lines after the table that start with products, and those that are nested under one."""
    families: tuple[str, ...] = ()
    depth = 0
    for line in section.rpartition("</table>")[2].replace("`", "").splitlines():
        indent = len(line) - len(line.lstrip())
        if named := products_in(line):
            families, depth = named, indent
            line = re.split("[：:]", line.rpartition("</term>")[2], maxsplit=1)[-1]
        elif line.strip() and indent <= depth:
            families = ()
        if families:
            for sentence in re.split("[。；;]", line):
                _read_note(sentence.strip(" -*，"), families, slots, is_nested=not named)


def _read_note(sentence: str, families: tuple[str, ...], slots: Mapping[str, Slot], *, is_nested: bool) -> None:
    """Only a plain note takes dtypes away. Any other, or a nested one, may have a condition, so it only adds."""
    dtypes = dtypes_in(sentence)
    named = [slots[name] for name in IDENTIFIER.findall(sentence) if name in slots]
    plain = None if is_nested else _PLAIN_NOTE.fullmatch(sentence)
    if plain and plain["params"].strip() and not named:
        return
    if plain and plain["verb"] == "不支持":
        for slot in named or slots.values():
            slot.deny(dtypes, families)
    elif plain:
        for slot in named or [slot for slot in slots.values() if dtypes <= slot.dtypes]:
            slot.allow(dtypes, families)
            slot.deny(slot.dtypes - dtypes, families)
    elif dtypes and re.search("(?<!不)支持", sentence) and "不支持" not in sentence:
        for slot in named or [slot for slot in slots.values() if len(slot.dtypes) > 1]:
            slot.allow(dtypes, families)
