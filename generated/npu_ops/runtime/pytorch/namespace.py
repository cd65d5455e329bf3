"""The namespace in `torch.ops` that the package's ops are defined in."""

from typing import Any, Literal

import torch

NAMESPACE, _, _ = __name__.partition(".")  # the generated package's name


def open_library(kind: Literal["DEF", "FRAGMENT"]) -> Any:
    """A `torch.library.Library`, which has no annotations. Its ops last only as long as it is kept."""
    library_class: Any = torch.library.Library
    return library_class(NAMESPACE, kind)
