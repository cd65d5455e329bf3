"""Runs a reference: the wrapper around a spec's mathematics."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ...target.dtypes import DTYPES, Category
from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.kinds import FormKind
from ..contracts.signature import Argument, tensors_among
from .calls import describe_call, with_numbers_as_tensors
from .device import DTYPE_NAMES, describe, env_on, get_env
from .inference import infer_on_cpu
from .memory import check_overlap
from .results import as_declared, with_real_sizes
from .results import fit as fit
from .values import as_results, bind_torch, find_overload, map_items, tensors_in

Mathematics = Callable[..., Any]
_WIDENED_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_MOST_ELEMENTS_READ = 4096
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


def describe_with_values(value: Any) -> Any:
    """As `describe`, but a descriptor can give its tensor's least and greatest value."""
    if isinstance(value, (list, tuple)):
        return tuple(map(describe_with_values, value))
    described = describe(value)
    if not isinstance(value, torch.Tensor):
        return described
    if described.is_cpu_scalar:
        described.value = value.item()
    elif value.numel():
        described.value = lambda: (value.min().item(), value.max().item())
    return described


def describe_call_with_values(contract: Contract, args: Sequence[Any]) -> list[Argument]:
    """A short tensor has all its elements, where steps that may read them say what the outputs are."""
    described = describe_call(contract, args, describe_with_values)
    if contract.steps:
        tensors = tensors_in(with_numbers_as_tensors(contract, args))
        for descriptor, tensor in zip(tensors_among(described), tensors, strict=True):
            if not descriptor.is_cpu_scalar and tensor.numel() <= _MOST_ELEMENTS_READ:
                descriptor.value = tuple(tensor.flatten().tolist())
    return described


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """torch has no kernel that copies its dtypes of less than a byte."""
    if tensor.itemsize == 1 and DTYPES[DTYPE_NAMES[tensor.dtype]].category == Category.OPAQUE:
        return tensor.view(torch.uint8).clone().view(tensor.dtype)
    return tensor.clone()


def only_reads(*inputs: str) -> Callable[[Mathematics], Mathematics]:
    """Marks mathematics that neither writes to these tensors nor takes a view of them."""

    def mark(mathematics: Mathematics) -> Mathematics:
        vars(mathematics)["only_reads"] = inputs
        return mathematics

    return mark


def compute(contract: Contract, mathematics: Mathematics, args: Sequence[Any]) -> Computed:
    """Runs the mathematics. Its code may work in place, so it gets copies of what the op does not mutate."""
    callers = {id(tensor) for tensor in tensors_in(args)}

    def private(tensor: torch.Tensor) -> torch.Tensor:
        return _copy(tensor) if id(tensor) in callers else tensor

    only_read = getattr(mathematics, "only_reads", ())
    positional, keywords, mutated_names = [], {}, []
    operands = widened(with_numbers_as_tensors(contract, args))
    for position, (declared, arg) in enumerate(zip(contract.inputs, operands, strict=False)):
        if declared.target:
            continue
        # The mathematics of an in-place variant is that of the functional op.
        is_inplace_target = position == 0 and contract.kind == FormKind.INPLACE
        if declared.mutated and not is_inplace_target:
            mutated_names.append(declared.name)
        elif declared.name not in only_read:
            arg = map_items(arg, torch.Tensor, private)
        if declared.keyword:
            keywords[declared.name] = arg
        else:
            positional.append(arg)

    returned = mathematics(*positional, **keywords)
    made = contract.made_outputs
    if returned is None:
        results: tuple[Any, ...] = ()
    else:  # a lone list of tensors may have come as a tuple
        results = (returned,) if len(made) + len(mutated_names) == 1 else as_results(returned)
    return Computed(
        outputs=dict(zip(made, results, strict=False)),
        mutated=dict(zip(mutated_names, results[len(made) :], strict=False)),
    )


def run_reference(contract: Contract, mathematics: Mathematics | None, args: Sequence[Any]) -> list[Any]:
    """The outputs that are not aliases: of the declared dtypes and strides, and sharing no memory."""
    env = env_on(torch.device("cpu"), contract.options)
    infer = functools.partial(infer_on_cpu, contract, env, describe_call_with_values(contract, args))
    outputs = infer()
    check_overlap(contract, args, outputs)
    if mathematics is None:
        raise NotImplementedError(f"{contract.name} has no reference, so it cannot run on CPU tensors")
    computed = compute(contract, mathematics, args)
    if contract.value_sizes:
        outputs = with_real_sizes(contract, infer, computed.outputs) or outputs
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors_in(args)}
    results = []
    for name, kind, output in zip(contract.output_names, contract.output_types, outputs, strict=True):
        if name not in contract.aliases:
            what = f"{name} from the reference of {contract.name}"
            results.append(as_declared(computed.outputs.get(name), output, kind.base, what, storages))
    _write_mutated(contract, args, computed)
    return results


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
            written = map_items(target, torch.Tensor, torch.clone)
            op(written, *others, **kwargs)
            return written
        if targets:
            first = next(iter(tensors_in(args)), torch.empty(0))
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
