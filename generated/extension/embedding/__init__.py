"""Puts the generated ops into a project's own extension, as one object file. None of it needs opspec.

A setup.py uses `with_generated_ops`, `packages` and `package_dir`. CMake uses ops.cmake, and any other build runs
`python -m extension.embedding` in the generated folder.
"""

import filecmp
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from ..build import build
from ..installed import build_cache, installed_toolchain
from ..project import BuildError, ExtensionSources

_ROOT = Path(__file__).resolve().parents[2]


def libraries() -> list[Path]:
    """The shared libraries that must be linked with the object."""
    _host(ExtensionSources(_ROOT))
    return installed_toolchain().libraries()


def write_object(target: Path) -> None:
    """Leaves `target` alone if it is up to date, so that nothing is linked again."""
    target.parent.mkdir(parents=True, exist_ok=True)
    project = ExtensionSources(_ROOT)
    _host(project)
    # A folder of its own, since the build deletes what it finds unused there.
    cache = build_cache(target.with_name(f"{target.name}.cache"))
    built = build(project, installed_toolchain(), cache, None, print, as_object=True)
    if not (target.exists() and filecmp.cmp(built, target, shallow=False)):
        shutil.copyfile(built, target)


def packages() -> list[str]:
    """The generated package and those under it, for the `packages` of `setup`."""
    folders = (path.parent for path in (_ROOT / ExtensionSources(_ROOT).package).rglob("__init__.py"))
    return sorted(".".join(folder.relative_to(_ROOT).parts) for folder in folders)


def package_dir() -> dict[str, str]:
    """Where the generated package is, for the `package_dir` of `setup`."""
    package = ExtensionSources(_ROOT).package
    return {package: os.path.relpath(_ROOT / package)}


def with_generated_ops(build_ext: type[Any]) -> type[Any]:
    """A `build_ext` command, such as setuptools' or torch's, that also links the ops into the project's `library`."""

    class BuildWithGeneratedOps(build_ext):  # type: ignore[misc]
        def build_extensions(self) -> None:
            try:
                by_name = {self.get_ext_fullname(each.name): each for each in self.extensions}
                _add_ops(by_name, Path(self.build_temp) / "generated_ops" / "ops.o")
            except BuildError as error:
                sys.exit(str(error))
            super().build_extensions()

    return BuildWithGeneratedOps


def _add_ops(extensions: dict[str, Any], target: Path) -> None:
    host = _host(ExtensionSources(_ROOT))
    if host not in extensions:
        raise BuildError(
            f"`library` in [tool.opspec] is `{host}`, but setup.py builds {', '.join(extensions)}",
            "name one of those there, and run `opspec generate`",
        )
    extension = extensions[host]
    write_object(target)
    extension.extra_objects = [*extension.extra_objects, str(target), *map(str, libraries())]
    extension.libraries = [*extension.libraries, "dl"]
    extension.depends = [*extension.depends, str(target)]


def _host(project: ExtensionSources) -> str:
    if not project.library:
        raise BuildError(
            f"{project.package} would not find its ops in your library, since the project does not name it",
            'put its module\'s name in [tool.opspec], as in `library = "my_package._C"`, and run `opspec generate`',
        )
    return project.library
