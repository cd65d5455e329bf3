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
