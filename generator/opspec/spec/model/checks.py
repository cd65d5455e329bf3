"""The checks that a call of an op must pass."""

from __future__ import annotations

from dataclasses import field

from opspec.lang import ir
from opspec.lang.ir import Rule
from opspec.lang.records import record
from opspec.runtime.backports import StrEnum


class CheckOrigin(StrEnum):
    """The part of a spec that a check comes from."""

    VALUES = "values"
    UNSUPPORTED = "unsupported"
    CHECKS = "checks"
    TARGET = "target"  # what a variant asks of the caller's tensors


@record
class KeptAtDefault:
    """An item of `unsupported` that names an input."""

    input: str


@record
class RefusedMode:
    """An item of `unsupported` that has `when` and `message`."""

    when: Rule
    message: ir.Message


@record
class Check:
    """A rule that a call must pass, with the error for one that does not."""

    rule: Rule
    message: ir.Message
    origin: CheckOrigin = CheckOrigin.CHECKS
    has_default_message: bool = field(default=False, compare=False)  # it is an item of `checks` with no `message`
    code: ir.ErrorCode = ir.ErrorCode.PARAM

    @property
    def unsupported(self) -> bool:
        """Whether it refuses a mode that the spec leaves out."""
        return self.origin is CheckOrigin.UNSUPPORTED
