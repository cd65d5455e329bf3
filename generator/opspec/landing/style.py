"""Gives generated C++ the checkout's licence header, line ends and clang-format."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from opspec.errors import UserError
from opspec.host.cores import cores
from opspec.landing.cpp_items import PROSE
from opspec.landing.text import decoded, encoded, newline_of
from opspec.landing.tree import TABLE, Tree

_LEADING_COMMENT = re.compile(r"\ufeff?\s*((?://[^\n]*\n)+|/\*[\s\S]*?\*/[ \t\r]*\n)")
_LEGAL = re.compile(r"copyright|licen[sc]e", re.IGNORECASE)
_TOKEN = re.compile(rf"{PROSE.pattern}|\w+|\S")
_CONFIGURATIONS = (".clang-format", "_clang-format")
_FILES_PER_RUN = 100


def licence_of(text: str) -> str:
    """The comment at the top, if it is a licence."""
    match = _LEADING_COMMENT.match(text)
    return match[1].replace("\r\n", "\n") if match and _LEGAL.search(match[1]) else ""


def usual_licence(tree: Tree) -> str:
    """The commonest wording among the adapters, with the latest year that it has."""
    licences = [licence_of(tree.files[path]) for path in tree.cpp_paths if path.startswith("op_plugin/ops/")]
    wordings = {licence: re.sub(r"\d{4}", "", licence) for licence in licences if licence}
    counts = Counter(wordings[licence] for licence in licences if licence)
    return max(wordings, key=lambda licence: (counts[wordings[licence]], licence), default="")


def same_code(a: str, b: str) -> bool:
    """Whether they differ at most in their licence and layout."""
    return _tokens(a) == _tokens(b)


def _tokens(text: str) -> list[str]:
    leading = _LEADING_COMMENT.match(text)
    tokens = []
    for token in _TOKEN.finditer(text, leading.end() if leading and licence_of(text) else 0):
        tokens += token[0][2:].split() if token[0].startswith("//") else [token[0]]
    return tokens


class Style:
    def __init__(self, root: Path, tree: Tree) -> None:
        self.licence = usual_licence(tree)
        self.notes: list[str] = []
        self._root = root
        self._tree = tree

    def applied(self, texts: Mapping[str, str]) -> dict[str, str]:
        """A file whose code is the same keeps its layout, so another version of clang-format changes nothing."""
        old = self._tree.files
        kept = {path: old[path] for path, text in texts.items() if path in old and same_code(old[path], text)}
        styled = {}
        for path, text in self._formatted({path: text for path, text in texts.items() if path not in kept}).items():
            licence = (licence_of(old.get(path, "")) or self.licence) if self.licence else ""
            text = f"{licence}\n{text}" if licence else text
            styled[path] = text.replace("\n", newline_of(old.get(path, old[TABLE])))
        return kept | styled

    def _formatted(self, texts: dict[str, str]) -> dict[str, str]:
        folders = {folder for path in texts for folder in PurePosixPath(path).parents}
        configurations = [folder / name for folder in folders for name in _CONFIGURATIONS]
        configurations = [path for path in configurations if (self._root / path).is_file()]
        if not configurations:
            return texts
        name = os.environ.get("CLANG_FORMAT") or "clang-format"
        program = shutil.which(name)
        if program is None:
            self.notes.append(f"formatting is skipped, since `{name}` was not found; install it, or set CLANG_FORMAT")
            return texts
        with tempfile.TemporaryDirectory() as scratch:
            copies = {Path(scratch, path): (self._root / path).read_bytes() for path in configurations}
            copies |= {Path(scratch, path): encoded(text) for path, text in texts.items()}
            for copy, data in copies.items():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
            paths = list(texts)
            batches = [paths[start : start + _FILES_PER_RUN] for start in range(0, len(paths), _FILES_PER_RUN)]
            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(lambda batch: _format(program, scratch, batch), batches))
            return {path: decoded(Path(scratch, path).read_bytes()).replace("\r\n", "\n") for path in texts}


def _format(program: str, folder: str, paths: list[str]) -> None:
    # The checkout's settings may have keys that only a newer clang-format knows.
    command = [program, "-i", "--style=file", "--fallback-style=none", "--Wno-error=unknown", *paths]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.replace(f"{folder}/", "").strip()
        raise UserError(f"{program} fails with the checkout's settings: {cause}", "set CLANG_FORMAT to a newer one")
