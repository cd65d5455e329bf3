"""Rules under construction, as Python syntax trees with their types."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

MAX_NODES = 2000


class Untranslatable(Exception):
    """The input has no translation. The message says why."""


@dataclass(frozen=True)
class Term:
    rule: ast.expr
    type: str  # as the rule language writes it
    c_type: str = ""  # what C++ would pass to a kernel, where that is not the usual type
    natural: bool = False  # certainly not negative, so that C++ and Python divide alike

    @property
    def optional(self) -> bool:
        return self.type.endswith(" | None")

    @property
    def base(self) -> str:
        return self.type.removesuffix(" | None")


def rule(template: str, **parts: ast.expr) -> ast.expr:
    """The rule that one of our own templates gives with its names replaced."""
    return substitute(ast.parse(template.strip(), mode="eval").body, parts)


def substitute(tree: ast.expr, parts: Mapping[str, ast.expr]) -> ast.expr:
    """A copy with names replaced. The names of called functions are left alone."""

    def copy(node: object, called: bool = False) -> object:
        if isinstance(node, ast.Name) and not called:
            return parts.get(node.id, node)
        if isinstance(node, ast.AST):
            return type(node)(**{key: copy(value, key == "func") for key, value in ast.iter_fields(node)})
        return [copy(item) for item in node] if isinstance(node, list) else node

    result = copy(tree)
    assert isinstance(result, ast.expr)
    # Values that each use the one before twice would otherwise double in size at every step.
    if any(count > MAX_NODES for count, _ in enumerate(ast.walk(result))):
        raise Untranslatable("the expression is too large")
    return result


def names_in(tree: ast.expr) -> set[str]:
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called}


def same(a: ast.AST, b: ast.AST) -> bool:
    return ast.unparse(a) == ast.unparse(b)


def rewrite(tree: ast.expr, rewrites: list[tuple[ast.expr, ast.expr]]) -> ast.expr:
    """Applies each pattern that matches, innermost first."""

    def visit(node: object) -> object:
        if isinstance(node, list):
            return [visit(item) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.Name | ast.Constant):
            return node
        result = type(node)(**{key: visit(value) for key, value in ast.iter_fields(node)})
        for pattern, replacement in rewrites:
            parts: dict[str, ast.expr] = {}
            if _matches(pattern, result, parts):
                result = substitute(replacement, parts)
        return result

    result = visit(tree)
    assert isinstance(result, ast.expr)
    return result


def _matches(pattern: object, node: object, parts: dict[str, ast.expr]) -> bool:
    if isinstance(pattern, ast.Name) and pattern.id.isupper() and isinstance(node, ast.expr):
        return same(parts.setdefault(pattern.id, node), node)
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, ast.AST):
        fields = [key for key in pattern._fields if key not in ("ctx", "kind")]
        return all(_matches(getattr(pattern, key), getattr(node, key), parts) for key in fields)
    if isinstance(pattern, list) and isinstance(node, list):
        return len(pattern) == len(node) and all(_matches(a, b, parts) for a, b in zip(pattern, node, strict=True))
    return pattern == node
