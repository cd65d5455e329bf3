"""Finds the inputs that a reference certainly neither writes to nor takes a view of. Those need no copy."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from opspec.runtime.backports import ignoring_warnings
from opspec.spec.model.kernel import Code

# Each gives a new tensor, as a method and as a function of torch's.
_COMPUTING = frozenset(
    {"abs", "amax", "amin", "argmax", "argmin", "argsort", "clamp", "clone", "cos", "cumsum", "exp", "gather", "log"}
    | {"log_softmax", "matmul", "max", "mean", "min", "neg", "pow", "round", "rsqrt", "sigmoid", "sin", "softmax"}
    | {"sort", "sqrt", "square", "sum", "tanh", "topk", "var"}
)
_DESCRIBING = frozenset({"shape", "ndim", "dtype", "device", "dim", "size", "numel"})
_REACHING_ANY_NAME = frozenset({"locals", "vars", "eval", "exec"})


def only_read(code: Code, tensors: Iterable[str]) -> list[str]:
    """Those of the tensors that the code mentions only as operands of something that makes a new one."""
    if code.reads & _REACHING_ANY_NAME:
        return []
    with ignoring_warnings():
        nodes = list(ast.walk(ast.parse(code.text)))
    operands = {operand for node in nodes for operand in _read_by(node)}
    others = {node.id for node in nodes if isinstance(node, ast.Name) and node not in operands}
    return [name for name in tensors if name not in others]


def _read_by(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp():
            yield from (node.left, node.right)
        case ast.Compare():
            yield from (node.left, *node.comparators)
        case ast.UnaryOp(op=ast.USub() | ast.Invert()):
            yield node.operand
        case ast.Attribute(ctx=ast.Load()) if node.attr in _COMPUTING | _DESCRIBING:
            yield node.value
        case ast.Call(func=ast.Attribute(value=ast.Name(id="torch"), attr=name)) if name in _COMPUTING:
            yield from node.args
