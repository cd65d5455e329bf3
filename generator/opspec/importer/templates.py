"""Builds IR from templates in the rule language, so that the language's checker picks signatures and conversions."""

import ast
import functools
import string
from collections.abc import Mapping

from opspec.diagnostics import Fault, Report, Source, Span
from opspec.importer.failure import Untranslatable
from opspec.lang import ir
from opspec.lang.check import syntax
from opspec.lang.check.calls import namespace_of
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text
from opspec.spec.check.catalog import Catalog
from opspec.spec.check.project import standard_sources

MAX_NODES = 4000
MAX_DEPTH = 2 * syntax.MAX_DEPTH  # `check` refuses a deep rule later; this only keeps our own recursion safe


def rule(template: str, /, **parts: ir.Expr) -> ir.Expr:
    """The rule that the template gives with the parts in place of its names. It may call the standard functions."""
    snippet, tree = _parsed(template)
    return _typed(snippet, tree, parts)


def rules(template: str, parts: Mapping[str, ir.Expr]) -> list[ir.Expr]:
    """The same for a template that is a tuple of rules."""
    snippet, tree = _parsed(template)
    assert isinstance(tree, ast.Tuple), template
    return [_typed(snippet, item, parts) for item in tree.elts]


def message(template: str, parts: Mapping[str, ir.Expr]) -> list[ir.MessagePart]:
    """The same for words with rules in braces."""
    pieces: list[ir.MessagePart] = []
    for words, shown, _, _ in string.Formatter().parse(template):
        pieces += [words, rule(shown, **parts)] if shown else [words]
    return pieces


def substitute(expr: ir.Expr, values: Mapping[str, ir.Expr]) -> ir.Expr:
    """A copy with values in place of the variables of these names."""
    if values.keys().isdisjoint(ir.reads([expr])):
        return expr

    def replaced(node: ir.Node) -> ir.Node:
        return values.get(node.name, node) if isinstance(node, ir.Var) else node

    return bounded(ir.rewrite(expr, replaced))


def bounded(expr: ir.Expr) -> ir.Expr:
    """Values that each use the one before twice would otherwise double in size at every step."""
    level: list[ir.Node] = [expr]
    count = 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_NODES:
            break
        level = [child for node in level for child in ir.children(node)]
        if not level:
            return expr
    raise Untranslatable("the expression is too large")


@functools.cache
def standard_library() -> Catalog:
    return Catalog([], standard_sources())


@functools.cache
def _parsed(template: str) -> tuple[syntax.Snippet, ast.expr]:
    try:
        return syntax.expression(Text(template, Span(Source("<template>", template), 0, len(template))))
    except Fault:
        raise Untranslatable(f"a rule cannot say `{template}`") from None


class _Typer(Typer):
    def call(self, node: ast.Call) -> ir.Expr:
        if namespace_of(self, node.func) != "aten":
            return super().call(node)
        from opspec.spec.check.aten_calls import aten_call  # it needs torchgen, which is slow to import

        return aten_call(self, node)


def _typed(snippet: syntax.Snippet, tree: ast.expr, parts: Mapping[str, ir.Expr]) -> ir.Expr:
    scope = Names(standard_library(), Report())
    scope.variables.update(parts)
    scope.may_act = True
    try:
        return bounded(_Typer(scope, snippet).infer(tree))
    except Fault as fault:
        assert fault.finding is not None, "the standard library has no faulty function"
        raise Untranslatable(fault.finding.message) from None
