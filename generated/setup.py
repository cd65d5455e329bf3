"""Installs the Python package with the compiled extension beside it."""
# mypy: disable-error-code="import-untyped, import-not-found, misc"

import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

from extension.build import build  # noqa: E402
from extension.installed import build_cache, installed_toolchain  # noqa: E402
from extension.project import BuildError, ExtensionSources  # noqa: E402

PROJECT = ExtensionSources(ROOT)


class BuildLibrary(build_ext):
    def build_extension(self, extension: Extension) -> None:
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copy(build(PROJECT, installed_toolchain(), build_cache(Path(self.build_temp)), None, print), target)
        except BuildError as error:
            sys.exit(str(error))


# setuptools would otherwise leave its products in this folder, and install the files of deleted ops from them.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        name=PROJECT.package,
        version=PROJECT.version,
        packages=find_packages(include=[PROJECT.package, f"{PROJECT.package}.*"]),
        package_data={PROJECT.package: ["py.typed"]},
        python_requires=">=3.10",
        install_requires=["torch"],
        ext_modules=[Extension(f"{PROJECT.package}._native", sources=[])],
        cmdclass={"build_ext": BuildLibrary},
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
