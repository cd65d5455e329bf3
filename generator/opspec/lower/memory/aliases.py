"""Which tensors of a backend's steps may share memory, with one another and with the caller's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import field, replace

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName, Sharing
from opspec.lang.records import record
from opspec.lower.memory.facts import NEW, NOTHING, Memory, Site, State, Use, joined, merged
from opspec.lower.memory.operands import acting_call, arguments, holds_tensors, sharing_of
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import holders

_AT_START = State({})


@record
class Context:
    """What the steps launch and call."""

    kernels: Mapping[str, Kernel]
    callees: Mapping[str, Op]
    # What is known of each shared function, by its name and whether its arguments may be strided.
    functions: dict[tuple[str, bool], Aliases] = field(default_factory=dict)

    def callee(self, call: ir.OpCall) -> tuple[Overload, Form]:
        return self.callees[call.op].find(call.form)


class Aliases:
    """Follows the tensors through one body of statements. A name that nothing there binds is an input."""

    def __init__(self, body: ir.Block, mutated: Collection[str], context: Context, *, strided: bool = True) -> None:
        self.mutated = frozenset(mutated)
        self.returned = NOTHING
        self.returns_apart = True  # no two members of a tuple that it returns can share memory
        self._context = context
        self._inputs_are_strided = strided
        self._before: dict[Site, State] = {}
        self._jumps: list[State] = []  # at each `break` and `continue` of the innermost loop
        self._after_block(body, _AT_START)

    def before(self, statement: ir.Statement) -> State:
        return self._before.get(id(statement), _AT_START)

    def written_positions(self, statement: ir.Statement) -> list[int]:
        """Which of its `arguments` a statement writes."""
        if isinstance(statement, ir.Launch):
            kernel = self._context.kernels[statement.kernel]
            positions = [index for index, param in enumerate(kernel.params) if param.role is not Role.IN]
            # With no prototype, only CANN's naming says that a kernel writes its first argument.
            if not kernel.declared and kernel.name.startswith("aclnnInplace") and statement.args:
                return sorted({0, *positions})
            return positions
        if isinstance(statement, ir.OpCall):
            _, form = self._context.callee(statement)
            return [index for index, param in enumerate(form.params) if param.written_to]
        call = acting_call(statement)
        return list(ir.written_arguments(call)) if call else []

    def written_by(self, statement: ir.Statement, state: State) -> Memory:
        values = arguments(statement)
        return joined(self.memory(values[index], state) for index in self.written_positions(statement))

    # Expressions

    def memory(self, value: ir.Expr, state: State) -> Memory:
        if not holds_tensors(value):
            return NOTHING
        match value:
            case ir.Var():
                return self._of_name(value.name, state)
            case ir.Apply():
                return self._of_builtin(value, state)
            case ir.Call():
                return self._of_call(value, state)
            case ir.Conditional():
                return self.memory(value.then, state).join(self.memory(value.otherwise, state))
            case ir.ListOf():
                return joined(self.memory(item, state) for item in value.items)
            case ir.Comprehension():
                return self.memory(value.item, state.with_local(value.name, self.memory(value.source, state)))
            case ir.Const() | ir.Logic() | ir.IsNone() | ir.Member() | ir.InFamilies() | ir.Gate():
                return NOTHING
            case _:
                assert_never(value)

    def copied_position(self, value: ir.Apply | ir.Call) -> int | None:
        """The argument that the value is, or else is a copy of with the elements in their order."""
        if isinstance(value, ir.Apply):
            return 0 if sharing_of(value) is Sharing.ITSELF_OR_COPY else None
        returned = self._returned_by(value.function, strided=True)
        if not returned.copies or returned.may_be_computed or returned.may_be_rearranged or value.type != types.TENSOR:
            return None
        params = value.function.params
        positions = [index for index, param in enumerate(params) if param.name in returned.inputs]
        return positions[0] if len(positions) == 1 and params[positions[0]].type == types.TENSOR else None

    def _of_name(self, name: str, state: State) -> Memory:
        if name in state.locals:
            return state.locals[name]
        return Memory(uses=frozenset({Use(name, None)}), may_be_strided=self._inputs_are_strided)

    def _of_builtin(self, value: ir.Apply, state: State) -> Memory:
        sharing = sharing_of(value)
        assert sharing is not None
        if sharing is Sharing.NEW:
            return NEW
        if sharing is Sharing.NEW_STRIDED:
            return replace(NEW, may_be_strided=True)
        source = joined(self.memory(arg, state) for arg in value.args)
        match sharing:
            case Sharing.NEW_LIKE:
                return replace(NEW, may_be_strided=source.may_be_strided)
            case Sharing.VIEW:
                return replace(source, may_be_strided=True)
            case Sharing.REARRANGED:
                return replace(source, may_be_strided=True, may_be_rearranged=True)
            case Sharing.ITSELF_OR_NEW:
                return source.join(NEW)
            case Sharing.ITSELF_OR_COPY:
                # It may give a view, whose axes of size 1 have any stride.
                if value.builtin.name == BuiltinName.RESHAPE:
                    source = replace(source, may_be_strided=True)
                return self._perhaps_copied(source, value)
            case Sharing.UNKNOWN:
                return replace(source.join(NEW), may_be_strided=True, may_be_rearranged=True)
            case Sharing.ITEMS:
                return source
            case _:
                assert_never(sharing)

    def _perhaps_copied(self, source: Memory, value: ir.Expr) -> Memory:
        return replace(source, copies=source.copies | {id(value)}) if source.inputs & self.mutated else source

    def _of_call(self, call: ir.Call, state: State) -> Memory:
        params = call.function.params
        given = {param.name: self.memory(arg, state) for param, arg in zip(params, call.args, strict=True)}
        returned = self._returned_by(call.function, strided=any(arg.may_be_strided for arg in given.values()))
        passed = joined(given[name] for name in returned.inputs)
        memory = replace(
            passed,
            may_be_strided=returned.may_be_strided,
            may_be_rearranged=passed.may_be_rearranged or returned.may_be_rearranged,
            may_be_computed=passed.may_be_computed or returned.may_be_computed,
        )
        return memory if self.copied_position(call) is None else self._perhaps_copied(memory, call)

    def _returned_by(self, function: ir.Function, *, strided: bool) -> Memory:
        """The function's result, with its parameters as the inputs."""
        returned = self._followed(function, strided=strided).returned
        # Nothing holds the project's own C++ to its model's strides.
        return replace(returned, may_be_strided=True) if function.external else returned

    def _followed(self, function: ir.Function, *, strided: bool) -> Aliases:
        known = self._context.functions
        if (function.name, strided) not in known:
            names = [param.name for param in function.params]
            known[function.name, strided] = Aliases(function.body, names, self._context, strided=strided)
        return known[function.name, strided]

    # Statements. Each method gives the state after one, or None if no path goes on.

    def _after_block(self, block: ir.Block, state: State) -> State | None:
        for statement in block:
            self._before[id(statement)] = state
            after = self._after(statement, state)
            if after is None:
                return None
            state = after
        return state

    def _after(self, statement: ir.Statement, state: State) -> State | None:
        if written := self.written_by(statement, state).inputs:
            state = State(state.locals, state.written | written)
        match statement:
            case ir.Assign() | ir.Append() | ir.Allocate():
                return self._after_binding(statement, state)
            case ir.Unpack():
                return self._after_unpacking(statement, state)
            case ir.OpCall():
                return self._after_call(statement, state)
            case ir.If():
                return merged(self._after_block(statement.then, state), self._after_block(statement.otherwise, state))
            case ir.For():
                return self._after_loop(statement, state)
            case ir.Jump():
                self._jumps.append(state)
                return None
            case ir.Return():
                if statement.value is not None:
                    self.returned = self.returned.join(self.memory(statement.value, state))
                    self.returns_apart &= self._are_apart(statement.value, state)
                return None
            case ir.Finish():
                return None
            case ir.FallBack():
                return state if statement.kernel else None
            case ir.Launch() | ir.Effect() | ir.Resize() | ir.Warn() | ir.Require():
                return state
            case ir.ExpectRank() | ir.ExpectTensor() | ir.ExpectRange() | ir.ExpectSizes() | ir.CheckOverlap():
                return state
            case _:
                assert_never(statement)

    def _after_binding(self, statement: ir.Assign | ir.Append | ir.Allocate, state: State) -> State:
        site = id(statement)
        if isinstance(statement, ir.Allocate):  # a list that it appends to holds only tensors like this one
            return state.with_local(statement.name, NEW.bound(site, statement.name))
        if not holds_tensors(statement.value):
            return state
        memory = self.memory(statement.value, state)
        if isinstance(statement, ir.Assign):
            return state.with_local(statement.name, memory.bound(site, statement.name))
        name = statement.target.name
        return state.with_local(name, self.memory(statement.target, state).join(memory.bound(site, name)))

    def _are_apart(self, results: ir.Expr, state: State) -> bool:
        if not isinstance(results, ir.ListOf):
            return False
        bindings = [binding for item in results.items for binding in self.memory(item, state).bindings]
        return len(bindings) == len(set(bindings))

    def _after_unpacking(self, statement: ir.Unpack, state: State) -> State:
        value = statement.value
        memory = self.memory(value, state)
        is_apart = isinstance(value, ir.Call) and self._followed(value.function, strided=True).returns_apart
        if not is_apart:
            memory = memory.bound(id(statement), "")
        for name, declared in ir.bound_by(statement).items():
            if declared.holds_tensors:
                state = state.with_local(name, memory.bound(id(statement), name))
        return state

    def _after_loop(self, loop: ir.For, state: State) -> State:
        """Goes through the body until another turn teaches nothing new."""
        item = self.memory(loop.source, state).bound(id(loop), loop.name)
        outer_jumps = self._jumps
        while True:
            self._jumps = []
            end = self._after_block(loop.body, state.with_local(loop.name, item))
            wider = merged(state, end, *self._jumps)
            if wider is None or wider == state:
                break
            state = wider
        self._jumps = outer_jumps
        return state

    def _after_call(self, call: ir.OpCall, state: State) -> State:
        overload, form = self._context.callee(call)
        given = {param.name: self.memory(arg, state) for param, arg in zip(form.params, call.args, strict=True)}
        # A generated backend keeps its outputs apart and contiguous. Nothing is known of a hand-written one.
        made = NEW
        if any(backend.hand_written for backend in form.backends.values()):
            made = replace(joined([NEW, *given.values()]), may_be_strided=True).bound(id(call), "")
        held_in = holders(overload.outputs, form.params)
        for name, output in zip(call.targets, overload.outputs, strict=False):
            if output.is_number:
                continue
            holder = held_in[output.name].name
            memory = given.get(holder) or (replace(made, may_be_strided=True) if output.strides else made)
            state = state.with_local(name, memory.bound(id(call), name))
        return state
