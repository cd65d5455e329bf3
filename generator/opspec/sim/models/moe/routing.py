"""Sorting tokens by expert before the experts run, and combining their results afterwards."""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.groups import write_rows
from opspec.sim.models.quant.formats import affine, encode, quantise_rows
from opspec.sim.models.quant.mx import MxRule, quantise_mx
from opspec.sim.models.versions import Results, versions


class Quant(IntEnum):
    NONE = -1
    STATIC = 0
    DYNAMIC = 1
    MX_E5M2 = 2
    MX_E4M3 = 3
    HIFLOAT8_CAST = 6
    HIFLOAT8_DYNAMIC = 8
    MX_FLOAT4 = 9
    INT4_DYNAMIC = 13


class Counts(IntEnum):
    TOTALS = 0
    EACH = 1
    PAIRS = 2


@dataclass(frozen=True)
class _Plan:
    """Where each choice of an expert goes. A choice is a position in the flattened [tokens, k]."""

    choices: Tensor  # those that are served, in the order of their experts
    experts: Tensor  # of those, counted from the first that is active
    rows: Tensor  # of those, in the expanded tensor
    counts: Tensor  # of the choices of each active expert, before any is dropped

    @classmethod
    def of(cls, expert_ids: Tensor, first: int, end: int, capacity: int | None) -> "_Plan":
        experts, choices = (expert_ids.flatten().long() - first).sort(stable=True)
        active = (experts >= 0) & (experts < end - first)
        experts, choices = experts[active], choices[active]
        counts, rows = experts.bincount(minlength=end - first), torch.arange(len(choices))
        if capacity is None:
            return cls(choices, experts, rows, counts)
        places = rows - (counts.cumsum(0) - counts)[experts]
        fits = places < capacity
        return cls(choices[fits], experts[fits], (experts * capacity + places)[fits], counts)

    def row_of_each_choice(self, count: int) -> Tensor:
        return torch.full((count,), -1).index_put((self.choices,), self.rows)


@dataclass(frozen=True)
class Routing:
    x: Tensor
    expert_ids: Tensor
    limit: int
    capacity: int
    expert_count: int
    pads: int
    expanded: Tensor
    row_index: Tensor
    scale: Tensor | None = None
    offset: Tensor | None = None
    quant: int = Quant.NONE
    active: list[int] | None = None
    index_scatters: int = 0
    counts: Tensor | None = None
    count_kind: int = Counts.TOTALS
    wants_counts: bool = False
    wants_all_counts: bool = False
    expanded_scale: Tensor | None = None

    def expand(self) -> _Plan:
        """Writes the expanded tokens, their scales and the index."""
        everyone = self.expert_count if self.expert_count > 0 else int(self.expert_ids.max()) + 1
        first, end = self.active or (0, everyone)
        plan = _Plan.of(self.expert_ids, first, end, self.capacity if self.pads else None)
        if self.index_scatters:
            write_rows(self.row_index, plan.choices)
        else:
            self.row_index.copy_(plan.row_of_each_choice(self.expert_ids.numel()))
        served = slice(self.limit if self.limit > 0 and not self.pads else None)
        tokens = plan.choices[served] // (self.expert_ids.numel() // len(self.x))
        results = self._quantised(tokens, plan.experts[served])
        for out, values in zip((self.expanded, self.expanded_scale), results, strict=True):
            if out is not None and values is not None and self.pads:
                out.zero_().view(-1, *values.shape[1:])[plan.rows] = values.to(out.dtype)
            elif out is not None and values is not None:
                write_rows(out, values)
        return plan

    def _quantised(self, tokens: Tensor, experts: Tensor) -> tuple[Tensor, Tensor | None]:
        rows, scale = self.x.index_select(0, tokens), self.scale
        if self.quant == Quant.NONE:
            return rows, None if scale is None else scale.index_select(0, tokens)
        if self.quant == Quant.STATIC and scale is not None and self.offset is not None:
            return encode(rows.half() * scale.half() + self.offset.half(), self.expanded), None
        if self.quant == Quant.HIFLOAT8_CAST:
            return encode(rows, self.expanded), None
        if self.quant in (Quant.DYNAMIC, Quant.INT4_DYNAMIC, Quant.HIFLOAT8_DYNAMIC):
            if scale is not None and scale.ndim == 2 and len(scale) > 1:
                scale = scale[experts]
            return quantise_rows(affine(rows.float(), scale), self.expanded)
        if self.quant in (Quant.MX_E5M2, Quant.MX_E4M3, Quant.MX_FLOAT4) and self.expanded_scale is not None:
            return quantise_mx(rows, self.expanded, self.expanded_scale, MxRule())
        raise Unmodelled(f"quant_mode {self.quant} with these arguments")


_SIZES = "limit capacity expert_count pads"


@versions(
    {
        "aclnnMoeInitRoutingV3": f"x expert_ids scale offset {_SIZES} count_kind wants_counts quant active"
        " index_scatters expanded row_index counts expanded_scale"
    },
    record=Routing,
)
def init_routing_v3(call: Routing) -> None:
    counts = call.expand().counts
    if not call.wants_counts or call.counts is None:
        return
    if Counts(call.count_kind) == Counts.PAIRS:
        chosen = counts.nonzero()[:, 0]
        pairs = torch.stack([chosen + (call.active or [0])[0], counts[chosen]], 1)
        # A pair of zeros ends the list, if there is room.
        write_rows(call.counts, torch.cat([pairs, pairs.new_zeros(1, 2)])[: len(call.counts)])
    else:
        call.counts.copy_(counts if call.count_kind == Counts.EACH or call.pads else counts.cumsum(0))


_V2_OUTPUTS = "expanded row_index counts all_counts"


@versions(
    {
        "aclnnMoeInitRoutingV2": f"x expert_ids {_SIZES} count_kind wants_all_counts {_V2_OUTPUTS}",
        "aclnnMoeInitRoutingQuantV2": f"x expert_ids scale offset {_SIZES} count_kind wants_all_counts quant"
        f" {_V2_OUTPUTS} expanded_scale",
    },
    record=Routing,
)
def init_routing_v2(call: Routing) -> Results:
    """Here the kinds of count are 0 for none, 1 for running totals and 2 for each expert's."""
    counts = call.expand().counts
    if call.pads:
        return {"all_counts": counts if call.wants_all_counts else None}
    return {"counts": (None, counts.cumsum(0), counts)[call.count_kind]}


@versions({"aclnnMoeInitRouting": "x row_ids expert_ids limit expanded row_index experts"})
def init_routing(x: Tensor, row_ids: Tensor, expert_ids: Tensor, limit: int) -> Results:
    experts, order = expert_ids.flatten().sort(stable=True)
    rows = row_ids.flatten()[order].long()
    expanded = x[rows[: limit * expert_ids.shape[1]] % max(len(x), 1)]
    return {"expanded": expanded, "row_index": rows.argsort(), "experts": experts}


@model("aclnnMoeComputeExpertTokens")
def expert_ends(sorted_experts: Tensor, count: int, out: Tensor) -> Tensor:
    return torch.searchsorted(sorted_experts.contiguous(), torch.arange(count), right=True)


@versions(
    {"aclnnMoeReRouting": "tokens counts scales count_kind index_scatters sorted sorted_scales index expert_counts"}
)
def re_routing(
    tokens: Tensor, counts: Tensor, count_kind: int, index_scatters: int, scales: Tensor | None = None
) -> Results:
    """From the order of rank and then expert to that of expert and then rank."""
    ranks, experts = counts.shape
    order = torch.arange(experts).repeat(ranks).repeat_interleave(counts.flatten()).argsort(stable=True)
    return {
        "sorted": tokens.index_select(0, order),
        "sorted_scales": None if scales is None else scales.index_select(0, order),
        "index": order.argsort() if index_scatters else order,
        "expert_counts": counts.sum(0) if count_kind == Counts.EACH else counts.sum(0).cumsum(0),
    }


def rows_at(rows: Tensor, index: Tensor) -> Tensor:
    """In float32, with zeros for a token that was dropped, whose index is -1 or past the end."""
    padded = torch.cat([rows.float(), torch.zeros(1, rows.shape[1])])
    return padded[index.long().clamp(max=len(rows))]


_COMBINED = "skip1 skip2 bias weights"


@versions(
    {
        "aclnnMoeFinalizeRouting": f"expanded {_COMBINED} row_index experts out",
        "aclnnMoeFinalizeRoutingV2": f"expanded row_index {_COMBINED} experts mode out",
        "aclnnMoeFinalizeRoutingV4": f"expanded row_index {_COMBINED} experts !x !alpha1 !alpha2 !v mode !zero_experts"
        " !copy_experts !constant_experts _k out",
    }
)
def finalize_routing(
    expanded: Tensor,
    row_index: Tensor,
    out: Tensor,
    skip1: Tensor | None = None,
    skip2: Tensor | None = None,
    bias: Tensor | None = None,
    weights: Tensor | None = None,
    experts: Tensor | None = None,
    mode: int = 0,
) -> Results:
    """In modes 0 and 1 the index has all tokens' first choices first. In 2 and 3 it goes token by token."""
    if out.numel() == 0:
        return {}
    index = row_index.reshape(-1, len(out)).T if mode < 2 else row_index.reshape(len(out), -1)
    rows = rows_at(expanded.flatten(0, -2), index)
    if bias is not None and experts is not None:
        rows += bias[experts.long()]
    combined = affine(rows, None if weights is None else weights[..., None]).sum(1)
    return {"out": affine(affine(combined, None, skip1), None, skip2)}
