"""Lets the torch_npu 2.7.1 wheel load beside conda-forge's torch 2.7.1. `test-matrix` installs it as `sitecustomize`.

The two must share pybind11's registry of types, which pybind11 2.13 files under a name with the compiler's ABI version
in it. The wheel has the version of PyTorch's own build, and conda-forge's g++ is newer. The registry is the same.
"""

import builtins
import sys

WHEELS_NAME = "__pybind11_internals_v4_gcc_libstdcpp_cxxabi1016__"
CONDAS_NAME = "__pybind11_internals_v4_gcc_libstdcpp_cxxabi1018__"


class ShareRegistry:
    """An importer that finds nothing. It is asked just before torch_npu's native module loads, and after torch's."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "torch_npu._C":
            setattr(builtins, WHEELS_NAME, getattr(builtins, CONDAS_NAME))


sys.meta_path.insert(0, ShareRegistry())
