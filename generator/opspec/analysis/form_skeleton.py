"""A form as the runtime's `Contract` sees it: the dispatcher's facts, and its checks and backends as skeletons."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from opspec.analysis.skeleton import CONTRACT_PARAMETERS, Skeleton, SkeletonPrinter
from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.records import record
from opspec.lower.backends import statements
from opspec.runtime.contracts.contract import HAND_WRITTEN, Backend, Contract
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.run import Run
from opspec.runtime.contracts.signature import Input
from opspec.runtime.contracts.tensor import Tensor
from opspec.spec.model.op import NEWEST, OLDEST, Form, Op, Overload, Version
from opspec.target.env import Env

# The dispatcher asks only whether any input has an internal format, so one tensor stands for all.
_INPUTS = (Input("tensor", "Tensor"),)


@record
class DispatchFacts:
    """What the dispatcher knows of a form."""

    routes: tuple[Route, ...]
    internal_formats: bool
    versions: tuple[Version, Version]

    @staticmethod
    def of(form: Form) -> DispatchFacts:
        return DispatchFacts(
            routes=tuple(form.backends),
            internal_formats=form.op_api is not None and form.op_api.internal_formats,
            versions=form.versions,
        )

    def contract(self, checks: Callable[[], None], backends: Mapping[Route, Callable[[Run, Tensor], None]]) -> Contract:
        """A backend that is not given counts as hand-written."""

        def outputs(env: Env, tensor: Tensor) -> tuple[()]:
            checks()
            return ()

        def backend(route: Route) -> Backend | None:
            return backends.get(route, HAND_WRITTEN) if route in self.routes else None

        return Contract(
            name="skeleton",
            schema="",
            inputs=_INPUTS,
            output_names=(),
            outputs=outputs,
            draw=lambda env, pick: (),
            op_api=backend(Route.OP_API),
            acl_op=backend(Route.ACL_OP),
            internal_formats=self.internal_formats,
            versions=self.versions,
        )


@record
class CalledBackend:
    """The backend of another op's form that a step calls."""

    op: Op
    form: str
    route: Route


class FormSkeleton:
    """The sites before `first_step` are those of the checks."""

    def __init__(self, op: Op, overload: Overload, form: Form) -> None:
        self.op = op
        self.overload = overload
        self.form = form
        self.dispatch = DispatchFacts.of(form)
        self.printer = SkeletonPrinter()
        self._spans: dict[int, Span] = {}  # by a statement's identity, the place of the check that it serves
        self.checks = self.printer.function("walk", self._check_statements())
        self.first_step = len(self.printer.sites)
        self.backends: dict[Route, Skeleton] = {}
        self.callees: list[CalledBackend] = []
        for route, backend in form.backends.items():
            if not backend.hand_written:
                body = overload.values().place(statements(op, overload, form, route))
                self.backends[route] = self.printer.function(CONTRACT_PARAMETERS, body)
                for node in ir.walk_through_calls(body) if op.callees else ():
                    if isinstance(node, ir.OpCall) and node.route:
                        self.callees.append(CalledBackend(op.callees[node.op], node.form, node.route))

    def _check_statements(self) -> list[ir.Statement]:
        values = self.overload.values()
        found: list[ir.Statement] = []
        for rule in (*(check.rule for check in self.form.checks), *self.overload.where):
            for statement in values.place([ir.Require(rule.expr, ())]):
                self._spans[id(statement)] = rule.span
                found.append(statement)
        return found

    def check_span(self, site: int) -> Span:
        return self._spans[id(self.printer.sites[site])]

    def called_on(self, route: Route) -> DispatchFacts:
        """Another op's steps call the backend of their own kind, so nothing may lead the dispatcher elsewhere."""
        routes = self.dispatch.routes if route is Route.OP_API else (route,)
        return DispatchFacts(routes=routes, internal_formats=True, versions=(OLDEST, NEWEST))

    def reads_setting(self, rule: ir.Expr) -> bool:
        """Whether the rule asks for the JIT mode, a kernel, a version or an option."""
        for node in ir.walk_through_calls([rule, *self.overload.values().needed_by(rule)]):
            if isinstance(node, ir.Gate) or (
                isinstance(node, ir.Apply) and node.builtin.reads_env and node.type == types.BOOL
            ):
                return True
        return False
