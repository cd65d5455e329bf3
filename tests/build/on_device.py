"""Checks that run inside a simulated process, started by test_support.py. The vendor's own ops are the oracle."""

import sys
from dataclasses import replace
from pathlib import Path

import probe_ops
import pytest
import torch
import torch_npu

from opspec.sim import session
from opspec.sim.records import TensorArg
from opspec.target.cann import installed_cann

ops = torch.ops.probe_ops
ENV = session.env()
ACLNN_ONLY = ENV.family == "Ascend950"
HAS_ABS = ENV.has_kernel("aclnnAbs")
NZ, NC1HWC0, NCDHW = 29, 3, 30


@pytest.fixture
def x():
    return torch.tensor([[-1.0, 2.0], [3.0, -4.0]]).npu()


@pytest.fixture(params=[False] if ACLNN_ONLY else [False, True], ids="jit={}".format)
def jit(request):
    torch.npu.set_compile_mode(jit_compile=request.param)
    yield request.param
    torch.npu.set_compile_mode(jit_compile=False)


def empty(*shape, format=2):
    torch.npu.config.allow_internal_format = True
    return torch_npu.empty_with_format(shape, dtype=torch.float32, device="npu", acl_format=format)


def observe(call, *arguments):
    """The launches with their addresses blanked and the result's layout, or that the call raised."""

    def blank(value):
        return replace(value, address=0) if isinstance(value, TensorArg) else value

    try:
        with session.record(values=False, refusals=False) as launches:
            result = call(*arguments)
    except RuntimeError:
        return "raised"
    calls = [(launch.kernel, list(map(blank, launch.args.values()))) for launch in launches]
    return calls, result.shape, result.stride(), torch_npu.get_npu_format(result)


def kernels(call, *arguments):
    with session.record(values=False, refusals=False) as launches:
        call(*arguments)
    return [launch.kernel for launch in launches]


def probe(x, **changes):
    usual = {"maybe": None, "many": [x], "scalar": 1, "sizes": [1], "axes": None, "mask": [True, True], "mode": ""}
    return ops.probe(x, **{**usual, "dtype": None, "eps": 0.5, "wrap_as": None, **changes})


def test_the_first_route_follows_the_default_jit_mode(x):
    assert observe(ops.abs, x) == observe(torch.abs, x)


LAYOUTS = {
    "plain": lambda: empty(2, 3),
    "rank 4": lambda: empty(1, 2, 3, 4, format=0),
    "reshaped": lambda: empty(1, 2, 3, 4, format=0).view(6, 4),
    "reshaped to rank 4": lambda: empty(6, 4).view(1, 2, 3, 4),
    "transposed": lambda: empty(2, 3).t(),
    "offset": lambda: empty(4, 3)[2:],
    "slice of rank 5": lambda: empty(2, 2, 3, 4, 5, format=NCDHW)[1],
    "scalar": lambda: empty(),
    "no elements": lambda: empty(0, 3),
    "NZ": lambda: empty(16, 16, format=NZ),
    "reshaped NZ": lambda: empty(16, 16, format=NZ).view(8, 32),
    "NC1HWC0": lambda: empty(2, 32, 2, 2, format=NC1HWC0),
    "channel block": lambda: empty(2, 32, 2, 2, format=NC1HWC0)[:, 16:],
    "part of a block": lambda: empty(2, 32, 2, 2, format=NC1HWC0)[:, :8],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_route_and_allocation_are_the_vendors(jit, layout):
    # torch_npu's aclop inputs rewrite a storage's description, so each side gets its own tensor.
    assert observe(ops.abs, LAYOUTS[layout]()) == observe(torch.abs, LAYOUTS[layout]())


def abs_out(x, out):
    assert ops._abs_out(x, out) is None
    return out


OUTS = {
    "right": lambda x: empty(4, 3),
    "resized": lambda x: empty(0),
    "transposed": lambda x: empty(3, 4).t(),
    "reshaped": lambda x: empty(12).view(4, 3),
    "part of a storage": lambda x: empty(8, 3)[4:],
    "the input": lambda x: x,
    "overlapping": lambda x: x.as_strided((4, 3), (3, 1), 1),
    "expanded": lambda x: empty(1, 3).expand(4, 3),
    "wrong dtype": lambda x: torch.empty(4, 3, dtype=torch.int32, device="npu"),
    "on the CPU": lambda x: torch.empty(4, 3),
}


@pytest.mark.parametrize("out", OUTS)
def test_out_tensors_are_treated_as_the_vendor_does(jit, out):
    def run(call):
        x = empty(5, 3)[:4]
        return observe(call, x, OUTS[out](x))

    assert run(abs_out) == run(lambda x, out: torch.abs(x, out=out))


def test_an_op_with_one_backend_ignores_jit(jit, x):
    if HAS_ABS:
        assert kernels(ops.abs.aclnn, x) == ["aclnnAbs"]
    if ACLNN_ONLY:
        with pytest.raises(RuntimeError, match="has no aclnn backend"):
            ops.abs.aclop(x)
    else:
        assert kernels(ops.abs.aclop, x) == ["Abs"]


@pytest.mark.skipif(ACLNN_ONLY or not HAS_ABS, reason="needs both backends")
def test_only_a_marked_op_takes_an_internal_format_to_aclnn(jit):
    with pytest.raises(RuntimeError, match="takes no internal format"):
        ops.abs.aclnn(empty(16, 16, format=NZ))
    assert kernels(ops.abs.any_format, empty(16, 16, format=NZ)) == ["Abs" if jit else "aclnnAbs"]


@pytest.mark.skipif(HAS_ABS, reason="needs a hidden kernel")
def test_a_missing_kernel_falls_back_where_there_is_aclop(x):
    assert not ops.has_kernel(x, "aclnnAbs")
    if ACLNN_ONLY:
        with pytest.raises(RuntimeError, match="aclnnAbs is not in the installed CANN"):
            ops.abs(x)
    else:
        assert kernels(ops.abs.aclnn, x) == ["Abs"]


@pytest.mark.skipif(ACLNN_ONLY and not HAS_ABS, reason="these call abs")
class TestLaunches:
    def test_every_kind_of_argument_arrives(self, x):
        mode = "a text too long to be stored inside its std::string"
        with session.record() as launches:
            out, absent, _ = probe(
                x, maybe=x[1], many=[x, x.t()], scalar=2.5, sizes=[3, 1 << 40], axes=[-1], mask=[False, True],
                mode=mode, dtype=torch.bfloat16, eps=0.1,
            )  # fmt: skip
        got = launches[-1].args
        assert (got["maybe"].offset, [item.strides for item in got["many"]]) == (2, [(2, 1), (1, 2)])
        assert (got["scalar"].value, got["sizes"], got["axes"], got["mask"]) == (
            2.5,
            (3, 1 << 40),
            (-1,),
            (False, True),
        )
        assert (got["mode"], got["dtype"], got["eps"]) == (mode, "bfloat16", 0.1)
        assert got["narrow"] == torch.tensor(0.1).item()
        assert out.cpu().tolist() == [[1, 2], [3, 4]]
        assert absent is None

    def test_absent_arguments_are_null_and_a_wrapper_changes_the_dtype(self, x):
        with session.record(values=False) as launches:
            probe(x, wrap_as=torch_npu.int32)
        got = launches[-1].args
        assert (got["maybe"], got["axes"], got["x"].dtype) == (None, None, "int32")
        with pytest.raises(RuntimeError, match="itemsize"):
            probe(x, wrap_as=torch_npu.int8)

    def test_a_rejection_raises_in_the_caller_and_launches_nothing(self, x):
        with pytest.raises(RuntimeError, match=r"(?s)call aclnnProbe failed.*bad mode"):
            probe(x, mode="bad")
        assert probe(x)[0].cpu().tolist() == [[1, 2], [3, 4]]

    def test_a_tensor_in_a_list_must_be_on_the_same_device(self, x):
        with pytest.raises(RuntimeError, match="got many on cpu"):
            probe(x, many=[x, torch.ones(1)])

    @pytest.mark.parametrize("hf32", [True, False])
    def test_cube_math_type_is_the_vendors(self, x, hf32):
        torch.npu.matmul.allow_hf32 = torch.npu.conv.allow_hf32 = hf32
        with session.record(values=False) as launches:
            probe(x)
        down = ENV.soc.value < 220
        expected = {(False, False): 0, (True, True): 1, (False, True): 2, (True, False): 3}[hf32, down]
        assert launches[-1].args["cube"] == ops.conv_math(x) == expected
        with session.record(values=False, refusals=False) as launches:
            torch.mm(x, x)
        assert launches[-1].kernel == "aclnnMm"
        assert launches[-1].args["cube_math_type"] == expected

    def test_the_python_autograd_kernel_runs_only_when_a_gradient_is_needed(self, x):
        def entered_python(call):
            entered = []
            sys.setprofile(lambda frame, event, _: entered.append(frame.f_code.co_name))
            call()
            sys.setprofile(None)
            return "autograd_impl" in entered

        assert not entered_python(lambda: ops.abs(x))
        x.requires_grad_()
        assert entered_python(lambda: ops.abs(x))
        with torch.no_grad():
            assert not entered_python(lambda: ops.abs(x))
        (grad,) = torch.autograd.grad(ops.abs(x), x, x.detach())
        assert torch.equal(grad.cpu(), x.detach().cpu())

    def test_a_hand_written_backend_is_the_vendors_op(self, jit, x):
        assert observe(ops.borrow, x, "aten::abs") == observe(torch.abs, x) != "raised"


def test_a_hand_written_backend_takes_the_vendors_defaults(x):
    assert observe(ops.borrow, x, "npu::npu_gelu") == observe(torch_npu.npu_gelu, x) != "raised"


@pytest.mark.parametrize(
    "name", ["npu::no_such_op", "aten::special_airy_ai.out", "aten::add.Tensor", "aten::frexp.Tensor"]
)
def test_a_hand_written_backend_that_the_vendor_lacks_is_an_error(x, name):
    with pytest.raises(NotImplementedError, match="acl_op::borrow, which is hand-written"):
        ops.borrow(x, name)


def test_the_rarer_types_pass_through_the_library_and_on_to_the_vendor(x):
    received = []

    def receive(*arguments):
        received.append(arguments)
        return [x, x]

    absent = ([x], [None], None, None, [], None, None, None, None, None, None, None, None, None, [True, False])
    given = ([x], [None, x], [x], True, [1, 2.5], [0.5], [1], [2], 3, "text", torch.half, x.device)
    given += (torch.channels_last, None, [False, True])
    with torch.library._scoped_library("probe_ops", "IMPL") as library:
        library.impl("receive", receive, "PrivateUse1")
        assert [len(ops.forward(*arguments)) for arguments in (absent, given)] == [2, 2]
    assert received == [absent, given]


def test_an_op_that_is_not_in_the_library_does_not_run_on_the_cpu(x):
    with pytest.raises(NotImplementedError, match=f"{probe_ops.__name__}::unbuilt cannot run on NPU tensors"):
        ops.unbuilt(x)


def test_the_environment(x):
    assert ops.soc(x) == ENV.soc
    assert ops.has_kernel(x, "aclnnProbe")


def test_cann_gates_agree_in_the_vendors_binary_the_library_and_python(x):
    names = Path(__file__).with_name("cann_versions.txt").read_text().split()
    answers = {}
    for version in names:
        try:
            answers[version] = torch_npu._C._is_gte_cann_version(version, "CANN")
        except RuntimeError:
            with pytest.raises(RuntimeError, match="cannot compare with CANN"):
                ops.cann_at_least(x, version)
    assert set(answers.values()) == {False, True}
    assert {version: ops.cann_at_least(x, version) for version in answers} == answers
    assert {version: ENV.cann_at_least(version) for version in answers} == answers


def test_the_reported_version_is_kept_whole():
    assert installed_cann(torch_npu.npu.utils.get_cann_version("CANN")) == ENV.cann


def test_dtypes_survive_the_round_trip(x):
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 float8_e5m2 float8_e4m3fn"
    for name in names.split():
        code = torch.ops.prim.dtype(torch.empty(0, dtype=getattr(torch, name)))
        assert ops.round_trip(x, code) == code, name


def test_a_cpu_scalar_and_symbolic_integers(x):
    assert ops.to_device(torch.tensor(1.5, dtype=torch.float64), x).cpu() == torch.tensor(1.5)
    with pytest.raises(RuntimeError, match=r"not a CPU scalar\n\[ERROR\] .* ERR01001 OPS invalid parameter"):
        ops.to_device(torch.ones(1), x)
    assert ops.pick(x, 1, [5, 6, 7]) == 6
