"""What is recorded of a launch, and how a trace prints it."""

import json
import math
from dataclasses import dataclass, fields, is_dataclass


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
        return f"{text} {self.format} @{self.address:x}" + (f"+{self.offset}" if self.offset else "")


@dataclass(frozen=True)
class ScalarArg:
    """An aclScalar."""

    value: complex
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype}({self.value})"


@dataclass(frozen=True)
class Launch:
    """One kernel call. Lists are tuples, a null is None, and a dtype is its name."""

    kernel: str
    args: dict[str, object]
    refused: str | None = None
    cached: bool = False  # whether the caller offered it to CANN's cache of executors

    def __str__(self) -> str:
        call = f"{self.kernel}({', '.join(f'{name}={_text(value)}' for name, value in self.args.items())})"
        return f"{call} refused: {self.refused}" if self.refused else call

    def to_json(self) -> str:
        return json.dumps(_plain(self))


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return repr(value) if isinstance(value, str) else str(value)


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    # JSON has no spelling for these.
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value
