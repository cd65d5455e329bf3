"""Calls from Python: the extension's binding against torch's own. pytest runs this inside `opspec sim`."""

import ctypes
import enum
import functools
import os
import pickle
import sys

import numpy
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import npu_ops
from npu_ops.runtime.pytorch.binding import bind

LIBRARY = torch.library.Library("bound", "DEF")
TENSOR = torch.ones(2)
Level = enum.IntEnum("Level", ["LOW"])


class Watched(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return "watched"


TYPES = "Tensor Tensor? Tensor[] Tensor[]? Tensor?[] int int? SymInt int[] int[2] SymInt[]? float float? float[] bool"
TYPES += " bool[2] str str? Scalar Scalar? Scalar[]"
ITEMS = [TENSOR, torch.nn.Parameter(TENSOR), TENSOR.as_subclass(Watched), torch.tensor(3), None, True, 0, -5, 2**53 + 1]
ITEMS += [2**63, 1.5, float("inf"), 2j, Level.LOW, numpy.int64(4), numpy.float32(0.5), "", "a\0b", "半", b"a"]
ITEMS += [torch.float16, torch.strided, torch.channels_last, torch.device("cpu"), object()]
VALUES = [
    *ITEMS,
    [],
    (),
    torch.Size([2, 3]),
    range(2),
    [[1]],
    [TENSOR, None],
    [1, 1.5],
    *([each, each] for each in ITEMS),
]


def define(*schemas):
    """The op's general and quick bindings. Its kernels say what they were given."""
    for schema in schemas:
        name = LIBRARY.define(f"{schema} -> Tensor")

        def kernel(*args, _name=name, **kwargs):
            return torch.tensor(list(repr((_name, args, kwargs)).encode()))

        LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    packet = getattr(torch.ops.bound, name.partition(".")[0])
    general = packet._op
    bind(ctypes.PyDLL(os.environ["NPU_OPS_LIBRARY"]), [packet._qualified_op_name])
    assert packet._op is not general
    return general, packet


def outcome(function, *args, **kwargs):
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        return type(error), str(error).partition("\n")[0]
    return bytes(result.tolist()).decode() if isinstance(result, torch.Tensor) else result


@pytest.mark.parametrize(("index", "kind"), list(enumerate(TYPES.split())))
def test_an_argument_becomes_what_torch_would_make_of_it(index, kind):
    general, quick = define(f"takes{index}({kind} value)")
    for value in VALUES:
        assert outcome(quick, value) == outcome(general, value), value


def test_torchs_own_types_are_passed_on():
    # Apart from the others, since torch takes any int for one of these, and then crashes.
    general, quick = define(
        "named(ScalarType a, ScalarType? b=None, Layout? c=None, MemoryFormat? d=None, Device? e=None)"
    )
    for args in [(torch.int8,), (5, torch.bool), (torch.half, None, torch.strided, torch.channels_last, "cpu"), ("a",)]:
        assert outcome(quick, *args) == outcome(general, *args)


def test_the_overload_and_the_keywords_are_those_that_torch_would_take():
    general, quick = define(
        "choose(Tensor a, Tensor b, int c=1, *, str d='x')",
        "choose.number(Tensor a, Scalar b, float c=2.0)",
        "choose.listed(Tensor a, int[] b)",
        "choose.out(Tensor a, Tensor b, *, Tensor out)",
    )
    positional = [(), (TENSOR,), (TENSOR, TENSOR), (TENSOR, 2), (TENSOR, TENSOR, 3), (TENSOR, 2, 3), (TENSOR,) * 4]
    keywords = [
        {},
        {"b": TENSOR},
        {"b": 1.5},
        {"b": [1]},
        {"c": 4},
        {"c": 0.5},
        {"d": "y"},
        {"out": TENSOR},
        {"a": TENSOR},
    ]
    keywords += [{"unknown": 1}, {"".join(["o", "ut"]): TENSOR}, {"b": TENSOR, "a": TENSOR, "d": "y"}]
    for args in positional:
        for kwargs in keywords:
            assert outcome(quick, *args, **kwargs) == outcome(general, *args, **kwargs), (args, kwargs)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("()", None), ("Tensor?", None), ("int", 2**40), ("float", 0.5), ("bool", True), ("Scalar", 2j), ("Tensor[]", [])],
)
def test_a_result_becomes_what_torch_would_make_of_it(kind, value, request):
    name = LIBRARY.define(f"gives{request.node.callspec.indices['kind']}() -> {kind}")
    LIBRARY.impl(name, lambda: value, "CompositeExplicitAutograd")
    bind(ctypes.PyDLL(os.environ["NPU_OPS_LIBRARY"]), [f"bound::{name}"])
    assert repr(getattr(torch.ops.bound, name).default()) == repr(value)


def test_an_op_is_the_same_object_to_torch():
    general, quick = define("same(Tensor a)")
    assert hash(quick) == hash(general) and quick.op.__doc__ == general.__doc__
    assert npu_ops.product is torch.ops.npu_ops.product
    assert pickle.loads(pickle.dumps(torch.fx.symbolic_trace(lambda x: npu_ops.product(x, x))))(TENSOR).tolist() == [
        1,
        1,
    ]


@pytest.mark.parametrize("factor", [1, numpy.int64(1)])
def test_a_call_may_warn_and_then_fail(factor):
    name = LIBRARY.define(f"warns_{type(factor).__name__}(Tensor(a!) out, int factor) -> ()")

    def kernel(out, factor):
        torch.ops.aten.abs.out(TENSOR, out=out)
        raise ValueError("and then")

    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    bind(ctypes.PyDLL(os.environ["NPU_OPS_LIBRARY"]), [f"bound::{name}"])
    with pytest.raises(ValueError, match="and then"):
        getattr(torch.ops.bound, name).default(torch.ones(5), factor)


def square(x):
    return npu_ops.product(x, x)


@pytest.mark.parametrize("wrap", [torch.jit.script, torch.compile(backend="aot_eager", fullgraph=True)])
def test_an_op_of_the_package_can_be_traced(wrap):
    assert wrap(square)(torch.full((2,), 3.0).npu()).tolist() == [9, 9]


@pytest.mark.parametrize(
    ("base", "method"), [(TorchFunctionMode, "__torch_function__"), (TorchDispatchMode, "__torch_dispatch__")]
)
def test_a_mode_sees_the_call(base, method):
    seen = []

    def watch(self, function, types, args=(), kwargs=None):
        seen.append(str(function))
        return function(*args, **(kwargs or {}))

    x = TENSOR.npu()
    with type("Mode", (base,), {method: watch})():
        square(x)
    assert seen[0].startswith("npu_ops.product")


def test_fake_tensors_trace_the_hidden_op_of_one_that_returns_its_input():
    for mode in (torch.no_grad, torch.inference_mode):
        with mode(), FakeTensorMode():
            cache = torch.ones(2, device="npu")
            assert npu_ops.store.returned(cache, cache.clone()) is cache


WRITERS = {
    "mutated": lambda cache, x: npu_ops.store(cache, x),
    "returned": lambda cache, x: npu_ops.store.returned(cache, x),
    "in place": lambda cache, x: npu_ops.product_(cache, x),
    "out=": lambda cache, x: npu_ops.product(x, x, result=cache),
}


def with_python_run(work):
    """Its result, and the files of the package's runtime that it ran."""
    files = []
    sys.setprofile(lambda frame, event, arg: files.append(frame.f_code.co_filename))
    result = work()
    sys.setprofile(None)
    return result, [file for file in files if "runtime/pytorch" in file]


def test_autocast_asks_the_package_once_for_each_kind_of_call():
    x, longer = TENSOR.npu(), torch.ones(3).npu()
    for dtype in (torch.float16, torch.bfloat16):
        with torch.autocast("npu", dtype):
            # It is of the same kind as the valid calls, and must leave them no wrong answer.
            with pytest.raises(RuntimeError, match="weight"):
                npu_ops.mixed([x, x], longer)
            given = [x, x]
            first, asked = with_python_run(functools.partial(npu_ops.mixed, given, x))
            second, asked_again = with_python_run(lambda: npu_ops.mixed([longer, longer], longer))
        assert first.dtype == second.dtype == dtype and given[0] is x
        assert asked and not asked_again


def test_autocast_is_traced():
    def f(x):
        with torch.autocast("npu", torch.float16):
            return npu_ops.mixed([x, x], x)

    assert torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=True)(TENSOR.npu()).dtype == torch.float16


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_is_counted_and_runs_none_of_the_packages_python(writer, mode):
    cache, x = TENSOR.npu(), torch.full((2,), 3.0).npu()
    version = cache._version
    with mode():
        result, files = with_python_run(lambda: WRITERS[writer](cache, x))
    assert result is (None if writer == "mutated" else cache)
    assert cache._version == version + 1 and cache.tolist() != [1, 1]
    assert not files


@pytest.mark.parametrize("writer", WRITERS)
def test_an_inference_tensor_can_be_written_and_compiled(writer):
    with torch.inference_mode():
        eager, compiled, x = TENSOR.npu(), TENSOR.npu(), torch.full((2,), 3.0).npu()
        WRITERS[writer](eager, x)
        torch.compile(WRITERS[writer], backend="aot_eager", fullgraph=True)(compiled, x)
        assert eager.tolist() == compiled.tolist() != [1, 1]
