"""Calls as text, such as `x=f16[2, 3], gamma=grad(f32[3]), mode="half"`. Reading one runs nothing."""

from __future__ import annotations

import ast
import copy
import functools
import re
from collections.abc import Collection, Sequence
from typing import Any

from ...target.dtypes import find_code, find_dtype
from .contract import REQUIRED, Contract, Input
from .tensor import Number, Tensor

LAYOUTS = ("strided", "transposed")
_STRING_OR_NO_AXES = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<=\w)\s*\[\s*\]""")
_PLAIN_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "Scalar": (bool, int, float, complex),
    "int": (int,),
    "SymInt": (int,),
    "float": (int, float),
    "bool": (bool,),
    "str": (str,),
    "ScalarType": (str,),
}


class Sample(Tensor):
    """A descriptor, with what a test needs besides in order to make the tensor."""

    layout: str | None = None  # one of LAYOUTS, if it is not contiguous
    bounds: tuple[Number | None, Number | None] = (None, None)
    same_as: str | None = None  # the argument that it is, for an out= target
    data: list[Number] | None = None  # its elements in order, where random ones will not do

    def is_contiguous(self) -> bool:
        return self.layout is None

    def changed(self, **changes: Any) -> Sample:
        other = copy.copy(self)
        for name, value in changes.items():
            setattr(other, name, value)
        return other


@functools.cache
def split_type(type: str) -> tuple[str, int | None, bool]:
    """A schema type's item type, its length (0 for any, None if it is no list), and whether it is optional."""
    match = re.match(r"(\w+)(?:\(.*?\))?\??(?:\[(\d*)\])?", type)
    assert match is not None
    return match[1], None if match[2] is None else int(match[2] or 0), type.endswith("?")


def samples(args: Sequence[Any]) -> list[Sample]:
    """The tensors among the arguments, those in lists included."""
    items = (item for arg in args for item in (arg if isinstance(arg, tuple) else (arg,)))
    return [item for item in items if isinstance(item, Sample)]


def conform(input: Input, value: Any) -> Any:
    """The value as contracts take it for this input, or a `ValueError`."""
    kind, length, optional = split_type(input.type)

    def item(given: Any) -> Any:
        allowed = _PLAIN_TYPES.get(kind, ())
        if not isinstance(given, allowed) or (isinstance(given, bool) and bool not in allowed):
            raise ValueError(f"`{input.name}` is of type {input.type}, so it cannot be {_text(value)}")
        if kind == "ScalarType":
            return _dtype(str(given))
        return float(str(given)) if kind == "float" else given

    if value is None and optional:
        return None
    if length is None:
        return item(value)
    if length and kind != "bool" and type(value) is int:
        return (item(value),) * length
    if not isinstance(value, list | tuple) or (kind == "bool" and length and len(value) != length):
        raise ValueError(f"`{input.name}` is of type {input.type}, so it cannot be {_text(value)}")
    return tuple(map(item, value))


def parse_call(contract: Contract, text: str, ignored: Collection[str] = ()) -> list[Any]:
    """Every argument in order, defaults filled in, or a `ValueError` that says what is wrong with the text."""
    call = _parse(text)
    inputs = {input.name: input for input in contract.inputs}
    positional = [input.name for input in contract.inputs if not input.keyword and not input.target]
    if len(call.args) > len(positional):
        raise ValueError(f"{contract.name} takes {len(positional)} positional arguments, but got {len(call.args)}")
    nodes = dict(zip(positional, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg in ignored:
            continue
        if keyword.arg not in inputs:
            raise ValueError(f"{contract.name} has no input named `{keyword.arg or '**'}`; it has {', '.join(inputs)}")
        if keyword.arg in nodes:
            raise ValueError(f"`{keyword.arg}` is given twice")
        nodes[keyword.arg] = keyword.value

    values: dict[str, Any] = {}
    for name, input in inputs.items():
        node = nodes.get(name)
        if node is None:
            if input.default is REQUIRED:
                raise ValueError(f"{contract.name} needs `{name}`, of type {input.type}")
            values[name] = input.default
        elif input.target and isinstance(node, ast.Name) and isinstance(values.get(node.id), Sample):
            values[name] = values[node.id].changed(same_as=node.id)
        elif input.type in ("int", "int?") and (code := _code(node)) is not None:
            values[name] = code
        else:
            values[name] = conform(input, _value(node))
    return list(values.values())


def format_call(contract: Contract, args: Sequence[Any]) -> str:
    """The text that `parse_call` reads as these arguments. Those at their defaults are left out."""
    return ", ".join(
        f"{input.name}={value if input.type.startswith('ScalarType') else _text(value)}"
        for input, value in zip(contract.inputs, args, strict=False)
        if type(value) is not type(input.default) or value != input.default
    )


def _parse(text: str) -> ast.Call:
    source = _STRING_OR_NO_AXES.sub(lambda match: match[1] or "[()]", text)
    try:
        call = ast.parse(f"call(\n{source}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", None) or "it is too deeply nested, or not text"
        raise ValueError(f"cannot read the call ({cause}); write it as `x=f16[2, 3], dim=-1`") from None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError("the call's brackets do not match; write only its arguments, as in `x=f16[2, 3], dim=-1`")
    return call


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Subscript(ast.Name() | ast.Attribute(ast.Name()) as dtype, axes):
            shape = tuple(map(_value, axes.elts if isinstance(axes, ast.Tuple) else [axes]))
            if not all(type(size) is int and 0 <= size < 2**63 for size in shape):
                raise ValueError(f"a tensor's sizes are whole numbers, from 0 up, but got {_text(shape)}")
            return Sample(shape, _dtype(ast.unparse(dtype)))
        case ast.Call(ast.Name(word), [first, *rest], []):
            return _marked(word, _value(first), [_value(item) for item in rest])
        case ast.Name("inf" | "nan" as word):
            return float(word)
        case ast.UnaryOp(ast.USub(), ast.Name("inf")):
            return float("-inf")
        case ast.Name() | ast.Attribute(ast.Name()):
            name = ast.unparse(node)
            if find_dtype(name) is None:
                raise ValueError(f"`{name}` is not a dtype; a string needs quotes")
            return _dtype(name)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        raise ValueError("an argument must be a tensor such as f16[2, 3], a literal or a dtype") from None


def _code(node: ast.expr) -> int | None:
    match node:
        case ast.Name() | ast.Attribute(ast.Name()):
            return find_code(ast.unparse(node))
    return None


def _marked(word: str, tensor: Any, rest: list[Any]) -> Sample:
    marks: dict[str, dict[str, Any]] = {
        "grad": {"requires_grad": True},
        "nz": {"format": "NZ"},
        "cpu": {"is_cpu_scalar": True, "value": rest[0] if rest else None},
        **{layout: {"layout": layout} for layout in LAYOUTS},
    }
    if word not in marks:
        raise ValueError(f"`{word}(...)` is not known; a tensor can be wrapped in {', '.join(marks)}")
    if not isinstance(tensor, Sample) or len(rest) > (word == "cpu"):
        raise ValueError(f"`{word}(...)` takes one tensor, as in {word}(f32[{'' if word == 'cpu' else '2, 3'}])")
    if word == "cpu" and (tensor.shape or not all(isinstance(value, Number) for value in rest)):
        raise ValueError("a CPU scalar has no axes, and may have a number as its value: cpu(f32[]) or cpu(f32[], 2.5)")
    return tensor.changed(**marks[word])


def _dtype(spelling: str) -> str:
    dtype = find_dtype(spelling)
    if dtype is None:
        raise ValueError(f"`{spelling}` is not a dtype; some are f16, bf16, f32, int32, int64 and bool")
    return dtype


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if not isinstance(value, Tensor):
        return repr(value)
    if same_as := getattr(value, "same_as", None):
        return str(same_as)
    text = f"{value.dtype}{list(value.shape)}"
    if value.is_cpu_scalar:
        text = f"cpu({text})" if value.value is None else f"cpu({text}, {value.value!r})"
    for word in (
        "nz" if value.format == "NZ" else None,
        getattr(value, "layout", None),
        value.requires_grad and "grad",
    ):
        text = f"{word}({text})" if word else text
    return text
