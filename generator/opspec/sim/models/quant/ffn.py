"""A feed-forward layer, with or without experts, in one kernel."""

from torch import Tensor

from opspec.sim.models.fused.activations import activate, halves
from opspec.sim.models.groups import GroupList, group_slices
from opspec.sim.models.quant.formats import affine, encode
from opspec.sim.models.quant.products import Stored, dequantised_weight, scaled_product
from opspec.sim.models.versions import versions

_GATES = {"geglu": "gelu_tanh", "swiglu": "silu", "reglu": "relu"}


@versions(
    {
        "aclnnFFNV2": "x weight1 weight2 tokens bias1 bias2 scale offset deq_scale1 deq_scale2 antiquant_scale1"
        " antiquant_scale2 antiquant_offset1 antiquant_offset2 activation _inner_precise tokens_are_ends y"
    }
)
def ffn(
    x: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    activation: str,
    tokens_are_ends: bool,
    y: Tensor,
    tokens: list[int] | None = None,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    deq_scale1: Tensor | None = None,
    deq_scale2: Tensor | None = None,
    antiquant_scale1: Tensor | None = None,
    antiquant_scale2: Tensor | None = None,
    antiquant_offset1: Tensor | None = None,
    antiquant_offset2: Tensor | None = None,
) -> None:
    def part(tensor: Tensor, expert: int) -> Stored:
        return Stored.of(tensor) if tokens is None else Stored.of(tensor)[expert]

    def data(tensor: Tensor | None, expert: int) -> Tensor | None:
        return None if tensor is None else part(tensor, expert).data

    def layer(inputs: Tensor, expert: int, weight: Tensor, *parameters: Tensor | None) -> Tensor:
        bias, deq_scale, antiquant_scale, antiquant_offset = parameters
        matrix = part(weight, expert)
        if deq_scale is not None:
            return scaled_product(inputs, matrix.values(), None, part(deq_scale, expert), data(bias, expert)).float()
        factors = None if antiquant_scale is None else part(antiquant_scale, expert)
        weights = dequantised_weight(matrix, factors, data(antiquant_offset, expert), x.dtype)
        return affine(inputs.float() @ weights, None, data(bias, expert))

    rows_in, rows_out = x.flatten(0, -2), y.view(-1, y.shape[-1])
    kind = GroupList.ENDS if tokens is None or tokens_are_ends else GroupList.SIZES
    for expert, rows in group_slices(tokens or [len(rows_in)], kind, len(rows_in)):
        hidden = layer(rows_in[rows], expert, weight1, bias1, deq_scale1, antiquant_scale1, antiquant_offset1)
        hidden = encode(affine(_activate(hidden, activation.lower()), data(scale, expert), data(offset, expert)), x)
        rows_out[rows] = layer(hidden, expert, weight2, bias2, deq_scale2, antiquant_scale2, antiquant_offset2)


def _activate(x: Tensor, name: str) -> Tensor:
    if name in _GATES:
        gate, linear = halves(x)
        return activate(gate, _GATES[name]) * linear
    return activate(x, "gelu_tanh" if name == "gelu" else name)
