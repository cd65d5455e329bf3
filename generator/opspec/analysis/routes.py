"""Where a form's calls go on each SoC, worked out from the model alone. Contracts answer the same for one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lower.backends import own_statements
from opspec.lower.socs import truth_on
from opspec.runtime.contracts import kinds
from opspec.spec.model.op import Form, Op, Overload
from opspec.target.env import Env
from opspec.target.socs import FAMILIES, FAMILY_OF, REPRESENTATIVE, Soc

FALSE = ir.Const(types.BOOL, False)
TARGETS = {"op_api": "aclnn", "acl_op": "aclop"}
_NO_ACLOP = "this SoC has no aclop"


class Test(NamedTuple):
    """A rule, and the outcome that it must have."""

    rule: ir.Expr
    outcome: bool = True


class Step(NamedTuple):
    """A launch, a call of another op, or a `require` that cannot hold."""

    name: str
    when: tuple[Test, ...] = ()
    refusal: str = ""
    cause: str = ""  # of the refusal: "spec" if a rule asks for it, "kernel" or "no route"


class Route(NamedTuple):
    """A call takes the first of a SoC's routes whose condition holds."""

    when: Test | str | None  # words stand for an unusual setting, such as JIT compilation; None for every other call
    target: str  # "aclnn", "aclop" or "error"
    steps: tuple[Step, ...] | None = ()  # None for hand-written code
    span: Span | None = None


Routing = dict[tuple[Soc, ...], tuple[Route, ...]]


def folded(expr: ir.Expr, decide: Callable[[ir.Expr], bool | None]) -> ir.Expr:
    """The condition without the parts that `decide` can answer."""
    if type(expr) is ir.Logic:
        decisive = ir.TRUE if expr.operator is ir.Connective.OR else FALSE
        operands = [folded(operand, decide) for operand in expr.operands]
        if decisive in operands:
            return decisive
        rest = tuple(operand for operand in operands if type(operand) is not ir.Const)
        return replace(expr, operands=rest) if rest[1:] else rest[0] if rest else operands[0]
    if type(expr) is ir.Apply and expr.builtin.name == "not":
        inner = folded(expr.args[0], decide)
        return ir.Const(types.BOOL, not inner.value) if type(inner) is ir.Const else replace(expr, args=(inner,))
    if type(expr) is ir.Conditional and type(test := folded(expr.test, decide)) is ir.Const:
        return folded(expr.then if test.value else expr.otherwise, decide)
    answer = decide(expr)
    return expr if answer is None else ir.Const(types.BOOL, answer)


def on_soc(expr: ir.Expr, soc: Soc, values: Mapping[str, ir.Expr]) -> ir.Expr:
    """What is left of a condition on one SoC. It sees through named `values` and functions that only return."""
    answers: dict[str, bool | None] = {}

    def answer(name: str, definition: ir.Expr, visible: Mapping[str, ir.Expr]) -> bool | None:
        if name not in answers:
            answers[name] = _constant(folded(definition, functools.partial(decide, visible)))
        return answers[name]

    def decide(visible: Mapping[str, ir.Expr], part: ir.Expr) -> bool | None:
        if type(part) is ir.Var and part.name in visible:
            return answer(part.name, visible[part.name], visible)
        if type(part) is ir.Call and part.function.reads_env and type(first := part.function.body[0]) is ir.Return:
            return answer(f"{part.function.name}()", first.value, {})
        return truth_on(part, soc)

    return folded(expr, functools.partial(decide, values))


def _constant(expr: ir.Expr) -> bool | None:
    return bool(expr.value) if type(expr) is ir.Const else None


def soc_gates(nodes: Iterable[ir.Node]) -> list[ir.Expr]:
    return [
        node
        for node in nodes
        if type(node) is ir.InFamilies or (type(node) is ir.Apply and types.SOC in node.builtin.params)
    ]


@functools.cache
def _alike(gates: frozenset[ir.Expr]) -> list[tuple[Soc, ...]]:
    """The sets of SoCs that no gate tells apart."""
    groups: dict[object, list[Soc]] = {}
    for soc in Soc:
        groups.setdefault((soc >= Soc.Ascend950, *(truth_on(gate, soc) for gate in gates)), []).append(soc)
    return [tuple(socs) for socs in groups.values()]


def soc_groups(op: Op) -> list[tuple[Soc, ...]]:
    """The sets of SoCs that no rule or kernel of the op, or of one that it calls, tells apart."""
    ops = [op, *op.all_callees()]
    kernels = [kernel for each in ops for kernel in each.kernels.values()]
    roots = [root for each in ops for overload in each.overloads for root in overload.roots()]
    gates = soc_gates(ir.walk_through_calls([*roots, *(rule.expr for kernel in kernels for rule in kernel.requires)]))
    gates += [ir.InFamilies(types.BOOL, kernel.socs, False) for kernel in kernels if kernel.socs is not None]
    return _alike(frozenset(gates))


def common_groups(first: Iterable[tuple[Soc, ...]], second: Collection[tuple[Soc, ...]]) -> list[tuple[Soc, ...]]:
    """The sets of SoCs that both groupings keep together."""
    return [both for a in first for b in second if (both := tuple(soc for soc in a if soc in b))]


def routings(op: Op) -> dict[str, Routing]:
    """By form. SoCs with the same routes share an entry."""
    groups = soc_groups(op)
    found = {}
    for overload, form in op.forms():
        merged: dict[tuple[Route, ...], tuple[Soc, ...]] = {}
        for socs in groups:
            routes = _Router(op, overload, form, socs[0], {}).routes()
            merged[routes] = tuple(sorted(merged[routes] + socs)) if routes in merged else socs
        found[form.name] = {socs: routes for routes, socs in merged.items()}
    return found


def routes_on(routing: Routing, soc: Soc) -> tuple[Route, ...]:
    return next(routes for socs, routes in routing.items() if soc in socs)


def _by_default(part: ir.Expr) -> bool | None:
    if type(part) is ir.Gate:
        if part.subject is ir.GateSubject.TORCH:
            return Env.torch >= tuple(map(int, part.value.split(".")))
        return part.subject is ir.GateSubject.KERNEL or Env().cann_at_least(part.value)
    return False if type(part) is ir.Apply and part.builtin.name == "jit" else None


def usual(routes: Sequence[Route]) -> list[Route]:
    """The routes that are open with JIT off, plain formats, every kernel present and current versions."""
    found: list[Route] = []
    for route in routes:
        if isinstance(route.when, str):
            continue
        value = route.when and _constant(folded(route.when.rule, _by_default))
        if route.when is None or value == route.when.outcome:
            return [*found, route]
        if value is None:
            found.append(route)
    return found


def summary(routes: Sequence[Route]) -> str:
    """The usual route in a word. Where it depends on the call, both."""
    return "/".join(sorted({route.target for route in usual(routes)} - {"error"})) or "error"


def by_family(routing: Routing) -> dict[str, str]:
    summaries = {socs: summary(routes) for socs, routes in routing.items()}
    found: dict[str, list[str]] = {family: [] for family in FAMILIES}
    for socs, word in summaries.items():
        for family in _families(socs):
            found[family] += word.split("/")
    return {family: "/".join(sorted(set(words))) for family, words in found.items()}


@functools.cache
def _families(socs: tuple[Soc, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(FAMILY_OF[soc] for soc in socs))


@functools.cache
def soc_names(socs: tuple[Soc, ...]) -> str:
    """Whole families by their own names."""
    names = []
    for family in _families(socs):
        present = [soc.name for soc in FAMILIES[family] if soc in socs]
        names += [family] if len(present) == len(FAMILIES[family]) else present
    return ", ".join(names)


def typical(socs: Collection[Soc]) -> Soc:
    """The SoC of a set that makes the most familiar example."""
    return next((soc for soc in (Env.soc, *REPRESENTATIVE.values()) if soc in socs), min(socs))


class _Path(NamedTuple):
    when: tuple[Test, ...]
    launched: bool
    values: Mapping[str, ir.Expr]


class _Router:
    def __init__(self, op: Op, overload: Overload, form: Form, soc: Soc, called: dict[str, Step]) -> None:
        self.op, self.overload, self.form, self.soc = op, overload, form, soc
        self.lets = {name: rule.expr for name, rule in overload.lets.items() if rule.expr.type == types.BOOL}
        self.called = called  # how each callee's backend ends, shared along a chain of calls
        self.backend = ""
        self.steps: list[Step] = []
        self.ends: list[bool] = []  # for each return that can be reached, whether a launch may come before it

    def routes(self) -> tuple[Route, ...]:
        routes = self._refusals()
        if not routes or routes[-1].when is not None:
            routes += self._dispatch() + self.entered("op_api" if self.form.op_api else "acl_op")
        # A condition that leads where every other call goes decides nothing.
        while routes[1:] and routes[-2][1:3] == routes[-1][1:3]:
            del routes[-2]
        return tuple(routes)

    def _refusals(self) -> list[Route]:
        """The checks and domain rules that depend on the SoC."""
        routes = []
        for rule in (*(check.rule for check in self.form.checks), *self.overload.where):
            if self.lets or ir.reads_env([rule.expr]):
                left = on_soc(rule.expr, self.soc, self.lets)
                if left == FALSE:
                    step = Step("", (), "the spec refuses this SoC", "spec")
                    return [Route(None, "error", (step,), rule.span)]
                if left not in (ir.TRUE, rule.expr):
                    routes.append(Route(Test(left, False), "error", (), rule.span))
        return routes

    def _dispatch(self) -> list[Route]:
        op_api = self.form.op_api
        if op_api and self.form.acl_op:
            when = "JIT is on" + ", or an input has an internal format" * (not op_api.internal_formats)
            return [self._route(when, "acl_op")]
        return [Route("an input has an internal format", "error")] if op_api and not op_api.internal_formats else []

    def entered(self, name: str) -> list[Route]:
        """The routes of a call that has reached this backend."""
        routes = []
        if fallback := self.form.backends[kinds.Route(name)].fallback:
            if fallback.when_missing:
                routes.append(self._route(f"CANN lacks {' or '.join(fallback.when_missing)}", "acl_op"))
            test = on_soc(fallback.also_when.expr, self.soc, self.lets) if fallback.also_when else FALSE
            if test == ir.TRUE:
                return [self._route(None, "acl_op")]
            if test != FALSE:
                routes.append(self._route(Test(test), "acl_op"))
        return [*routes, self._route(None, name)]

    def _route(self, when: Test | str | None, name: str) -> Route:
        backend = self.form.backends[kinds.Route(name)]
        if name == "acl_op" and self.soc >= Soc.Ascend950 and (self.form.op_api or backend.hand_written):
            return Route(when, "error", (Step("", (), _NO_ACLOP, "no route"),), backend.span)
        if backend.hand_written:
            return Route(when, TARGETS[name], None, backend.span)
        self.backend, self.steps, self.ends = name, [], []
        self._block(own_statements(self.op, self.overload, self.form, kinds.Route(name)), _Path((), False, self.lets))
        refused = [step for step in self.steps if step.refusal]
        # An early return for empty tensors does not make a SoC supported.
        works = any(self.ends) or not refused
        steps = tuple(dict.fromkeys(self.steps if works else (step._replace(when=()) for step in refused)))
        return Route(when, TARGETS[name] if works else "error", steps, backend.span)

    def _block(self, block: ir.Block, start: _Path) -> _Path | None:
        """The path that goes on after the block, if any does."""
        path: _Path | None = start
        for node in block:
            if path is None:
                break
            if type(node) is ir.Assign and node.type == types.BOOL:
                path = path._replace(values={**path.values, node.name: self._settled(node, path)})
            elif type(node) is ir.If:
                path = self._branch(node, path)
            elif type(node) is ir.For:
                assigned = {each.name for each in ir.walk(node.body) if type(each) is ir.Assign}
                path = path._replace(values={name: v for name, v in path.values.items() if name not in assigned})
                after = self._block(node.body, path)
                path = path._replace(launched=path.launched or bool(after and after.launched))
            elif type(node) is ir.Finish:
                self.ends.append(path.launched)
                path = None
            elif type(node) is ir.Jump:
                path = None
            elif step := self._step(node, path):
                self.steps.append(step)
                path = None if step.refusal else path._replace(launched=True)
        return path

    def _settled(self, node: ir.Assign, path: _Path) -> ir.Expr:
        """A constant, or else a name that nothing is known of."""
        value = on_soc(node.value, self.soc, path.values)
        return value if type(value) is ir.Const else ir.Var(types.BOOL, "", types.BOOL)

    def _branch(self, node: ir.If, path: _Path) -> _Path | None:
        test = on_soc(node.test, self.soc, path.values)
        if type(test) is ir.Const:
            return self._block(node.then if test.value else node.otherwise, path)
        then, otherwise = (
            self._block(block, path._replace(when=(*path.when, Test(test, outcome))))
            for block, outcome in ((node.then, True), (node.otherwise, False))
        )
        if then is None or otherwise is None:
            return then or otherwise
        values = {name: value for name, value in then.values.items() if otherwise.values.get(name) == value}
        return _Path(path.when, then.launched or otherwise.launched, values)

    def _callee(self, node: ir.OpCall) -> Step:
        if (key := f"{self.backend} {node.form}") not in self.called:
            callee = self.op.callees[node.op]
            router = _Router(callee, *callee.find(node.form), self.soc, self.called)
            last = usual([*router._refusals(), *router.entered(self.backend)])[-1]
            self.called[key] = last.steps[0] if last.target == "error" and last.steps else Step("")
        return self.called[key]

    def _step(self, node: ir.Statement, path: _Path) -> Step | None:
        if type(node) is ir.Require and on_soc(node.test, self.soc, path.values) == FALSE:
            return Step("", path.when, "a step refuses the call", "spec")
        if type(node) is ir.OpCall:
            return self._callee(node)._replace(name=f"ops.{node.form}", when=path.when)
        if type(node) is not ir.Launch:
            return None
        kernel = self.op.kernels[node.kernel]
        if not kernel.is_aclnn and self.soc >= Soc.Ascend950:
            return Step("", path.when, _NO_ACLOP, "no route")
        if (kernel.socs is not None and FAMILY_OF[self.soc] not in kernel.socs) or any(
            on_soc(rule.expr, self.soc, {}) == FALSE for rule in kernel.requires
        ):
            return Step("", path.when, f"{kernel.name} does not run on this SoC", "kernel")
        return Step(kernel.name, path.when)
