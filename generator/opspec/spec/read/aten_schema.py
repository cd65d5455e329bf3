"""A schema in ATen's own table, where all are spelled alike. torchgen has a reader, but is slow to import."""

from __future__ import annotations

import re

from opspec.lang.records import record

# An argument or a result, as in `Tensor(a!)[] out` and `int dim=-1`. A result may have no name.
_DECLARATION = re.compile(r"(?P<base>[\w.]+)(?:\((?P<alias>[^)]*)\))?(?P<rest>\S*) ?(?P<name>\w*)(?:=(?P<default>.+))?")
_TENSOR_OPTIONS = ["dtype", "layout", "device", "pin_memory"]
_OPERATOR = re.compile(r"__i?([^_]+)__")  # as in `__and__` and `__iand__`


@record
class Declaration:
    """An argument or a result."""

    name: str
    type: str  # without the annotation
    default: str | None
    is_alias: bool
    is_write: bool


@record
class AtenSchema:
    """The name is `op.overload`, or `op` if the overload has none."""

    name: str
    positional: tuple[Declaration, ...]
    keywords: tuple[Declaration, ...]  # with the out= tensors, which come last
    returns: tuple[Declaration, ...]

    @staticmethod
    def parse(text: str) -> AtenSchema:
        head, _, returns = text.rpartition(") -> ")
        name, _, arguments = head.partition("(")
        parts = arguments.split(", ") if arguments else []
        star = parts.index("*") if "*" in parts else len(parts)
        if returns.startswith("("):
            returns = returns[1:-1]
        return AtenSchema(
            name=name,
            positional=tuple(map(_declaration, parts[:star])),
            keywords=tuple(map(_declaration, parts[star + 1 :])),
            returns=tuple(map(_declaration, returns.split(", "))) if returns else (),
        )

    @property
    def op(self) -> str:
        return self.name.partition(".")[0]

    @property
    def overload(self) -> str:
        return self.name.partition(".")[2] or "default"

    @property
    def base_name(self) -> str:
        """What the op and its in-place and functional twins are all named after, as ATen's headers are."""
        if match := _OPERATOR.fullmatch(self.op):
            return match[1]
        return self.op.removesuffix("_").removesuffix("_functional")

    @property
    def out(self) -> list[Declaration]:
        return [argument for argument in self.keywords if argument.is_write]

    @property
    def has_tensor_options(self) -> bool:
        """Whether C++ takes four of its keywords as one `TensorOptions`."""
        names = [argument.name for argument in self.keywords]
        return any(names[start : start + len(_TENSOR_OPTIONS)] == _TENSOR_OPTIONS for start in range(len(names)))


def _declaration(text: str) -> Declaration:
    match = _DECLARATION.fullmatch(text)
    if match is None:
        raise ValueError(f"`{text}` is not as ATen's schemas have an argument")
    alias = match["alias"] or ""
    return Declaration(match["name"], match["base"] + match["rest"], match["default"], bool(alias), "!" in alias)
