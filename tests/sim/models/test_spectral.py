import torch

from tests.sim.models.harness import case, randn, table

SIGNAL = randn(2, 1200)
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def stft(x, window=None, **options):
    return torch.stft(x, 400, 160, window=window, center=False, **options)


test_like_the_cpu = table(
    case("aclStft", lambda x, window: stft(x, window, return_complex=False), SIGNAL, torch.hann_window(400), **CLOSE),
    case("aclStft", lambda x: stft(x, return_complex=True), SIGNAL, **CLOSE),
    case("aclnnMatmul", lambda x: torch.fft.ifft2(torch.fft.fft2(x) * 2), randn(4, 6), **CLOSE),
)
