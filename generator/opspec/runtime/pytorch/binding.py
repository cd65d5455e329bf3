"""Gives the package's ops in `torch.ops` the extension's binding, which takes their arguments quicker than torch's."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.jit._builtins

from .twins import NUMBER_TWINS


def bind(library: ctypes.PyDLL, overloads: Iterable[Any]) -> None:
    """The objects in `torch.ops` stay the same, so `torch.compile` and the other tracers know them as before."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(ctypes.c_char_p), ctypes.py_object)
    make_function = prototype(("opspec_bind", library))

    def replace_function(op: Any, choices: Sequence[Any]) -> None:
        op._op = make_function(c_strings(choice.name() for choice in choices), op._op)

    packets = {}
    for overload in overloads:
        replace_function(overload, [overload, *NUMBER_TWINS.get(overload, ())])
        packets[overload.overloadpacket] = None
    for packet in packets:
        replace_function(packet, [getattr(packet, name) for name in packet.overloads()])
        # TorchScript knows an op by its function.
        torch.jit._builtins._register_builtin(packet._op, packet._qualified_op_name)  # type: ignore[no-untyped-call]


def c_strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    """A null-terminated list, as the library takes names."""
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded, None)
