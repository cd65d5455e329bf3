"""Random fills and samples. Values depend on the seed, the offset and the position, and not on the strides."""

import torch
from torch import Tensor

from opspec.sim.modelling import launch_env, model
from opspec.sim.models.precision import wide
from opspec.sim.models.seeded import stream


def _blank(like: Tensor) -> Tensor:
    """A contiguous tensor to draw real numbers into."""
    return torch.empty(like.shape, dtype=like.dtype if like.is_floating_point() else torch.float64)


@model("aclnnInplaceUniform")
def uniform(self: Tensor, low: float, high: float, seed: int, offset: int) -> Tensor:
    return _blank(self).uniform_(low, high, generator=stream(seed, offset))


@model("aclnnNormalFloatFloat", "aclnnNormalFloatTensor", "aclnnNormalTensorFloat", "aclnnNormalTensorTensor")
def normal(mean: Tensor | float, std: Tensor | float, seed: int, offset: int, out: Tensor) -> Tensor:
    dtype = torch.float64 if out.dtype == torch.float64 else torch.float32
    return torch.randn(out.shape, dtype=dtype, generator=stream(seed, offset)).mul_(std).add_(mean)


@model("aclnnInplaceNormal")
def normal_in_place(self: Tensor, mean: float, std: float, seed: int, offset: int) -> Tensor:
    return normal(mean, std, seed, offset, self)


@model("aclnnSimThreadExponential")
def exponential(self: Tensor, count: int, rate: float, seed: int, offset: int) -> Tensor:
    return _blank(self).exponential_(rate, generator=stream(seed, offset))


@model("aclnnInplaceRandom", differs="Before the 950, a bool is a uniform real number in [from, to), rounded.")
def integers(self: Tensor, low: int, high: int, seed: int, offset: int) -> Tensor:
    if self.dtype == torch.bool and launch_env().family != "Ascend950":
        return uniform(self, low, high, seed, offset).round()
    return torch.randint(low, high, self.shape, generator=stream(seed, offset))


@model("aclnnInplaceRandomWithoutFromTo")
def any_integers(self: Tensor, seed: int, offset: int) -> Tensor:
    """From 0 to the last of the consecutive integers that the dtype holds."""
    return torch.empty(self.shape, dtype=self.dtype).random_(generator=stream(seed, offset))


@model("aclnnInplaceBernoulli", "aclnnInplaceBernoulliTensor")
def bernoulli(self: Tensor, probability: Tensor | float, seed: int, offset: int) -> Tensor:
    return torch.rand(self.shape, dtype=torch.float32, generator=stream(seed, offset)) < probability


@model("aclnnRandperm")
def randperm(n: int, seed: int, offset: int, out: Tensor) -> Tensor:
    return torch.randperm(n, generator=stream(seed, offset))


@model("aclnnMultinomial")
def multinomial(self: Tensor, samples: int, replacement: bool, seed: int, offset: int, out: Tensor) -> Tensor:
    return torch.multinomial(wide(self).contiguous(), samples, replacement, generator=stream(seed, offset))
