import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.distributions import assert_follows, bernoulli, exponential, integers, normal, uniform
from tests.sim.models.test_random_numbers import COUNT, blank, draws, filled

ON_950 = {"soc": "950", "cann": "9.2.0"}


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        draws("aclnnInplaceUniformTensor", lambda: blank().uniform_(-1, 3), uniform(-1, 3)),
        draws("aclnnInplaceNormalTensor", lambda: blank().normal_(2, 3), normal(2, 3)),
        draws("aclnnInplaceRandomTensor", lambda: blank().random_(-2, 3), integers(-2, 3)),
        draws("aclnnMultinomialTensor", lambda: filled(1.0)[:4].multinomial(COUNT, True), integers(0, 4)),
        draws("aclnnDropoutGenMaskV2Tensor", lambda: F.dropout(filled(0.75), 0.25), bernoulli(0.75)),
        draws("aclnnDropoutV3Tensor", lambda: F.dropout(filled(0.75), 0.25), bernoulli(0.75), **ON_950),
        draws("aclnnInplaceRandomWithoutFromToTensor", lambda: blank().random_(), uniform(0, 2**24), **ON_950),
        draws("aclnnStatelessExponentialTensor", lambda: blank().exponential_(4), exponential(4), **ON_950),
    ],
)
def test_each_replay_draws_what_the_next_eager_call_would(draw, distribution):
    torch.manual_seed(1)
    eager = [draw().cpu() for _ in range(4)]
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        results = draw(), draw()
    torch.manual_seed(1)
    replayed = []
    for _ in range(2):
        graph.replay()
        replayed += [result.cpu() for result in results]
    assert_follows(replayed[-1], distribution)
    torch.testing.assert_close(replayed, eager, rtol=0, atol=0)
