"""The short-time Fourier transform. torch_npu builds the other transforms from matrix products."""

import torch
from torch import Tensor

from opspec.sim.modelling import model


@model("aclStft")
def stft(
    self: Tensor,
    window: Tensor | None,
    out: Tensor,
    n_fft: int,
    hop_length: int,
    win_length: int,
    normalized: bool,
    onesided: bool,
    return_complex: bool,
) -> Tensor:
    """The caller has padded the signal."""
    if window is None:
        window = self.new_ones(win_length)
    spectrum = torch.stft(
        self,
        n_fft,
        hop_length,
        win_length,
        window,
        False,
        normalized=normalized,
        onesided=onesided,
        return_complex=True,
    )
    return spectrum if return_complex else torch.view_as_real(spectrum)
