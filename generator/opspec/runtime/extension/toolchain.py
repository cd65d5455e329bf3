"""The compiler, and the flags that go with one torch and torch_npu."""

import os
import runpy
import shlex
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from .project import BuildError, digest

# The releases of torch that opspec is tested with. support/compat.h has the same list.
SUPPORTED_TORCH = ("2.7", "2.9", "2.10", "2.12", "2.13", "2.14")
# g++ spends a third of a short compilation collecting garbage, unless it is told that it may use this many kB.
LAZY_COLLECTOR = "--param=ggc-min-heapsize=1048576"
# CANN supplies these when the library loads. But for Python's, the link refuses any other undefined symbol.
SUPPLIED_AT_LOAD = ("aclopCreateAttr",)


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    torch: Path  # the package's own folder
    torch_npu: Path
    sanitize: bool = False
    simulated: bool = False  # the library is for the simulator, where some external functions are their models

    def __post_init__(self) -> None:
        torch = _version(self.torch)
        if _series(torch) not in SUPPORTED_TORCH:
            raise BuildError(
                f"torch {torch} is not supported: these ops build with torch {', '.join(SUPPORTED_TORCH)}",
                "install one of those, with its torch_npu",
            )
        if _series(self.version) != _series(torch):
            raise BuildError(
                f"torch_npu {self.version} does not match torch {torch}",
                f"run `pip install --no-deps 'torch_npu=={_series(torch)}.*'`",
            )

    @property
    def version(self) -> str:
        """torch_npu's, such as `2.13.0`."""
        return _version(self.torch_npu)

    @property
    def torch_headers(self) -> Path:
        """pip's torch has them in its package. conda's has them beside the folder that its libraries link to."""
        return (self.torch / "lib" / "libc10.so").resolve().parents[1] / "include"

    def header_flags(self) -> list[str]:
        """What it takes to parse an adapter, inside op-plugin or outside."""
        major, minor, *_ = self.version.split(".")
        vendor = self.torch_npu / "include"
        folders = [
            vendor,
            vendor / "third_party/op-plugin",
            vendor / "third_party/op-plugin/op_plugin/include",
            vendor / "third_party/acl/inc",
            self.torch_headers,
            self.torch_headers / "torch/csrc/api/include",
            sysconfig.get_path("include"),
        ]
        includes = [f"-isystem{folder}" for folder in folders]
        return ["-std=c++20", f"-DCURRENT_VERSION=V{major}R{minor}", LAZY_COLLECTOR, *includes]

    def code_flags(self) -> list[str]:
        # One section for each function lets the link drop the outdated ops in an object.
        flags = ["-ffunction-sections", "-fdata-sections", "-fno-gnu-unique"]
        flags += ["-fPIC", "-fno-plt", "-fvisibility=hidden", "-w"]
        if self.sanitize:
            flags += ["-fsanitize=address", "-fno-omit-frame-pointer", "-g1"]
        else:
            # As torch itself is built. Its headers otherwise assert on each count of a reference, and trace each call.
            flags.append("-DNDEBUG")
        return flags

    def external_flags(self) -> list[str]:
        """The user's own, for the C++ of external functions: where CANN's headers are, for one."""
        return shlex.split(os.environ.get("CPPFLAGS", ""))

    def external_link_flags(self) -> list[str]:
        return shlex.split(os.environ.get("LDFLAGS", ""))

    def libraries(self) -> list[Path]:
        """No run path is needed for them: importing torch_npu loads them all first."""
        of_torch = [self.torch / "lib" / f"lib{name}.so" for name in ("torch_python", "torch_cpu", "c10")]
        return [self.torch_npu / "lib" / "libtorch_npu.so", *of_torch]

    def link_flags(self) -> list[str]:
        # The folders are for the libraries that LDFLAGS names.
        libraries = [f"-L{self.torch_npu / 'lib'}", f"-L{self.torch / 'lib'}", *map(str, self.libraries())]
        flags = ["-shared", "-fuse-ld=bfd", "-Wl,--gc-sections", "-Wl,-z,defs", *libraries, "-ldl"]
        flags += [f"-Wl,--ignore-unresolved-symbol={name}" for name in SUPPLIED_AT_LOAD]
        if self.sanitize:
            flags.append("-fsanitize=address")
        return flags

    def identity(self) -> str:
        """Changes with the compiler, torch, torch_npu or Python, but not with where they are installed."""
        compiler = subprocess.run([self.compiler, "-v"], capture_output=True).stderr
        versions = [(package / "version.py").read_bytes() for package in (self.torch, self.torch_npu)]
        return digest(compiler, *versions, sysconfig.get_config_var("SOABI"), str(self.sanitize))


def _version(package: Path) -> str:
    return str(runpy.run_path(str(package / "version.py"))["__version__"])


def _series(version: str) -> str:
    """`2.10`, for a version such as `2.10.0.post4`."""
    return ".".join(version.split(".")[:2])
