"""Run by test_support.py inside a simulated process that has no library, with a good library's path."""

import os
import sys

import probe_ops
import pytest
import torch

with pytest.raises(NotImplementedError, match=r"library is not built.*PROBE_OPS_LIBRARY"):
    torch.ops.probe_ops.abs(torch.ones(1).npu())

os.environ["PROBE_OPS_LIBRARY"] = __file__
with pytest.raises(ImportError, match="probe_ops cannot load its library"):
    probe_ops.native.load("probe_ops")

os.environ["PROBE_OPS_LIBRARY"] = f"{torch.__path__[0]}/lib/libc10.so"
with pytest.raises(ImportError, match=r"opspec_load.*with the generated ops linked in"):
    probe_ops.native.load("probe_ops")

# An op of that name that is not the package's own must not get its kernel.
os.environ["PROBE_OPS_LIBRARY"] = sys.argv[1]
probe_ops.native.DEFINED.clear()
with pytest.raises(ImportError, match="abs, which the package does not define"):
    probe_ops.native.load("probe_ops")

torch.library.define("other::abs", "(Tensor a, Tensor b) -> Tensor")
probe_ops.native.DEFINED.add("other::abs")
with pytest.raises(ImportError, match="takes 1 arguments and gives 1 results, but the schema is"):
    probe_ops.native.load("probe_ops")
