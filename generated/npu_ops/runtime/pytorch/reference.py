"""Runs a reference: the wrapper around a spec's mathematics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...target.env import Env
from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.schema_types import BaseType
from ..contracts.signature import Input, Output
from ..contracts.tensor import Tensor
from .device import describe, get_env
from .memory import check_overlap, has_output_layout

Mathematics = Callable[..., Any]
_NARROW = (torch.float16, torch.bfloat16, torch.float32)


def tensors_in(values: Sequence[Any]) -> list[torch.Tensor]:
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else (value,)))
    return [item for item in items if isinstance(item, torch.Tensor)]


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_mapped(item, kind, change) for item in value)
    return change(value) if isinstance(value, kind) else value


def widened(args: Sequence[Any]) -> list[Any]:
    """Floating tensors in one dtype, of at least float32."""
    wide = torch.float64 if any(tensor.dtype == torch.float64 for tensor in tensors_in(args)) else torch.float32
    return [_mapped(arg, torch.Tensor, lambda t: t.to(wide) if t.dtype in _NARROW else t) for arg in args]


def fit(result: Any, shape: Sequence[int], dtype: torch.dtype | str, what: str) -> torch.Tensor:
    """Adds or drops size-1 axes, and casts. Anything more would hide a wrong formula."""
    if not isinstance(result, torch.Tensor):
        raise RuntimeError(f"{what} is {result!r}, but it must be a tensor")
    if result.shape != tuple(shape):
        if [size for size in result.shape if size != 1] != [size for size in shape if size != 1]:
            raise RuntimeError(f"{what} has the shape {list(result.shape)}, but is declared as {list(shape)}")
        result = result.reshape(tuple(shape))
    fitted: torch.Tensor = result.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
    return fitted


def infer_on_cpu(contract: Contract, env: Env, args: Sequence[Any]) -> tuple[Output | None, ...]:
    """As `Contract.infer`, but float64 may stand for another floating dtype, and is then kept."""
    try:
        return contract.infer(env, args)
    except ContractError:
        if not any(isinstance(arg, Tensor) and arg.dtype == "float64" for arg in _flat(args)):
            raise
        for stand_in in ("float32", "float16", "bfloat16"):
            try:
                outputs = contract.infer(env, _with_dtype(args, stand_in))
            except ContractError:
                continue
            return tuple(
                out and out._replace(dtype="float64") if out and out.dtype in (stand_in, "float32") else out
                for out in outputs
            )
        raise


def _flat(args: Sequence[Any]) -> list[Any]:
    return [item for arg in args for item in (arg if isinstance(arg, tuple) else (arg,))]


def _with_dtype(args: Sequence[Any], dtype: str) -> list[Any]:
    return [_mapped(arg, Tensor, lambda t: t.replace(dtype=dtype) if t.dtype == "float64" else t) for arg in args]


def describe_with_values(value: Any) -> Any:
    """A descriptor that can give its tensor's least and greatest value."""
    if not isinstance(value, torch.Tensor):
        return tuple(map(describe_with_values, value)) if isinstance(value, list | tuple) else describe(value)
    described = describe(value)
    if described.is_cpu_scalar:
        described.value = value.item()
    elif value.numel():
        described.value = lambda: (value.min().item(), value.max().item())
    return described


def _private_inputs(contract: Contract, args: Sequence[Any]) -> list[tuple[Input, Any]]:
    """The reference's arguments. Its code may work in place, so it gets the caller's tensor only to mutate it."""
    callers = {id(tensor) for tensor in tensors_in(args)}
    given = []
    for position, (input, arg) in enumerate(zip(contract.inputs, widened(args), strict=False)):
        if input.target:
            continue
        if not input.mutated or (contract.kind == "inplace" and position == 0):
            arg = _mapped(arg, torch.Tensor, lambda tensor: tensor.clone() if id(tensor) in callers else tensor)
        given.append((input, arg))
    return given


def compute(contract: Contract, mathematics: Mathematics, args: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The results as the reference gives them: the outputs, and the mutated inputs' new values, by name."""
    given = _private_inputs(contract, args)
    results = mathematics(*(arg for i, arg in given if not i.keyword), **{i.name: arg for i, arg in given if i.keyword})
    results = results if isinstance(results, tuple) else () if results is None else (results,)
    made = [name for name in contract.output_names if name not in contract.aliases]
    mutated = [input.name for input, _ in given[contract.kind == "inplace" :] if input.mutated]
    return dict(zip(made, results, strict=False)), dict(zip(mutated, results[len(made) :], strict=False))


def run_reference(
    contract: Contract, mathematics: Mathematics | None, args: Sequence[Any]
) -> list[torch.Tensor | None]:
    """The outputs that are not aliases: contiguous, of the declared dtype, and sharing no memory."""
    outputs = infer_on_cpu(contract, get_env(), [describe_with_values(arg) for arg in args])
    check_overlap(contract, args, outputs)
    if mathematics is None:
        raise NotImplementedError(f"{contract.name} has no reference, so it cannot run on CPU tensors")
    values, mutated = compute(contract, mathematics, args)
    taken = {tensor.untyped_storage().data_ptr() for tensor in tensors_in(args)}
    results: list[torch.Tensor | None] = []
    for name, output in zip(contract.output_names, outputs, strict=True):
        if name in contract.aliases:
            continue
        if output is None:
            results.append(None)
            continue
        if not output.written and (values[name] is None or output.shape in ((), (0,))):
            values[name] = torch.zeros(output.shape)
        result = fit(values[name], output.shape, output.dtype, f"{name} from the reference of {contract.name}")
        if not has_output_layout(result) or result.untyped_storage().data_ptr() in taken:
            result = result.clone(memory_format=torch.contiguous_format)
        taken.add(result.untyped_storage().data_ptr())
        results.append(result.detach() if result.requires_grad else result)
    for input, arg in zip(contract.inputs, args, strict=True):
        if input.name in mutated:
            for tensor, value in zip(tensors_in([arg]), tensors_in([mutated[input.name]]), strict=False):
                tensor.copy_(
                    fit(value, tensor.shape, tensor.dtype, f"{input.name} from the reference of {contract.name}")
                )
    return results


def aten_reference(contract: Contract) -> Mathematics:
    """ATen's op of the same name, whichever of its forms the contract is."""
    name, _, overload = contract.name.partition(".")
    outputs = [input.name for input in contract.inputs if input.target]

    def mathematics(*args: Any, **kwargs: Any) -> Any:
        op = getattr(getattr(torch.ops.aten, name), overload or "default")
        if contract.kind == "inplace":
            return op(args[0].clone(), *args[1:], **kwargs)
        if outputs:
            like = tensors_in(args)[0]
            described = [*map(describe, args), *map(describe, kwargs.values())]
            dtypes = _result_dtypes(contract, described, like.dtype)
            kwargs |= {name: like.new_empty(0, dtype=dtype) for name, dtype in zip(outputs, dtypes, strict=True)}
        return op(*args, **kwargs)

    return mathematics


def _result_dtypes(contract: Contract, described: list[Any], first: torch.dtype) -> list[torch.dtype]:
    """The first dtype that an out= form takes for each target."""
    count = len(contract.output_names)
    for dtype in (first, torch.float32, torch.bool, torch.int64, torch.int32, torch.complex64):
        try:
            contract.infer(get_env(), [*described, *[describe(torch.empty(0, dtype=dtype))] * count])
        except ContractError:
            continue
        return [dtype] * count
    return [first] * count


class References:
    """`reference.<op>(...)`: an op's mathematics, in at least float32, without its contract.

    It returns the outputs that are not aliases, then the mutated inputs. `reference.<op>_<overload>` picks an overload.
    """

    def __init__(self) -> None:
        # Any ordinary attribute would hide an op of that name. `register`, a C++ keyword, can name none.
        self.__known: dict[str, Mathematics] = {}

    def register(self, contract: Contract, mathematics: Mathematics) -> None:
        def call(*args: Any, **kwargs: Any) -> Any:
            bound = contract.bind(args, dict.fromkeys(input.name for input in contract.inputs if input.target) | kwargs)
            outputs, mutated = compute(contract, mathematics, to_torch(contract, bound))
            results = (*outputs.values(), *mutated.values())
            return results[0] if len(results) == 1 else results

        for name in (contract.name.replace(".", "_"), contract.name.partition(".")[0]):
            self.__known.setdefault(name, call)

    def __getattr__(self, name: str) -> Mathematics:
        if name not in self.__dict__.get("_References__known", ()):
            raise AttributeError(f"no op named {name} has a reference")
        return self.__known[name]


def to_torch(contract: Contract, args: Sequence[Any]) -> list[Any]:
    """A contract's defaults name their dtypes."""
    pairs = zip(contract.inputs, args, strict=True)
    return [
        getattr(torch, arg) if isinstance(arg, str) and input.type.base == BaseType.SCALAR_TYPE else arg
        for input, arg in pairs
    ]


reference = References()
