"""How many threads compute a launch.

A second thread gains nothing on a small launch. It takes a core from the program that is making the next ones, and on
a busy machine each wait for it may last a whole time slice.
"""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor

_GRAIN = 1 << 15  # the elements below which ATen does not share out a loop


def is_large(args: Sequence[object]) -> bool:
    return any(
        is_large(arg) if isinstance(arg, list) else isinstance(arg, Tensor) and arg.numel() >= _GRAIN for arg in args
    )


class Team:
    """The OpenMP threads of the thread that makes it. `torch.set_num_threads` would change other threads' too."""

    def __init__(self) -> None:
        self._resize = ctypes.CDLL(torch._C.__file__).omp_set_num_threads
        self._full_size = torch.get_num_threads()
        self._is_full = True

    def fit(self, large: bool) -> None:
        if large != self._is_full:
            self._resize(self._full_size if large else 1)
            self._is_full = large
