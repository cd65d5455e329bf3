"""A form's meta function, and the shared functions that it calls."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from opspec.landing.metas.rules import FUNCTION, HELPER, MetaRules, NoMeta, definition
from opspec.lang import ir, types
from opspec.lang.notation import Precedence, Printed
from opspec.lang.source_text import INDENT
from opspec.lower.admission import requirements
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.targets import target_shape
from opspec.spec.model.tensors import Input, Output


class MetaFunctions:
    """Prints metas. `shared` has the helpers and rule functions that any of them may call, by their names in Python."""

    def __init__(self, helpers: Mapping[str, str]) -> None:
        self.shared = dict(helpers)
        self._failures: dict[str, NoMeta] = {}

    def meta(self, overload: Overload, form: Form) -> tuple[list[str], list[str]]:
        """Its parameters and its body. As in the adapter, it has the checks, and leaves the domain to the kernels."""
        if overload.value_sizes:
            raise NoMeta("a size that depends on values")
        if any(output.from_steps for output in overload.outputs):
            raise NoMeta("what only the steps give")
        if any(param.keyword and param.respelled for param in form.params):
            raise NoMeta("a keyword argument that Python cannot name")
        checks = [each for each in requirements((*form.checks, *form.target_checks)) if self._can_check(overload, each)]
        body = _Body(self.shared, overload, form)
        body.print(checks)
        self._define(body.called.values())
        return _parameters(body, form), body.lines

    def _can_check(self, overload: Overload, check: ir.Statement) -> bool:
        """A check of the device, or of values, is left to the adapter."""
        statements = overload.values().place([check])
        if ir.reads_env(statements):
            return False
        printer = MetaRules(self.shared, (), statements)
        try:
            printer.block(statements)
            self._define(printer.called.values())
        except NoMeta:
            return False
        return True

    def _define(self, functions: Iterable[ir.Function]) -> None:
        for function in functions:
            name = FUNCTION + function.name
            if name not in self.shared and name not in self._failures:
                params = [param.name for param in function.params]
                printer = MetaRules(self.shared, params, function.body)
                try:
                    printer.block(function.body)
                    self._define(printer.called.values())
                    self.shared[name] = definition(name, params, printer.lines)
                except NoMeta as error:
                    self._failures[name] = error
            if name in self._failures:
                raise self._failures[name]


def _parameters(printer: MetaRules, form: Form) -> list[str]:
    """The dispatcher leaves out the arguments that have their defaults, if no other follows them."""
    positional = [param for param in form.params if not param.keyword]
    required = max((index for index, param in enumerate(positional) if param.default is None), default=-1)
    params = []
    for index, param in enumerate(form.params):
        if index == len(positional):
            params.append("*")
        has_default = param.default is not None and index > required
        params.append(f"{param.name}={printer.expr(param.default)}" if param.default and has_default else param.name)
    return params


class _Body(MetaRules):
    def __init__(self, helpers: Container[str], overload: Overload, form: Form) -> None:
        super().__init__(helpers, [*(param.name for param in form.params), *overload.lets], overload.roots(steps=False))
        self._overload = overload
        self._form = form
        self._values = overload.values()
        self._read: set[str] = set()

    def print_var(self, node: ir.Var) -> Printed:
        self._read.add(node.name)
        return super().print_var(node)

    def print(self, checks: list[ir.Statement]) -> None:
        self.block(self._values.place(checks))
        targets = [param for param in self._form.params if param.target]
        if targets:
            for target, output in zip(targets, self._overload.outputs, strict=True):
                self._resize(target, output)
            results = [target.name for target in targets] if self._overload.results(self._form) else []
        else:
            results = [self._result(output) for output in self._overload.outputs]
        if len(results) > 1:
            self.line("return (")
            for result in results:
                self.line(f"{INDENT}{result},")
            self.line(")")
        else:
            self.line(f"return {results[0] if results else None}")
        self.lines[:0] = [
            f"{INDENT}{param.name} = {HELPER}items({param.name})"
            for param in self._form.params
            if param.type.is_list and param.name in self._read
        ]

    def _rule(self, rule: ir.Expr, at_least: Precedence = Precedence.LOWEST) -> str:
        self.block(self._values.needed_by(rule))
        return self.expr(rule, at_least)

    def _resize(self, target: Input, output: Output) -> None:
        """Only an out= target can have the wrong shape. The checks have held the others to theirs."""
        shape = target_shape(output, ir.Var(types.TENSOR, target.name, types.TENSOR))
        if target.keyword and shape is not None and not target.type.is_list:
            self.line(f"{HELPER}resize({target.name}, {self._rule(shape)})")

    def _result(self, output: Output) -> str:
        if output.value:
            return self._rule(output.value.expr)
        if output.each is None:
            return self._tensor(output)
        source = self._rule(output.each.source.expr, Precedence.OR)
        return f"[{self._tensor(output)} for {output.each.name} in {source}]"

    def _tensor(self, output: Output) -> str:
        made = output.alias or self._allocation(output)
        if any(each.alias == output.name for each in self._overload.outputs):
            self.line(f"{output.name} = {made}")
            return output.name
        if output.present_if and output.may_be_none:
            return f"{made} if {self._rule(output.present_if.expr, Precedence.OR)} else None"
        return made

    def _allocation(self, output: Output) -> str:
        assert output.allocated_shape is not None and output.dtype is not None
        sizes = [output.allocated_shape, *([output.strides.expr] if output.strides else [])]
        args = f"{', '.join(map(self._rule, sizes))}, dtype={self._rule(output.dtype.expr)}"
        method = "empty_strided" if output.strides else "empty"
        leading = next((param.name for param in self._form.params if param.is_on_device), None)
        return f"{leading}.new_{method}({args})" if leading else f'torch.{method}({args}, device="meta")'
