"""A generated folder, read once: its ops, and the exact bytes that each is compiled from."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
SUPPORT_FOLDERS = ("extension/support", "extension/include")


class BuildError(Exception):
    """The build failed for a reason that the user can act on."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(f"{reason}\n{fix}".rstrip())
        self.reason = reason
        self.fix = fix


def digest(*parts: str | bytes) -> str:
    hashes = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:20]


def digest_files(files: Mapping[str, bytes]) -> str:
    return digest(*(part for item in sorted(files.items()) for part in item))


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@dataclass(frozen=True)
class Op:
    name: str
    spec: str
    sources: tuple[str, ...]
    needs: tuple[str, ...]

    @property
    def registration(self) -> str:
        return f"extension/ops/{self.name}.cpp"


class Project:
    """Each file is read once and compiled from a copy, so an edit during a build cannot corrupt the cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._contents: dict[str, bytes] = {}
        self._includes: dict[str, list[str]] = {}
        try:
            table = json.loads(self._read("extension/ops.json"))
            self.package: str = table["package"]
            self.version: str = table.get("version", "0.1.0")
            self.ops = {
                name: Op(name, op["spec"], tuple(op["sources"]), tuple(op["needs"]))
                for name, op in table["ops"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(f"extension/ops.json cannot be read ({error!r})") from None
        if bad := [name for name in self.ops if not re.fullmatch(r"\w+", name, re.ASCII)]:
            raise self._damaged(f"extension/ops.json has an op named {bad[0]!r}")

    def closure(self, names: Iterable[str]) -> list[Op]:
        """The named ops and all that they need, by name."""
        found: dict[str, Op] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in self.ops:
                raise BuildError(f"{self.root} has no op named `{name}` with C++ to build")
            if name not in found:
                found[name] = self.ops[name]
                pending += found[name].needs
        return [found[name] for name in sorted(found)]

    def files(self, ops: Iterable[Op]) -> dict[str, bytes]:
        """The sources of these ops and the project's headers that they include, apart from the support layer's."""
        found: dict[str, bytes] = {}
        pending = [name for op in ops for name in (op.registration, *op.sources)]
        while pending:
            name = pending.pop()
            if name not in found:
                found[name] = self._read(name)
                pending += self._included_by(name)
        return found

    def support(self) -> dict[str, bytes]:
        paths = (path for folder in SUPPORT_FOLDERS for path in (self.root / folder).rglob("*") if path.is_file())
        names = [path.relative_to(self.root).as_posix() for path in paths]
        return {name: self._read(name) for name in ("extension/support/prelude.h", *names)}

    def _included_by(self, name: str) -> list[str]:
        if name not in self._includes:
            candidates = (
                posixpath.normpath(posixpath.join(folder, header.decode()))
                for header in INCLUDE.findall(self._read(name))
                for folder in (posixpath.dirname(name), "")
            )
            self._includes[name] = [
                path for path in candidates if not path.startswith(SUPPORT_FOLDERS) and (self.root / path).is_file()
            ]
        return self._includes[name]

    def _read(self, name: str) -> bytes:
        if name not in self._contents:
            if name.startswith("/") or ".." in name.split("/"):
                raise self._damaged(f"{name} is outside the folder")
            try:
                self._contents[name] = (self.root / name).read_bytes()
            except OSError as error:
                raise self._damaged(f"{name} cannot be read ({error.strerror})") from None
        return self._contents[name]

    def _damaged(self, reason: str) -> BuildError:
        return BuildError(f"{self.root}: {reason}", "run `opspec generate`")
