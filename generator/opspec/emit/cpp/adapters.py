"""A backend as a C++ adapter: its checks, its fallback, its outputs and its steps, in paragraphs."""

from __future__ import annotations

from dataclasses import replace

from opspec.emit.cpp.actions import Paragraph, paragraph_of
from opspec.emit.cpp.allocation import Allocator, preparation
from opspec.emit.cpp.form_body import FormBody
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.shared_steps import AdapterBody, SharedSteps, share_steps
from opspec.emit.cpp.signatures import for_releases, output_type, result_type, tuple_value
from opspec.emit.cpp.spelling import parameter_type
from opspec.emit.cpp.statements import Step, bound_names, declaration, declared_variable
from opspec.lang import ir
from opspec.lower.admission import overlap_checks, requirements
from opspec.lower.backends import statements
from opspec.lower.memory.names import FreshNames
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import Output


def adapters(op: Op, route: Route, needs: Needs) -> list[str]:
    """The functions that op-plugin's table names for this backend, after the helpers that they share."""
    bodies = [
        AdapterBody(overload, form, _body(op, overload, form, route))
        for overload, form in op.forms()
        if route in form.backends and not form.backends[route].hand_written
    ]
    shared, bodies = share_steps(op, bodies)
    helpers = [for_releases(steps.first.form, _Helper(needs, op, route, steps).helper_definition()) for steps in shared]
    return helpers + [
        for_releases(body.form, _Adapter(needs, op, route, body).definition(result_type(body.overload, body.form)))
        for body in bodies
    ]


def _body(op: Op, overload: Overload, form: Form, route: Route) -> ir.Block:
    checks = requirements((*form.checks, *form.target_checks))
    if not _check_memory_suffices(form):
        checks += overlap_checks(overload, form)
    body = (*checks, *statements(op, overload, form, route))
    named = _output_rules_worth_a_name(overload, form, body)

    def by_name(node: ir.Node) -> ir.Node:
        if isinstance(node, ir.Call) and node in named:
            return ir.Var(node.type, named[node], node.type, span=node.span)
        return node

    values = overload.values()
    values.pending.update({name: rule for rule, name in named.items()})
    return values.place(ir.rewrite(body, by_name) if named else body)


def _output_rules_worth_a_name(overload: Overload, form: Form, body: ir.Block) -> dict[ir.Expr, str]:
    """A variant checks its targets against its outputs' rules, and then uses the rules again."""
    if form.kind is FormKind.FUNCTIONAL:
        return {}
    names = FreshNames([*(param.name for param in form.params), *overload.lets], body)
    nodes = ir.walk(body)
    named: dict[ir.Expr, str] = {}
    for output in overload.outputs:
        for key, rule in (("shape", output.shape), ("dtype", output.dtype)):
            is_always_used = output.present_if is None and output.each is None
            if rule and is_always_used and isinstance(rule.expr, ir.Call) and nodes.count(rule.expr) > 1:
                named.setdefault(rule.expr, names.fresh(f"{output.name.strip('_')}_{key}"))
    return named


def _check_memory_suffices(form: Form) -> bool:
    """op-plugin's own check_memory sets one target against plain tensors, and knows no other kind of argument."""
    tensors = [param for param in form.params if param.type.base is BaseType.TENSOR]
    written = [param for param in tensors if param.written_to]
    return len(written) <= 1 and all(param.is_plain_tensor for param in tensors)


def _first_after_checks(body: ir.Block) -> int | None:
    """The index of the first statement that is neither a check, a fallback nor a named value."""
    for index, node in enumerate(body):
        names_a_value = isinstance(node, ir.Assign) and not ir.acts([node])
        if paragraph_of(node) is not Paragraph.CHECKS and not names_a_value:
            return index
    return None


class _Adapter(FormBody):
    def __init__(self, needs: Needs, op: Op, route: Route, body: AdapterBody) -> None:
        super().__init__(needs, op, body.form, body.statements, body.form.backends[route].comments)
        self._shared_call = body.shared_call
        self._results = body.overload.results(body.form)
        self._allocator = Allocator(self)
        has_target = any(param.target for param in self.plain_tensors)
        self._check_memory_at = _first_after_checks(body.statements) if has_target else None
        self._acts = True

    def lead_in(self, index: int) -> None:
        if index == self._check_memory_at:
            sources = self.passed(param for param in self.plain_tensors if not param.target)
            targets = self.passed(param for param in self.plain_tensors if param.target)
            self.line(f"{preparation(self.needs, 'check_memory')}({{{sources}}}, {{{targets}}});")

    def step(self, node: Step) -> None:
        match node:
            case ir.Allocate():
                self._allocator.allocate(node)
            case ir.Resize():
                self._allocator.resize(node)
            case ir.FallBack():
                self._fall_back(node)
            case ir.Finish():
                self._finish(node)
            case _:
                super().step(node)

    def _fall_back(self, node: ir.FallBack) -> None:
        self.needs.called_routes.add(Route.ACL_OP)
        call = f"acl_op::{self.form.function_name}({self.passed(self.form.params)})"
        self.line(f"return {call};" if node.kernel is None else f"DO_COMPATIBILITY({node.kernel}, {call});")

    def _finish(self, node: ir.Finish) -> None:
        if not (node.results and self._results):
            if not self.at_top_level:
                self.line("return;")
            return
        by_reference = [output_type(self.form, output).endswith("&") for output in self._results]
        maker = "std::make_tuple"
        if any(by_reference):
            maker = "std::tie" if all(by_reference) else "std::forward_as_tuple"
        results = [self._result(output, value) for output, value in zip(self._results, node.results, strict=True)]
        self.line(f"return {tuple_value(results, maker)};")

    def _result(self, output: Output, value: ir.Expr) -> str:
        if output.type.is_list:
            return f"{self.step_helper('as_vector')}({self.expr(value)})"
        return self.expr(value)

    def statement(self, node: ir.Statement) -> None:
        call = self._shared_call
        if call is None or node != call.stand_in:
            super().statement(node)
            return
        args = [self.use(arg.name) if name in call.steps.boxed else self.expr(arg) for name, arg in call.args.items()]
        text = f"{call.steps.name}({', '.join(args)});"
        self.line(f"return {text}" if call.steps.returns else text)


class _Helper(_Adapter):
    """The steps that several adapters end with. Its parameters are the names that those read."""

    def __init__(self, needs: Needs, op: Op, route: Route, steps: SharedSteps) -> None:
        first = steps.first
        inputs = tuple(param for param in first.form.params if param.name in steps.params)
        super().__init__(
            needs, op, route, replace(first, form=replace(first.form, params=inputs), statements=steps.body)
        )
        self._steps = steps
        self._check_memory_at = None
        self._mask_lengths.clear()
        self.boxed = steps.boxed
        self.references.clear()
        self.taken.update(steps.params)
        self.declared.update(steps.params)
        self.owners -= steps.params.keys() - self._reassigned()

    def _reassigned(self) -> set[str]:
        appended = [node.target.name for node in self.nodes if isinstance(node, ir.Append)]
        appended += [node.name for node in self.nodes if isinstance(node, ir.Allocate)]
        return {*bound_names(self.nodes), *appended}

    def helper_definition(self) -> str:
        steps, reassigned = self._steps, self._reassigned()
        self.owners |= reassigned
        lines = self.print_body()
        params = []
        for name, kind in steps.params.items():
            c_type = self.value_type(kind) if name in reassigned else parameter_type(kind)
            if name in steps.boxed:
                c_type = "const c10::optional<at::Tensor>&"
            params.append(declared_variable(c_type, name, is_used=name in self.used))
        result = result_type(steps.first.overload, steps.first.form) if steps.returns else "void"
        return "\n".join([declaration(f"static {result}", steps.name, params), "{", *lines, "}"])
