"""Passes over a statement that has no translation, where only the rules of an adapter's results are sought.

Whatever the statement may have changed becomes unusable. So a rule that can still be worked out does not depend on it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp import macros
from opspec.importer.cpp.declarators import declared_by
from opspec.importer.cpp.values import SKIPPED, Place, Term
from opspec.importer.syntax import text, walk

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_JUMPS = ("return_statement", "break_statement", "continue_statement", "goto_statement")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement", "switch_statement")
# After one of these, a tensor may have another shape under every name that it has.
_RESHAPES = re.compile(
    r"resize|Sync|SYNC|CheckOut|check_tensor|SetDesc|set_sizes|_out\b|\b(set|t|\w*squeeze|transpose|as_strided)_\b"
)
_ONLY_READS = re.compile(r"EXEC_\w+|TORCH_\w+|.*\.\s*(Input|Output|Attr)\w*", re.DOTALL)
_READING_METHODS = re.compile(r"size|empty|has_value|value|value_or|c_str|to[A-Z]\w+")


def can_skip(translator: Translator, statement: Node) -> bool:
    """Whether the code goes on after it, with every tensor in the shape that it had."""
    if statement.has_error:
        return False
    for node, _ in walk(statement, skipping="lambda_expression"):
        if node.type in _JUMPS and (node.type == "return_statement" or statement.type not in _LOOPS):
            return False
        if node.type == "identifier" and macros.may_return(translator, text(node)):
            return False
    return not any(_RESHAPES.search(name) for name in _names_called(translator, statement))


def skip(translator: Translator, statement: Node) -> None:
    for node, _ in walk(statement):
        place = translator.scope.get(text(node)) if node.type == "identifier" else None
        if place is not None and _may_change(translator, node, place):
            translator.fixed.pop(place.cell, None)
            translator.store(Place(place.cell), SKIPPED)
    if statement.type == "declaration":
        for declared in declared_by(statement):
            for name in declared.names:
                translator.declare(name, SKIPPED, declared.type)


def _names_called(translator: Translator, statement: Node) -> Iterator[str]:
    """By the statement, and by the functions and macros of the sources that it reaches."""
    seen: set[str] = set()
    pending = [text(statement)]
    for code in pending:
        for name in set(re.findall(r"(\w+)\s*(?:<[^<>()]*>)?\s*\(", code)) - seen:
            seen.add(name)
            yield name
            if not name.startswith("EXEC_"):
                pending += [text(each.body) for each in translator.program.functions.named(name) if each.body]
                pending += [each.body for each in translator.program.macros.named(name)]


def _may_change(translator: Translator, use: Node, place: Place) -> bool:
    """Whether the variable may hold something else after this use. What a tensor's elements are does not matter."""
    value = translator.flow.path.cells.get(place.cell)
    is_tensor = isinstance(value, Term) and value.type.holds_tensors and not value.type.is_list
    node, parent = use, use.parent
    while parent is not None and parent.type in (
        "subscript_expression",
        "field_expression",
        "parenthesized_expression",
    ):
        field = parent.child_by_field_name("field")
        if field is not None and parent.parent is not None and parent.parent.type == "call_expression":
            return not is_tensor and not _READING_METHODS.fullmatch(text(field))
        node, parent = parent, parent.parent
    if parent is None:
        return False
    if parent.type == "assignment_expression":
        return node == parent.child_by_field_name("left")
    if parent.type == "argument_list" and parent.parent is not None:
        return _may_assign(translator, parent.parent.child_by_field_name("function"))
    return parent.type in ("update_expression", "pointer_expression", "init_declarator", "for_range_loop")


def _may_assign(translator: Translator, function: Node | None) -> bool:
    """Whether a call may change a variable that it is passed. Any function that the sources lack may."""
    if function is None or _ONLY_READS.fullmatch(text(function)):
        return function is None
    name = text(function).partition("<")[0].rpartition(":")[2]
    known = translator.program.functions.named(name)
    return not known or any(param.type.is_writable_reference for each in known for param in each.parameters)
