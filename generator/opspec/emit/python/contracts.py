"""An op's contract as a torch-free Python module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from opspec.emit.python.rules import PythonRules, annotation, definition, literal, tuple_of
from opspec.emit.text import INDENT, python_long_string, wrapped
from opspec.lang import ir, types
from opspec.lang.notation import Precedence
from opspec.lang.types import Kind
from opspec.lower.admission import admission, allowed_dtypes
from opspec.lower.backends import form_statements, statements
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import Kernel, Param
from opspec.spec.model.op import NEWEST, OLDEST, Form, Input, Op, Overload, schema

RESULTS = "tuple[Tensor | None, ...] | None"


class Entry(NamedTuple):
    """A constructor call: its name or key, and its keyword arguments as code."""

    name: str
    lines: list[str]


def identifier(form: Form) -> str:
    """A name for the form that no sibling has."""
    return "_".join(filter(None, ["inplace" * (form.kind is FormKind.INPLACE), form.overload])) or "default"


def kernel_name(kernel: Kernel) -> str:
    return kernel.name if kernel.is_aclnn else f"aclop_{kernel.name}"


def keywords(fields: dict[str, str | list[str] | None], depth: int) -> list[str]:
    """`name=value,` lines. A list becomes a tuple with an item on each line."""
    margin = INDENT * depth
    lines: list[str] = []
    for name, value in fields.items():
        if isinstance(value, list) and value:
            items = [part for item in value for part in wrapped(f"{margin}{INDENT}{item},", inside_brackets=True)]
            lines += [f"{margin}{name}=(", *items, f"{margin}),"]
        elif value:
            lines += wrapped(f"{margin}{name}={value},", inside_brackets=True)
    return lines


def kernel_definition(kernel: Kernel) -> str:
    def param(each: Param) -> str:
        fields, defaults = ([literal(v) for v in (p.name, p.type, p.role, p.optional)] for p in (each, Param("")))
        while fields[-1] == defaults[len(fields) - 1]:
            fields.pop()
        return f"Param({', '.join(fields)})"

    name, text = kernel_name(kernel), ""
    if kernel.requires:
        body = [ir.Require(rule.expr, (f"it requires {rule.text}",)) for rule in kernel.requires]
        printer = PythonRules((param.name for param in kernel.params), body)
        printer.block(body)
        params = ["env: Env", *(f"{param.name}: {annotation(param.rule_type)}" for param in kernel.params)]
        text = definition(f"_{name}_requires", params, "None", printer.lines) + "\n\n\n"
    fields: dict[str, str | list[str] | None] = {
        "name": literal(kernel.name),
        "params": [param(each) for each in kernel.params] or "()",
        "socs": None if kernel.socs is None else literal(kernel.socs),
        "requires": f"_{name}_requires" if kernel.requires else None,
        "declared": None if kernel.declared else "False",
        "complete": "True" if kernel.complete else None,
    }
    return text + "\n".join([f"{name} = Kernel(", *keywords(fields, 1), ")"])


class _Contract(PythonRules):
    def __init__(self, op: Op, overload: Overload, form: Form, route: str = "") -> None:
        super().__init__([*(param.name for param in form.params), *overload.lets])
        self.op, self.form, self.route = op, form, route
        self.values = overload.values()

    def place(self, statements: Iterable[ir.Statement]) -> None:
        placed = self.values.place(statements)
        self.shadow(placed)
        self.block(placed)

    def needs(self, *rules: ir.Expr) -> None:
        self.shadow(rules)
        self.place(list(self.values.needed_by(*rules)))

    def _ExpectRank(self, node: ir.ExpectRank) -> None:
        name = node.subject.name
        self.line(f'rules.expect_rank("{name}", {name}, {node.least}, {node.exactly})')

    def _ExpectTensor(self, node: ir.ExpectTensor) -> None:
        self.expect("rules.expect", node.subject, shape=node.shape, dtypes=node.dtypes, target=node.broadcasts_to)

    def _ExpectRange(self, node: ir.ExpectRange) -> None:
        self.expect("rules.expect_range", node.subject, low=node.low, high=node.high)

    def expect(self, function: str, subject: ir.Var, **rules: ir.Expr | None) -> None:
        given = [f"{key}={self.expr(rule)}" for key, rule in rules.items() if rule]
        self.line(f'{function}("{subject.name}", {subject.name}, {", ".join(given)})')

    def _Allocate(self, node: ir.Allocate) -> None:
        args = [f'"{node.name}"', self.expr(node.shape), self.expr(node.dtype)]
        if node.format is not None:
            args.append(self.expr(node.format, Precedence.ATOM) + ".format" * (node.format.type.kind is Kind.TENSOR))
        self.line(f"{node.name} = run.allocate({', '.join(args)})")

    def _Resize(self, node: ir.Resize) -> None:
        self.line(f"{node.target.name} = run.resize({node.target.name}, {self.expr(node.shape)})")

    def _FallBack(self, node: ir.FallBack) -> None:
        if node.kernel:
            self.line(f'if not env.has_kernel("{node.kernel}"):')
        args = ", ".join(param.name for param in self.form.params)
        self.line(f"{INDENT * bool(node.kernel)}return run.fall_back({python_long_string(node.why)}, {args})")

    def _Warn(self, node: ir.Warn) -> None:
        self.line(f"run.warn({python_long_string(node.text)})")

    def _Effect(self, node: ir.Effect) -> None:
        self.line(self.expr(node.value))

    def _Launch(self, node: ir.Launch) -> None:
        self.line(f"run.launch({kernel_name(self.op.kernels[node.kernel])}, {self.listed(node.args)})")

    def _OpCall(self, node: ir.OpCall) -> None:
        targets = f"{', '.join(node.targets)} = " if node.targets else ""
        self.line(f'{targets}run.call("{node.op}", "{node.form}", "{self.route}", {self.listed(node.args)})')

    def _Finish(self, node: ir.Finish) -> None:
        self.line(f"return {tuple_of([self.expr(result) for result in node.results])}")

    def call(self, function: str, args: Sequence[str], **rules: ir.Rule | ir.Expr | str | None) -> str:
        """A call whose keyword arguments are rules or code, after the values that they need."""
        values = {key: rule.expr if isinstance(rule, ir.Rule) else rule for key, rule in rules.items() if rule}
        self.needs(*(value for value in values.values() if not isinstance(value, str)))
        given = [f"{key}={value if isinstance(value, str) else self.expr(value)}" for key, value in values.items()]
        return f"{function}({', '.join([*args, *given])})"


def _parameters(first: str, form: Form) -> list[str]:
    return [first, *(f"{param.name}: {annotation(param.type.rule_type)}" for param in form.params)]


def _outputs(op: Op, overload: Overload, form: Form) -> list[str]:
    printer = _Contract(op, overload, form)
    printer.place(admission(overload, form))
    targets = [param.name for param in form.params if param.target]
    results = []
    for index, output in enumerate(overload.outputs):
        present = output.present_if.expr if output.present_if else ir.TRUE
        printer.needs(output.allocated_shape, present, *([] if targets else [output.dtype.expr]))
        args = [
            printer.expr(output.allocated_shape),
            f"{targets[index]}.dtype" if targets else printer.expr(output.dtype.expr),
        ]
        written = [rule.expr for rule in (None if output.may_be_none else output.present_if, output.written_if) if rule]
        if written:
            printer.needs(*written)
            test = ir.Logic(ir.TRUE.type, ir.Connective.AND, tuple(written)) if written[1:] else written[0]
            args.append(f"written={printer.expr(test)}")
        result = f"Output({', '.join(args)})"
        results.append(
            f"{result} if {printer.expr(present, Precedence.OR)} else None" if output.may_be_none else result
        )
    if len(results) > 1:
        printer.line("return (")
        for result in results:
            printer.lines += wrapped(f"{INDENT * 2}{result},")
        printer.line(")")
    else:
        printer.line(f"return {tuple_of(results)}")
    return printer.lines


def _draw(op: Op, overload: Overload) -> list[str]:
    printer = _Contract(op, overload, overload.forms[0])
    inputs = {input.name: input for input in overload.inputs}
    drawn: set[str] = set()

    def draw(name: str) -> None:
        if name in drawn:
            return
        drawn.add(name)
        if name in overload.dimensions:
            hints = [literal(overload.dimensions[name])] * bool(overload.dimensions[name])
            method = "sizes" if overload.lets[name].expr.type.item else "size"
            del printer.values.pending[name]
            sources = tuple(source.name for source in overload.optional_sources(name))
            call = printer.call(f"pick.{method}", [f'"{name}"', *hints], of=literal(sources) if sources else None)
            printer.line(f"{name} = {call}")
            return
        for read in ir.reads(
            inputs[name].domain.rules if name in inputs else [overload.lets[name].expr] if name in overload.lets else []
        ):
            draw(read)
        if name in inputs:
            printer.line(f"{name} = {_pick(printer, inputs[name])}")

    for name in inputs:
        draw(name)
    printer.line(f"return {tuple_of(list(inputs))}")
    return printer.lines


def _pick(printer: _Contract, input: Input) -> str:
    domain, name = input.domain, [f'"{input.name}"']
    if input.type.base is not BaseType.TENSOR:
        values, samples = (literal(tuple(each)) if each else None for each in (input.values, input.samples))
        return printer.call("pick.value", name, values=values, samples=samples, min=domain.min, max=domain.max)
    return printer.call(
        "pick.tensor",
        name,
        shape=domain.shape,
        broadcasts_to=domain.broadcasts_to,
        dtypes=allowed_dtypes(domain),
        min=domain.min,
        max=domain.max,
        cpu_scalar="True" if input.cpu_scalar else None,
    )


def _input(input: Input) -> str:
    args = [literal(input.name), literal(str(input.type))]
    args += [f"default={PythonRules().expr(input.default)}"] if input.default else []
    flags = {"keyword": input.keyword, "mutated": input.written_to, "target": input.target and input.keyword}
    return f"Input({', '.join(args + [f'{flag}=True' for flag, is_set in flags.items() if is_set])})"


class ContractModule:
    """The functions and `Contract` entries of one op."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.functions = [kernel_definition(kernel) for kernel in op.kernels.values()]
        self._names: dict[tuple[str, ...], str] = {}
        self.entries = [Entry(form.name, keywords(self._fields(overload, form), 2)) for overload, form in op.forms()]

    def _define(self, role: str, form: Form, params: list[str], result: str, body: list[str]) -> str:
        """Forms that share a function's text share the function."""
        key = (role, *params, *body)
        if key not in self._names:
            name = f"_{role}_{identifier(form)}" if len(self.op.forms()) > 1 else f"_{role}"
            while name in self._names.values():  # an overload may be named `inplace`
                name += "_"
            self._names[key] = name
            self.functions.append(definition(self._names[key], params, result, body))
        return self._names[key]

    def _backend(self, overload: Overload, form: Form, route: Route) -> str | None:
        backend = form.backends.get(route)
        if backend is None or backend.hand_written:
            return "HAND_WRITTEN" if backend else None
        printer = _Contract(self.op, overload, form, route)
        body = statements(self.op, overload, form, route)
        printer.place(body)
        reads_env = ir.reads_env(overload.values().place(body)) or (backend.fallback and backend.fallback.when_missing)
        return self._define(
            route,
            form,
            _parameters("run: Run", form),
            RESULTS,
            [f"{INDENT}env = run.env"] * bool(reads_env) + printer.lines,
        )

    def _predicate(self, role: str, overload: Overload, form: Form, rules: dict[str, ir.Expr]) -> str:
        printer = _Contract(self.op, overload, form)
        printer.needs(*rules.values())
        if "" in rules:
            printer.line("return ", printer.expr(rules[""]))
        else:
            printer.line(
                f"return {{{', '.join(f'{literal(name)}: {printer.expr(rule)}' for name, rule in rules.items())}}}"
            )
        return self._define(
            role, form, _parameters("env: Env", form), "bool" if "" in rules else "dict[str, bool]", printer.lines
        )

    def _differences(self, overload: Overload, form: Form) -> Iterator[str]:
        for number, each in enumerate(form.differences, 1):
            args = [literal(each.what), python_long_string(each.reason)] + [f"route={literal(each.route)}"] * bool(
                each.route
            )
            if each.when:
                args.append(f"when={self._predicate(f'difference{number}', overload, form, {'': each.when.expr})}")
            yield f"Difference({', '.join(args)})"

    def _fields(self, overload: Overload, form: Form) -> dict[str, str | list[str] | None]:
        op = self.op
        steps = form_statements(op, overload, form)
        nodes = ir.walk_through_calls([*overload.roots(steps=False), *steps])
        gates = [node for node in nodes if isinstance(node, ir.Gate)]
        launched = dict.fromkeys(kernel_name(op.kernels[node.kernel]) for node in nodes if isinstance(node, ir.Launch))
        probes = [node.kernel for node in nodes if isinstance(node, ir.FallBack) and node.kernel]
        probes += [gate.value for gate in gates if gate.subject is ir.GateSubject.KERNEL]
        versions = sorted({gate.value for gate in gates if gate.subject is ir.GateSubject.CANN})
        meanings = {
            t.name: t.on_device.when.expr if t.on_device.when else ir.TRUE for t in overload.tensors() if t.on_device
        }
        aliases = {output.name: output.alias for output in overload.outputs if output.alias}
        modes = tuple(check.rule.expr for check in form.checks if check.unsupported)
        supports = ir.Logic(types.BOOL, ir.Connective.AND, modes) if modes[1:] else modes[0] if modes else None
        return {
            "name": literal(form.name),
            "schema": python_long_string(schema(overload, form, for_table=False)),
            "inputs": [_input(param) for param in form.params],
            "output_names": literal([output.name for output in overload.outputs]),
            "outputs": self._define(
                "outputs",
                form,
                _parameters("env: Env", form),
                "tuple[Output | None, ...]",
                _outputs(op, overload, form),
            ),
            "draw": self._define("draw", form, ["env: Env", "pick: Pick"], "tuple[object, ...]", _draw(op, overload)),
            "op_api": self._backend(overload, form, Route.OP_API),
            "acl_op": self._backend(overload, form, Route.ACL_OP),
            "kind": None if form.kind is FormKind.FUNCTIONAL else literal(form.kind),
            "vendor": '"aten"' if op.aten else None,
            "aliases": repr(aliases).replace("'", '"') if aliases else None,
            "kernels": tuple_of(list(launched)) if launched else None,
            "probes": literal(list(dict.fromkeys(probes))) if probes else None,
            "cann_gates": literal(versions) if versions else None,
            "internal_formats": "True" if form.op_api and form.op_api.internal_formats else None,
            "versions": None if form.versions == (OLDEST, NEWEST) else literal(form.versions),
            "on_device": self._predicate("on_device", overload, form, meanings) if meanings else None,
            "examples": [python_long_string(example) for example in overload.examples],
            "differences": list(self._differences(overload, form)),
            "supports": self._predicate("supports", overload, form, {"": supports}) if supports else None,
        }
