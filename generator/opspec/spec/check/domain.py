"""Checks the inputs' domain. Each dimension of a shape pattern becomes a named value, read from an input's shape."""

from __future__ import annotations

import graphlib
from dataclasses import replace
from typing import Any

from opspec.diagnostics import fault, suggest
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.names import check_name
from opspec.lang.check.scopes import Names
from opspec.lang.ir import Rule
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.inputs import literal
from opspec.spec.check.python_code import check_code
from opspec.spec.model.op import Domain, Input, OnDevice, Rank
from opspec.spec.read.nodes import Items, Node, Table, Text
from opspec.target.dtypes import DTYPES, find_dtype


class Dimensions:
    def __init__(self, inputs: list[Input], fields: dict[str, Table], scope: Names) -> None:
        self.scope = scope
        self.inputs = {input.name: input for input in inputs}
        self.patterns: dict[str, Items] = {}
        self.variadic: dict[str, bool] = {}
        self.first: dict[str, Text] = {}
        for input in inputs:
            if isinstance(shape := fields[input.name].entries.get("shape"), Items):
                syntax.at_most(16, len(shape.items), "dimensions", shape.span)
                items = [
                    self._named(input, index, item) for index, item in enumerate(shape.items) if isinstance(item, Text)
                ]
                self.patterns[input.name] = Items(list(items), shape.span)
        self._define()

    def _named(self, input: Input, index: int, item: Text) -> Text:
        """The item, with a name in place of `_` or `...`. Notes a new dimension."""
        dots = "..." * item.value.startswith("...")
        name = item.value.removeprefix(dots).strip()
        if name in ("", "_"):
            name = f"{input.name.strip('_').lower()}_{'sizes' if dots else 'size'}{index}"
            while name in self.scope.variables or name in self.scope.definitions or name in self.first:
                name += "x"
        if name.isidentifier() and name not in self.scope.variables and name not in self.scope.definitions:
            self.first.setdefault(name, item)
            with self.scope.report:
                check_name(name, item.span)
                if self.variadic.setdefault(name, bool(dots)) != bool(dots):
                    help = f"write `{'' if dots else '...'}{name}` here too"
                    raise fault("type", f"`{name}` is both one dimension and several", item.span, help)
        return Text(dots + name, item.span)

    def _define(self) -> None:
        """Reads each dimension from the first required input that settles it, else from whichever optional is there."""
        unsettled = list(self.variadic)
        for from_optionals in (False, True):
            for _ in range(len(unsettled)):
                found = next(
                    ((n, rule) for n in unsettled if (rule := self._source(n, unsettled, from_optionals))), None
                )
                if found is None:
                    break
                self.scope.definitions[found[0]] = Text(found[1], self.first[found[0]].span)
                unsettled.remove(found[0])
        for name in self.first.keys() - self.scope.definitions.keys():
            self.scope.variables[name] = None
        for name in unsettled[:1]:
            with self.scope.report:
                help = "give one of the pattern's `...names` an input of its own, or use `where`"
                raise fault("bad-shape", f"nothing settles how many axes `{name}` has", self.first[name].span, help)

    def _source(self, name: str, unsettled: list[str], from_optionals: bool) -> str | None:
        choices = []
        for input_name, pattern in self.patterns.items():
            kind = self.inputs[input_name].type
            items = [item.value for item in pattern.items if isinstance(item, Text)]
            rule = _read(name, f"{input_name}[0]" if kind.is_list else input_name, items, unsettled)
            if rule and not kind.optional:
                return rule
            if rule and from_optionals:
                choices.append(f"{rule} if {input_name} is not None else ")
        return "".join(choices) + ("[]" if self.variadic[name] else "0") if choices else None

    def hints(self, sizes: Table) -> dict[str, tuple[Any, ...]]:
        hints: dict[str, tuple[Any, ...]] = dict.fromkeys(self.variadic, ())
        for name in sizes.entries:
            with self.scope.report:
                if name not in hints:
                    raise fault(
                        "unknown-name", f"no dimension is named `{name}`", sizes.keys[name].span, suggest(name, hints)
                    )
                hints[name] = tuple(
                    literal(n, types.INTS if self.variadic[name] else types.INT) for n in sizes.nodes(name)
                )
        return hints


def _read(name: str, tensor: str, items: list[str], unsettled: list[str]) -> str | None:
    """The rule that reads a dimension from a tensor with this pattern, if the other items fix its place."""

    def width(part: list[str]) -> list[str] | None:
        lists = [item[3:] for item in part if item.startswith("...")]
        if any(other in unsettled for other in lists):
            return None
        return [f"len({other})" for other in lists] + [str(len(part) - len(lists))] * (len(part) > len(lists))

    for index, item in enumerate(items):
        before, after = width(items[:index]), width(items[index + 1 :])
        if item == f"...{name}" and before is not None and after is not None:
            stop = (
                " - ".join([f"{tensor}.ndim", *after])
                if any("len" in term for term in after)
                else "-".join(["", *after])
            )
            return f"{tensor}.shape[{' + '.join(before)}:{stop}]"
        is_counted = before is not None and not any("len(" in term for term in before)
        if item == name and before is not None and (after is None or is_counted):
            return f"{tensor}.shape[{' + '.join(before) or 0}]"
        if item == name and after is not None:
            terms = width(items[index:]) or []
            return f"{tensor}.shape[-{' - '.join(terms)}]"
    return None


def check_domains(inputs: list[Input], fields: dict[str, Table], dimensions: Dimensions) -> list[Input]:
    scope = dimensions.scope
    own = {input.name: _domain(input, fields[input.name], dimensions) for input in inputs}
    result = []
    for input in inputs:
        table, domain = fields[input.name], own[input.name]
        if like := table.text("like"):
            with scope.report:
                domain = _like(domain, like, dimensions.inputs, own, scope)
        mutated = scope.optional_rule(table.entries.get("mutated"), types.BOOL, guarded=False)
        mutated = mutated or (Rule(ir.TRUE, "true", input.span) if input.type.annotated else None)
        if mutated and mutated.expr == ir.Const(types.BOOL, False):
            mutated = None
        on_device = check_on_device(table, scope, list(own))
        result.append(replace(input, domain=domain, mutated=mutated, on_device=on_device))
    with scope.report:
        _refuse_cycles(result, dimensions)
    return result


def _domain(input: Input, table: Table, dimensions: Dimensions) -> Domain:
    scope = dimensions.scope

    def rule(node: Node | None, wanted: types.Type) -> Rule | None:
        return scope.optional_rule(node, wanted, guarded=False)

    pattern = dimensions.patterns.get(input.name)
    rank = None
    if pattern is not None:
        fixed = sum(not item.value.startswith("...") for item in pattern.items if isinstance(item, Text))
        rank = Rank(fixed, exactly=fixed == len(pattern.items))
    dtypes: list[str] = []
    dtype = table.entries.get("dtype")
    if isinstance(dtype, Items):
        for item in table.texts("dtype"):
            with scope.report:
                if (found := find_dtype(item.value)) is None:
                    raise fault(
                        "unknown-dtype", f"no dtype is named `{item.value}`", item.span, suggest(item.value, DTYPES)
                    )
                dtypes.append(found)
    tie = rule(dtype, types.DTYPE) if isinstance(dtype, Text) else None
    if tie and isinstance(tie.expr, ir.Const):
        dtypes, tie = [str(tie.expr.value)], None
    bound = types.INT if input.type.base in ("int", "SymInt") else types.SCALAR
    return Domain(
        rule(pattern or table.entries.get("shape"), types.INTS),
        rank,
        rule(table.entries.get("broadcasts_to"), types.INTS),
        tuple(dict.fromkeys(dtypes)),
        tie,
        rule(table.entries.get("min"), bound),
        rule(table.entries.get("max"), bound),
    )


def _like(domain: Domain, like: Text, inputs: dict[str, Input], own: dict[str, Domain], scope: Names) -> Domain:
    tensors = [name for name, input in inputs.items() if input.type.base is BaseType.TENSOR]
    if like.value not in tensors:
        scope.lookup(like.value)
        raise fault("unknown-name", f"no tensor input is named `{like.value}`", like.span, suggest(like.value, tensors))
    model = own[like.value]
    if not inputs[like.value].type.optional:
        tensor = f"{like.value}[0]" if inputs[like.value].type.is_list else like.value
        shape, dtype = (scope.rule(Text(f"{tensor}.{a}", like.span), None, guarded=False) for a in ("shape", "dtype"))
        model = Domain(shape, dtype=dtype)
    if not (domain.shape or domain.broadcasts_to):
        domain = replace(domain, shape=model.shape, rank=model.rank, broadcasts_to=model.broadcasts_to)
    return domain if domain.dtypes or domain.dtype else replace(domain, dtypes=model.dtypes, dtype=model.dtype)


def _refuse_cycles(inputs: list[Input], dimensions: Dimensions) -> None:
    """Tests draw the dimensions first and then each input from its rules, so those must have an order."""
    needs = {input.name: ir.reads(input.domain.rules) for input in inputs}
    if any(needs.values()):
        needs |= {
            name: ir.reads([r.expr]) for name, r in dimensions.scope.lets.items() if name not in dimensions.variadic
        }
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1]
            span = next(input.span for input in inputs if input.name in cycle)
            help = "name the dimension in a shape pattern, or move the rule to `where`"
            raise fault(
                "cycle", f"these inputs' rules depend on one another: {' -> '.join(cycle)}", span, help
            ) from None


def check_on_device(table: Table, scope: Names, visible: list[str]) -> OnDevice | None:
    fields = table.table("on_device")
    if value := fields.text("value"):
        with scope.report:
            syntax.expression(value)
            when = scope.optional_rule(fields.entries.get("when"), types.BOOL)
            code = check_code(Text(" ".join(value.value.split("\n")), value.span), visible, [], scope.report)
            return OnDevice(when, fields.string("holds"), code)
    return None
