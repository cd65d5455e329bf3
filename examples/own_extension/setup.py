from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup

torch, torch_npu = (Path(find_spec(name).origin).parent for name in ("torch", "torch_npu"))

extension = Extension(
    "rowops._C",
    sources=["csrc/binding.cpp"],
    include_dirs=[f"{torch}/include", f"{torch_npu}/include", f"{torch_npu}/include/third_party/acl/inc"],
    library_dirs=[f"{torch}/lib", f"{torch_npu}/lib"],
    libraries=["c10", "torch_cpu", "torch_npu"],
    extra_compile_args=["-std=c++20", "-O0", "-g0"],
)

setup(name="rowops", version="1.0", packages=["rowops"], ext_modules=[extension])
