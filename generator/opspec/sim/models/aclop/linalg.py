"""Matrix products, factorizations and distances."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model, same
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import promoted, wide


def _matrix_product(x1: Tensor, x2: Tensor, bias: Tensor | None, transpose_x1: bool, transpose_x2: bool) -> Tensor:
    x1, x2 = promoted(x1, x2)
    if x1.dtype == torch.int8:
        x1, x2 = x1.int(), x2.int()
    product = (x1.mT if transpose_x1 else x1) @ (x2.mT if transpose_x2 else x2)
    return product if bias is None else product + bias


@model("MatMul", "MatMulV2")
def matmul(
    x1: Tensor, x2: Tensor, bias: Tensor | None, y: Out, *, transpose_x1: bool, transpose_x2: bool, offset_x: int = 0
) -> Tensor:
    if offset_x:
        raise Unmodelled("`offset_x`")
    return _matrix_product(x1, x2, bias, transpose_x1, transpose_x2)


@model("BatchMatMul")
def batch_matmul(
    x1: Tensor, x2: Tensor, addend: Tensor | None, y: Out, *, adj_x1: bool, adj_x2: bool, bias: int = 0
) -> Tensor:
    """One adapter gives an attribute `bias`, which CANN does not know."""
    return _matrix_product(x1, x2, addend, adj_x1, adj_x2)


same("Dot", lambda x1, x2: torch.dot(*promoted(x1, x2)))
same("Trace", lambda x: x.diagonal().sum())
same("LogMatrixDeterminant", torch.ops.aten.linalg_slogdet.default)


@model("Cross")
def cross(x1: Tensor, x2: Tensor, y: Out, *, dim: int) -> Tensor:
    return torch.cross(wide(x1), wide(x2), dim)


@model("MatrixInverse")
def inverse(x: Tensor, y: Out, *, adjoint: bool) -> Tensor:
    return wide(x.mH if adjoint else x).inverse()


@model("Svd")
def singular_values(x: Tensor, s: Out, u: Out, v: Out, *, compute_uv: bool, full_matrices: bool) -> Results:
    left, values, right = wide(x).svd(some=not full_matrices)
    return (values, left, right) if compute_uv else (values, None, None)


@model("Qr")
def qr(x: Tensor, q: Out, r: Out, *, full_matrices: bool) -> Results:
    return tuple(torch.linalg.qr(wide(x), "complete" if full_matrices else "reduced"))


@model("MatrixTriangularSolve")
def solve_triangular(matrix: Tensor, sides: Tensor, y: Out, *, lower: bool, adjoint: bool) -> Results:
    return (torch.linalg.solve_triangular(matrix.mH if adjoint else matrix, sides, upper=lower == adjoint),)


@model("Renorm")
def shrinking_factors(x: Tensor, y: Out, *, p: float, maxnorm: float, dim: int) -> None:
    """What each slice must be multiplied by, for its norm not to exceed `maxnorm`. `y` may have room to spare."""
    norms = torch.linalg.vector_norm(wide(x).movedim(dim, 0).reshape(x.shape[dim], -1), p, 1)
    y.view(-1)[: len(norms)] = torch.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)


def _order(p: float) -> float:
    return math.inf if p == -1 else p


@model("Pdist")
def distances_within(x: Tensor, y: Out, *, p: float) -> Tensor:
    return torch.pdist(wide(x), p)


@model("Cdist")
def distances(x1: Tensor, x2: Tensor, y: Out, *, p: float) -> Results:
    """Both operands come broadcast to [..., points of one, points of the other, coordinates]."""
    return (torch.linalg.vector_norm(wide(x1) - x2, _order(p), -1),)


@model("CdistGrad")
def distances_backward(grad: Tensor, x1: Tensor, x2: Tensor, distances: Tensor, y: Out, *, p: float) -> Tensor:
    differences = wide(x1) - x2
    if p == 0:
        return torch.zeros_like(y)
    if _order(p) == math.inf:
        weights = (differences.abs().to(distances.dtype) == distances).float()
    else:
        weights = (differences.abs() / distances).pow(p - 1).masked_fill((differences == 0) | (distances == 0), 0)
    return (grad * weights * differences.sign()).sum(-2)
