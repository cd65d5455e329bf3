"""Follows a form's rules and steps on one SoC, and strikes out the dtypes that they and the kernels refuse.

Each tensor input has a set of the dtypes that it may still have. A test narrows the sets on each of its ways, and
where ways meet, their sets are united. Whatever is not understood narrows nothing, so a dtype that works is never
struck out. A list of tensors counts as having one dtype.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.analysis.dtype_sets import (
    ABSENT,
    Dtypes,
    Progress,
    Source,
    State,
    after_limit,
    dtypes_for_which,
    either,
    unequal,
    united,
    within,
)
from opspec.analysis.exploration import Unknown
from opspec.analysis.oracle import Oracle
from opspec.analysis.skeleton import bound_names
from opspec.lang import ir, types
from opspec.lang.builtins import SLICES, BuiltinName, Syntax
from opspec.lower.backends import statements
from opspec.runtime.contracts.errors import CheckError
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Form, Op, Overload

# Functions that each call the next twice would otherwise cost exponential time, and a long chain Python's stack.
_MAX_STEPS = 20_000
_MAX_NESTING = 12

_VIEWS = (".view()", ".reshape()", ".expand()", ".permute()", ".transpose()", ".unsqueeze()", ".squeeze()", ".narrow()")
_COPIES = (".contiguous()", ".clone()", ".upload()", "format_cast")
# By a built-in's name, the argument that gives its result's dtype.
_DTYPE_ARGUMENT: dict[str, int] = {
    **dict.fromkeys((*_VIEWS, *_COPIES, *SLICES, ".chunk()", BuiltinName.ITEM, BuiltinName.GIVEN), 0),
    BuiltinName.DTYPE: 0,
    **dict.fromkeys((BuiltinName.TO, BuiltinName.DTYPE_CAST, BuiltinName.EMPTY, BuiltinName.EMPTY_WITH_FORMAT), 1),
    **dict.fromkeys((BuiltinName.NEW_EMPTY, ".new_zeros()", ".new_ones()", ".new_scalar()"), 2),
}


class _Body(NamedTuple):
    """The backend or the function that is being followed."""

    op: Op
    overload: Overload
    form: Form
    ends: list[tuple[State, ir.Expr | None]]  # each way out, with what a function returns on it


class DtypeFlow:
    """The oracle's environment must be fully known."""

    _body: _Body

    def __init__(self, oracle: Oracle) -> None:
        self.env = oracle.env
        self._oracle = oracle
        self._steps = 0
        self._nesting = 0
        self._jumps: list[State] = []  # out of the turn of the innermost loop
        self._reads_dtypes: dict[str, bool] = {}  # by function
        self.compared: set[str] = set()  # the inputs whose dtypes a rule has compared with those of others

    def endings(self, op: Op, overload: Overload, form: Form, route: Route, start: Mapping[str, Dtypes]) -> list[State]:
        """The ways in which a call can succeed."""
        self._steps = 0
        # In a list whose items may be None, one that is says nothing of the others.
        followed = [each.name for each in overload.inputs if each.name in start and not each.type.optional_items]
        return self._form(_Body(op, overload, form, []), route, State(start, {name: name for name in followed}, {}))

    def _form(self, body: _Body, route: Route, state: State) -> list[State]:
        self._body = body
        rules = [*(check.rule for check in body.form.checks), *body.overload.where]
        stated = [each for each in body.overload.inputs if each.domain.dtype or each.domain.each_like]
        if body.overload.lets:
            state = self._with_values(state, body.overload)
        admitted: State | None = state
        for each in stated:
            rule = each.domain.dtype or each.domain.each_like
            if admitted and rule and each.name in admitted.sources:
                admitted = self._like(admitted, admitted.sources[each.name], rule.expr)
        spelled: dict[str, ir.Expr] = {}
        for rule in rules:
            admitted = admitted and self._assume(admitted, _spelled_out(rule.expr, body.overload, spelled), True)
        if admitted:
            self._backend(admitted, route)
        return united(state for state, _ in body.ends)

    def _with_values(self, state: State, overload: Overload) -> State:
        names = [ir.Var(rule.expr.type, name, rule.expr.type) for name, rule in overload.lets.items()]
        for assignment in overload.values().needed_by(*names):
            state = self._assigned(state, assignment.name, assignment.value)
        return state

    def _like(self, state: State, source: Source, rule: ir.Expr) -> State | None:
        """Holds an input, if it is given, to the dtype of a rule."""
        other = self._source(state, rule)
        if other is None:
            return state
        return either(state.narrowed(source, lambda dtypes: dtypes & {ABSENT}), self._equal(state, source, other))

    def _backend(self, state: State, route: Route) -> None:
        op, overload, form, ends = self._body
        if form.backends[route].hand_written:
            ends.append((state._replace(progress=Progress.UNCONFIRMED), None))
        else:
            self._block([state], statements(op, overload, form, route))

    def _block(self, states: list[State], block: Sequence[ir.Statement]) -> list[State]:
        """The ways that come to its end."""
        for node in block:
            if len(states) == 1:
                states = self._statement(states[0], node)
            else:
                states = united([after for state in states for after in self._statement(state, node)])
        return states

    def _statement(self, state: State, node: ir.Statement) -> list[State]:
        self._steps += 1
        match node:
            case ir.Launch():
                return _present(self._launch(state, node))
            case ir.Allocate() if not node.appends:
                source = self._source(state, node.dtype)
                state = state.without({node.name})
                return [state._replace(sources={**state.sources, node.name: source}) if source else state]
            case ir.Finish():
                self._body.ends.append((state, None))
                return []
            case ir.Return():
                self._body.ends.append((state, node.value))
                return []
            case ir.FallBack():
                if node.kernel and self._oracle.env.has_kernel(node.kernel):
                    return [state]
                self._fall_back(state)
                return []
            case ir.Require():
                return _present(self._assume(state, node.test, True))
            case ir.If():
                then = self._block(_present(self._assume(state, node.test, True)), node.then)
                return united([*then, *self._block(_present(self._assume(state, node.test, False)), node.otherwise)])
            case ir.For():
                return self._loop(state, node)
            case ir.Jump():
                self._jumps.append(state)
                return []
            case ir.OpCall():
                return [after.without(set(node.targets)) for after in self._call_op(state, node)]
            case (
                ir.Assign(value=ir.Call() as call) | ir.Unpack(value=ir.Call() as call) | ir.Effect(ir.Call() as call)
            ) if call.function.acts or not isinstance(node, ir.Assign):
                return [after.without(bound_names([node])) for after in self._call_function(state, call)]
            case ir.Assign() | ir.Effect() | ir.Unpack() if ir.hands_to_aten(node):
                return [state.without(bound_names([node]))._replace(progress=Progress.UNCONFIRMED)]
            case ir.Assign():
                return [self._assigned(state, node.name, node.value)]
            case _:
                names = bound_names([node])
                return [state.without(names) if names else state]

    def _fall_back(self, state: State) -> None:
        """The other backend starts from the arguments, whatever these steps have assigned."""
        op, overload, form, _ = self._body
        inputs = {each.name for each in overload.inputs}
        assigned = bound_names(statements(op, overload, form, Route.OP_API))
        self._backend(state.without(assigned & inputs), Route.ACL_OP)

    def _loop(self, state: State, node: ir.For) -> list[State]:
        """The first turn stands for all, since a later one can only narrow more."""
        source, changed = self._source(state, node.source), bound_names([node])
        turn = state.without(changed)
        if source:
            turn = turn._replace(sources={**turn.sources, node.name: source})
        outer, self._jumps = self._jumps, []
        after = [*_present(self._if_empty(state, node.source)), *self._block([turn], node.body), *self._jumps]
        self._jumps = outer
        return united(each.without(changed) for each in after)

    def _if_empty(self, state: State, items: ir.Expr) -> State | None:
        """Only the input itself tells: a part of it, or a list that is made from it, may be empty when it is not."""
        if isinstance(items, ir.Var) and state.sources.get(items.name) == items.name:
            return state.narrowed(items.name, lambda dtypes: dtypes & {ABSENT})
        return state

    def _launch(self, state: State, node: ir.Launch) -> State | None:
        kernel, family = self._body.op.kernels[node.kernel], self._oracle.env.family
        if kernel.socs is not None and family not in kernel.socs:
            return None
        is_confirmed = kernel.is_confirmed_on(family)
        progress = max(state.progress, Progress.CONFIRMED if is_confirmed else Progress.UNCONFIRMED)
        args = dict(zip([param.name for param in kernel.params], node.args, strict=True))
        # The limits go by the dtype that a tensor is wrapped as, and the rules by its own.
        wrapped = {
            name: arg.args[0] for name, arg in args.items() if isinstance(arg, ir.Apply) and arg.builtin.name == "wrap"
        }
        inside: State | None = self._entered(state, list(args), list((args | wrapped).values()))
        for limit in kernel.dtypes:
            narrow = functools.partial(after_limit, limit=limit, family=family, is_confirmed=is_confirmed)
            for param in limit.params:
                if inside and param in inside.sources and param not in wrapped:
                    inside = inside.narrowed(inside.sources[param], narrow)
        if inside and kernel.requires:
            inside = self._meeting(inside, kernel.requires)
        return inside and State(inside.dtypes, state.sources, state.values, progress)

    def _meeting(self, state: State, requires: Sequence[ir.Rule]) -> State | None:
        """A parameter whose dtype is no input's gets a set of its own, through which the rules may tie the inputs."""
        own = {
            name: source for name, source in state.sources.items() if not isinstance(source, str) and len(source) > 1
        }
        dtypes = {**state.dtypes, **{f"parameter {name}": source for name, source in own.items()}}
        sources = {**state.sources, **{name: f"parameter {name}" for name in own}}
        left: State | None = state._replace(dtypes=dtypes, sources=sources)
        for rule in [*requires, *requires] if own else requires:
            left = left and self._assume(left, rule.expr, True)
        return left and state._replace(dtypes={name: left.dtypes[name] for name in state.dtypes})

    def _entered(self, state: State, names: Sequence[str], args: Sequence[ir.Expr]) -> State:
        """With parameters for its only variables."""
        sources, values = {}, {}
        for name, arg in zip(names, args, strict=False):
            if source := self._source(state, arg):
                sources[name] = source
            if not arg.type.holds_tensors:
                values[name] = self._oracle.value_if_any(arg, state.values)
        known = {name: value for name, value in values.items() if not isinstance(value, Unknown)}
        return State(state.dtypes, sources, known, state.progress)

    def _assigned(self, state: State, name: str, rule: ir.Expr) -> State:
        inside = self._entered(state, [name], [rule])
        if name in state.sources or name in state.values:
            state = state.without({name})
        if not inside.sources and not inside.values:
            return state
        return state._replace(sources={**state.sources, **inside.sources}, values={**state.values, **inside.values})

    def _may_enter(self) -> bool:
        return self._steps <= _MAX_STEPS and self._nesting < _MAX_NESTING

    def _call_op(self, state: State, node: ir.OpCall) -> list[State]:
        if node.route is None or not self._may_enter():
            return [state._replace(progress=Progress.UNCONFIRMED)]
        caller = self._body
        callee = caller.op.callees[node.op]
        overload, form = callee.find(node.form)
        inside: State | None = self._entered(state, [param.name for param in form.params], node.args)
        for each in overload.inputs:
            if inside and each.domain.dtypes and each.name in inside.sources:
                stated = frozenset({*each.domain.dtypes, ABSENT})
                inside = inside.narrowed(inside.sources[each.name], functools.partial(within, listed=stated))
        route = node.route if node.route in form.backends else Route.ACL_OP
        self._nesting += 1
        ends = self._form(_Body(callee, overload, form, []), route, inside) if inside else []
        self._nesting -= 1
        self._body = caller
        return [State(end.dtypes, state.sources, state.values, end.progress) for end in ends]

    def _returns(self, state: State, call: ir.Call) -> list[tuple[State, ir.Expr | None]] | None:
        """The function's ways out. None if it is not followed."""
        function = call.function
        if function.external or not (function.acts or self._passes_dtype(state, call)) or not self._may_enter():
            return None
        inside = self._entered(state, [param.name for param in function.params], call.args)
        caller = self._body
        self._body = body = caller._replace(ends=[])
        self._nesting += 1
        at_the_end = self._block([inside], function.body)
        self._nesting -= 1
        self._body = caller
        return body.ends + [(each, None) for each in at_the_end]

    def _passes_dtype(self, state: State, call: ir.Call) -> bool:
        """Most functions are about shapes, and need not be followed."""
        name = call.function.name
        if name not in self._reads_dtypes:
            nodes = ir.walk_through_calls(call.function.body)
            self._reads_dtypes[name] = any(
                isinstance(node, ir.Apply | ir.Var) and node.type == types.DTYPE for node in nodes
            )
        return self._reads_dtypes[name] and any(self._source(state, arg) for arg in call.args)

    def _call_function(self, state: State, call: ir.Call) -> list[State]:
        ends = self._returns(state, call)
        if ends is None:
            is_unseen = call.function.acts and not call.function.external
            return [state._replace(progress=Progress.UNCONFIRMED) if is_unseen else state]
        return united(State(end.dtypes, state.sources, state.values, end.progress) for end, _ in ends)

    def _source(self, state: State, rule: ir.Expr) -> Source | None:
        """Where the dtype of a tensor comes from, or a dtype itself."""
        match rule:
            case ir.Var():
                return state.sources.get(rule.name)
            case ir.Const() if rule.type == types.DTYPE:
                return frozenset({str(rule.value)})
            case ir.Apply() if rule.builtin.origin is None:
                position = 0 if rule.builtin.syntax is Syntax.INSERTED else _DTYPE_ARGUMENT.get(rule.builtin.name)
                return None if position is None else self._source(state, rule.args[position])
            case ir.ListOf(items=[only]) if rule.type == types.TENSORS:
                return self._source(state, only)
            case ir.Conditional() if rule.type.holds_tensors or rule.type == types.DTYPE:
                ways = [(self._assume(state, rule.test, True), rule.then)]
                ways += [(self._assume(state, rule.test, False), rule.otherwise)]
                return self._common_source([(way, value) for way, value in ways if way])
            case ir.Call() if rule.type == types.DTYPE and (ends := self._returns(state, rule)):
                return self._common_source(ends)
        return None

    def _common_source(self, ways: Sequence[tuple[State, ir.Expr | None]]) -> Source | None:
        sources, options = set(), frozenset[str]()
        for state, value in ways:
            source = value and self._source(state, value)
            if not source:
                return None
            sources.add(source)
            options |= state.options(source)
        return sources.pop() if len(sources) == 1 else options or None

    def _assume(self, state: State, test: ir.Expr, outcome: bool) -> State | None:
        """The calls for which the test has this outcome."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return state
        match test:
            case ir.Logic():
                return self._assume_logic(state, test, outcome)
            case ir.Conditional():
                then, otherwise = (self._assume(state, test.test, way) for way in (True, False))
                then = then and self._assume(then, test.then, outcome)
                return either(then, otherwise and self._assume(otherwise, test.otherwise, outcome))
            case ir.Apply() if test.builtin.name == BuiltinName.NOT:
                return self._assume(state, test.args[0], not outcome)
            case ir.Apply() if test.builtin.params in ((types.DTYPE,), (types.DTYPE, types.DTYPE)):
                return self._assume_of_dtypes(state, test, outcome)
            case ir.Member() if test.value.type == types.DTYPE and (source := self._source(state, test.value)):
                listed = frozenset(str(option.value) for option in test.options)
                if outcome == test.negated:
                    return state.narrowed(source, lambda dtypes: dtypes - listed)
                return state.narrowed(source, lambda dtypes: within(dtypes, listed))
            case ir.IsNone() if isinstance(source := self._source(state, test.value), str):
                if outcome != test.negated:
                    return state.narrowed(source, lambda dtypes: dtypes & {ABSENT})
                return state if test.value.type.is_list else state.narrowed(source, lambda dtypes: dtypes - {ABSENT})
            case ir.Comprehension() if test.test is None and outcome == (test.reduction is ir.Reduction.ALL):
                return self._assume_of_each(state, test, outcome)
            case ir.Call() if (ends := self._returns(state, test)) is not None:
                holding = None
                self._nesting += 1
                for end, value in ends:
                    holding = either(holding, self._assume(end, value, outcome) if value else end)
                self._nesting -= 1
                return holding and state._replace(dtypes=holding.dtypes)
        try:
            known = self._oracle.value(test, state.values)
        except CheckError:
            return None
        return state if isinstance(known, Unknown) or known == outcome else None

    def _assume_logic(self, state: State, test: ir.Logic, outcome: bool) -> State | None:
        decisive = test.operator is ir.Connective.OR
        decided = None
        undecided: State | None = state
        for operand in test.operands:
            if undecided is None:
                break
            if outcome == decisive:
                decided = either(decided, self._assume(undecided, operand, decisive))
            undecided = self._assume(undecided, operand, not decisive)
        return decided if outcome == decisive else undecided

    def _assume_of_each(self, state: State, test: ir.Comprehension, outcome: bool) -> State | None:
        source = self._source(state, test.source)
        if source is None:
            return state
        inside = state.without({test.name})
        holding = self._assume(inside._replace(sources={**inside.sources, test.name: source}), test.item, outcome)
        return either(self._if_empty(state, test.source), holding and state._replace(dtypes=holding.dtypes))

    def _assume_of_dtypes(self, state: State, test: ir.Apply, outcome: bool) -> State | None:
        first, *others = (self._source(state, arg) for arg in test.args)
        if first is None or None in others:
            return state
        if not others:
            failing = dtypes_for_which(test.builtin, not outcome)
            return state.narrowed(first, lambda dtypes: dtypes - failing)
        second = others[0]
        if second is None or test.builtin.name not in (BuiltinName.EQUAL, BuiltinName.NOT_EQUAL):
            return state
        if outcome == (test.builtin.name == BuiltinName.EQUAL):
            return self._equal(state, first, second)
        return unequal(state, first, second)

    def _equal(self, state: State, first: Source, second: Source) -> State | None:
        if first == second:
            return state
        if isinstance(first, str) and isinstance(second, str):
            self.compared |= {first, second}
        one, other = state.options(first), state.options(second)
        common = within(one, other) | within(other, one)
        narrowed = state.narrowed(first, lambda _: common)
        return narrowed and narrowed.narrowed(second, lambda _: common)


def _spelled_out(test: ir.Expr, overload: Overload, spelled: dict[str, ir.Expr]) -> ir.Expr:
    """The test with its named conditions written out, so that what they say of dtypes counts too."""
    match test:
        case ir.Var() if test.name in overload.lets:
            if test.name not in spelled and len(spelled) < _MAX_NESTING:
                spelled[test.name] = test  # this counts it before those that it names
                spelled[test.name] = _spelled_out(overload.lets[test.name].expr, overload, spelled)
            return spelled.get(test.name, test)
        case ir.Logic():
            return replace(test, operands=tuple(_spelled_out(each, overload, spelled) for each in test.operands))
        case ir.Apply() if test.builtin.name == BuiltinName.NOT:
            return replace(test, args=(_spelled_out(test.args[0], overload, spelled),))
    return test


def _present(state: State | None) -> list[State]:
    return [state] if state else []
