import pytest

from opspec.runtime.contracts.calls import format_call, parse_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.signature import Input

CONTRACT = Contract(
    name="op.out",
    schema="",
    inputs=(
        Input("x", "Tensor"),
        Input("others", "Tensor[]", ()),
        Input("bias", "Tensor?", None),
        Input("stride", "int[2]", (1, 1)),
        Input("mask", "bool[2]", (True, True)),
        Input("eps", "float", 1e-05),
        Input("alpha", "Scalar", 1),
        Input("mode", "str", "half"),
        Input("dtype", "ScalarType?", None, keyword=True),
        Input("out", "Tensor", keyword=True, target=True),
    ),
    output_names=("y",),
    outputs=None,
    draw=None,
)


@pytest.mark.parametrize(
    "text",
    [
        "x=float16[2, 3], out=float16[0]",
        "x=grad(transposed(float32[2, 3])), others=[int8[], strided(bool[4])], out=x",
        "x=nz(float16[32, 32]), bias=cpu(float32[], 2.5), stride=[2, -1], mask=[False, True], out=int64[1]",
        "x=float32[], eps=-inf, alpha=1.0, mode='a[] \"b\"', dtype=bfloat16, out=float32[]",
    ],
)
def test_a_call_prints_as_it_was_read(text):
    assert format_call(CONTRACT, parse_call(CONTRACT, text)) == text


def test_a_dtype_given_for_an_int_is_its_code():
    contract = Contract("op", "", (Input("a", "int"), Input("b", "int?")), output_names=(), outputs=None, draw=None)
    assert parse_call(contract, "torch.int8, torch_npu.hifloat8") == [1, 290]


def test_short_spellings_and_defaults():
    x, others, bias, stride, _, eps, *_, dtype, _ = parse_call(
        CONTRACT, "f16[2], [], None, 3, eps=1, dtype=torch.half, out=f32[ ]"
    )
    assert (x.shape, x.dtype, others, bias, stride, dtype) == ((2,), "float16", (), None, (3, 3), "float16")
    assert type(eps) is float


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x=f16[2", "cannot read the call"),
        ("x=f16[2]) + f(", "brackets do not match"),
        ("x=f17[2], out=x", "`f17` is not a dtype"),
        ("x=f16[-1], out=x", "whole numbers"),
        ("x=3, out=x", "`x` is of type Tensor"),
        ("x=None, out=x", "`x` is of type Tensor"),
        ("x=f16[2], eps=True, out=x", "`eps` is of type float"),
        ("x=f16[2], mask=[True], out=x", r"`mask` is of type bool\[2\]"),
        ("x=f16[2], mode=quarter, out=x", "a string needs quotes"),
        ("y=f16[2]", "no input named `y`"),
        ("f16[2], x=f16[2]", "given twice"),
        ("x=f16[2]", "needs `out`"),
        ("x=cpu(f16[2]), out=x", "no axes"),
        ("x=print(f16[2]), out=x", "is not known"),
        ("x=f16[2], eps=1 + eps, out=x", "a literal or a dtype"),
        ("x=" + "[" * 500, "cannot read the call"),
    ],
)
def test_a_bad_call_gets_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_call(CONTRACT, text)


RARE = Contract(
    name="rare",
    schema="",
    inputs=(
        Input("x", "Tensor", takes_number=True),
        Input("lengths", "Tensor?", None, on_host=True),
        Input("indices", "Tensor?[]", ()),
        Input("others", "Tensor[]?", None),
        Input("factors", "Scalar[]", ()),
        Input("generator", "Generator?", None),
        Input("memory_format", "MemoryFormat?", None),
        Input("layout", "Layout?", None),
        Input("device", "Device?", None),
    ),
    output_names=(),
    outputs=None,
    draw=None,
)


@pytest.mark.parametrize(
    "text",
    [
        "x=2.5, lengths=cpu(int64[3], [2, 5, 8]), indices=[None, int64[2]], others=[]",
        "x=True, lengths=cpu(float32[2]), factors=[1, 0.5, True], generator=generator",
        "x=offset(values(float32[2], [0.5, -1.0])), memory_format=channels_last, layout=strided, device=npu",
        "x=grad(channels_last(float16[2, 3, 4, 5])), lengths=cpu(int64[], 3)",
    ],
)
def test_a_call_with_rare_types_prints_as_it_was_read(text):
    assert format_call(RARE, parse_call(RARE, text)) == text


def test_a_host_input_needs_no_mark_and_torchs_names_are_read():
    x, lengths, *_, memory_format, _, device = parse_call(
        RARE, "2, i64[3], memory_format=torch.channels_last, device='npu'"
    )
    assert (x.is_number, x.dtype, x.value) == (True, "int64", 2)
    assert (lengths.on_host, memory_format, device) == (True, "channels_last", "npu")


@pytest.mark.parametrize(
    ("text", "strides", "offset"),
    [
        ("strided(f32[2, 3, 1])", (6, 2, 1), 1),
        ("transposed(f32[2, 3, 4])", (12, 1, 3), 0),
        ("transposed(f32[1, 4])", (1, 1), 0),
        ("channels_last(f32[2, 3, 4, 5])", (60, 1, 15, 3), 0),
        ("offset(f32[2, 3])", (3, 1), 6),
    ],
)
def test_a_descriptor_has_the_strides_of_its_layout(text, strides, offset):
    x, *_ = parse_call(RARE, text)
    assert (x.strides, x.storage_offset) == (strides, offset)
    assert (x.changed(layout=None).is_contiguous(), x.changed(layout=None).storage_offset) == (True, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x=values(i64[3], [1, 2])", "flat list of 3 numbers"),
        ("x=values(i64[1], [0.5])", "cannot hold"),
        ("x=values(i64[1])", "takes a tensor and its elements"),
        ("x=cpu(i64[2])", "not `on_host`"),
        ("x=1, lengths=3", "`lengths` is of type Tensor"),
        ("x=1, others=[None]", "`others` is of type"),
        ("x=1, memory_format=nchw", "write contiguous_format or"),
        ("x=1, device=cuda", "write npu or cpu"),
        ("x=1, generator=7", "write generator"),
    ],
)
def test_a_bad_value_of_a_rare_type_gets_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_call(RARE, text)
