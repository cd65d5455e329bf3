"""The site's templates, and the filters with which they turn a spec's text into HTML."""

from __future__ import annotations

import re

import jinja2
from markupsafe import Markup, escape

from opspec.emit.docs.tables import Line, Mono, OpLink
from opspec.project import TEMPLATES

FOLDER = TEMPLATES / "site"

# A run of characters that is too long for a narrow column, and the places between its words.
_LONG_RUN = re.compile(r"(\S{25,})")
_BETWEEN_NAMES = re.compile(r"(?<=[(\[,=/])|(?<=::)")
_WITHIN_NAME = re.compile(r"(?<=[^_]_)(?=[^_])|(?<=\w\.)(?=\w)|(?<=[a-z])(?=[A-Z])")
_LONG_NAME = 25


def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.filters |= {"line": line, "name": name, "slug": slug, "numbered": numbered}
    return jinja


def name(text: str) -> Markup:
    """A long name moves to the next line whole. Only one that no line can hold breaks, and then between its words."""
    if len(text) < _LONG_NAME:
        return escape(text)
    return Markup(f'<span class="name">{"<wbr>".join(map(escape, _WITHIN_NAME.split(text)))}</span>')


def _breakable(text: str) -> str:
    if len(text) < _LONG_NAME:
        return escape(text)
    pieces = _LONG_RUN.split(text)
    pieces[::2] = map(escape, pieces[::2])
    pieces[1::2] = ["<wbr>".join(map(name, filter(None, _BETWEEN_NAMES.split(run)))) for run in pieces[1::2]]
    return "".join(pieces)


def line(pieces: Line) -> Markup:
    html = []
    for piece in pieces:
        if isinstance(piece, OpLink):
            html.append(f'<a href="{escape(piece)}.html"><code>{name(piece)}</code></a>')
        elif isinstance(piece, Mono):
            html.append(f"<code>{_breakable(piece)}</code>")
        else:
            html.append(_breakable(piece))
    return Markup("".join(html))


def slug(title: str) -> str:
    return re.sub(r"[^\w.]+", "-", title.lower().replace("'", ""))


def numbered(text: str, anchor: str) -> Markup:
    """Each line is an element, whose id is the anchor and the line's number."""
    lines = str(escape(text)).replace("\r\n", "\n").removesuffix("\n").split("\n")
    start = f'<span id="{escape(anchor)}-L'
    return Markup("".join([f'{start}{number}">{each}\n</span>' for number, each in enumerate(lines, 1)]))
