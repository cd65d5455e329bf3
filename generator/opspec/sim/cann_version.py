"""Lets each process that is forked after importing torch_npu have its own CANN version.

torch_npu's native code keeps the first version that it reads, and its Python code asks for it during the import. No op
depends on those early answers, so they are given here. Nothing here imports torch.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType

from opspec.sim import bridge
from opspec.templates.package.contracts._env import Env

_NATIVE = "torch_npu._C"
_VARIABLE = "OPSPEC_SIM_CANN"


def can_become(version: str) -> bool:
    """Whether a child of this process can simulate the version."""
    return version == os.environ[_VARIABLE] or bridge.library().sim_fixed_setting(_VARIABLE.encode()) is None


@contextmanager
def left_open() -> Iterator[None]:
    """Import torch_npu inside this block."""
    version = os.environ[_VARIABLE]
    answers = {
        "_get_cann_version": lambda module: version,
        "_is_gte_cann_version": lambda wanted, module: Env(cann=version).cann_at_least(wanted),
    }
    originals: dict[str, object] = {}

    class Loader(ExtensionFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            for name in answers.keys() & vars(module).keys():
                originals[name] = getattr(module, name)
                setattr(module, name, answers[name])

    class Finder:
        def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name == _NATIVE else None
            if spec is not None and spec.origin is not None:
                spec.loader = Loader(name, spec.origin)
            return spec

    finder = Finder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        if _NATIVE in sys.modules:
            vars(sys.modules[_NATIVE]).update(originals)
