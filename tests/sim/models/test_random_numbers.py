import pytest
import torch

from tests.sim.models.distributions import assert_follows, bernoulli, exponential, integers, normal, uniform, weighted
from tests.sim.models.harness import launches

COUNT = 4000
WEIGHTS = torch.tensor([0.1, 0.0, 0.6, 0.3])


def blank(dtype=torch.float32):
    return torch.empty(COUNT, dtype=dtype, device="npu")


def filled(value):
    return torch.full((COUNT,), value, device="npu")


def draws(kernel, draw, distribution, **device):
    return pytest.param(draw, distribution, marks=launches(kernel, **device), id=kernel)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        draws("aclnnInplaceUniform", lambda: blank().uniform_(-1, 3), uniform(-1, 3)),
        draws("aclnnInplaceNormal", lambda: blank(torch.float16).normal_(2, 3), normal(2, 3)),
        draws("aclnnNormalFloatFloat", lambda: torch.normal(2, 3, (COUNT,), device="npu"), normal(2, 3)),
        draws("aclnnNormalFloatTensor", lambda: torch.normal(2, filled(3.0)), normal(2, 3)),
        draws("aclnnNormalTensorFloat", lambda: torch.normal(filled(2.0), 3), normal(2, 3)),
        draws("aclnnNormalTensorTensor", lambda: torch.normal(filled(2.0), filled(3.0)), normal(2, 3)),
        draws("aclnnSimThreadExponential", lambda: blank().exponential_(4), exponential(4), soc="950"),
        draws("aclnnInplaceRandom", lambda: blank(torch.int32).random_(-2, 3), integers(-2, 3)),
        draws("aclnnInplaceRandom", lambda: blank(torch.bool).random_(), bernoulli(0.5)),
        draws("aclnnInplaceRandomWithoutFromTo", lambda: blank().random_(), uniform(0, 2**24), soc="950"),
        draws("aclnnInplaceBernoulli", lambda: blank().bernoulli_(0.2), bernoulli(0.2)),
        draws("aclnnInplaceBernoulliTensor", lambda: filled(0.2).bernoulli(), bernoulli(0.2)),
        draws("aclnnRandperm", lambda: torch.randperm(COUNT, device="npu")[:500], uniform(0, COUNT)),
        draws(
            "aclnnMultinomial",
            lambda: WEIGHTS.npu().multinomial(COUNT, replacement=True),
            weighted(WEIGHTS.tolist()),
        ),
    ],
)
def test_a_seed_repeats_its_draws_which_follow_the_distribution(draw, distribution):
    torch.manual_seed(1)
    first, second = draw().cpu(), draw().cpu()
    torch.manual_seed(1)
    assert torch.equal(draw().cpu(), first)
    torch.manual_seed(2)
    assert not torch.equal(draw().cpu(), first)
    assert not torch.equal(second, first)
    assert_follows(first, distribution)


@launches("aclnnRandperm aclnnMultinomial")
def test_draws_without_replacement_are_distinct():
    assert sorted(torch.randperm(50, device="npu").tolist()) == list(range(50))
    assert sorted(WEIGHTS.npu().multinomial(3).tolist()) == [0, 2, 3]


@launches("aclnnInplaceNormal")
def test_strides_do_not_change_the_draws():
    torch.manual_seed(1)
    dense = torch.empty(5, 7, device="npu").normal_()
    torch.manual_seed(1)
    assert torch.equal(torch.empty(7, 5, device="npu").t().normal_().cpu(), dense.cpu())
