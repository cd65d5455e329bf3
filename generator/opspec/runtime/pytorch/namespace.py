"""The namespace in `torch.ops` that the package's ops are defined in. Other libraries may define ops there too."""

import os
import re
from collections.abc import Sequence
from typing import Any

import torch

from .. import settings

PACKAGE, _, _ = __name__.partition(".")
# The variable lets one process hold both these ops and the hand-written ones that they are to replace.
NAMESPACE = os.environ.get(f"{PACKAGE.upper()}_NAMESPACE") or settings.NAMESPACE
TORCH_OPS: Any = getattr(torch.ops, NAMESPACE)
DEFINED: set[str] = set()  # the package's own overloads, such as `npu_ops::add.Tensor`

_PLACE = re.compile(r"registered at (.+?:\d+)")
_GENERATED_BY = re.compile(r"the import of the generated package (\w+)")


def open_library() -> Any:
    """A `torch.library.Library`, which has no annotations. Its kernels last only as long as it is kept.

    It is a fragment, since a namespace can have only one `TORCH_LIBRARY`, and that is left for hand-written ops.
    """
    library_class: Any = torch.library.Library
    return library_class(NAMESPACE, "FRAGMENT")


def _open_schemas() -> Any:
    """A library that loads later and defines one of these ops fails inside torch, whose error quotes this place."""
    place = (
        f"the import of the generated package {PACKAGE}. Delete the op's hand-written `def` and `impl` lines, or else"
        f" its spec. See {__file__}"
    )
    library = open_library()
    library.m = torch._C._dispatch_library("FRAGMENT", NAMESPACE, "", place, 1)
    return library


_SCHEMAS = _open_schemas()


def define(schema: str, tags: Sequence[torch.Tag] = ()) -> str:
    """Gives the name of the overload that it defines, without the namespace."""
    name, _, _ = schema.partition("(")
    qualified = f"{NAMESPACE}::{name}"
    # A kernel counts even without a schema: it would replace one of the package's, or be replaced, with no error.
    if registered := torch._C._dispatch_dump(qualified):
        raise ImportError(f"{PACKAGE} cannot define {qualified}: {_clash(name, registered)}")
    _SCHEMAS.define(schema, tags=tags)
    DEFINED.add(qualified)
    return name


def _clash(name: str, registered: str) -> str:
    """`registered` is the dispatcher's account of the op."""
    if other := _GENERATED_BY.search(registered):
        return f"the package {other[1]} has defined it. Delete its spec from one project, and run `opspec generate`."
    places = " and at ".join(dict.fromkeys(_PLACE.findall(registered)))
    return (
        f"it is already registered at {places}. To use the generated op, delete the `def` and `impl` lines of {name}"
        " there, and build that library again. To keep the hand-written op, delete its spec and run `opspec generate`."
    )
