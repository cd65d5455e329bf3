import ast

import pytest

from opspec.testing.inputs.files import Unkeyable
from opspec.testing.inputs.python_code import Reach, module_files, reach_of


def reach(code):
    return reach_of([ast.parse(code)], "npu_ops")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import math, torch.nn.functional as F\ny = F.relu(x).abs() + torch.ops.aten.add.Tensor(x, x)", Reach()),
        ("y = reference.add_Tensor(x, x)[0].abs()", Reach(functions={"add_Tensor"})),
        ("y = f(torch.ops.team.norm.default(x)).t()", Reach(functions={"norm"})),
        ("y = [TORCH_OPS.norm(x) for x in xs]", Reach(functions={"norm"})),
        ("def f():\n    import scipy.special\n    from helpers.more import g", Reach(modules={"scipy", "helpers"})),
    ],
)
def test_what_code_names_is_found(code, expected):
    assert reach(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "getattr(reference, name)(x)",
        "alias = reference",
        "getattr(torch.ops.npu_ops, name)(x)",
        "from torch import ops",
        "import npu_ops",
        "from npu_ops import reference as other",
        "from npu_ops import *",
        "from npu_ops import OPS",
        "from npu_ops.contracts.add import CONTRACTS",
    ],
)
def test_an_op_that_is_found_at_run_time_may_be_any(code):
    assert reach(code).any_op


@pytest.mark.parametrize(
    "code",
    [
        "import os",
        "from pathlib import Path",
        "import importlib",
        "import time",
        "open(name).read()",
        "torch.load(name)",
        "from numpy import loadtxt",
        "import torch.utils.cpp_extension",
        "eval(text)",
        "__import__(name)",
    ],
)
def test_code_that_can_read_the_world_has_no_key(code):
    with pytest.raises(Unkeyable):
        reach(code)


def test_a_module_that_is_compiled_or_absent_has_no_key(tmp_path):
    (tmp_path / "native").mkdir()
    (tmp_path / "native/__init__.py").touch()
    (tmp_path / "native/_core.so").touch()
    with pytest.raises(Unkeyable, match="compiled code"):
        module_files("native", [str(tmp_path)])
    with pytest.raises(Unkeyable, match="not found"):
        module_files("absent", [str(tmp_path)])
