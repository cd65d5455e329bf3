"""Calls the model that `same` defines: an op of the kernel's inputs alone."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role
from opspec.sim.memory import may_overlap

# Below this many elements, copying a result costs less than finding out whether that can be avoided.
_LARGE = 1 << 15
_MOST_FORMS = 1 << 12

# CANN takes dtypes that the CPU's ops lack. Each of these holds every value of the other.
_WIDER = {
    torch.float8_e4m3fn: torch.float32,
    torch.float8_e5m2: torch.float32,
    torch.float8_e8m0fnu: torch.float32,
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
    torch.uint16: torch.int64,
    torch.uint32: torch.int64,
}


class InputsModel:
    def __init__(self, params: Sequence[Param], op: Callable[..., object]) -> None:
        self._op = op
        # cube_math_type lets the device lower the precision of a matrix product, which a model never does.
        inputs = [
            position
            for position, param in enumerate(params)
            if param.role is not Role.OUT and param.name.replace("_", "").lower() != "cubemathtype"
        ]
        self._keywords: dict[str, int] = {}
        if isinstance(op, OpOverload):
            arguments = zip(op._schema.arguments, inputs, strict=False)
            self._keywords = {argument.name: position for argument, position in arguments if argument.kwarg_only}
        self._positional = [position for position in inputs if position not in self._keywords.values()]
        written = [position for position, param in enumerate(params) if param.role is not Role.IN]
        self._output = written[0] if len(written) == 1 and isinstance(op, OpOverload) else None
        # The forms of call whose result has had just the output's shape and dtype, so that out= changes nothing.
        self._fitting: set[Hashable] = set()

    def __call__(self, args: Sequence[object]) -> object:
        positional = [args[at] for at in self._positional]
        keywords = {name: args[at] for name, at in self._keywords.items()} if self._keywords else {}
        output = None if self._output is None else args[self._output]
        try:
            if isinstance(output, Tensor) and output.numel() >= _LARGE and self._out_variant:
                return self._call_for(output, positional, keywords)
            return self._op(*positional, **keywords)
        except RuntimeError as error:
            if "not implemented for '" not in str(error):
                raise
        positional, keywords = tree_map_only(Tensor, _widened, (positional, keywords))
        return self._op(*positional, **keywords)

    def _call_for(self, output: Tensor, positional: list[object], keywords: dict[str, object]) -> object:
        assert self._out_variant is not None
        variant, target = self._out_variant
        pointwise = torch.Tag.pointwise in variant.tags
        leaves = tree_leaves([positional, list(keywords.values()), output])
        form = tuple(_form_of(leaf, pointwise=pointwise) for leaf in leaves)
        others = (leaf for leaf in leaves[:-1] if isinstance(leaf, Tensor) and not (pointwise and leaf is output))
        if form in self._fitting and not any(may_overlap(leaf, output) for leaf in others):
            variant(*positional, **keywords, **{target: output})
            return None
        result = self._op(*positional, **keywords)
        fits = isinstance(result, Tensor) and (result.shape, result.dtype) == (output.shape, output.dtype)
        if fits and (pointwise or output.is_contiguous()):
            if len(self._fitting) == _MOST_FORMS:
                self._fitting.clear()
            self._fitting.add(form)
        return result

    @cached_property
    def _out_variant(self) -> tuple[OpOverload, str] | None:
        """The overload that writes the op's result to a tensor, and that argument's name."""
        op = self._op
        assert isinstance(op, OpOverload)
        if torch.Tag.dynamic_output_shape in op.tags:
            return None
        signature = [(argument.name, str(argument.type)) for argument in op._schema.arguments]
        for name in op.overloadpacket.overloads():
            variant = getattr(op.overloadpacket, name)
            arguments = variant._schema.arguments
            same_inputs = [(argument.name, str(argument.type)) for argument in arguments[:-1]] == signature
            # A generated one computes the result and copies it.
            if same_inputs and arguments[-1].is_out and torch.Tag.generated not in variant.tags:
                return variant, arguments[-1].name
        return None


def _form_of(value: object, *, pointwise: bool) -> Hashable:
    """What a result's shape and dtype may depend on."""
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype
    return type(value), None if pointwise and isinstance(value, int | float | complex) else value


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(_WIDER.get(tensor.dtype, tensor.dtype))
