"""The ways in which a contract refuses a call, and how their messages show a value."""

from __future__ import annotations

from enum import Enum, auto

_ITEMS_SHOWN = 64  # of a list in a message, as in OpSpecRules.h

# What Python raises where a rule has no value.
RULE_ERRORS = (IndexError, ZeroDivisionError, ValueError, OverflowError)


def text(value: object) -> str:
    """A value as a message shows it, here and in C++."""
    if isinstance(value, float):
        return f"{value:g}"
    if not isinstance(value, tuple):
        return str(value)
    shown = f"[{', '.join(map(text, value[:_ITEMS_SHOWN]))}]"
    if len(value) > _ITEMS_SHOWN:
        return f"{shown} and {len(value) - _ITEMS_SHOWN} more"
    return shown


class ContractError(RuntimeError):
    """The op refuses the call."""

    def __init__(self, *parts: object) -> None:
        super().__init__("".join(map(text, parts)))


class CheckError(ContractError):
    """A check failed. The C++ raises the same message."""


class InputAspect(Enum):
    """What the domain says of one input."""

    SHAPE = auto()
    DTYPE = auto()
    RANGE = auto()


class DomainError(ContractError):
    """The call is outside what the kernels take. The extension raises the same message; op-plugin leaves it to them."""

    def __init__(self, *parts: object, subject: tuple[str, InputAspect] | None = None) -> None:
        """`subject` is the input at fault, where it is not a rule of `where` that fails."""
        super().__init__(*parts)
        self.subject = subject


class RouteError(ContractError):
    """No backend takes the call in this environment."""


class KernelError(ContractError):
    """A kernel refuses its arguments, by its declaration."""


class RuleError(ContractError):
    """A rule has no value for the call: it divides by zero, say, or reads past the end of a list."""

    def __init__(self, op: str, part: str, cause: Exception) -> None:
        super().__init__(f"{op}: {part} cannot be evaluated for this call: {cause}")
        self.cause = cause


class SpecError(Exception):
    """The fault is the spec's and not the call's, as when its steps do not produce the outputs that it declares."""


class WorkError(SpecError):
    """An evaluation is past the limit on steps or time."""
