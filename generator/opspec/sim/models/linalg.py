"""Factorisations, solvers and distances."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model, same
from opspec.sim.models.precision import promoted, wide

aten = torch.ops.aten

_QR_MODES = {0: "reduced", 1: "complete", 2: "r"}
_INFINITE_P = -1  # how aclnnCdistBackward is told of the maximum norm

same("aclnnLinalgCross", lambda self, other, dim: torch.linalg.cross(*promoted(self, other), dim=dim))
same("aclnnLinalgCholesky", lambda self, upper: torch.linalg.cholesky(wide(self), upper=upper))
same("aclnnInverse", lambda self: torch.linalg.inv(wide(self)))
same("aclnnSlogdet", lambda self: torch.linalg.slogdet(wide(self)))
same("aclnnPdist", lambda self, p: torch.pdist(wide(self), p))


@model("aclnnLinalgQr")
def qr(self: Tensor, mode: int, q: Tensor, r: Tensor) -> tuple[Tensor | None, Tensor]:
    if mode not in _QR_MODES:
        raise Unmodelled(f"mode {mode}")
    q, r = torch.linalg.qr(wide(self), _QR_MODES[mode])
    return None if _QR_MODES[mode] == "r" else q, r


@model("aclnnSvd")
def svd(
    self: Tensor, full_matrices: bool, compute_uv: bool, *outputs: Tensor
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    if not compute_uv:
        return torch.linalg.svdvals(wide(self)), None, None
    u, sigma, vh = torch.linalg.svd(wide(self), full_matrices)
    return sigma, u, vh.mT


@model("aclnnTriangularSolve")
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool, transpose: bool, unitriangular: bool, x: Tensor, a_copy: Tensor
) -> tuple[Tensor, Tensor]:
    matrix, b = promoted(a.mT if transpose else a, b)
    x = torch.linalg.solve_triangular(matrix, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, a.expand(*x.shape[:-2], -1, -1)


@model("aclnnCdist")
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int, out: Tensor) -> Tensor:
    x1, x2 = promoted(x1, x2)
    return torch.cdist(x1, x2, p, compute_mode="donot_use_mm_for_euclid_dist")


@model("aclnnCdistBackward")
def cdist_backward(grad: Tensor, x1: Tensor, x2: Tensor, distances: Tensor, p: float, out: Tensor) -> Tensor:
    grad, x1, x2, distances = (tensor.contiguous() for tensor in promoted(grad, x1, x2, distances))
    # ATen's kernel would read past the end of a tensor that is too small.
    batch = torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])  # type: ignore[no-untyped-call]
    pairs = (*batch, x1.shape[-2], x2.shape[-2])
    if grad.shape != pairs or distances.shape != pairs or x1.shape[-1] != x2.shape[-1]:
        raise ValueError("`grad` and the distances must have an item for each pair of rows, and the rows one length")
    if p in (_INFINITE_P, math.inf):
        # The gradient goes to the differences that equal the distance, which rounding it to 16 bits would hide.
        p = math.inf
        distances = torch.cdist(x1, x2, p)
    result: Tensor = aten._cdist_backward(grad, x1, x2, p, distances)
    return result
