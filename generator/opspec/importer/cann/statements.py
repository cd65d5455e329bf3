"""What one source says of one kernel. Each reader gives these, and `merge` joins them."""

from collections.abc import Iterable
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
    is_null: bool = False  # a launch always passes null, which fits a pointer of any type
    is_copied_to: bool = False  # the code stores a result in it
    is_running_statistic: bool = False  # of a batch norm: pages call it an input, although a momentum updates it
    dtypes: set[str] = field(default_factory=set)  # for no family in particular
    dtypes_on: dict[str, set[str]] = field(default_factory=dict)  # by family
    lacking: dict[str, set[str]] = field(default_factory=dict)  # by family
    is_open: bool = False  # it may take more dtypes than those that were read
    is_unchecked: bool = False  # the code lists dtypes only for other tensors, or has this one follow another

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
    problem: str = ""  # why it has no slots
    op: str = ""  # whose adapter makes the launch
    has_aclop: bool = False  # the launch's op also has an aclop backend


Column = list[tuple[Origin, Slot]]  # what each source says of one parameter


def from_origin(statements: Iterable[Statement], origin: Origin) -> list[Statement]:
    return [statement for statement in statements if statement.origin is origin]
