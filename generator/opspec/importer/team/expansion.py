"""Expands the macros with which a tree spells its registrations."""

import re
from collections.abc import Callable, Sequence

from opspec.importer.cann.scanning import bracketed
from opspec.importer.failure import Untranslatable

_TOKEN = re.compile(r'"(?:\\[\s\S]|[^"\\\n])*"|\b[A-Za-z_]\w*')
_PARAMETER = re.compile(r'"(?:\\.|[^"\\\n])*"|(?P<before>##\s*|#\s*)?\b(?P<name>[A-Za-z_]\w*)(?=(?P<after>\s*##)?)')
_OPENING = re.compile(r"\s*\(")
_MAX_DEPTH = 24
_MAX_EXPANSIONS = 2000
_MAX_LENGTH = 1 << 18

# A macro's parameters, or None if it takes no brackets, and its body.
Lookup = Callable[[str], tuple[Sequence[str] | None, str] | None]


def expanded(code: str, lookup: Lookup) -> str:
    return _Expansion(lookup).of(code, (), 0)


class _Expansion:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._count = 0

    def of(self, code: str, active: tuple[str, ...], depth: int) -> str:
        """A macro is not expanded inside itself."""
        self._count += 1
        if depth > _MAX_DEPTH or self._count > _MAX_EXPANSIONS or len(code) > _MAX_LENGTH:
            raise Untranslatable("its macros are nested too deep, or give too much text")
        pieces, copied, position = [], 0, 0
        while token := _TOKEN.search(code, position):
            position = token.end()
            macro = None if token[0] in active else self._lookup(token[0])
            if macro is None:
                continue
            parameters, body = macro
            if parameters is not None:
                if not (opening := _OPENING.match(code, position)):
                    continue
                arguments, position = bracketed(code, opening.end() - 1)
                body = self._substituted(body, parameters, arguments, active, depth)
            pieces += [code[copied : token.start()], self.of(body, (*active, token[0]), depth + 1)]
            copied = position
        return "".join(pieces) + code[copied:]

    def _substituted(
        self, body: str, parameters: Sequence[str], arguments: Sequence[str], active: tuple[str, ...], depth: int
    ) -> str:
        values = dict(zip(parameters, arguments, strict=False))
        if parameters and parameters[-1] == "...":
            values["__VA_ARGS__"] = ", ".join(arguments[len(parameters) - 1 :])

        def replaced(word: re.Match[str]) -> str:
            if word["name"] not in values:
                return word[0]
            value, before = values[word["name"]], (word["before"] or "").strip()
            if before == "#":
                return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(value.split())) + '"'
            return before + (value if before or word["after"] else self.of(value, active, depth + 1))

        return re.sub(r"\s*##\s*", "", _PARAMETER.sub(replaced, body)).strip()
