"""C++ whose effect the language leaves open, or that does what its author did not mean.

A spec does the sound thing. Each function here notes the calls for which the vendor's binary may do another.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from tree_sitter import Node

from opspec.importer.cpp.conversions import is_absent
from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.values import Place, Term, Value
from opspec.importer.passes.body import is_pure
from opspec.importer.simplify import joined, simpler
from opspec.importer.syntax import children, part, split_name, text
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, LAUNCH_ORDER, OURS_RAISES_WITH

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

T = TypeVar("T")

OUT_OF_RANGE = "is out of range for a list"  # the words of a rule's own error too
# In a note's differences, it stands for the value of each list of ints that the form's launches take.
LIST_VALUES = "list values"
FEWER_COPIES = (
    "missing aclnnInplaceCopy",
    *(f"aclnnInplaceCopy {slot} {aspect}" for slot in ("self", "src") for aspect in ("identity", "strides")),
)
_TEMPORARY_LIST = re.compile(r"(?:\w+::)?IntArrayRef\s*(?:\(\s*)?\{\s*[^}\s]|\{\s*[^}\s]")
_ITEMS_ON_STACK = 8  # of the SmallVectors that op-plugin keeps shapes in
_BORROWING = ("auto", "IntArrayRef")


def on_this_way(translator: Translator, test: ir.Expr = ir.TRUE) -> ir.Expr:
    """The test, with those of the conditions around this point that the op's inputs decide."""
    body = translator.flow.body
    known = []
    for condition in map(body.inlined, (*translator.flow.path.conditions, test)):
        is_closed = all(body.number_of(name) < 0 for name in ir.reads([condition]))
        if is_closed and is_pure(condition):
            known.append(condition)
    return joined(ir.Connective.AND, *known)


def in_any_order(translator: Translator, evaluate: Callable[[Node], T], operands: Sequence[Node]) -> list[T]:
    """The operands' values, from the left. A compiler may take them in any order, and g++ for x86-64 does."""
    values = []
    launching = 0
    for operand in operands:
        start = len(translator.flow.emitted)
        values.append(evaluate(operand))
        launching += may_launch(translator.flow.emitted[start:])
    if launching > 1:
        words = "several operands of one call launch kernels, in an order that the compiler chooses"
        translator.note(words, differences=(LAUNCH_ORDER,))
    return values


def may_launch(statements: Sequence[ir.Statement]) -> bool:
    values = (each.value for each in statements if isinstance(each, ir.Assign | ir.Unpack))
    return ir.acts(statements) or not all(map(is_pure, values))


def note_repeated_writes(translator: Translator, kernel: str, statements: Sequence[ir.Statement]) -> None:
    """For the statements of a launch's arguments."""
    if any(isinstance(each, ir.Effect) and ir.written_arguments(each.value) for each in statements):
        words = f"an argument of {kernel} writes a tensor, and the macro evaluates its arguments several times"
        translator.note(words, is_fault=True, differences=(*FEWER_COPIES, f"{kernel} caching"))


def guard_index(translator: Translator, index: ir.Expr) -> None:
    """For an index of a list that is written, which may be negative. C++ does not count that from the end."""
    flow = translator.flow
    nodes = ir.walk([flow.body.inlined(index)])
    if any(isinstance(each, ir.Call) or (isinstance(each, ir.Var) and each.type == types.INT) for each in nodes):
        flow.require(simpler(rule("i >= 0", i=index)), ("index ", index, f" {OUT_OF_RANGE}"))
        note_unchecked_index(translator)


def note_unchecked_index(translator: Translator) -> None:
    words = "a list is written at an index that the caller chooses, and that may lie outside it"
    translator.note(words, is_fault=True, differences=(OURS_RAISES_WITH + OUT_OF_RANGE,))


def note_dangling_list(translator: Translator, type_name: str, initializer: Node) -> None:
    """`IntArrayRef sizes = given.value_or(IntArrayRef{1})` points into a list that ends with its statement."""
    if type_name not in _BORROWING or initializer.type != "call_expression":
        return
    function, arguments = part(initializer, "function"), children(part(initializer, "arguments"))
    if function.type != "field_expression" or text(part(function, "field")) != "value_or":
        return
    place = translator.scope.get(text(part(function, "argument")))
    optional = translator.load(place) if place else None
    is_list = isinstance(optional, Term) and optional.type == types.INTS.or_none
    if isinstance(optional, Term) and is_list and _TEMPORARY_LIST.match(text(arguments[0])):
        words = f"the default of `{text(part(function, 'argument'))}` is read after its life has ended"
        when = on_this_way(translator, is_absent(optional.expr)) if translator.caller else None
        translator.note(words, is_fault=True, differences=(LIST_VALUES,), when=when)


def note_dangling_result(translator: Translator, place: Place, source: Node) -> None:
    """An `IntArrayRef` that is given a list in braces, or a function's own, which goes unnoticed while it is short."""
    held = translator.load(place)
    if not isinstance(held, Term) or not translator.is_declared_as(place, CppType("IntArrayRef")):
        return
    if _TEMPORARY_LIST.match(text(source)):
        translator.dangling.add(held.expr)
    if source.type != "call_expression" or translator.caller is None:
        return
    function = part(source, "function")
    if function.type == "field_expression":
        return
    callees = translator.program.functions.named(split_name(function).last)
    if callees and all(each.result.name == "SmallVector" for each in callees):
        length = simpler(rule("len(x)", x=translator.flow.resolved(held.expr)))
        is_long = rule(f"n > {_ITEMS_ON_STACK}", n=length)
        if (when := on_this_way(translator, is_long)) != on_this_way(translator):
            words = f"the list that `{split_name(function).last}` gives is read after its life has ended"
            translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)


def note_rebinding(translator: Translator, old: Value, new: Value) -> None:
    """For a reference that is assigned. If that is the caller's `out=` tensor, it is no longer the one written."""
    if translator.caller is None or not isinstance(old, Term) or not isinstance(new, Term) or old.expr == new.expr:
        return
    is_target = isinstance(old.expr, ir.Var) and old.expr.name in translator.caller.written
    if isinstance(old.expr, ir.Var) and is_target and (when := on_this_way(translator)) != ir.TRUE:
        words = f"`{old.expr.name}` is given another tensor, in place of being written"
        translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)
