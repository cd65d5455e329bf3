"""Lays out a spec as YAML, the way a person would type it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

WIDTH = 120
# Keys whose entries stay one to a line, however short, so that more can be added.
_SECTIONS = ("inputs:", "keyword_inputs:", "let:", "outputs:", "backward:", "overloads:", "op_api:")


@dataclass(frozen=True)
class Remark:
    """A value with a comment beside it."""

    value: "Value"
    comment: str


Value = str | Remark | Sequence["Value"] | Mapping[str, "Value"]


def document(fields: Mapping[str, Value], comments: Sequence[str] = ()) -> str:
    return "".join(f"{line}\n" for line in [*map(_comment, comments), *_block(fields, "")])


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _block(fields: Mapping[str, Value], indent: str) -> Iterator[str]:
    for key, value in fields.items():
        yield from _field(f"{indent}{_scalar(key)}:", value, indent)


def _field(head: str, value: Value, indent: str) -> Iterator[str]:
    inner = indent + "  "
    if isinstance(value, Remark):
        first, *rest = _field(head, value.value, indent)
        yield from (f"{first}  {_comment(value.comment)}", *rest)
    elif isinstance(value, str) and "\n" in value:
        yield from (f"{head} |", *(inner + line for line in value.split("\n")))
    elif isinstance(value, str):
        yield f"{head} {_scalar(value)}"
    elif (line := _flow(value)) and len(head + line) < WIDTH and not (value and head.strip() in _SECTIONS):
        yield f"{head} {line}"
    elif isinstance(value, Mapping):
        yield from (head, *_block(value, inner))
    else:
        yield head
        for item in value:
            if isinstance(item, Mapping):
                first, *rest = _block(item, inner + "  ")
                yield from (f"{inner}- {first.lstrip()}", *rest)
            else:
                yield from _field(f"{inner}-", item, inner)


def _flow(value: Value, nested: bool = False) -> str | None:
    """The value on one line, if it is small and needs no quotes there."""
    if isinstance(value, str):
        return value if _scalar(value) == value and not re.search(r"[][{},?:]", value) else None
    if isinstance(value, Remark) or (nested and isinstance(value, Mapping)):
        return None
    if isinstance(value, Mapping):
        pairs = [(_flow(key), _flow(item, True)) for key, item in value.items()]
        fits = all(key and item for key, item in pairs)
        return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}" if fits else None
    items = [_flow(item, True) for item in value]
    return f"[{', '.join(filter(None, items))}]" if all(items) else None


def _scalar(text: str) -> str:
    plain = text.isprintable() and re.fullmatch(r"([\w(]|-\S).*(?<![ :])", text) and not re.search(": | #", text)
    if plain:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
