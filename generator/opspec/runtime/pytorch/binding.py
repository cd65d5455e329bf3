"""Gives the package's ops in `torch.ops` the extension's binding, which takes their arguments quicker than torch's."""

from __future__ import annotations

import ctypes
import inspect
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.jit._builtins


class _QuickPacket(torch._ops.OpOverloadPacket):
    """Calls its function with no Python frame in between, which would be a tenth of a small op's time."""

    __call__ = property(operator.attrgetter("_op"))
    # Dynamo asks for it, and Python 3.10 cannot work it out from a property.
    __signature__ = inspect.signature(lambda *args, **kwargs: None)


def bind(library: ctypes.PyDLL, op_names: Iterable[str]) -> None:
    """Binds the ops named like `npu_ops::add`, and each of their overloads.

    The objects in `torch.ops` stay the same, so `torch.compile` and the other tracers know them as before.
    """
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(ctypes.c_char_p), ctypes.py_object)
    make_function = prototype(("opspec_bind", library))

    def replace_function(op: Any, choices: Sequence[Any]) -> None:
        op._op = make_function(c_strings(choice.name() for choice in choices), op._op)

    for op_name in op_names:
        namespace, _, name = op_name.partition("::")
        packet = getattr(getattr(torch.ops, namespace), name)
        overloads = {each: getattr(packet, each) for each in packet.overloads()}
        for each, overload in overloads.items():
            # twins.py names them so. They take a number where the overload takes a tensor.
            pattern = r"twin\d+" if each == "default" else rf"{each}_twin\d+"
            twins = [twin for twin_name, twin in overloads.items() if re.fullmatch(pattern, twin_name)]
            replace_function(overload, [overload, *twins])
        replace_function(packet, list(overloads.values()))
        if not packet._has_torchbind_op_overload:
            packet.__class__ = _QuickPacket
        # TorchScript knows an op by its function.
        torch.jit._builtins._register_builtin(packet._op, op_name)


def c_strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    """A null-terminated list, as the library takes names."""
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded, None)
