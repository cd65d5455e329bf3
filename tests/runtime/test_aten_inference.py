"""What an ATen op gives for descriptors is remembered, and that never shows."""

import pytest
import torch

from opspec.runtime.contracts.tensor import Tensor
from opspec.runtime.pytorch.aten_inference import infer_aten


def test_a_result_that_steps_have_resized_is_not_given_again():
    infer_aten("neg", [Tensor((2, 3), "float32")]).shape = (6,)
    assert infer_aten("neg", [Tensor((2, 3), "float32")]).shape == (2, 3)


def test_equal_numbers_of_other_types_are_other_calls():
    dtypes = [infer_aten("mul.Scalar", [Tensor((2,), "bool"), number]).dtype for number in (True, 1, 1.0)]
    assert dtypes == ["bool", "int64", "float32"]


def test_a_view_keeps_the_origin_of_its_own_operand():
    origins = [infer_aten("t", [Tensor((2, 3), "float32", origin=name)]).origin for name in ("x", "y")]
    assert origins == ["x", "y"]


def test_the_default_dtype_counts():
    assert infer_aten("sin", [Tensor((2,), "int32")]).dtype == "float32"
    torch.set_default_dtype(torch.float64)
    try:
        assert infer_aten("sin", [Tensor((2,), "int32")]).dtype == "float64"
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_refusal_is_raised_each_time():
    for _ in range(2):
        with pytest.raises(ValueError, match=r"aten\.mm refuses its arguments"):
            infer_aten("mm", [Tensor((2, 3), "float32"), Tensor((4, 5), "float32")])


def test_an_index_that_a_meta_refuses_is_a_refusal_too():
    with pytest.raises(ValueError, match=r"aten\.select\.int refuses its arguments: .*out of range"):
        infer_aten("select.int", [Tensor((2, 3), "float32"), 0, 5])
