"""Copies, casts and fills."""

import torch
from torch import Tensor

from opspec.sim.modelling import Out, model, same

same("aclnnCast", lambda self, dtype: self)
same("aclnnInplaceZero", torch.ops.aten.zero_.default)
same("aclnnInplaceOne", lambda self: self.fill_(1))
same("aclnnInplaceFillScalar", torch.ops.aten.fill_.Scalar)
same("ZerosLike", torch.ops.aten.zeros_like.default)


@model("aclnnInplaceCopy")
def copy(self: Tensor, src: Tensor) -> Tensor:
    return src.expand(self.shape)


@model("Cast")
def cast(x: Tensor, y: Out, *, dst_type: int) -> Tensor:
    return x
