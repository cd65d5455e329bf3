"""What is recorded of a launch, and how a trace prints it."""

import json
import math
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache
from typing import TypeAlias


@dataclass(frozen=True)
class TensorArg:
    """A tensor as the kernel sees it. A host constant has its elements, flattened, in `value`, and address 0."""

    address: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    format: str
    value: tuple[complex, ...] | None = None

    def __str__(self) -> str:
        text = f"{self.dtype}{list(self.shape)}"
        if self.value is not None:
            return f"{text} host {list(self.value)}"
        if self.strides != contiguous_strides(self.shape):
            text += f" strides {list(self.strides)}"
        text += f" {self.format} @{self.address:x}"
        if self.offset:
            text += f"+{self.offset}"
        return text


@dataclass(frozen=True)
class ScalarArg:
    """An aclScalar."""

    value: complex
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype}({self.value})"


# Lists are tuples, a null is None, and a dtype is its name.
RecordedValue: TypeAlias = "TensorArg | ScalarArg | bool | int | float | str | tuple[RecordedValue, ...] | None"


@dataclass(frozen=True)
class RecordedLaunch:
    """One kernel call."""

    kernel: str
    args: dict[str, RecordedValue]
    refused: str | None = None
    cached: bool = False  # whether the caller offered it to CANN's cache of executors
    workspace: int = 0  # the address of the one that an aclnn kernel was given

    def __str__(self) -> str:
        args = ", ".join(f"{name}={_text(value)}" for name, value in self.args.items())
        call = f"{self.kernel}({args})"
        return f"{call} refused: {self.refused}" if self.refused else call

    def to_json(self) -> str:
        return json.dumps(_for_json(self))


@lru_cache(maxsize=4096)
def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def _text(value: RecordedValue) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return repr(value) if isinstance(value, str) else str(value)


def _for_json(value: object) -> object:
    if is_dataclass(value):
        return {field.name: _for_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_for_json(item) for item in value]
    # JSON has no spelling for these.
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value
