"""Runs a reference: the wrapper around a spec's mathematics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.kinds import FormKind
from ..contracts.signature import Argument, Output
from .device import describe, get_env
from .inference import infer_on_cpu
from .memory import check_overlap, has_output_layout
from .values import as_results, bind_torch, find_overload, map_items, tensors_in

Mathematics = Callable[..., Any]
_WIDENED_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_TARGET_DTYPES = (torch.float32, torch.bool, torch.int64, torch.int32, torch.complex64)


class Computed(NamedTuple):
    """The results as the mathematics gives them, by name."""

    outputs: dict[str, Any]  # those that are not aliases
    mutated: dict[str, Any]  # the mutated inputs' new values


def widened(args: Sequence[Any]) -> list[Any]:
    """Floating tensors in one dtype, of at least float32."""
    has_float64 = any(tensor.dtype == torch.float64 for tensor in tensors_in(args))
    wide = torch.float64 if has_float64 else torch.float32

    def widen(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(wide) if tensor.dtype in _WIDENED_DTYPES else tensor

    return [map_items(arg, torch.Tensor, widen) for arg in args]


def fit(result: object, shape: Sequence[int], dtype: torch.dtype | str, what: str) -> torch.Tensor:
    """Adds or drops size-1 axes, and casts. Anything more would hide a wrong formula."""
    if not isinstance(result, torch.Tensor):
        raise RuntimeError(f"{what} is {result!r}, but it must be a tensor")
    if result.shape != tuple(shape):
        if [size for size in result.shape if size != 1] != [size for size in shape if size != 1]:
            raise RuntimeError(f"{what} has the shape {list(result.shape)}, but is declared as {list(shape)}")
        result = result.reshape(tuple(shape))
    torch_dtype: torch.dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
    return result.to(torch_dtype)


def describe_with_values(value: Any) -> Any:
    """As `describe`, but a descriptor can give its tensor's least and greatest value."""
    if isinstance(value, list | tuple):
        return tuple(map(describe_with_values, value))
    described = describe(value)
    if not isinstance(value, torch.Tensor):
        return described
    if described.is_cpu_scalar:
        described.value = value.item()
    elif value.numel():
        described.value = lambda: (value.min().item(), value.max().item())
    return described


def compute(contract: Contract, mathematics: Mathematics, args: Sequence[Any]) -> Computed:
    """Runs the mathematics. Its code may work in place, so it gets a caller's tensor only if the op mutates it."""
    callers = {id(tensor) for tensor in tensors_in(args)}

    def private(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.clone() if id(tensor) in callers else tensor

    positional, keywords, mutated_names = [], {}, []
    for position, (declared, arg) in enumerate(zip(contract.inputs, widened(args), strict=False)):
        if declared.target:
            continue
        # The mathematics of an in-place variant is that of the functional op.
        is_inplace_target = position == 0 and contract.kind == FormKind.INPLACE
        if declared.mutated and not is_inplace_target:
            mutated_names.append(declared.name)
        else:
            arg = map_items(arg, torch.Tensor, private)
        if declared.keyword:
            keywords[declared.name] = arg
        else:
            positional.append(arg)

    returned = mathematics(*positional, **keywords)
    results = () if returned is None else as_results(returned)
    made = contract.made_outputs
    return Computed(
        outputs=dict(zip(made, results, strict=False)),
        mutated=dict(zip(mutated_names, results[len(made) :], strict=False)),
    )


def run_reference(
    contract: Contract, mathematics: Mathematics | None, args: Sequence[Any]
) -> list[torch.Tensor | None]:
    """The outputs that are not aliases: contiguous, of the declared dtype, and sharing no memory."""
    outputs = infer_on_cpu(contract, get_env(), [describe_with_values(arg) for arg in args])
    check_overlap(contract, args, outputs)
    if mathematics is None:
        raise NotImplementedError(f"{contract.name} has no reference, so it cannot run on CPU tensors")
    computed = compute(contract, mathematics, args)
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors_in(args)}
    results: list[torch.Tensor | None] = []
    for name, output in zip(contract.output_names, outputs, strict=True):
        if name in contract.aliases:
            continue
        if output is None:
            results.append(None)
        else:
            result = _as_declared(computed.outputs[name], output, f"{name} from the reference of {contract.name}")
            results.append(_with_own_memory(result, storages))
    _write_mutated(contract, args, computed)
    return results


def _as_declared(value: object, output: Output, what: str) -> torch.Tensor:
    if not output.written and (value is None or output.shape in ((), (0,))):
        value = torch.zeros(output.shape)  # a placeholder, as the device's is
    return fit(value, output.shape, output.dtype, what)


def _with_own_memory(result: torch.Tensor, storages: set[int]) -> torch.Tensor:
    """The result, laid out as the fake says and in none of `storages`. Its own storage is added to them."""
    if not has_output_layout(result) or result.untyped_storage().data_ptr() in storages:
        result = result.clone(memory_format=torch.contiguous_format)
    storages.add(result.untyped_storage().data_ptr())
    return result.detach() if result.requires_grad else result


def _write_mutated(contract: Contract, args: Sequence[Any], computed: Computed) -> None:
    for declared, arg in zip(contract.inputs, args, strict=True):
        if declared.name not in computed.mutated:
            continue
        what = f"{declared.name} from the reference of {contract.name}"
        values = tensors_in([computed.mutated[declared.name]])
        for tensor, value in zip(tensors_in([arg]), values, strict=False):
            tensor.copy_(fit(value, tensor.shape, tensor.dtype, what))


def aten_reference(contract: Contract) -> Mathematics:
    """ATen's op of the same name, whichever of its forms the contract is."""
    targets = [declared.name for declared in contract.inputs if declared.target]

    def mathematics(*args: Any, **kwargs: Any) -> Any:
        op = find_overload("aten", contract.name)
        if contract.kind == FormKind.INPLACE:
            target, *others = args
            return op(target.clone(), *others, **kwargs)
        if targets:
            first = tensors_in(args)[0]
            described = [describe(arg) for arg in (*args, *kwargs.values())]
            dtype = _target_dtype(contract, described, preferred=first.dtype)
            kwargs |= {name: first.new_empty(0, dtype=dtype) for name in targets}
        return op(*args, **kwargs)

    return mathematics


def _target_dtype(contract: Contract, described: list[Argument], preferred: torch.dtype) -> torch.dtype:
    """The first dtype that an out= form takes for its targets."""
    for dtype in (preferred, *_TARGET_DTYPES):
        targets = [describe(torch.empty(0, dtype=dtype)) for _ in contract.output_names]
        try:
            contract.infer(get_env(), [*described, *targets])
        except ContractError:
            continue
        return dtype
    return preferred


class References:
    """`reference.<op>(...)`: an op's mathematics, in at least float32, without its contract.

    It returns the outputs that are not aliases, then the mutated inputs. `reference.<op>_<overload>` picks an overload.
    Each op is an attribute, so the class has no other but `register`, which as a C++ keyword can name no op.
    """

    def register(self, contract: Contract, mathematics: Mathematics) -> None:
        no_targets = {declared.name: None for declared in contract.inputs if declared.target}

        def call(*args: Any, **kwargs: Any) -> Any:
            computed = compute(contract, mathematics, bind_torch(contract, args, no_targets | kwargs))
            results = (*computed.outputs.values(), *computed.mutated.values())
            return results[0] if len(results) == 1 else results

        op, _, _ = contract.name.partition(".")
        for name in (contract.name.replace(".", "_"), op):
            vars(self).setdefault(name, call)

    def __getattr__(self, name: str) -> Mathematics:
        raise AttributeError(f"no op named {name} has a reference")


reference = References()
