"""Results that the output's dtype cannot hold."""

import pytest
import torch

from opspec.kernel_table import lookup
from opspec.sim import casts
from opspec.target.env import Env
from opspec.target.socs import Soc

REFUSED = "cannot be cast to"


def test_each_kernel_is_one_of_canns():
    assert [name for name in casts.CHECKS if lookup.find(name) is None] == []


@pytest.mark.shipped
def test_a_window_is_right_with_a_dtype_and_refused_in_integers():
    for window in (torch.hann_window, torch.hamming_window, torch.blackman_window):
        torch.testing.assert_close(window(5, dtype=torch.float32, device="npu").cpu(), window(5))
        with pytest.raises(RuntimeError, match=f"aclnnInplaceCos refuses .* floating, and {REFUSED} int64"):
            window(5, device="npu")


@pytest.mark.shipped
def test_an_output_must_hold_the_promoted_operands():
    counts, flags = torch.arange(3).npu(), torch.tensor([True, False, False]).npu()
    assert counts.add_(2).tolist() == [2, 3, 4]
    assert flags.add_(flags).tolist() == [True, False, False]
    for call in (lambda: counts.add_(0.5), lambda: counts.mul_(torch.ones(3).npu()), lambda: flags.add_(counts)):
        with pytest.raises(RuntimeError, match=REFUSED):
            call()
    assert counts.tolist() == [2, 3, 4]


@pytest.mark.shipped
def test_a_product_with_a_number_is_cut_to_an_integer_before_the_950():
    assert torch.arange(4).npu().mul_(0.5).tolist() == [0, 0, 1, 1]


@pytest.mark.shipped(Env(Soc.Ascend950))
def test_the_950_refuses_that_product():
    with pytest.raises(RuntimeError, match=f"aclnnInplaceMuls refuses .* {REFUSED} int64"):
        torch.bartlett_window(5, device="npu")
