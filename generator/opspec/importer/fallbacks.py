"""What the import reads from an entry's aclop adapter, which stays hand-written beside the translated one."""

import contextlib
import re
from dataclasses import replace

from opspec.importer.adapters import find_function, hand_written, run_function, translate_adapter
from opspec.importer.cpp.declarators import declared_by
from opspec.importer.cpp.hazards import OUTPUT_SHAPES, REBOUND
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Function
from opspec.importer.cpp.translator import Note, Translator
from opspec.importer.failure import Untranslatable
from opspec.importer.lifting import Lifted, lifted
from opspec.importer.simplify import joined
from opspec.importer.syntax import children, text, walk
from opspec.importer.table import TableEntry
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind, Route

_OF_GARBAGE = ("vendor crashes", "only vendor raises", "only ours raises", OUTPUT_SHAPES)


def note_repeated_checks(form: Lifted, library: Library) -> None:
    """Notes which of the form's checks its fallback makes too. Those refuse a call whether or not they come first."""
    if not form.falls_back or not (form.checks_follow_fallback or form.kind is FormKind.OUT):
        return
    try:
        adapter = hand_written(replace(form.entry, route=Route.ACL_OP), library, skips_statements=True)
        twin = lifted(adapter, library.kernel)
    except (Untranslatable, RecursionError):
        return
    if _tests(form) <= _tests(twin):
        form.checks_follow_fallback = False
    form.fallback_checks_dtypes = None not in _dtypes(form) and _dtypes(form) == _dtypes(twin)


def _tests(form: Lifted) -> set[ir.Expr]:
    return {form.closer.in_full(check.test) for check in form.checks}


def _dtypes(form: Lifted) -> list[ir.Expr | None]:
    return [result.dtype and form.closer.in_full(result.dtype) for result in form.results]


def rebindings(entry: TableEntry, library: Library) -> list[Note]:
    """Where the adapter returns another tensor than the caller's. An op from a spec always returns the caller's.

    No spec has the functions and constants that this adds to `library`.
    """
    if entry.schema.kind is not FormKind.OUT or entry.route is not Route.OP_API or not entry.acl_op:
        return []
    twin = replace(entry, route=Route.ACL_OP)
    try:
        function = find_function(twin, library)
    except Untranslatable:
        return []
    return [*_dangling_result(function), *_rebound_targets(twin, function, library)]


def _dangling_result(function: Function) -> list[Note]:
    """For a function that returns a reference to one of its own variables."""
    if not function.result.is_writable_reference:
        return []
    nodes = [node for node, _ in walk(function.node, skipping="lambda_expression")]
    declared = (each for node in nodes if node.type == "declaration" for each in declared_by(node))
    own = {name for each in declared if not each.type.is_writable_reference for name in each.names}
    returned = {text(value) for node in nodes if node.type == "return_statement" for value in children(node)}
    words = "the aclop adapter returns a reference to its variable `{}`, whose life has ended"
    return [
        Note(words.format(name), function.span, is_fault=True, differences=_OF_GARBAGE, route=Route.ACL_OP)
        for name in sorted(own & returned)
    ]


def _rebound_targets(twin: TableEntry, function: Function, library: Library) -> list[Note]:
    targets = [name for each in function.parameters if each.type.is_writable_reference for name in each.names]
    if not re.search(rf"\b({'|'.join(targets)})\s*=[^=]", text(function.node)):
        return []
    notes: list[Note] = []

    def write(translator: Translator) -> None:
        translator.notes, translator.skips_statements = notes, True
        run_function(translator, function, twin.schema)

    # What it does before a statement that cannot be passed over still counts.
    with contextlib.suppress(Untranslatable, RecursionError):
        translate_adapter(twin, library, write, function)
    rebound = [(note, _self_contained(note.when)) for note in notes if note.when and note.text.endswith(REBOUND)]
    return [replace(note, when=when, route=Route.ACL_OP) for note, when in rebound if when != ir.TRUE]


def _self_contained(when: ir.Expr) -> ir.Expr:
    """Those of its conditions that call no helper, with numbers in place of named constants."""
    when = ir.rewrite(when, lambda node: replace(node, name="") if isinstance(node, ir.Const) else node)
    conditions = when.operands if isinstance(when, ir.Logic) and when.operator is ir.Connective.AND else (when,)
    plain = [each for each in conditions if not any(isinstance(node, ir.Call) for node in ir.walk([each]))]
    return joined(ir.Connective.AND, *plain)
