import math

import torch

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randn, table

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def square():
    return randn(2, 3, 3) + 3 * torch.eye(3)


def recomposed(x):
    u, s, vh = torch.linalg.svd(x, full_matrices=False)
    return s, u * s @ vh


test_like_the_cpu = table(
    case("Trace", torch.trace, randn(3, 3)),
    case("LogMatrixDeterminant", lambda x: tuple(torch.slogdet(x)), randn(4, 3, 3), **CLOSE),
    case("Cross", lambda x, y: torch.linalg.cross(x, y, dim=0), randn(3, 2), randn(3, 2)),
    case("MatrixInverse", torch.inverse, square(), **CLOSE),
    case("Svd", recomposed, randn(4, 3), **CLOSE),
    case(
        "MatrixTriangularSolve",
        lambda b, a: torch.triangular_solve(b, a, False, True)[0],
        randn(2, 3, 4),
        square(),
        **CLOSE,
    ),
    case("Renorm", lambda x: x.renorm(3, 1, 1.5), randn(3, 5)),
    case("Cdist", lambda x, y: torch.cdist(x, y, 1.5), randn(2, 3, 4), randn(2, 5, 4)),
    *[
        harness.case(
            "CdistGrad", lambda x, y, p=p: torch.cdist(x, y, p), randn(2, 3, 4), randn(2, 5, 4), grad=True, **CLOSE
        )
        for p in (0, 0.5, 1, 2, math.inf)
    ],
    case("Qr", lambda x: tuple(torch.linalg.qr(x, "complete")), randn(4, 3), **CLOSE),
    case("Pdist", lambda x: torch.pdist(x, 1.5), randn(4, 3)),
)
