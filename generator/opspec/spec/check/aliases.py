"""Which tensors of a backend's steps may share memory, with one another and with the caller's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from opspec.lang import ir, types
from opspec.lang.builtins import Sharing
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form, Overload


def holds_tensors(value: ir.Expr) -> bool:
    return value.type.required in (types.TENSOR, types.TENSORS, types.WRAPPED)


def result_of(value: ir.Expr) -> Sharing | None:
    """None unless the value is a built-in's tensors."""
    if not isinstance(value, ir.Apply) or not holds_tensors(value):
        return None
    return value.builtin.sharing


# A statement or an expression, by its `id`: equal ones at two places are different sites.
Site = int


class Use(NamedTuple):
    input: str
    entry: Site | None  # where its memory first got a local name; None in an expression that reads the input itself


class Memory(NamedTuple):
    """What is known of a tensor, or of all the items of a list. The default describes no tensor at all."""

    uses: frozenset[Use] = frozenset()  # the inputs whose memory it may be
    bindings: frozenset[tuple[Site, str]] = frozenset()  # two locals may share memory if these meet
    copies: frozenset[Site] = frozenset()  # expressions at which it may have become a copy of a mutated input
    may_be_strided: bool = False  # its strides or its offset may differ from a new tensor's
    may_be_rearranged: bool = False  # it may be a part of an input, or have its elements in another order
    may_be_computed: bool = False  # it may be neither an input nor a copy of one

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(use.input for use in self.uses)

    def join(self, other: Memory) -> Memory:
        return Memory(
            self.uses | other.uses,
            self.bindings | other.bindings,
            self.copies | other.copies,
            self.may_be_strided or other.may_be_strided,
            self.may_be_rearranged or other.may_be_rearranged,
            self.may_be_computed or other.may_be_computed,
        )

    def bound(self, site: Site, name: str) -> Memory:
        uses = frozenset(Use(use.input, use.entry or site) for use in self.uses)
        return self._replace(uses=uses, bindings=self.bindings | {(site, name)})


NEW = Memory(may_be_computed=True)


def joined(memories: Iterable[Memory]) -> Memory:
    return functools.reduce(Memory.join, memories, Memory())


class State(NamedTuple):
    """What may hold before a statement, whichever way execution came."""

    locals: Mapping[str, Memory]
    written: frozenset[str] = frozenset()  # inputs

    def with_local(self, name: str, memory: Memory) -> State:
        return self._replace(locals={**self.locals, name: memory})


def _merged(*states: State | None) -> State | None:
    """None stands for a path that has ended."""
    live = [state for state in states if state is not None]
    if not live:
        return None
    names = {name for state in live for name in state.locals}
    memories = {name: joined(state.locals.get(name, Memory()) for state in live) for name in names}
    return State(memories, frozenset(name for state in live for name in state.written))


class Context(NamedTuple):
    kernels: Mapping[str, Kernel]
    callee: Callable[[ir.OpCall], tuple[Overload, Form]]
    functions: dict[tuple[str, bool], Memory]  # what each returns, by its name and whether its arguments are strided


class Aliases:
    """Follows the tensors through one body of statements. A name that nothing there binds is an input."""

    def __init__(self, body: ir.Block, mutated: Collection[str], context: Context, *, strided: bool = True) -> None:
        self.mutated = frozenset(mutated)
        self.context = context
        self.returned = Memory()
        self._inputs_are_strided = strided
        self._before: dict[Site, State] = {}
        self._jumps: list[State] = []
        self._block(body, State({}))

    def before(self, statement: ir.Statement) -> State:
        return self._before.get(id(statement), State({}))

    def written_positions(self, statement: ir.Statement) -> list[int]:
        """Which of its `arguments` a statement writes."""
        if isinstance(statement, ir.Launch):
            kernel = self.context.kernels[statement.kernel]
            positions = [index for index, param in enumerate(kernel.params) if param.role is not Role.IN]
            # With no prototype, only CANN's naming says that a kernel writes its first argument.
            if not kernel.declared and kernel.name.startswith("aclnnInplace") and statement.args:
                return sorted({0, *positions})
            return positions
        if isinstance(statement, ir.OpCall):
            _, form = self.context.callee(statement)
            return [index for index, param in enumerate(form.params) if param.written_to]
        return [0] if isinstance(statement, ir.Effect) else []

    def written_by(self, statement: ir.Statement, state: State) -> Memory:
        values = arguments(statement)
        return joined(self.memory(values[index], state) for index in self.written_positions(statement))

    def memory(self, value: ir.Expr, state: State) -> Memory:
        if not holds_tensors(value):
            return Memory()
        match value:
            case ir.Var(name=name):
                return self._named(name, state)
            case ir.Apply():
                return self._applied(value, state)
            case ir.Call():
                return self._called(value, state)
            case ir.Conditional(then=then, otherwise=otherwise):
                return self.memory(then, state).join(self.memory(otherwise, state))
            case ir.ListOf(items=items):
                return joined(self.memory(item, state) for item in items)
            case ir.Comprehension(name=name, source=source, item=item):
                return self.memory(item, state.with_local(name, self.memory(source, state)))
        return Memory()

    def _named(self, name: str, state: State) -> Memory:
        if name in state.locals:
            return state.locals[name]
        return Memory(frozenset({Use(name, None)}), may_be_strided=self._inputs_are_strided)

    def _applied(self, value: ir.Apply, state: State) -> Memory:
        result = result_of(value)
        if result is Sharing.NEW:
            return NEW
        source = joined(self.memory(arg, state) for arg in value.args)
        if result is Sharing.NEW_LIKE:
            return NEW._replace(may_be_strided=source.may_be_strided)
        if result is Sharing.VIEW:
            return source._replace(may_be_strided=True)
        if result is Sharing.REARRANGED:
            return source._replace(may_be_strided=True, may_be_rearranged=True)
        if result is Sharing.ITSELF_OR_NEW:
            return source.join(NEW)
        if result is Sharing.ITSELF_OR_COPY:
            # `reshape` gives a view, whose axes of size 1 may have any stride.
            strided = source.may_be_strided or value.builtin.name == ".reshape()"
            return self._perhaps_copied(source._replace(may_be_strided=strided), value)
        return source

    def _perhaps_copied(self, source: Memory, value: ir.Expr) -> Memory:
        return source._replace(copies=source.copies | {id(value)}) if source.inputs & self.mutated else source

    def _called(self, call: ir.Call, state: State) -> Memory:
        given = {
            param.name: self.memory(arg, state) for param, arg in zip(call.function.params, call.args, strict=True)
        }
        returned = self.returned_by(call.function, strided=any(arg.may_be_strided for arg in given.values()))
        passed = joined(given[name] for name in returned.inputs)
        memory = passed.join(returned._replace(uses=frozenset(), bindings=frozenset(), copies=frozenset()))
        memory = memory._replace(may_be_strided=returned.may_be_strided)
        return memory if self.copied_position(call) is None else self._perhaps_copied(memory, call)

    def returned_by(self, function: ir.Function, *, strided: bool) -> Memory:
        """In terms of its parameters."""
        known = self.context.functions
        if (function.name, strided) not in known:
            names = [param.name for param in function.params]
            inside = Aliases(function.body, names, self.context, strided=strided)
            known[function.name, strided] = inside.returned
        return known[function.name, strided]

    def copied_position(self, value: ir.Apply | ir.Call) -> int | None:
        """The argument that the value is, or else is a copy of with the elements in their order."""
        if isinstance(value, ir.Apply):
            return 0 if result_of(value) is Sharing.ITSELF_OR_COPY else None
        returned = self.returned_by(value.function, strided=True)
        if not returned.copies or returned.may_be_computed or returned.may_be_rearranged or value.type != types.TENSOR:
            return None
        params = value.function.params
        positions = [index for index, param in enumerate(params) if param.name in returned.inputs]
        return positions[0] if len(positions) == 1 and params[positions[0]].type == types.TENSOR else None

    def _block(self, block: ir.Block, start: State | None) -> State | None:
        state = start
        for statement in block:
            if state is None:
                break
            self._before[id(statement)] = state
            state = self._after(statement, state)
        return state

    def _after(self, statement: ir.Statement, state: State) -> State | None:
        site = id(statement)
        if written := self.written_by(statement, state).inputs:
            state = state._replace(written=state.written | written)
        match statement:
            case ir.Assign(name=name, value=value) if holds_tensors(value):
                return state.with_local(name, self.memory(value, state).bound(site, name))
            case ir.Append(target=target, value=value) if holds_tensors(value):
                item = self.memory(value, state).bound(site, target.name)
                return state.with_local(target.name, self.memory(target, state).join(item))
            case ir.Allocate(name=name):
                return state.with_local(name, NEW.bound(site, name))
            case ir.OpCall():
                return self._after_call(statement, state)
            case ir.If(then=then, otherwise=otherwise):
                return _merged(self._block(then, state), self._block(otherwise, state))
            case ir.For():
                return self._after_loop(statement, state)
            case ir.Jump():
                self._jumps.append(state)
                return None
            case ir.Return(value=value):
                self.returned = self.returned.join(self.memory(value, state))
                return None
            case ir.Finish():
                return None
        return state

    def _after_loop(self, loop: ir.For, state: State) -> State:
        item = self.memory(loop.source, state).bound(id(loop), loop.name)
        outer_jumps = self._jumps
        while True:
            self._jumps = []
            end = self._block(loop.body, state.with_local(loop.name, item))
            wider = _merged(state, end, *self._jumps)
            if wider is None or wider == state:
                break
            state = wider
        self._jumps = outer_jumps
        return state

    def _after_call(self, call: ir.OpCall, state: State) -> State:
        overload, form = self.context.callee(call)
        given = {param.name: self.memory(arg, state) for param, arg in zip(form.params, call.args, strict=True)}
        # A generated backend keeps its outputs apart and contiguous. Nothing is known of a hand-written one.
        is_generated = all(backend.body is not None for backend in form.backends.values())
        unknown = joined([NEW, *given.values()])._replace(may_be_strided=True).bound(id(call), "")
        for name, output in zip(call.targets, overload.outputs, strict=False):
            memory = given[output.alias] if output.alias else NEW if is_generated else unknown
            state = state.with_local(name, memory.bound(id(call), name))
        return state


def arguments(statement: ir.Statement) -> Sequence[ir.Expr]:
    """The values that a statement acts on, without those of the statements inside it."""
    match statement:
        case ir.Launch(args=args) | ir.OpCall(args=args) | ir.Effect(value=ir.Apply(args=args)):
            return args
        case ir.Assign(value=value) | ir.Append(value=value) | ir.For(source=value):
            return (value,)
    return ()
