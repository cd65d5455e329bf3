"""Schemas for the hand-written ops that exercise the extension's support layer."""

import torch

from .runtime.pytorch import native
from .runtime.pytorch.namespace import namespace_of

RARE = (
    "(Tensor[] a, Tensor?[] b, Tensor[]? c, Scalar? d, Scalar[] e, float[]? f, int[]? g, SymInt[]? h, SymInt? i,"
    " str? j, ScalarType? k, Device? l, MemoryFormat? m, Generator? n, bool[2] o) -> Tensor[]"
)
namespace = namespace_of("abs")
library = namespace.library
for schema in (
    "abs(Tensor self) -> Tensor",
    "abs.aclnn(Tensor self) -> Tensor",
    "abs.aclop(Tensor self) -> Tensor",
    "abs.any_format(Tensor self) -> Tensor",
    "_abs_out(Tensor self, Tensor(a!) out) -> ()",
    "probe(Tensor x, Tensor? maybe, Tensor[] many, Scalar scalar, SymInt[] sizes, int[]? axes, bool[2] mask,"
    " str mode, ScalarType? dtype, float eps, int? wrap_as) -> (Tensor, Tensor, int)",
    "answer(Tensor x) -> int",
    "soc(Tensor x) -> int",
    "cann_at_least(Tensor x, str version) -> bool",
    "has_kernel(Tensor x, str name) -> bool",
    "conv_math(Tensor x) -> int",
    "round_trip(Tensor x, int dtype) -> int",
    "to_device(Tensor scalar, Tensor like) -> Tensor",
    "pick(Tensor x, SymInt index, SymInt[] sizes) -> int",
    "borrow(Tensor x, str name) -> Tensor",
    f"forward{RARE}",
    f"receive{RARE}",
    "unbuilt(Tensor x) -> Tensor",
):
    namespace.define(schema)
library.impl("abs", torch.abs, "CPU")
library.impl("unbuilt", torch.abs, "CPU")
torch.library.register_autograd(f"{__name__}::abs", lambda ctx, grad: grad, lib=library)
native.load(__name__)
