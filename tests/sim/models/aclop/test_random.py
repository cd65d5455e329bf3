import pytest
import torch
import torch.nn.functional as F

from opspec.sim.models.aclop.random import sample_labels
from tests.sim.models import harness
from tests.sim.models.aclop.jit import launches
from tests.sim.models.harness import randn, torch_npu

COUNT = 20000


@launches("StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessBernoulli StatelessRandperm")
def test_draws_follow_their_distributions_and_their_seed():
    def draw():
        x = torch.empty(COUNT, device="npu")
        return (
            x.uniform_(2, 4).cpu(),
            x.normal_(1, 3).cpu(),
            x.bernoulli_(0.2).cpu(),
            torch.randperm(50, device="npu").cpu(),
        )

    torch.manual_seed(3)
    first, second = draw(), draw()
    torch.manual_seed(3)
    assert all(map(torch.equal, draw(), first))
    assert not any(map(torch.equal, first, second))
    moments = [float(moment) for each in first[:3] for moment in (each.mean(), each.std())]
    assert moments == pytest.approx([3, 2 / 12**0.5, 1, 3, 0.2, 0.4], abs=0.06)
    assert sorted(first[3].tolist()) == list(range(50))


def assert_drops_a_quarter(dropout):
    x = torch.ones(COUNT).npu().requires_grad_()
    y = dropout(x)
    y.sum().backward()
    assert y.cpu().unique().tolist() == pytest.approx([0, 4 / 3])
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(x.grad.cpu(), y.cpu())
    assert not torch.equal(dropout(x).cpu(), y.cpu())


@launches("StatelessDropOutGenMask DropOutDoMask")
def test_dropout_with_a_bit_for_each_element():
    assert_drops_a_quarter(lambda x: F.dropout(x, 0.25))


@harness.launches("DropOutGenMaskV3 DropOutDoMaskV3")
def test_dropout_with_a_byte_for_each_element():
    assert_drops_a_quarter(lambda x: torch_npu.dropout_with_byte_mask(x, 0.25, True))


@harness.launches("AxpyWithSoftmaxAndDropOutDoMask DropoutWithMulsAndSoftmaxGrad")
def test_softmax_with_dropout_uses_the_mask_that_it_returns():
    x, bias, grad = randn(2, 2, 4, 8).requires_grad_(), randn(2, 2, 4, 8), randn(2, 2, 4, 8)
    on_device = x.detach().npu().requires_grad_()
    mask, softmax, y = torch_npu.npu_dropout_with_add_softmax(on_device, bias.npu(), 0.5, 0.25, -1)
    expected = (0.5 * x + bias).softmax(-1)
    torch.testing.assert_close(softmax.cpu(), expected)
    expected = expected * mask.cpu().view(x.shape) / 0.75
    torch.testing.assert_close(y.cpu(), expected)
    torch.testing.assert_close(
        torch.autograd.grad(y, on_device, grad.npu())[0].cpu(), torch.autograd.grad(expected, x, grad)[0]
    )


@harness.launches("RandomChoiceWithMask")
@pytest.mark.parametrize(("count", "found"), [(3, 3), (7, 5)])
def test_a_choice_is_of_distinct_true_elements(count, found):
    x = torch.tensor([[1, 0, 1, 1], [0, 1, 0, 1]], dtype=torch.bool)
    chosen, valid = (each.cpu() for each in torch_npu.npu_random_choice_with_mask(x.npu(), count, 1, 0))
    assert valid.tolist() == [True] * found + [False] * (count - found)
    assert len(chosen[valid].unique(dim=0)) == found
    assert x[tuple(chosen[valid].T)].all()


@harness.launches("SubSample")
def test_a_sample_of_labels_has_its_share_of_positives():
    labels = torch.tensor([1, 0, -1, 0] * 10, dtype=torch.int32)
    sampled = torch_npu.npu_sub_sample(labels.npu(), 12, 0.25).cpu()
    assert [int((sampled == label).sum()) for label in (1, 0, -1)] == [3, 9, 28]
    assert torch.equal(sampled[sampled >= 0], labels[sampled >= 0])


@pytest.mark.parametrize("shape", [(), (4, 2)])
def test_labels_to_sample_must_have_one_axis(shape):
    labels = torch.ones(shape, dtype=torch.int32)
    with pytest.raises(ValueError, match="must have one axis"):
        sample_labels(labels, labels.clone(), batch_size_per_images=2, positive_fraction=0.5)


@launches("MultinomialWithReplacement")
def test_a_multinomial_follows_its_weights():
    draws = torch.tensor([[1.0, 0, 3]]).npu().multinomial(COUNT, replacement=True).cpu()
    assert (draws[0].bincount() / COUNT).tolist() == pytest.approx([0.25, 0, 0.75], abs=0.02)
