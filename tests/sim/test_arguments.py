import ctypes as c
import importlib

import pytest
import torch

from opspec.sim import session
from opspec.sim.records import ScalarArg, TensorArg
from opspec.target.env import Env

pytestmark = pytest.mark.simulated


def programs():
    torch.npu.init()
    return importlib.import_module("programs.aclnn_caller"), importlib.import_module("programs.odd_kernels").seen


def test_every_type_arrives_from_registers_and_the_stack():
    aclnn, seen = programs()
    scalars = [aclnn.create("Scalar", c.byref(c.c_double(0.1)), 11), aclnn.create("Scalar", c.byref(c.c_bool(1)), 12)]
    given = {
        "flag": c.c_bool(True),
        "i8": c.c_int8(-3),
        "u8": c.c_uint8(200),
        "single": c.c_float(1.5),
        "i32": c.c_int32(-70_000),
        "u32": c.c_uint32(2**32 - 1),
        "i64": c.c_int64(-(2**40)),
        **{f"d{index}": c.c_double(index + 0.1) for index in range(9)},
        "u64": c.c_uint64(2**64 - 1),
    }
    with session.record() as launches:
        aclnn.call(
            "aclnnEveryType",
            *given.values(),
            'a "é"\n'.encode(),
            aclnn.array("IntArray", c.c_int64, [4, -5]),
            aclnn.array("FloatArray", c.c_float, []),
            aclnn.array("BoolArray", c.c_bool, [True, False]),
            27,
            aclnn.array("ScalarList", c.c_void_p, scalars),
            c.c_float(-2.25),
            None,
        )
    expected = {name: value.value for name, value in given.items()}
    expected |= {"text": 'a "é"\n', "ints": [4, -5], "floats": [], "bools": [True, False], "dtype": torch.bfloat16}
    expected |= {"scalars": [0.1, True], "last": -2.25, "absent": None}
    assert {name: seen[name] for name in expected} == expected
    assert launches[0].args["scalars"] == (ScalarArg(0.1, "float64"), ScalarArg(True, "bool"))


def test_float_for_double_is_a_wrong_value():
    aclnn, seen = programs()
    with session.record():
        aclnn.call("aclnnOneDouble", c.c_float(0.5))
    assert seen["value"] != 0.5


def test_malformed_launches_are_refused():
    aclnn, _ = programs()
    x, host = torch.ones(4).npu(), torch.ones(4)
    good, stale = aclnn.tensor(x.data_ptr(), 4), aclnn.tensor(x.data_ptr(), 4)
    aclnn.opapi.aclDestroyTensor(stale)
    aclnn.call("aclnnOneTensor", good)
    for args, message in [
        ([None], "`x` is required"),
        ([aclnn.array("IntArray", c.c_int64, [1])], r"declared as Tensor, but got int\[\]"),
        ([c.c_int64(12345)], "declared as Tensor, but got int64_t"),
        ([stale], "but got destroyed handle"),
        ([], "declared as Tensor, but got"),
        ([good, good], "does not pass the 1 declared arguments"),
        ([aclnn.tensor(host.data_ptr(), 4)], "`x` does not lie in device memory"),
        ([aclnn.tensor(x.data_ptr(), 4000)], "`x` does not lie in device memory"),
    ]:
        with pytest.raises(RuntimeError, match=f"aclnnOneTensor refuses the launch: .*{message}"):
            aclnn.call("aclnnOneTensor", *args)
    with pytest.raises(RuntimeError, match="does not pass the 1 declared arguments"):
        aclnn.call("aclnnOneDouble", c.c_int64(1))


def test_ignoring_a_refusal_does_not_get_past_it():
    aclnn, _ = programs()
    with pytest.raises(RuntimeError, match="`x` is required"):
        aclnn.call("aclnnOneTensor", None, heed_status=False)


@pytest.mark.simulated(Env(jit=True))
def test_aclop_lists_and_attributes():
    _, seen = programs()
    x = torch.ones(2, 3).npu()
    with session.record():
        torch.cat([x, x, x], 1)
    assert (len(seen["x"]), seen["N"], seen["concat_dim"], seen["scale"], seen["y"].shape) == (3, 3, 1, None, (2, 9))
    with pytest.raises(RuntimeError, match="`dst_type` is declared as bool, but got int64_t"), session.record():
        x.half()
    with pytest.raises(RuntimeError, match="has no attribute `axis`"), session.record():
        torch.stack([x, x])


@pytest.mark.simulated(Env(jit=True))
def test_an_undeclared_aclop_kernel_describes_itself():
    x = torch.ones(2, 3).npu()
    with session.record(values=False) as launches:
        y = x.sum(1, keepdim=True)
    assert launches[0].args == {
        "input0": TensorArg(x.data_ptr(), 0, (2, 3), (3, 1), "float32", "ND"),
        "input1": TensorArg(0, 0, (1,), (1,), "int64", "ND", (1,)),
        "output0": TensorArg(y.data_ptr(), 0, (2, 1), (1, 1), "float32", "ND"),
        "keep_dims": True,
    }


def test_an_undeclared_aclnn_kernel_is_described_by_position():
    x = torch.ones(3, 2).npu()
    with session.record(values=False) as launches:
        y = x.t()[1:].sum(1, keepdim=True)
    assert launches[0].args == {
        "arg0": TensorArg(x.data_ptr(), 1, (1, 3), (1, 2), "float32", "ND"),
        "arg1": (1,),
        "arg2": 1,
        "arg3": 0,
        "arg4": TensorArg(y.data_ptr(), 0, (1, 1), (1, 1), "float32", "ND"),
    }
