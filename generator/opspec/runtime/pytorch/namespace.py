"""Where in `torch.ops` the package's ops are defined. Other libraries may define ops in the same namespace."""

import ctypes
import functools
import os
import re
import types
from collections.abc import Sequence
from typing import Any

import torch

from .. import settings

PACKAGE, _, _ = __name__.partition(".")
DEFINED: set[str] = set()  # the package's own overloads, such as `npu_ops::add.Tensor`
TORCH_OPS = types.SimpleNamespace()  # its ops as `torch.ops` has them, whichever namespace each is in

# It lets one process hold both these ops and the hand-written ones that they are to replace.
_CHOSEN_NAMESPACE = os.environ.get(f"{PACKAGE.upper()}_NAMESPACE")
_PLACE = re.compile(r"registered at (.+?:\d+)")
_GENERATED_BY = re.compile(r"the import of the generated package (\w+)")
# A library that loads later and defines one of these ops fails inside torch, whose error quotes where ours was defined.
_OUR_PLACE = (
    f"the import of the generated package {PACKAGE}. Delete the op's hand-written `def` and `impl` lines, or else"
    f" leave it out of `moved` in [tool.opspec]. See {__file__}"
)


class Namespace:
    """A fragment of one, since a namespace can have only one `TORCH_LIBRARY`, and that is for hand-written ops."""

    def __init__(self, name: str) -> None:
        library_class: Any = torch.library.Library  # which has no annotations
        self.name = name
        self.library = library_class(name, "FRAGMENT")  # for kernels
        self._schemas = library_class(name, "FRAGMENT")
        self._schemas.m = torch._C._dispatch_library("FRAGMENT", name, "", _OUR_PLACE, 1)
        # It is never freed. torch aborts as it removes an op of which two overloads have the same parameters.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._schemas.m))

    def define(self, schema: str, tags: Sequence[torch.Tag] = ()) -> str:
        """Gives the name of the overload that it defines, without the namespace."""
        name, _, _ = schema.partition("(")
        qualified = f"{self.name}::{name}"
        # A kernel counts even without a schema: it would replace one of the package's, or be replaced, with no error.
        if registered := torch._C._dispatch_dump(qualified):
            # Not an ImportError, which packages catch in order to go on without their extension.
            raise RuntimeError(f"{PACKAGE} cannot define {qualified}: {_clash(name, registered)}")
        self._schemas.define(schema, tags=tags)
        DEFINED.add(qualified)
        op, _, _ = name.partition(".")
        setattr(TORCH_OPS, op, getattr(getattr(torch.ops, self.name), op))
        return name


_open = functools.cache(Namespace)


def namespace_of(name: str) -> Namespace:
    """For the op or the overload with this name. One that has not moved stays out of the hand-written ops' way."""
    has_moved = settings.MOVED is None or name.partition(".")[0] in settings.MOVED
    return _open(_CHOSEN_NAMESPACE or (settings.NAMESPACE if has_moved else PACKAGE))


def companion_name(name: str, suffix: str) -> str:
    """Of an op that serves the one with this name, as the extension looks for it: `add__gradients.Tensor`."""
    op, dot, overload = name.partition(".")
    return f"{op}{suffix}{dot}{overload}"


def _clash(name: str, registered: str) -> str:
    """`registered` is the dispatcher's account of the op."""
    if other := _GENERATED_BY.search(registered):
        return f"the package {other[1]} has defined it. Delete its spec from one project, and run `opspec generate`."
    places = " and at ".join(dict.fromkeys(_PLACE.findall(registered)))
    return (
        f"it is already registered at {places}. To use the generated op, delete the `def` and `impl` lines of {name}"
        " there, and build that library again. To keep the hand-written op, list only the others in `moved` under"
        " [tool.opspec], and run `opspec generate`."
    )
