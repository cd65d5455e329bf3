import itertools

import pytest
import torch

from opspec.runtime.contracts.calls import parse_call
from opspec.runtime.contracts.contract import HAND_WRITTEN, Contract
from opspec.runtime.contracts.errors import RouteError, SpecError
from opspec.runtime.contracts.kernel import Kernel, Param
from opspec.runtime.contracts.kinds import Role, Route
from opspec.runtime.contracts.signature import Input, Output, Signature
from opspec.runtime.contracts.tensor import Tensor, result_type
from opspec.runtime.pytorch.device import describe
from opspec.target.env import Env
from opspec.target.socs import Soc

COPY = Kernel("aclnnCopy", (Param("x"), Param("y", "Tensor", Role.OUT)))
PLAIN = Tensor((2, 3), "float16")
INTERNAL = Tensor((2, 3), "float16", format="NZ")


def copying(run, x):
    y = run.allocate("y", x.shape, x.dtype)
    run.launch(COPY, x, y)
    return (y,)


def contract(**fields):
    return Contract(
        name="copy",
        schema="copy(Tensor x) -> Tensor",
        inputs=(Input("x", "Tensor"),),
        output_names=("y",),
        outputs=lambda env, x: (Output(x.shape, x.dtype),),
        draw=None,
        **{"op_api": copying, "acl_op": HAND_WRITTEN} | fields,
    )


@pytest.mark.parametrize(
    ("fields", "env", "x", "route"),
    [
        ({}, Env(), PLAIN, "op_api"),
        ({}, Env(jit=True), PLAIN, "acl_op"),
        ({}, Env(), INTERNAL, "acl_op"),
        ({"internal_formats": True}, Env(), INTERNAL, "op_api"),
        ({"acl_op": None}, Env(jit=True), PLAIN, "op_api"),
        ({"op_api": None}, Env(), PLAIN, "acl_op"),
    ],
)
def test_the_route_is_an_enum_that_equals_its_name(fields, env, x, route):
    plan = contract(**fields).plan(env, x)
    assert plan.error is None
    assert plan.route is Route(route)
    assert plan.route == route


@pytest.mark.parametrize(
    ("fields", "env", "x", "cause"),
    [
        ({}, Env(Soc.Ascend950), INTERNAL, "has no aclop"),
        ({"acl_op": None}, Env(), INTERNAL, "takes no tensor in an internal format"),
        ({"versions": ((2, 1), (2, 6))}, Env(), PLAIN, "does not exist in torch 2.13"),
        ({}, Env(missing=frozenset({"aclnnCopy"})), PLAIN, "is missing"),
    ],
)
def test_a_call_that_no_backend_takes_has_a_route_error(fields, env, x, cause):
    error = contract(**fields).plan(env, x).error
    assert isinstance(error, RouteError)
    assert cause in str(error)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (lambda run, x: (run.allocate("y", x.shape, x.dtype),), "no step writes y"),
        (lambda run, x: (x.to("float32"),), "but it is declared as"),
        (lambda run, x: (None,), "but it is declared as"),
    ],
)
def test_steps_must_give_the_declared_outputs(steps, cause):
    with pytest.raises(SpecError, match=cause):
        contract(op_api=steps).plan(Env(), PLAIN)


def test_a_call_is_read_with_a_signature_alone():
    signature = Signature("pool", "", (Input("x", "Tensor"), Input("stride", "int[2]", default=(1, 1))))
    x, stride = parse_call(signature, "f16[2, 3], stride=2")
    assert (x.shape, x.dtype, stride) == ((2, 3), "float16", (2, 2))
    with pytest.raises(ValueError, match="`f99` is not a dtype"):
        parse_call(signature, "x=f99[2]")


def test_result_type_is_torchs():
    dtypes = (torch.bool, torch.uint8, torch.int32, torch.float16, torch.bfloat16, torch.float64, torch.complex64)
    tensors = [torch.zeros(shape, dtype=dtype) for dtype in dtypes for shape in ((), (2,))]
    for a, b in itertools.product(tensors, [*tensors, True, 2, 2.5, 1j]):
        assert getattr(torch, result_type(describe(a), describe(b))) == torch.result_type(a, b), (a, b)
