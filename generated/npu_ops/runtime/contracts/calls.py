"""Calls as text, such as `x=f16[2, 3], gamma=grad(f32[3]), mode="half"`. Reading one runs nothing."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from ...target.dtypes import DTYPES, Category, find_code, find_dtype
from ...target.layouts import LAYOUTS, MEMORY_FORMATS
from ..backports import assert_never
from .call_syntax import WrittenCall
from .placement import Arrangement
from .sample import Sample as Sample
from .sample import number_sample
from .sample import samples as samples
from .schema_types import BaseType
from .signature import REQUIRED, Argument, Input, Signature, Value
from .tensor import Number, Tensor

GENERATOR = "generator"  # stands for any generator that is not the default one
# The values that a call writes as bare words, and that contracts take as strings.
WORDS: dict[BaseType, Collection[str]] = {
    BaseType.GENERATOR: (GENERATOR,),
    BaseType.MEMORY_FORMAT: MEMORY_FORMATS,
    BaseType.LAYOUT: LAYOUTS,
    BaseType.DEVICE: ("npu", "cpu"),
}
_MARKS = ("grad", "nz", "cpu", "values", *Arrangement)  # what a tensor can be wrapped in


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
        is_word = each.type.base == BaseType.SCALAR_TYPE or each.type.base in WORDS
        parts.append(f"{each.name}={argument if is_word else _text(argument)}")
    return ", ".join(parts)


def conform(declared: Input, given: object) -> Argument:
    """The value as contracts take it for this input, or a `ValueError`."""
    wanted = declared.type

    def mismatch() -> ValueError:
        message = f"`{declared.name}` is of type {wanted}, so it cannot be {_text(given)}"
        if wanted.base in WORDS:
            message += f"; write {' or '.join(WORDS[wanted.base])}"
        return ValueError(message)

    def conform_item(item: object) -> Value:
        if item is None and wanted.optional_items:
            return None
        if declared.takes_number and isinstance(item, Number):
            return number_sample(item)
        value = _as_base_type(wanted.base, item)
        if value is None:
            raise mismatch()
        return _on_its_device(declared, value) if isinstance(value, Sample) else value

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


def _on_its_device(declared: Input, tensor: Sample) -> Sample:
    if declared.on_host:
        return tensor.changed(on_host=True, is_cpu_scalar=not tensor.shape)
    if tensor.on_host:
        raise ValueError(
            f"`{declared.name}` is not `on_host`, and a CPU scalar has no axes: cpu(f32[]) or cpu(f32[], 2.5)"
        )
    return tensor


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
        case BaseType.GENERATOR | BaseType.MEMORY_FORMAT | BaseType.LAYOUT | BaseType.DEVICE:
            word = item.removeprefix("torch.") if isinstance(item, str) else None
            return word if word in WORDS[base] else None
        case _:
            assert_never(base)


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
    if declared.type.base in WORDS and isinstance(node, ast.Name | ast.Attribute):
        return conform(declared, ast.unparse(node))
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
        return _on_cpu(tensor, rest)
    if mark == "values":
        if not isinstance(tensor, Sample) or len(rest) != 1:
            raise ValueError("`values(...)` takes a tensor and its elements, as in values(int64[3], [2, 5, 8])")
        return _with_elements(tensor, rest[0])
    if not isinstance(tensor, Sample) or rest:
        raise ValueError(f"`{mark}(...)` takes one tensor, as in {mark}(f32[2, 3])")
    if mark == "grad":
        return tensor.changed(requires_grad=True)
    if mark == "nz":
        return tensor.changed(format="NZ")
    return tensor.changed(layout=Arrangement(mark))


def _on_cpu(tensor: object, values: list[object]) -> Sample:
    if not isinstance(tensor, Sample) or len(values) > 1:
        raise ValueError("`cpu(...)` takes one tensor, as in cpu(f32[])")
    if tensor.shape:
        return (_with_elements(tensor, values[0]) if values else tensor).changed(on_host=True)
    if not all(isinstance(value, Number) for value in values):
        raise ValueError("a CPU scalar has no axes, and may have a number as its value: cpu(f32[]) or cpu(f32[], 2.5)")
    return tensor.changed(is_cpu_scalar=True, value=values[0] if values else None)


def _with_elements(tensor: Sample, given: object) -> Sample:
    """The elements are of the Python type that reading the tensor gives."""
    items = given if isinstance(given, tuple) else (given,)
    numbers = [item for item in items if isinstance(item, Number)]
    if len(numbers) != len(items) or len(items) != tensor.numel():
        raise ValueError(f"{_text(tensor)} needs a flat list of {tensor.numel()} numbers, but got {_text(given)}")
    category = DTYPES[tensor.dtype].category
    if category == Category.COMPLEX:
        return tensor.changed(value=tuple(map(complex, numbers)))
    allowed = int | float if category == Category.FLOATING else int
    if not all(isinstance(number, allowed) for number in numbers):
        raise ValueError(f"{_text(tensor)} cannot hold {_text(given)}")
    if category == Category.FLOATING:
        return tensor.changed(value=tuple(float(str(number + 0)) for number in numbers))
    return tensor.changed(value=tuple(map(bool, numbers)) if category == Category.BOOL else tuple(numbers))


def _dtype(spelling: str) -> str:
    dtype = find_dtype(spelling)
    if dtype is None:
        raise ValueError(f"`{spelling}` is not a dtype; some are f16, bf16, f32, int32, int64 and bool")
    return dtype


def _text(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_text, value))}]"
    return _tensor_text(value) if isinstance(value, Tensor) else repr(value)


def _tensor_text(tensor: Tensor) -> str:
    if isinstance(tensor, Sample) and tensor.same_as:
        return tensor.same_as
    if tensor.is_number:
        return repr(tensor.value)
    text = f"{tensor.dtype}{list(tensor.shape)}"
    if tensor.is_cpu_scalar or tensor.on_host:
        text = f"cpu({text})" if tensor.value is None else f"cpu({text}, {_text(tensor.value)})"
    elif isinstance(tensor.value, tuple):
        text = f"values({text}, {_text(tensor.value)})"
    if tensor.format == "NZ":
        text = f"nz({text})"
    if isinstance(tensor, Sample) and tensor.layout:
        text = f"{tensor.layout}({text})"
    if tensor.requires_grad:
        text = f"grad({text})"
    return text
