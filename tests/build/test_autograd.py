import sys
from pathlib import Path

PROJECT = Path(__file__).parent / "autograd"


def test_the_extension_records_a_call_as_autograd_expects(workspace, needs_device):
    workspace.add_samples("shift", "scale", "library")
    workspace.edit("specs/shift.yaml", "      self: grad_result\n", "")
    program = """
import pytest, torch, npu_ops

x, other = torch.ones(2, 3).npu(), torch.ones(3).npu().requires_grad_()
y = torch.ops.npu_ops.shift(x, other * 2)
assert y.grad_fn.name() == "npu_ops::shift__gradients"
y.sum().backward()
assert other.grad.tolist() == [4, 4, 4]
with pytest.raises(RuntimeError, match="second time"):
    y.sum().backward()

saved = other * 2
y = torch.ops.npu_ops.shift(x, saved)
saved.mul_(3)
with pytest.raises(RuntimeError, match="modified by an inplace operation"):
    y.sum().backward()

with pytest.raises(NotImplementedError, match="declares no gradient for self"):
    torch.ops.npu_ops.shift(x.requires_grad_(), other).sum().backward()
"""
    workspace.finish("sim", "--", sys.executable, "-c", program)


def test_every_way_of_calling_and_differentiating_is_right_or_refused(workspace, needs_device):
    for spec in (PROJECT / "specs").iterdir():
        workspace.write(f"specs/{spec.name}", spec.read_bytes())
    programs = [workspace.write(name, (PROJECT / name).read_bytes()) for name in ("modes.py", "calls.py")]
    workspace.finish("sim", "--soc", "A2", "--", sys.executable, "-m", "pytest", "-q", "--tb=short", *programs)
    # The C++ of the gradients asks the device itself which outputs are written.
    program = """
import pytest, torch, npu_ops

y, _ = npu_ops.wave.unwritten(torch.ones(3).npu().requires_grad_(), True)
with pytest.raises(RuntimeError, match="reads slope of"):
    y.backward(y)
"""
    workspace.finish("sim", "--soc", "310P", "--", sys.executable, "-c", program)
