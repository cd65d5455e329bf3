"""An op's contract as a torch-free Python module."""

from __future__ import annotations

from collections.abc import Mapping

from opspec.analysis.kernel_domain import open_domain
from opspec.emit.python.contract_rules import ContractRules, Drawing, all_of, print_outputs
from opspec.emit.python.entries import Entry, Fields, enum_member, keyword_lines
from opspec.emit.python.kernels import kernel_definition, kernel_name
from opspec.lang import ir
from opspec.lang.builtins import Feature, OptionRead
from opspec.lang.python_rules import PythonRules, annotation
from opspec.lang.python_text import definition, dict_of, literal, tuple_of
from opspec.lang.source_text import INDENT, python_long_string
from opspec.lower.backends import evaluated_nodes, own_statements, reached_nodes, statements
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.model.op import NEWEST, OLDEST, Form, Op, Overload, schema
from opspec.spec.model.tensors import Input


def _identifier(form: Form) -> str:
    """A name for the form that no sibling has."""
    if form.kind is FormKind.INPLACE:
        return f"inplace_{form.overload}" if form.overload else "inplace"
    return form.overload or "default"


class ContractModule:
    """The functions and `Contract` entries of one op, and the names that they need imported."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.uses = {"Contract", "Env", "Input", "Pick"}
        self.functions = [kernel_definition(kernel, self.uses) for kernel in op.kernels.values()]
        self.draws: dict[str, str] = {}  # by the first form of an overload, the function that draws its calls
        self._names: dict[tuple[str, ...], str] = {}
        self.entries = [
            Entry(form.name, keyword_lines(_FormFields(self, overload, form).fields(), 2))
            for overload, form in op.forms()
        ]

    def define(self, role: str, form: Form, params: list[str], result: str, body: list[str]) -> str:
        """Gives the function's name. Forms that share a function's text share the function."""
        key = (role, *params, *body)
        if key not in self._names:
            name = f"_{role}_{_identifier(form)}" if len(self.op.forms()) > 1 else f"_{role}"
            while name in self._names.values():  # an overload may be named `inplace`
                name += "_"
            self._names[key] = name
            self.functions.append(definition(name, params, result, body))
        return self._names[key]


class _FormFields:
    """The arguments of one form's `Contract`. Those that are functions are defined in the module on the way."""

    def __init__(self, module: ContractModule, overload: Overload, form: Form) -> None:
        self.module = module
        self.uses = module.uses
        self.op = module.op
        self.overload = overload
        self.form = form
        self.params = [f"{param.name}: {annotation(param.type.rule_type, self.uses)}" for param in form.params]

    def fields(self) -> Fields:
        overload, form = self.overload, self.form
        aliases = {output.name: output.alias for output in overload.outputs if output.alias}
        return {
            "name": literal(form.name),
            "schema": python_long_string(schema(overload, form, for_table=False)),
            "inputs": [self._input(param) for param in form.params],
            "output_names": literal([output.name for output in overload.outputs]),
            "outputs": self._outputs(),
            "draw": self._draw(),
            "op_api": self._backend(Route.OP_API),
            "acl_op": self._backend(Route.ACL_OP),
            "kind": None if form.kind is FormKind.FUNCTIONAL else enum_member(form.kind, self.uses),
            "vendor": literal("aten") if self.op.aten else None,
            "aliases": literal(aliases) if aliases else None,
            **self._kernels_and_gates(),
            "internal_formats": "True" if form.op_api and form.op_api.internal_formats else None,
            "versions": None if form.versions == (OLDEST, NEWEST) else literal(form.versions),
            "on_device": self._on_device(),
            "examples": [python_long_string(example.text) for example in overload.examples],
            "differences": self._differences(),
            "supports": self._supports(),
            **self._result_fields(),
            "open_domain": self._open_domain(),
        }

    def _open_domain(self) -> str | None:
        """The forms of an overload share it."""
        if not self.overload.open_domain:
            return None
        name = f"_domain_{_identifier(self.overload.forms[0])}"
        if self.form is self.overload.forms[0]:
            self.uses.add("OpenDomain")
            domain = open_domain(self.op, self.overload)
            fields = {
                "dtypes": literal(dict(domain.dtypes)) if domain.dtypes else None,
                "calls": [python_long_string(call) for call in domain.calls],
            }
            self.module.functions.append("\n".join([f"{name} = OpenDomain(", *keyword_lines(fields, 1), ")"]))
        return name

    def _printer(self, route: Route | None = None) -> ContractRules:
        return ContractRules(self.uses, self.op, self.overload, self.form, route)

    def _define(self, role: str, result: str, printer: ContractRules) -> str:
        return self.module.define(role, self.form, ["env: Env", *self.params], result, printer.lines)

    def _input(self, param: Input) -> str:
        args = [literal(param.name), literal(str(param.type))]
        if param.default:
            args.append(f"default={PythonRules(self.uses).expr(param.default)}")
        flags = {"keyword": param.keyword, "mutated": param.written_to, "target": param.target and param.keyword}
        flags |= {"on_host": param.on_host, "takes_number": param.takes_number}
        args += [f"{flag}=True" for flag, is_set in flags.items() if is_set]
        return f"Input({', '.join(args)})"

    def _outputs(self) -> str:
        printer = self._printer()
        print_outputs(printer)
        kinds = [name for name in ("Output", "OutputList", "OutputNumber", "FromSteps") if name in self.uses]
        params = ["env: Env", *self.params, *(f"{name}: int" for name in self.overload.value_sizes)]
        return self.module.define(
            "outputs", self.form, params, f"tuple[{' | '.join([*kinds, 'None'])}, ...]", printer.lines
        )

    def _result_fields(self) -> Fields:
        """Those for results that are not just tensors which the rules describe."""
        overload = self.overload
        spelled = [str(output.type) for output in overload.outputs]
        return {
            "spelled_outputs": literal(spelled) if set(spelled) - {"Tensor"} else None,
            "value_sizes": self._value_sizes(),
            "value_size_names": literal(overload.value_sizes) if overload.value_sizes else None,
            "steps": self._own_steps() if self._needs_its_steps() else None,
        }

    def _needs_its_steps(self) -> bool:
        """To say what the outputs are. An imported op's rules come from the ways that are not handed to ATen."""
        if any(output.from_steps for output in self.overload.outputs):
            return True
        if not self.overload.open_domain or self.form.kind is not FormKind.FUNCTIONAL or not self.overload.outputs:
            return False
        return any(
            map(ir.hands_to_aten, ir.walk(root for each in self.form.backends.values() for root in each.roots()))
        )

    def _value_sizes(self) -> str | None:
        bounds = {name: self.overload.lets[name].expr for name in self.overload.value_sizes}
        if not bounds:
            return None
        printer = self._printer()
        printer.needs(*bounds.values())
        printer.line(f"return {dict_of({name: printer.expr(bound) for name, bound in bounds.items()})}")
        return self._define("value_sizes", "dict[str, int]", printer)

    def _own_steps(self) -> str:
        """The first generated backend, without its fallback. Every route must give the same outputs."""
        for route, backend in self.form.backends.items():
            if not backend.hand_written:
                return self._steps(route, own_statements(self.op, self.overload, self.form, route))
        if any(output.from_steps and not output.is_number for output in self.overload.outputs):
            self.uses.add("Run")
            return "Run.as_aten_does"
        self.uses.add("hand_written_steps")
        return "hand_written_steps"

    def _draw(self) -> str:
        """The forms of an overload share it."""
        first = self.overload.forms[0]
        if self.form is first:
            printer = self._printer()
            Drawing(printer).print()
            params = ["env: Env", "pick: Pick"]
            self.module.draws[first.name] = self.module.define(
                "draw", first, params, "tuple[object, ...]", printer.lines
            )
        return self.module.draws[first.name]

    def _backend(self, route: Route) -> str | None:
        backend = self.form.backends.get(route)
        if backend is None:
            return None
        if backend.hand_written:
            self.uses.add("HAND_WRITTEN")
            return "HAND_WRITTEN"
        return self._steps(route, statements(self.op, self.overload, self.form, route))

    def _steps(self, route: Route, steps: ir.Block) -> str:
        printer = self._printer(route)
        placed = printer.place(steps)
        if ir.reads_env(placed) or any(isinstance(node, ir.FallBack) and node.kernel for node in placed):
            printer.lines.insert(0, f"{INDENT}env = run.env")
        self.uses.update(("Results", "Run"))
        params = ["run: Run", *self.params]
        return self.module.define(route, self.form, params, "Results | None", printer.lines)

    def _kernels_and_gates(self) -> Fields:
        nodes = evaluated_nodes(self.op, self.overload, self.form)
        launched, probes, gates = [], [], []
        for node in nodes:
            if type(node) is ir.Launch:
                launched.append(kernel_name(self.op.kernels[node.kernel]))
            elif type(node) is ir.FallBack and node.kernel:
                probes.append(node.kernel)
            elif type(node) is ir.Gate:
                gates.append(node)
        probes += [gate.value for gate in gates if gate.subject is ir.GateSubject.KERNEL]
        versions = sorted({gate.value for gate in gates if gate.subject is ir.GateSubject.CANN})
        applied = [node for node in reached_nodes(self.op, self.overload, self.form) if type(node) is ir.Apply]
        options = {node.builtin.origin.name for node in applied if isinstance(node.builtin.origin, OptionRead)}
        features = {node.builtin.feature for node in applied}
        return {
            "reads_strides": "True" if Feature.STRIDES in features else None,
            "random": "True" if Feature.RANDOM in features else None,
            "options": literal(sorted(options)) if options else None,
            "kernels": tuple_of(list(dict.fromkeys(launched))) if launched else None,
            "probes": literal(list(dict.fromkeys(probes))) if probes else None,
            "cann_gates": literal(versions) if versions else None,
        }

    def _predicate(self, role: str, rule: ir.Expr) -> str:
        printer = self._printer()
        printer.needs(rule)
        printer.line("return ", printer.expr(rule))
        return self._define(role, "bool", printer)

    def _on_device(self) -> str | None:
        rules: Mapping[str, ir.Expr] = {
            tensor.name: tensor.on_device.when.expr if tensor.on_device.when else ir.TRUE
            for tensor in self.overload.tensors()
            if tensor.on_device
        }
        if not rules:
            return None
        printer = self._printer()
        printer.needs(*rules.values())
        printer.line(f"return {dict_of({name: printer.expr(rule) for name, rule in rules.items()})}")
        return self._define("on_device", "dict[str, bool]", printer)

    def _differences(self) -> list[str]:
        calls = []
        for number, difference in enumerate(self.form.differences, 1):
            self.uses.add("Difference")
            args = [literal(difference.what), python_long_string(difference.reason)]
            if difference.route:
                args.append(f"route={enum_member(difference.route, self.uses)}")
            if difference.when:
                args.append(f"when={self._predicate(f'difference{number}', difference.when.expr)}")
            calls.append(f"Difference({', '.join(args)})")
        return calls

    def _supports(self) -> str | None:
        modes = [check.rule.expr for check in self.form.checks if check.unsupported]
        return self._predicate("supports", all_of(modes)) if modes else None
