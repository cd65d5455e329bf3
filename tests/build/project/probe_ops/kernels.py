"""The simulator's kernels for the probes."""

from types import SimpleNamespace


def kernel(name, types, model, refusal=lambda env, args: None):
    params = [
        SimpleNamespace(name=key, type=kind, role="out" if key == "out" else "in", optional=key != "out")
        for key, kind in (types | {"out": "Tensor"}).items()
    ]
    return name, SimpleNamespace(name=name, params=params, model=model, refusal=refusal)


def absolute(env, x, **rest):
    assert rest.get("mode") != "crash"
    return {"out": x.abs()}


PROBE_INPUTS = {
    "x": "Tensor",
    "maybe": "Tensor",
    "many": "Tensor[]",
    "scalar": "Scalar",
    "sizes": "int[]",
    "axes": "int[]",
    "mask": "bool[]",
    "mode": "char*",
    "dtype": "dtype",
    "eps": "double",
    "narrow": "float",
    "cube": "int8_t",
}
KERNELS = dict(
    [
        kernel("aclnnAbs", {"x": "Tensor"}, absolute),
        kernel("aclnnMm", {"a": "Tensor", "b": "Tensor", "out": "Tensor", "cube_math_type": "int8_t"}, None),
        kernel("Abs", {"x": "Tensor"}, absolute),
        kernel("aclnnProbe", PROBE_INPUTS, absolute, lambda env, args: "bad mode" if args["mode"] == "bad" else None),
    ]
)
