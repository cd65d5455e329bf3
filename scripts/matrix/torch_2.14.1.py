"""Lets the torch_npu 2.14.0 wheel load beside conda-forge's torch 2.14.1. `test-matrix` installs it as `sitecustomize`.

Their releases of pybind11 cannot share types, so torch_npu crashes where a class of its own derives from one of
torch's. Only those for distributed training do. This leaves them out, and the simulator has no use for them.
"""

from importlib.machinery import ExtensionFileLoader
from types import ModuleType

execute = ExtensionFileLoader.exec_module


def empty_class(name: str) -> type:
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (), {})


def execute_without_distributed(loader: ExtensionFileLoader, module: ModuleType) -> None:
    execute(loader, module)
    if module.__name__ == "torch_npu._C":
        module._distributed_c10d = ModuleType("torch_npu._C._distributed_c10d")
        module._distributed_c10d.__getattr__ = empty_class
        del module._rpc_npu_init


ExtensionFileLoader.exec_module = execute_without_distributed
