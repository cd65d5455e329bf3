"""What Python 3.11 added to the standard library, for Python 3.10 too."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

__all__ = ["Self", "StrEnum", "Unpack", "assert_never", "dataclass_transform", "ignoring_warnings", "parse_toml"]

if sys.version_info >= (3, 11):
    from enum import StrEnum
    from typing import Self, Unpack, assert_never, dataclass_transform
else:
    from enum import Enum

    from typing_extensions import Self, Unpack, assert_never, dataclass_transform

    class StrEnum(str, Enum):
        """Its members print as their values, and `auto()` is the member's name in lower case."""

        _value_: str

        def __str__(self) -> str:
            return self._value_

        @staticmethod
        def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
            return name.lower()


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError` for text that is not TOML. The parser is imported late, since start-up time counts."""
    if sys.version_info >= (3, 11):
        from tomllib import loads
    else:
        from tomli import loads
    table: dict[str, Any] = loads(text)
    return table


@contextlib.contextmanager
def ignoring_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
