"""Importing this registers `torch.ops._C_rows`."""

from importlib.util import find_spec

import torch
import torch_npu  # noqa: F401

torch.ops.load_library(find_spec("rowops._C").origin)
