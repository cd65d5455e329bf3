"""Run by test_support.py inside a simulated process that has no library, with a good library's path."""

import os
import sys

import probe_ops
import pytest
import torch

with pytest.raises(NotImplementedError, match=r"library is not built.*PROBE_OPS_LIBRARY"):
    torch.ops.probe_ops.abs(torch.ones(1).npu())

probe_ops.native.NAMESPACE = "other"
os.environ["OTHER_LIBRARY"] = __file__
with pytest.raises(ImportError, match="other cannot load its library"):
    probe_ops.native.load("other")

os.environ["OTHER_LIBRARY"] = sys.argv[1]
with pytest.raises(ImportError, match="it has other::abs, which the package does not define"):
    probe_ops.native.load("other")

torch.library.define("other::abs", "(Tensor a, Tensor b) -> Tensor")
with pytest.raises(ImportError, match="takes 1 arguments and gives 1 results, but the schema is"):
    probe_ops.native.load("other")
