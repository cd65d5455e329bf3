"""The combinations of dtypes that a definition lists, as rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opspec.importer.cann.defined_ops import Member
from opspec.spec.model.kernel import CType
from opspec.target.dtypes import DTYPES

_MOST_ROWS = 24  # more would make a rule that nobody reads, so each tensor is then judged alone
_TORCH_NAMES = {dtype.acl: name for name, dtype in DTYPES.items() if dtype.acl != "undefined"}

Row = dict[str, str]  # a dtype for each tensor


@dataclass(frozen=True)
class Combinations:
    """Tensors go by the names that rules have for them, and dtypes by torch's."""

    tensors: Mapping[str, Member]
    allowed: Mapping[str, Sequence[str]]  # without the tensors that may have a dtype which torch lacks
    same_as: Mapping[str, str]  # for those that always have the dtype of an earlier, required tensor
    rows: Sequence[Row]  # of the others, as far as they depend on one another

    def rules(self) -> list[str]:
        rules = []
        for name, dtypes in self.allowed.items():
            if name in self.same_as:
                rules.append(self._test(name, f"== {self.same_as[name]}.dtype"))
            else:
                rules.append(self._test(name, f"== {dtypes[0]}" if len(dtypes) == 1 else f"in [{', '.join(dtypes)}]"))
        return [*rules, *self.joint_rules()]

    def joint_rules(self) -> list[str]:
        if not 1 < len(self.rows) <= _MOST_ROWS:
            return []
        rows = (
            " and ".join(f"({self._test(name, f'== {dtype}')})" for name, dtype in row.items()) for row in self.rows
        )
        return [" or ".join(rows)]

    def _test(self, name: str, comparison: str) -> str:
        tensor = self.tensors[name]
        test = f"{name}.dtype {comparison}"
        if tensor.type is CType.TENSORS:
            test = f"all({name}_item.dtype {comparison} for {name}_item in {name})"
        return f"{name} is None or {test}" if tensor.is_optional else test


def torch_dtypes(member: Member) -> list[str]:
    """Each once, without those that torch lacks."""
    return [_TORCH_NAMES[dtype] for dtype in dict.fromkeys(member.dtypes) if dtype in _TORCH_NAMES]


def combinations(members: Mapping[str, Member]) -> Combinations:
    """An adapter passes a dtype that torch lacks in a tensor of another, so such a tensor is left free."""
    tensors = {name: member for name, member in members.items() if member.is_tensor}
    known = {name: each for name, each in tensors.items() if each.dtypes and set(each.dtypes) <= _TORCH_NAMES.keys()}
    columns = {name: [_TORCH_NAMES[dtype] for dtype in each.dtypes] for name, each in known.items() if each.is_combined}
    if len({len(column) for column in columns.values()}) > 1:
        columns = {}
    allowed = {name: torch_dtypes(member) for name, member in known.items()}
    same_as: dict[str, str] = {}
    models: list[str] = []
    for name, member in known.items():
        for model in models:
            is_alike = name in columns and columns[name] == columns.get(model)
            if is_alike or member.follows == known[model].name:
                same_as.setdefault(name, model)
        if name not in same_as and len(allowed[name]) > 1 and member.type is CType.TENSOR and not member.is_optional:
            models.append(name)
    rows = _dependent_rows({name: column for name, column in columns.items() if name not in same_as})
    return Combinations(tensors, allowed, same_as, rows)


def _dependent_rows(columns: Mapping[str, Sequence[str]]) -> list[Row]:
    """Without the tensors that may have any of their dtypes whatever the others have."""
    kept = dict(columns)
    for name, column in columns.items():
        others = [each for other, each in kept.items() if other != name]
        if len(_distinct([*others, column])) == len(set(column)) * max(len(_distinct(others)), 1):
            del kept[name]
    return [dict(zip(kept, row, strict=True)) for row in _distinct(list(kept.values()))]


def _distinct(columns: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(zip(*columns, strict=True)))
