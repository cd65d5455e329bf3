"""What an op's kernels say of its inputs: the table's dtypes, and calls made from the models' sample launches.

Neither is exact, since a call may reach another kernel or hand-written code. So they guide tests, and refuse nothing.
"""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from opspec.kernel_table.samples import sample_launches
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName, Sharing, Syntax
from opspec.lang.types import C_TYPES
from opspec.runtime.contracts.call_syntax import WrittenCall
from opspec.runtime.contracts.kinds import Role
from opspec.runtime.contracts.open_domain import OpenDomain
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op, Overload
from opspec.spec.model.tensors import Input, Output
from opspec.target.dtypes import storage_dtype

MAX_CALLS = 8
_MAX_FUNCTION_CALLS = 200  # that are followed
_KEEP_THE_VALUE = (BuiltinName.HOST, BuiltinName.GIVEN, "value_or", ".clone()", ".upload()", *C_TYPES)
_CASTS = (BuiltinName.TO, BuiltinName.DTYPE_CAST)


class _Source(NamedTuple):
    """The input or the output that a value is, or is a copy of."""

    input: str
    is_cast: bool = False


class _Passing(NamedTuple):
    """One launch, with the source of each argument that has one."""

    kernel: Kernel
    sources: dict[str, _Source]  # by parameter


def open_domain(op: Op, overload: Overload) -> OpenDomain:
    passings = _Flow(op, overload).passings
    calls: dict[str, None] = {}
    for call in filter(None, _in_turn([_calls(passing, overload) for passing in passings])):
        calls[call] = None
        if len(calls) == MAX_CALLS:
            break
    return OpenDomain(dtypes=_dtypes(passings, overload), calls=tuple(calls))


def _dtypes(passings: Iterable[_Passing], overload: Overload) -> dict[str, tuple[str, ...]]:
    """An input has none if any slot that it reaches has no list."""
    taken: dict[str, list[str]] = {}
    unlimited = {output.name for output in overload.outputs}
    for kernel, sources in passings:
        limits = {param: limit.allowed for limit in kernel.dtypes for param in limit.params}
        for param, source in sources.items():
            allowed = limits.get(param)
            if allowed is None or source.is_cast:
                unlimited.add(source.input)
            else:
                taken.setdefault(source.input, []).extend(map(storage_dtype, allowed))
    return {name: tuple(dict.fromkeys(dtypes)) for name, dtypes in taken.items() if name not in unlimited}


def _calls(passing: _Passing, overload: Overload) -> Iterator[str]:
    """Each sample launch as the op's arguments, and as its outputs, which an out= form is passed.

    An input that reaches no slot as it is takes the one of its name.
    """
    kernel, sources = passing
    slots = {each.name: each.name for each in overload.inputs if each.name not in sources}
    slots |= {source.input: param for param, source in reversed(sources.items())}
    for text in sample_launches(kernel.name):
        launch = _parsed(text)
        nodes = _by_parameter(kernel, launch)
        parts = []
        for each in _inputs_and_outputs(overload):
            node = nodes.get(slots.get(each.name, ""))
            if isinstance(node, ast.List) and len(node.elts) == 1 and not each.type.is_list:
                (node,) = node.elts
            if node is not None:
                parts.append(f"{each.name}={text[slice(*launch.range_of(node))]}")
        yield ", ".join(parts)


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> WrittenCall:
    """The forms of an op mostly launch the same kernel."""
    return WrittenCall(text)


def _inputs_and_outputs(overload: Overload) -> list[Input | Output]:
    return [*overload.inputs, *overload.outputs]


def _by_parameter(kernel: Kernel, launch: WrittenCall) -> dict[str, ast.expr]:
    nodes = {keyword.arg or "": keyword.value for keyword in launch.keywords}
    if kernel.is_aclnn:
        return nodes
    inputs = [param.name for param in kernel.params if param.is_tensor and param.role is not Role.OUT]
    outputs = [param.name for param in kernel.params if param.role is Role.OUT]
    written = {name: nodes[f"out{position}"] for position, name in enumerate(outputs) if f"out{position}" in nodes}
    return nodes | dict(zip(inputs, launch.args, strict=False)) | written


def _in_turn(groups: list[Iterator[str]]) -> Iterator[str | None]:
    """The first of each group, then the second of each, and so on. None stands for a group that has ended."""
    return itertools.chain.from_iterable(itertools.zip_longest(*groups))


class _Flow:
    """Follows the inputs through an overload's steps, taking every branch."""

    def __init__(self, op: Op, overload: Overload) -> None:
        self.passings: list[_Passing] = []
        self._kernels = op.kernels
        self._lets = overload.lets
        self._inputs = {each.name: _Source(each.name) for each in _inputs_and_outputs(overload)}
        self._calls_left = _MAX_FUNCTION_CALLS
        for form in overload.forms:
            for backend in form.backends.values():
                self._follow(backend.steps or (), dict(self._inputs))

    def _follow(self, block: ir.Block, known: dict[str, _Source]) -> _Source | None:
        """Gives the source of what the block returns, if it is a function's body."""
        returned = None
        for statement in block:
            match statement:
                case ir.Assign():
                    if source := self._source(statement.value, known):
                        known.setdefault(statement.name, source)
                case ir.If():
                    results = [self._follow(branch, known) for branch in (statement.then, statement.otherwise)]
                    returned = returned or results[0] or results[1]
                case ir.For():
                    self._follow(statement.body, known)
                case ir.Effect() | ir.Unpack():
                    self._source(statement.value, known)
                case ir.Return(value=value) if value is not None:
                    returned = self._source(value, known) or returned
                case ir.Launch():
                    self._note(statement, known)
        return returned

    def _note(self, launch: ir.Launch, known: Mapping[str, _Source]) -> None:
        kernel = self._kernels[launch.kernel]
        sources = {
            param.name: source
            for param, arg in zip(kernel.params, launch.args, strict=True)
            if (source := self._source(arg, known))
        }
        if _Passing(kernel, sources) not in self.passings:
            self.passings.append(_Passing(kernel, sources))

    def _source(self, value: ir.Expr, known: Mapping[str, _Source]) -> _Source | None:
        match value:
            case ir.Var(name=name) if name not in known and name in self._lets:
                return self._source(self._lets[name].expr, self._inputs)
            case ir.Var(name=name):
                return known.get(name)
            case ir.ListOf(items=(item,)):
                return self._source(item, known)
            case ir.Conditional():
                return self._source(value.then, known) or self._source(value.otherwise, known)
            case ir.Apply() if value.args and _keeps_its_argument(value):
                source = self._source(value.args[0], known)
                return source._replace(is_cast=True) if source and value.builtin.name in _CASTS else source
            case ir.Call(function=function) if self._calls_left:
                self._calls_left -= 1
                pairs = zip(function.params, value.args, strict=True)
                given = {param.name: source for param, arg in pairs if (source := self._source(arg, known))}
                return self._follow(function.body, given)
        return None


def _keeps_its_argument(value: ir.Apply) -> bool:
    """Whether the result has the first argument's elements, in order."""
    builtin = value.builtin
    if builtin.name in _KEEP_THE_VALUE or builtin.syntax is Syntax.CONVERSION:
        return True
    is_part_of_a_list = builtin.sharing is Sharing.ITEMS and value.type.is_list
    return is_part_of_a_list or builtin.sharing in (Sharing.VIEW, Sharing.ITSELF_OR_COPY)
