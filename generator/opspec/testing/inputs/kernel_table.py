"""The module of a project's kernels that the simulator loads, taken apart by kernel."""

from __future__ import annotations

import ast
import re

_WHOLE_OP = "whole_op"


class KernelModule:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._statements: dict[str, list[ast.stmt]] = {}  # by the name that each defines
        for statement in ast.parse(text).body:
            for name in _defined_by(statement):
                self._statements.setdefault(name, []).append(statement)
        (definition,) = self._statements.pop("KERNELS")
        table = next(node for node in ast.walk(definition) if isinstance(node, ast.Dict))
        pairs = zip(table.keys, table.values, strict=True)
        self._entries = {str(name.value): entry for name, entry in pairs if isinstance(name, ast.Constant)}
        # An adapter may go another way if a kernel exists, though it never launches that kernel.
        self.existing = sorted({*self._entries, *re.findall(r"\baclnn\w+", text)})

    def code(self, kernel: str) -> list[ast.stmt | ast.expr]:
        """The kernel's entry and all that it refers to. There is none for a kernel that the project does not know."""
        found: list[ast.stmt | ast.expr] = [self._entries[kernel]] if kernel in self._entries else []
        for piece in found:  # which grows
            for name in (node.id for node in ast.walk(piece) if isinstance(node, ast.Name)):
                found += [statement for statement in self._statements.get(name, ()) if statement not in found]
        return found

    def text(self, piece: ast.stmt | ast.expr) -> list[str]:
        return self._lines[piece.lineno - 1 : piece.end_lineno]

    def modelling_forms(self, kernel: str) -> list[str]:
        """The forms whose references may stand in for the kernel's model."""
        forms = []
        for node in ast.walk(self._entries[kernel]) if kernel in self._entries else ():
            match node:
                case ast.Call(func=ast.Name(id=name), args=[_, ast.Constant(value=str(form)), *_]) if name == _WHOLE_OP:
                    forms.append(form)
        return forms


def _defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            # What the module takes from opspec is the same for every kernel, whichever others there are.
            is_opspecs = isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("opspec.")
            return [] if is_opspecs else [alias.asname or alias.name.partition(".")[0] for alias in aliases]
    return []
