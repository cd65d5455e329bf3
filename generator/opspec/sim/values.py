"""Arguments as torch code takes them."""

import json
from functools import cache

from torch import Tensor

from opspec.sim import memory
from opspec.sim.records import ScalarArg, TensorArg
from opspec.sim.requests import SentValue, decode, decode_sizes, typed

_MOST_REMEMBERED = 1 << 13  # of each type


def model_value(sent: SentValue | None, *, aclop: bool = False) -> object:
    if sent is None:
        return None
    if "items" in sent:
        return [model_value(item, aclop=aclop) for item in sent["items"]]
    value = decode(sent)
    if isinstance(value, TensorArg):
        tensor = memory.view(value, sent.get("room", 0), aclop=aclop)
        stored = decode_sizes(sent["storage"]) if "storage" in sent else value.shape
        told = {"acl_dtype": value.dtype, "acl_format": value.format, "acl_storage_shape": stored}
        vars(tensor).update(told, acl_address=value.address)
        return tensor
    if isinstance(value, ScalarArg):
        return value.value
    if sent["kind"] == "dtype":
        return None if value == "undefined" else memory.torch_dtype(str(value))
    return list(value) if isinstance(value, tuple) else value


class ValuesByText(dict[bytes, object]):
    """aclnn arguments of one type. A program's loop passes the same few again and again, addresses and all."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __missing__(self, text: bytes) -> object:
        if len(self) == _MOST_REMEMBERED:
            self.clear()
        value = model_value(typed(json.loads(text.decode()), self._kind))
        # Two empty arguments may look alike, and torch would take one object for an overlap.
        if not _holds_empty_tensor(value):
            self[text] = value
        return value


def _holds_empty_tensor(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_holds_empty_tensor, value))
    return isinstance(value, Tensor) and not value.numel()


@cache
def values_of(kind: str) -> ValuesByText:
    return ValuesByText(kind)
