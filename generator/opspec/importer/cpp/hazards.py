"""C++ whose effect the language leaves open, or that does what its author did not mean.

A spec does the sound thing. Each function here notes the calls for which the vendor's binary may do another.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from tree_sitter import Node

from opspec.importer import aten
from opspec.importer.cpp.conversions import is_absent
from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.values import Aggregate, Place, Term, Value
from opspec.importer.passes.body import is_pure
from opspec.importer.simplify import joined, simpler
from opspec.importer.syntax import children, part, split_name, text
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, Sharing
from opspec.lang.types import Kind
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, LAUNCH_ORDER, OURS_RAISES_WITH

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

T = TypeVar("T")

OUT_OF_RANGE = "is out of range for a list"  # the words of a rule's own error too
REBOUND = "is given another tensor, in place of being written"
# In a note's differences, it stands for the value of each list of ints that the form's launches take.
LIST_VALUES = "list values"
OUTPUT_SHAPES = "output shapes"  # and this for the shape of each of its outputs
FEWER_COPIES = (
    "missing aclnnInplaceCopy",
    *(f"aclnnInplaceCopy {slot} {aspect}" for slot in ("self", "src") for aspect in ("identity", "strides")),
)
_TEMPORARY_LIST = re.compile(r"(?:\w+::)?IntArrayRef\s*(?:\(\s*)?\{\s*[^}\s]|\{\s*[^}\s]")
_BORROWED_LIST = re.compile(r"(?:\w+::)?(?:Int)?ArrayRef\b.*|.*\.sizes\(\)", re.DOTALL)
_UNSIGNED_CAST = re.compile(r"static_cast\s*<\s*(?:std::)?(?:uint64_t|size_t)\s*>")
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
    if any(translator.is_declared_as(place, CppType(name)) for name in _BORROWING):
        note_dangling_choice(translator, held, source)
    if not isinstance(held, Term) or not translator.is_declared_as(place, CppType("IntArrayRef")):
        return
    if _TEMPORARY_LIST.match(text(source)):
        translator.dangling.add(held.expr)
    if _gives_own_list(translator, source):
        _note_outlived(translator, held.expr, source)


def note_dangling_choice(translator: Translator, value: Value, source: Node) -> None:
    """`test ? own_sizes(x) : x.sizes()` is an `IntArrayRef`, even as `auto`, and outlives the list of its one arm."""
    if source.type != "conditional_expression" or not isinstance(value, Term):
        return
    for arm, other in itertools.permutations((part(source, "consequence"), part(source, "alternative"))):
        if _gives_own_list(translator, arm) and _BORROWED_LIST.fullmatch(text(other)):
            _note_outlived(translator, value.expr, arm)


def _gives_own_list(translator: Translator, node: Node) -> bool:
    if node.type != "call_expression" or part(node, "function").type == "field_expression":
        return False
    callees = translator.program.functions.named(split_name(part(node, "function")).last)
    return bool(callees) and all(each.result.name == "SmallVector" for each in callees)


def _note_outlived(translator: Translator, items: ir.Expr, call: Node) -> None:
    length = simpler(rule("len(x)", x=translator.flow.resolved(items)))
    if when := _only_if(translator, rule(f"n > {_ITEMS_ON_STACK}", n=length)):
        words = f"the list that `{split_name(part(call, 'function')).last}` gives is read after its life has ended"
        translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)


def _only_if(translator: Translator, test: ir.Expr) -> ir.Expr | None:
    """`on_this_way`, or None unless the op's inputs decide the test."""
    when = on_this_way(translator, test)
    return when if translator.caller and when not in (on_this_way(translator), ir.FALSE) else None


def note_wrapping_bound(translator: Translator, bound: Node) -> None:
    """`i < n - 2` holds for ever where `n` is smaller, if either operand is a `size_t`."""
    if bound.type != "binary_expression" or text(part(bound, "operator")) != "-":
        return
    with translator.flow.apart():
        first, second = (translator.value(part(bound, side)) for side in ("left", "right"))
    if not isinstance(first, Term) or not isinstance(second, Term) or not first.type == second.type == types.INT:
        return
    wraps = simpler(rule("a < b", a=first.expr, b=second.expr))
    if Kind.C_UINT64 not in (first.passed_as, second.passed_as) or translator.flow.known(wraps) is False:
        return
    if when := _only_if(translator, wraps):
        words = "a loop's bound is unsigned, and wraps round below zero"
        translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)


def note_wrapping_dividend(translator: Translator, dividend: Value, source: Node) -> None:
    """A negative number that was cast to an unsigned type is a huge one, and so is its quotient."""
    code = text(source)
    if not _UNSIGNED_CAST.search(code) or "/" in code or not isinstance(dividend, Term):
        return
    if dividend.type != types.INT or not _reads_a_number(translator, dividend.expr):
        return
    if when := _only_if(translator, simpler(rule("n < 0", n=dividend.expr))):
        words = "a number that may be negative is divided as an unsigned one"
        translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)


def _reads_a_number(translator: Translator, expr: ir.Expr) -> bool:
    """One that the caller chooses, as against the sizes of tensors."""
    nodes = ir.walk([translator.flow.body.inlined(expr)])
    return any(isinstance(each, ir.Var) and each.type.required in (types.INT, types.INTS) for each in nodes)


def note_python_indexing(translator: Translator, indices: Value) -> None:
    """Indices in braces are taken as Python's `x[...]` takes them, and not as ATen's op does."""
    for index in indices.items if isinstance(indices, Aggregate) else ():
        if isinstance(index, Term) and (when := _only_if(translator, _has_no_axes(translator, index.expr))):
            words = "an index in braces is read as a number if it has no axes, where the spec passes the tensor"
            translator.note(words, differences=(ANY_DIFFERENCE,), when=when)


def _has_no_axes(translator: Translator, tensor: ir.Expr) -> ir.Expr:
    """The result of a pointwise op has none if no operand has any."""
    if tensor.type != types.TENSOR:
        return ir.TRUE
    made = translator.flow.body.values.get(tensor.name) if isinstance(tensor, ir.Var) else tensor
    origin = made.builtin.origin if isinstance(made, ir.Apply) else None
    if isinstance(made, ir.Apply) and isinstance(origin, AtenOp) and aten.is_pointwise(origin.name):
        return joined(ir.Connective.AND, *(_has_no_axes(translator, each) for each in made.args))
    return rule("x.ndim == 0", x=tensor)


def note_early_promotion(translator: Translator, target: ir.Var, shape: ir.Expr) -> None:
    """For an `out=` tensor about to be resized, which a spec does first. One with no axes counts less in promotion."""
    nodes = ir.walk(translator.flow.emitted)
    promotions = [node for node in nodes if isinstance(node, ir.Apply) and node.builtin.name == "result_type"]
    if not any(target in node.args for node in promotions):
        return
    rank = simpler(rule("len(x)", x=translator.flow.resolved(shape)))
    if when := _only_if(translator, rule("(x.ndim == 0) != (rank == 0)", x=target, rank=rank)):
        words = f"the dtype of `{target.name}` is promoted before it is resized, and so as that of another rank"
        translator.note(words, is_fault=True, differences=(ANY_DIFFERENCE,), when=when)


def note_rebinding(translator: Translator, old: Value, new: Value) -> None:
    """For a reference that is assigned. If that is the caller's `out=` tensor, it is no longer the one written."""
    if translator.caller is None or not isinstance(old, Term) or not isinstance(new, Term):
        return
    target, tensor = old.expr, _as_joined_here(translator, new.expr)
    if not isinstance(target, ir.Var) or target.name not in translator.caller.written or tensor == target:
        return
    if (when := on_this_way(translator)) != ir.TRUE:
        difference = OUTPUT_SHAPES if _is_view_of(translator, tensor, target) else ANY_DIFFERENCE
        translator.note(f"`{target.name}` {REBOUND}", is_fault=True, differences=(difference,), when=when)


def _as_joined_here(translator: Translator, value: ir.Expr) -> ir.Expr:
    """What a name that joins two branches holds, if this way settles which was taken."""
    join = translator.flow.body.joins.get(value.name) if isinstance(value, ir.Var) else None
    if join is None or (holds := translator.flow.known(join.test)) is None:
        return value
    return _as_joined_here(translator, join.then if holds else join.otherwise)


def _is_view_of(translator: Translator, tensor: ir.Expr, source: ir.Expr) -> bool:
    made = translator.flow.body.values.get(tensor.name) if isinstance(tensor, ir.Var) else tensor
    if isinstance(made, ir.Apply) and made.builtin.sharing in (Sharing.VIEW, Sharing.REARRANGED):
        return _is_view_of(translator, made.args[0], source)
    return tensor == source
