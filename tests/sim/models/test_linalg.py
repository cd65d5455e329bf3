import torch

from tests.sim.models.harness import case, randn, table

TALL = randn(2, 5, 3)
SQUARE = randn(2, 3, 3) + 3 * torch.eye(3)
POINTS = randn(2, 4, 3)


def recomposed(a, full_matrices):
    """Singular vectors are defined up to sign, so their product is compared."""
    u, sigma, vh = torch.linalg.svd(a, full_matrices)
    return u.shape, sigma, u[..., :3] * sigma.unsqueeze(-2) @ vh


def solved(b, a):
    return tuple(torch.triangular_solve(b, a, upper=False, transpose=True, unitriangular=True))


test_like_the_cpu = table(
    case("aclnnLinalgCross", lambda x, y: torch.linalg.cross(x, y, dim=1), SQUARE, randn(1, 3, 3)),
    case(
        "aclnnLinalgCholesky",
        lambda x: [torch.linalg.cholesky(x, upper=u) for u in (False, True)],
        TALL.mT @ TALL,
        soc="950",
    ),
    case("aclnnInverse", torch.inverse, SQUARE),
    case("aclnnSlogdet", lambda x: tuple(torch.slogdet(x)), randn(4, 3, 3)),
    case("aclnnLinalgQr", lambda x: [tuple(torch.linalg.qr(x, mode)) for mode in ("reduced", "complete", "r")], TALL),
    case("aclnnSvd", lambda x: (recomposed(x, True), recomposed(x, False), torch.linalg.svdvals(x)), TALL),
    case("aclnnTriangularSolve", lambda a, b: torch.linalg.solve_triangular(a, b, upper=True), SQUARE, TALL.mT),
    case("aclnnTriangularSolve", solved, TALL.mT, SQUARE[0]),
    case("aclnnPdist", lambda x: [torch.pdist(x, p) for p in (0, 1.5, torch.inf)], TALL[0]),
    case("aclnnCdist aclnnCdistBackward", lambda x, y: torch.cdist(x, y, 3), TALL, POINTS, grad=True),
    case("aclnnCdistBackward", lambda x, y: torch.cdist(x, y, torch.inf), TALL, POINTS[0], grad=True, soc="950"),
)
