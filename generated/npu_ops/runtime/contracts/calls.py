"""Calls as text, such as `x=f16[2, 3], gamma=grad(f32[3]), mode="half"`. Reading one runs nothing."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Iterable, Sequence

from ...target.dtypes import find_code, find_dtype
from .call_syntax import WrittenCall
from .schema_types import BaseType
from .signature import REQUIRED, Argument, Input, Signature, Value, tensors_among
from .tensor import Number, Tensor

LAYOUTS = ("strided", "transposed")
_MARKS = ("grad", "nz", "cpu", *LAYOUTS)  # what a tensor can be wrapped in


class Sample(Tensor):
    """A descriptor, with what a test needs besides in order to make the tensor."""

    layout: str | None = None  # one of LAYOUTS, if it is not contiguous
    bounds: tuple[Number | None, Number | None] = (None, None)
    same_as: str | None = None  # the argument that it is, for an out= target
    data: list[Number] | None = None  # its elements in order, where random ones will not do

    def is_contiguous(self) -> bool:
        return self.layout is None

    def changed(self, **changes: object) -> Sample:
        other = copy.copy(self)
        for name, value in changes.items():
            setattr(other, name, value)
        return other


def samples(args: Iterable[Argument]) -> list[Sample]:
    """The tensors among the arguments, those in lists included."""
    return [tensor for tensor in tensors_among(args) if isinstance(tensor, Sample)]


def parse_call(signature: Signature, text: str, ignored: Collection[str] = ()) -> list[Argument]:
    """Every argument in order, defaults filled in, or a `CallError` that says what is wrong with the text."""
    call = WrittenCall(text)
    nodes = _nodes_by_input(signature, call, ignored)
    args: dict[str, Argument] = {}
    for each in signature.inputs:
        if each.name in nodes:
            try:
                args[each.name] = _read_argument(each, nodes[each.name], earlier=args)
            except ValueError as error:
                raise call.error(str(error), nodes[each.name]) from None
        elif each.default is REQUIRED:
            raise call.error(f"{signature.name} needs `{each.name}`, of type {each.type}")
        else:
            args[each.name] = each.default
    return list(args.values())


def format_call(signature: Signature, args: Sequence[Argument]) -> str:
    """The text that `parse_call` reads as these arguments. Those at their defaults are left out."""
    parts = []
    for each, argument in zip(signature.inputs, args, strict=False):
        if type(argument) is type(each.default) and argument == each.default:
            continue
        is_dtype = each.type.base == BaseType.SCALAR_TYPE
        parts.append(f"{each.name}={argument if is_dtype else _text(argument)}")
    return ", ".join(parts)


def conform(declared: Input, given: object) -> Argument:
    """The value as contracts take it for this input, or a `ValueError`."""
    wanted = declared.type

    def mismatch() -> ValueError:
        return ValueError(f"`{declared.name}` is of type {wanted}, so it cannot be {_text(given)}")

    def conform_item(item: object) -> Value:
        value = _as_base_type(wanted.base, item)
        if value is None:
            raise mismatch()
        return value

    if given is None and wanted.optional:
        return None
    if not wanted.is_list:
        return conform_item(given)
    is_bool_list = wanted.base == BaseType.BOOL
    if wanted.length and not is_bool_list and type(given) is int:
        return (conform_item(given),) * wanted.length  # as ATen reads `stride=2` for an `int[2]`
    if not isinstance(given, list | tuple) or (is_bool_list and len(given) != wanted.length):
        raise mismatch()
    return tuple(map(conform_item, given))


def _as_base_type(base: BaseType, item: object) -> Value:
    """None if the item is of another type."""
    if isinstance(item, bool):
        return item if base in (BaseType.BOOL, BaseType.SCALAR) else None
    match base:
        case BaseType.TENSOR:
            return item if isinstance(item, Tensor) else None
        case BaseType.SCALAR:
            return item if isinstance(item, int | float | complex) else None
        case BaseType.INT | BaseType.SYM_INT:
            return item if isinstance(item, int) else None
        case BaseType.FLOAT:
            # By way of its text, an int that is too large for a float becomes infinity and does not raise.
            return float(str(item)) if isinstance(item, int | float) else None
        case BaseType.BOOL:
            return None
        case BaseType.STR:
            return item if isinstance(item, str) else None
        case BaseType.SCALAR_TYPE:
            return _dtype(item) if isinstance(item, str) else None


def _nodes_by_input(signature: Signature, call: WrittenCall, ignored: Collection[str]) -> dict[str, ast.expr]:
    names = [each.name for each in signature.inputs]
    positional = [each.name for each in signature.inputs if not each.keyword and not each.target]
    if len(call.args) > len(positional):
        message = f"{signature.name} takes {len(positional)} positional arguments, but got {len(call.args)}"
        raise call.error(message, call.args[len(positional)])
    nodes = dict(zip(positional, call.args, strict=False))
    for keyword in call.keywords:
        name = keyword.arg or "**"
        if name in ignored:
            continue
        if name not in names:
            raise call.error(f"{signature.name} has no input named `{name}`; it has {', '.join(names)}", keyword)
        if name in nodes:
            raise call.error(f"`{name}` is given twice", keyword)
        nodes[name] = keyword.value
    return nodes


def _read_argument(declared: Input, node: ast.expr, earlier: dict[str, Argument]) -> Argument:
    if declared.target and isinstance(node, ast.Name):
        named = earlier.get(node.id)
        if isinstance(named, Sample):
            return named.changed(same_as=node.id)
    if declared.type.base == BaseType.INT and not declared.type.is_list:
        code = _dtype_code(node)
        if code is not None:
            return code
    return conform(declared, _read_value(node))


def _dtype_code(node: ast.expr) -> int | None:
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()):
            return find_code(ast.unparse(node))
    return None


def _read_value(node: ast.expr) -> object:
    """What the text says, whether or not an input can take it."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(map(_read_value, items))
        case ast.Subscript(value=ast.Name() | ast.Attribute(value=ast.Name())):
            return _read_tensor(node)
        case ast.Call(func=ast.Name(id=mark), args=[first, *rest], keywords=[]):
            return _marked(mark, _read_value(first), [_read_value(item) for item in rest])
        case ast.Name(id="inf" | "nan" as word):
            return float(word)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Name(id="inf")):
            return float("-inf")
        case ast.Name() | ast.Attribute(value=ast.Name()):
            name = ast.unparse(node)
            dtype = find_dtype(name)
            if dtype is None:
                raise ValueError(f"`{name}` is not a dtype; a string needs quotes")
            return dtype
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        raise ValueError("an argument must be a tensor such as f16[2, 3], a literal or a dtype") from None


def _read_tensor(node: ast.Subscript) -> Sample:
    axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    given = [_read_value(axis) for axis in axes]
    shape = [size for size in given if type(size) is int and 0 <= size < 2**63]
    if len(shape) != len(given):
        raise ValueError(f"a tensor's sizes are whole numbers, from 0 up, but got {_text(given)}")
    return Sample(shape, _dtype(ast.unparse(node.value)))


def _marked(mark: str, tensor: object, rest: list[object]) -> Sample:
    """The tensor that `mark(tensor, *rest)` describes."""
    if mark not in _MARKS:
        raise ValueError(f"`{mark}(...)` is not known; a tensor can be wrapped in {', '.join(_MARKS)}")
    if mark == "cpu":
        return _cpu_scalar(tensor, rest)
    if not isinstance(tensor, Sample) or rest:
        raise ValueError(f"`{mark}(...)` takes one tensor, as in {mark}(f32[2, 3])")
    if mark == "grad":
        return tensor.changed(requires_grad=True)
    if mark == "nz":
        return tensor.changed(format="NZ")
    return tensor.changed(layout=mark)


def _cpu_scalar(tensor: object, values: list[object]) -> Sample:
    if not isinstance(tensor, Sample) or len(values) > 1:
        raise ValueError("`cpu(...)` takes one tensor, as in cpu(f32[])")
    if tensor.shape or not all(isinstance(value, Number) for value in values):
        raise ValueError("a CPU scalar has no axes, and may have a number as its value: cpu(f32[]) or cpu(f32[], 2.5)")
    return tensor.changed(is_cpu_scalar=True, value=values[0] if values else None)


def _dtype(spelling: str) -> str:
    dtype = find_dtype(spelling)
    if dtype is None:
        raise ValueError(f"`{spelling}` is not a dtype; some are f16, bf16, f32, int32, int64 and bool")
    return dtype


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return _tensor_text(value) if isinstance(value, Tensor) else repr(value)


def _tensor_text(tensor: Tensor) -> str:
    if isinstance(tensor, Sample) and tensor.same_as:
        return tensor.same_as
    text = f"{tensor.dtype}{list(tensor.shape)}"
    if tensor.is_cpu_scalar:
        text = f"cpu({text})" if tensor.value is None else f"cpu({text}, {tensor.value!r})"
    if tensor.format == "NZ":
        text = f"nz({text})"
    if isinstance(tensor, Sample) and tensor.layout:
        text = f"{tensor.layout}({text})"
    if tensor.requires_grad:
        text = f"grad({text})"
    return text
