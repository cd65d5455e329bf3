"""A kernels file with a few working kernels, and others that go wrong in one way each."""

from types import SimpleNamespace

import torch

KERNELS = {}
seen = {}


def declare(name, params, model=None, refusal=lambda env, args: None):
    declared = []
    for param in params.split(", "):
        role, kind, label = param.split()
        declared.append(SimpleNamespace(role=role, type=kind, name=label.rstrip("?"), optional=label.endswith("?")))
    KERNELS[name] = SimpleNamespace(name=name, params=declared, model=model, refusal=refusal)


def needs_a2(env, args):
    half = next(iter(args.values())).dtype == torch.float16
    return f"{env.soc} lacks float16 here" if half and env.family != "A2" else None


def remember(env, **args):
    seen.update(args, env=env, autocast=torch.is_autocast_enabled("cpu"))
    return {}


def unary(name, function):
    declare(f"aclnn{name}", "in Tensor x, out Tensor y", lambda env, x, y: {"y": function(x)}, needs_a2)
    declare(name, "in Tensor x, out Tensor y", lambda env, x, y: {"y": function(x)}, needs_a2)


unary("Neg", torch.neg)
unary("Sin", lambda x: 1 / 0)
unary("Cos", lambda x: x.t())
unary("Sqrt", lambda x: x.double().sqrt().unsqueeze(0))
unary("Reciprocal", lambda x: None)
declare("aclnnRsqrt", "in Tensor x, out Tensor y")
declare("Rsqrt", "in Tensor x, out Tensor y")
declare("aclnnInplaceCopy", "inout Tensor self, in Tensor src", lambda env, self, src: {"self": src})
declare("aclnnNpuFormatCast", "in Tensor x, out Tensor y", lambda env, x, y: {"y": x})
declare("Identity", "in Tensor x, out Tensor y", lambda env, x, y: {"y": x})
declare("aclnnMul", "in Tensor a, in Tensor b, out Tensor y", lambda env, a, b, y: {"y": a * b})
declare("aclnnMuls", "in Tensor x, in Scalar factor, out Tensor y", lambda env, x, factor, y: {"y": x * factor})
declare("aclnnCast", "in Tensor x, in dtype dtype, out Tensor y", remember)
declare("Cast", "in Tensor x, out Tensor y, in bool dst_type", remember)
declare("Pack", "in Tensor[] x, out Tensor y, in int64_t N", remember)
declare("ConcatD", "in Tensor[] x, out Tensor y, in int64_t N, in int64_t concat_dim, in float scale?", remember)
declare("aclnnOneDouble", "in double value", remember)
declare("aclnnOneTensor", "in Tensor x", remember)
declare(
    "aclnnEveryType",
    "in bool flag, in int8_t i8, in uint8_t u8, in float single, in int32_t i32, in uint32_t u32, in int64_t i64, "
    + "".join(f"in double d{index}, " for index in range(9))
    + "in uint64_t u64, in char* text, in int[] ints, in float[] floats, in bool[] bools, in dtype dtype, "
    "in Scalar[] scalars, in float last, out Tensor absent?",
    remember,
)
