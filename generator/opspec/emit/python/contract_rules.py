"""The bodies of a contract's functions: its backends, its output rules, and the drawing of test calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from opspec.emit.python.kernels import kernel_name
from opspec.lang import ir, types
from opspec.lang.notation import Precedence
from opspec.lang.python_rules import ContractStatement, PythonRules
from opspec.lang.python_text import literal, tuple_of
from opspec.lang.source_text import INDENT, python_long_string, wrapped
from opspec.lang.types import Kind
from opspec.lower.admission import admission, allowed_dtypes
from opspec.runtime.backports import assert_never
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.targets import target_shape
from opspec.spec.model.tensors import Input, Output


def all_of(rules: list[ir.Expr]) -> ir.Expr:
    return rules[0] if len(rules) == 1 else ir.Logic(types.BOOL, ir.Connective.AND, tuple(rules))


class StepRules(PythonRules):
    """Prints the statements that a shared function has in common with a backend."""

    def __init__(self, uses: set[str], op: Op, names: Iterable[str] = ()) -> None:
        super().__init__(uses, names)
        self.op = op

    def contract_statement(self, node: ContractStatement) -> None:
        if isinstance(node, ir.Launch):
            self._launch(node)
        elif isinstance(node, ir.OpCall):
            targets = f"{', '.join(node.targets)} = " if node.targets else ""
            args = [literal(node.op), literal(node.form), literal(str(node.route)), *map(self.expr, node.args)]
            self.line(f"{targets}run.call({', '.join(args)})")
        elif isinstance(node, ir.Warn):
            self.line(f"run.warn({python_long_string(node.text)})")
        else:
            super().contract_statement(node)

    def _launch(self, node: ir.Launch) -> None:
        kernel = self.op.kernels[node.kernel]
        args = [kernel_name(kernel), *map(self.expr, node.args)]
        if node.workspace is not None:
            args.append(f"workspace={self.expr(node.workspace)}")
        if node.resized:
            args.append(f"resized={literal([kernel.params[index].name for index in sorted(node.resized)])}")
        self.line(f"run.launch({', '.join(args)})")


class ContractRules(StepRules):
    """Prints one function of a form's contract. Named values are assigned just before their first use."""

    def __init__(self, uses: set[str], op: Op, overload: Overload, form: Form, route: Route | None = None) -> None:
        super().__init__(uses, op, [*(param.name for param in form.params), *overload.lets])
        self.overload = overload
        self.form = form
        self.route = route
        self.values = overload.values()

    def place(self, statements: Iterable[ir.Statement]) -> ir.Block:
        """Prints the statements with the values that they need, and gives all that it printed."""
        placed = self.values.place(statements)
        self.note_names(placed)
        self.block(placed)
        return placed

    def needs(self, *rules: ir.Expr) -> None:
        """Prints the values that the rules need."""
        self.note_names(rules)
        self.place(list(self.values.needed_by(*rules)))

    def contract_statement(self, node: ContractStatement) -> None:
        match node:
            case ir.ExpectRank():
                name = node.subject.name
                self.line(f'{self.runtime("expect_rank")}("{name}", {name}, {node.least}, {node.exactly})')
            case ir.ExpectTensor():
                self._expect("expect", node.subject, shape=node.shape, dtypes=node.dtypes, target=node.broadcasts_to)
            case ir.ExpectRange():
                self._expect("expect_range", node.subject, low=node.low, high=node.high)
            case ir.Allocate():
                self._allocate(node)
            case ir.Resize():
                self.line(f"{node.target.name} = run.resize({node.target.name}, {self.expr(node.shape)})")
            case ir.FallBack():
                self._fall_back(node)
            case ir.Warn() | ir.Launch() | ir.OpCall():
                super().contract_statement(node)
            case ir.Finish():
                self.line(f"return {tuple_of([self.expr(result) for result in node.results])}")
            case ir.CheckOverlap():
                pass  # a descriptor has no address
            case ir.ExpectSizes():
                raise AssertionError(f"only C++ has {node}")
            case _:
                assert_never(node)

    def _expect(self, function: str, subject: ir.Var, **rules: ir.Expr | None) -> None:
        given = [f"{key}={self.expr(rule)}" for key, rule in rules.items() if rule]
        self.line(f'{self.runtime(function)}("{subject.name}", {subject.name}, {", ".join(given)})')

    def _allocate(self, node: ir.Allocate) -> None:
        args = [literal(node.name), self.expr(node.shape), self.expr(node.dtype)]
        if node.format is not None:
            source = self.expr(node.format, Precedence.ATOM)
            args.append(f"{source}.format" if node.format.type.kind is Kind.TENSOR else source)
        if node.strides is not None:
            args.append(f"strides={self.expr(node.strides)}")
        if node.appends:
            self.line(f"{node.name} = run.allocate_item({', '.join([args[0], node.name, *args[1:]])})")
        else:
            self.line(f"{node.name} = run.allocate({', '.join(args)})")

    def _fall_back(self, node: ir.FallBack) -> None:
        args = ", ".join(param.name for param in self.form.params)
        handing_over = f"return run.fall_back({python_long_string(node.why)}, {args})"
        if node.kernel:
            self.line(f'if not env.has_kernel("{node.kernel}"):')
            self.line(INDENT + handing_over)
        else:
            self.line(handing_over)


def print_outputs(printer: ContractRules) -> None:
    """The checks and the domain, then the output rules."""
    for name in printer.overload.value_sizes:
        del printer.values.pending[name]  # it is an argument here
    printer.place(admission(printer.overload, printer.form))
    targets = [param.name for param in printer.form.params if param.target]
    results = [
        _output(printer, output, targets[index] if targets else None)
        for index, output in enumerate(printer.overload.outputs)
    ]
    if len(results) > 1:
        printer.line("return (")
        for result in results:
            printer.lines += wrapped(f"{INDENT * 2}{result},")
        printer.line(")")
    else:
        printer.line(f"return {tuple_of(results)}")


def _output(printer: ContractRules, output: Output, target: str | None) -> str:
    """An output that goes into the caller's `target` has that tensor's dtype."""
    if output.is_number and output.value:
        printer.needs(output.value.expr)
        return _made(printer, "OutputNumber", [printer.expr(output.value.expr)])
    if output.each is None:
        return _tensor(printer, output, target)
    printer.needs(output.each.source.expr)
    printer.note_locals([output.each.name])
    item = _tensor(printer, output, output.each.name if target else None)
    loop = f"for {output.each.name} in {printer.looped(output.each.source.expr)}"
    return _made(printer, "OutputList", [f"tuple({item} {loop})"])


def _tensor(printer: ContractRules, output: Output, target: str | None) -> str:
    def printed(rule: ir.Expr | None) -> str | None:
        if rule is None:
            return None
        printer.needs(rule)
        return printer.expr(rule)

    target_var = ir.Var(types.TENSOR, target, types.TENSOR) if target else None
    shape = printed(target_shape(output, target_var) if target_var else output.allocated_shape)
    if output.present_if:
        printer.needs(output.present_if.expr)
    dtype = f"{target}.dtype" if target else printed(_expr(output.dtype))
    written = []
    if output.present_if and not output.may_be_none:
        written.append(output.present_if.expr)
    if output.written_if:
        written.append(output.written_if.expr)
    keywords = {"written": printed(all_of(written) if written else None)}
    if target is None:
        keywords["strides"] = printed(_expr(output.strides))
    if output.from_steps:
        keywords = {"shape": shape, "dtype": dtype, **keywords}
    args = [f"{keyword}={value}" for keyword, value in keywords.items() if value]
    if output.from_steps:
        return _made(printer, "FromSteps", args)
    result = _made(printer, "Output", [str(shape), str(dtype), *args])
    if output.present_if and output.may_be_none:
        return f"{result} if {printer.expr(output.present_if.expr, Precedence.OR)} else None"
    return result


def _made(printer: ContractRules, name: str, args: list[str]) -> str:
    printer.uses.add(name)
    return f"{name}({', '.join(args)})"


class Drawing:
    """Prints the function that draws a test call: each input after the dimensions and inputs that its domain reads."""

    def __init__(self, printer: ContractRules) -> None:
        self._printer = printer
        self._overload = printer.overload
        self._inputs = {each.name: each for each in printer.overload.inputs}
        self._drawn: set[str] = set()

    def print(self) -> None:
        for name in self._inputs:
            self._draw(name)
        self._printer.line(f"return {tuple_of(list(self._inputs))}")

    def _draw(self, name: str) -> None:
        if name in self._drawn:
            return
        self._drawn.add(name)
        if name in self._overload.dimensions:
            self._draw_dimension(name)
        elif name in self._inputs:
            for read in ir.reads(self._inputs[name].domain.rules):
                self._draw(read)
            self._draw_input(self._inputs[name])
        elif name in self._overload.lets:
            for read in ir.reads([self._overload.lets[name].expr]):
                self._draw(read)

    def _draw_dimension(self, name: str) -> None:
        del self._printer.values.pending[name]  # it is picked here, and not read from the inputs
        args = [literal(name)]
        if hints := self._overload.dimensions[name]:
            args.append(literal(hints))
        if sources := self._overload.optional_sources(name):
            args.append(f"of={literal([source.name for source in sources])}")
        method = "sizes" if self._overload.lets[name].expr.type.is_list else "size"
        self._printer.line(f"{name} = pick.{method}({', '.join(args)})")

    def _draw_input(self, drawn: Input) -> None:
        domain = drawn.domain
        bounds = {"min": _expr(domain.min), "max": _expr(domain.max), "length": _expr(domain.length)}
        args = [literal(drawn.name)]
        if drawn.type.base is BaseType.TENSOR:
            method = "tensor"
            shapes = {"shape": _expr(domain.shape), "broadcasts_to": _expr(domain.broadcasts_to)}
            args += self._keywords({**shapes, "dtypes": allowed_dtypes(domain), **bounds})
            args += self._keywords({"each_like": _expr(domain.each_like)})
            flags = {"cpu_scalar": drawn.cpu_scalar, "on_host": drawn.on_host, "takes_number": drawn.takes_number}
            args += [f"{flag}=True" for flag, is_set in flags.items() if is_set]
        else:
            method = "value"
            if drawn.values:
                args.append(f"values={literal(list(drawn.values))}")
            if drawn.samples:
                args.append(f"samples={literal(drawn.samples)}")
            args += self._keywords(bounds)
        self._printer.line(f"{drawn.name} = pick.{method}({', '.join(args)})")

    def _keywords(self, rules: Mapping[str, ir.Expr | None]) -> list[str]:
        """The keyword arguments for the rules that are given, after printing the values that they need."""
        given = {keyword: rule for keyword, rule in rules.items() if rule}
        self._printer.needs(*given.values())
        return [f"{keyword}={self._printer.expr(rule)}" for keyword, rule in given.items()]


def _expr(rule: ir.Rule | None) -> ir.Expr | None:
    return rule.expr if rule else None
