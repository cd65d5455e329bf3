"""What one source says of one kernel. Each reader gives these, and `merge` joins them."""

from dataclasses import dataclass, field

from opspec.diagnostics import Span
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType


@dataclass
class Slot:
    """A parameter. A reader fills it in as it goes, and leaves alone what its source does not say."""

    name: str
    type: CType | None = None
    role: Role | None = None
    nullable: bool = False
    dtypes: set[str] = field(default_factory=set)  # for no family in particular
    dtypes_on: dict[str, set[str]] = field(default_factory=dict)  # by family
    lacking: dict[str, set[str]] = field(default_factory=dict)  # by family
    is_open: bool = False  # it may take more dtypes than those that were read

    @property
    def is_tensor(self) -> bool:
        return self.type in (CType.TENSOR, CType.TENSORS)

    def allow(self, dtypes: set[str], families: tuple[str, ...] = ()) -> None:
        if not families:
            self.dtypes |= dtypes
        for family in families:
            self.dtypes_on.setdefault(family, set()).update(dtypes)

    def deny(self, dtypes: set[str], families: tuple[str, ...]) -> None:
        for family in families:
            self.lacking.setdefault(family, set()).update(dtypes)


@dataclass(frozen=True)
class Statement:
    kernel: str
    origin: Origin
    span: Span
    slots: list[Slot]
    socs: dict[str, bool] = field(default_factory=dict)  # whether it runs, for each family that is mentioned
