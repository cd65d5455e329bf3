"""Runs of rows that share parameters: the tokens of one expert, or of one sequence."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise

import torch
from torch import Tensor


class GroupList(IntEnum):
    """How a list describes the groups."""

    ENDS = 0
    SIZES = 1
    PAIRS = 2  # a group's number, and its size


def slices_to(ends: Iterable[int]) -> list[slice]:
    """An end that falls back, as padding with zeros does, gives an empty group."""
    return [slice(start, end) for start, end in pairwise(accumulate(ends, max, initial=0))]


def group_slices(groups: Tensor | Sequence[int], kind: int, total: int) -> list[tuple[int, slice]]:
    """The number and the rows of each group, among `total` rows."""
    listed = torch.as_tensor(groups)
    if GroupList(kind) == GroupList.PAIRS:
        numbers, ends = listed[:, 0].tolist(), listed[:, 1].cumsum(0).tolist()
    else:
        numbers = list(range(listed.numel()))
        ends = (listed.flatten().cumsum(0) if kind == GroupList.SIZES else listed.flatten()).tolist()
    if max(ends, default=0) > total:
        raise ValueError(f"the groups have {max(ends)} rows, but there are only {total}")
    return list(zip(numbers, slices_to(ends), strict=True))


def group_of_rows(groups: Tensor | None, kind: int, total: int) -> Tensor:
    """The group of each row that has one. Without a list, all rows are in group 0."""
    if groups is None:
        return torch.zeros(total, dtype=torch.int64)
    numbers, runs = zip(*group_slices(groups, kind, total), strict=True)
    return torch.tensor(numbers).repeat_interleave(torch.tensor([run.stop - run.start for run in runs]))


def write_rows(out: Tensor, rows: Tensor) -> None:
    """Writes the first rows of `out`, counted over its leading axes. Rows that no group has stay unwritten."""
    out.view(-1)[: rows.numel()].copy_(rows.flatten())
