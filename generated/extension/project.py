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
EXTERNAL_FOLDER = "op_plugin/utils/opspec/external/"  # has copies of the project's own C++


class BuildError(Exception):
    """The build failed for a reason that the user can act on."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(f"{reason}\n{fix}".rstrip())
        self.reason = reason
        self.fix = fix


def digest(*parts: str | bytes) -> str:
    """A short name for these parts. Each is hashed alone, so that where one ends and the next starts counts."""
    whole = hashlib.sha256()
    for part in parts:
        content = part.encode() if isinstance(part, str) else part
        whole.update(hashlib.sha256(content).digest())
    return whole.hexdigest()[:20]


def digest_files(files: Mapping[str, bytes]) -> str:
    parts: list[str | bytes] = []
    for name in sorted(files):
        parts += [name, files[name]]
    return digest(*parts)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@dataclass(frozen=True)
class OpSources:
    """An entry of ops.json: the C++ files of one op, and the ops whose C++ they call."""

    name: str
    spec: str
    sources: tuple[str, ...]
    needs: tuple[str, ...]
    externals: tuple[str, ...] = ()  # the sources of the external functions that it calls
    device_externals: tuple[str, ...] = ()  # more of them, which a build for the simulator leaves out

    @property
    def registration(self) -> str:
        return f"extension/ops/{self.name}.cpp"


class ExtensionSources:
    """Each file is read once and compiled from a copy, so an edit during a build cannot corrupt the cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._contents: dict[str, bytes] = {}
        self._includes: dict[str, list[str]] = {}
        try:
            table = json.loads(self._read("extension/ops.json"))
            self.package: str = table["package"]
            self.library: str = table.get("library", "")  # the module of the project's own that holds the ops
            self.version: str = table.get("version", "0.1.0")
            self.ops = {
                name: OpSources(
                    name=name,
                    spec=op["spec"],
                    sources=tuple(op["sources"]),
                    needs=tuple(op["needs"]),
                    externals=tuple(op.get("externals", ())),
                    device_externals=tuple(op.get("device_externals", ())),
                )
                for name, op in table["ops"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(f"extension/ops.json cannot be read ({error!r})") from None
        for name in self.ops:
            if not re.fullmatch(r"\w+", name, re.ASCII):
                raise self._damaged(f"extension/ops.json has an op named {name!r}")

    def closure(self, names: Iterable[str]) -> list[OpSources]:
        """The named ops and all that they need, by name."""
        found: dict[str, OpSources] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in self.ops:
                raise BuildError(f"{self.root} has no op named `{name}` with C++ to build")
            if name not in found:
                found[name] = self.ops[name]
                pending += found[name].needs
        return [found[name] for name in sorted(found)]

    def files(self, ops: Iterable[OpSources]) -> dict[str, bytes]:
        """The sources of these ops and the project's headers that they include, apart from the support layer's."""
        return self.with_includes(name for op in ops for name in (op.registration, *op.sources))

    def with_includes(self, names: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in found:
                found[name] = self._read(name)
                pending += self._included_by(name)
        return found

    def support(self) -> dict[str, bytes]:
        """The support layer's files. The prelude is asked for by name, so that a missing layer is an error."""
        paths = (path for folder in SUPPORT_FOLDERS for path in (self.root / folder).rglob("*") if path.is_file())
        names = [path.relative_to(self.root).as_posix() for path in paths]
        return {name: self._read(name) for name in ("extension/support/prelude.h", *names)}

    def _included_by(self, name: str) -> list[str]:
        if name not in self._includes:
            found = []
            for header in INCLUDE.findall(self._read(name)):
                # The compiler looks beside the including file, and then in the root.
                for folder in (posixpath.dirname(name), ""):
                    path = posixpath.normpath(posixpath.join(folder, header.decode()))
                    if not path.startswith(SUPPORT_FOLDERS) and (self.root / path).is_file():
                        found.append(path)
            self._includes[name] = found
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
