"""The macros that stand as statements: checks, warnings, fallbacks, and those that the sources define."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.expressions import condition
from opspec.importer.cpp.hand_overs import TO_ACL_OP
from opspec.importer.cpp.launches import kernel_name, launch, launch_by_template
from opspec.importer.cpp.messages import LEFT_OUT, finished, message_of
from opspec.importer.cpp.sources import Macro
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import Body, free_names
from opspec.importer.syntax import children, parse_statements, part, split_name, text
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.target.socs import FIRST_WITHOUT_ACLOP

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_CHECK = re.compile(r"TORCH_CHECK(_\w+)?|TORCH_INTERNAL_ASSERT|AT_ASSERTM?")
_WARNING = re.compile(r"TORCH(_NPU)?_WARN(_ONCE)?")
_LOG = re.compile(r"ASCEND_LOG[DIWE]|OP_LOG_\w+|OP_EXEC_LOG\w*|RECORD_FUNCTION")
_FALLBACKS = ("DO_COMPATIBILITY", "DO_COMPATIBILITY_COMMON")
_LAUNCH = re.compile(r"EXEC_NPU_(?P<uncached>NO_FORMAT_CHECK_)?CMD(_V[12])?(_EXT)?")
# A team's copy of that macro under a name of its own.
_OWN_LAUNCH = re.compile(r'\s*do\b(?=.*"GetWorkspaceSize")(?=.*(?:SetCustomHandler|RunOpApi))', re.DOTALL)
_OTHERS = ("AT_ERROR", "FLOP_COUNT")
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|#?\b\w+\b')


def _is_known(name: str) -> bool:
    return name in (*_FALLBACKS, *_OTHERS) or any(each.fullmatch(name) for each in (_LAUNCH, _CHECK, _WARNING, _LOG))


def _is_own_launch(translator: Translator, name: str) -> bool:
    """op-plugin's other `EXEC_NPU_` macros do more than launch."""
    found = [] if name.startswith("EXEC_NPU_") else translator.program.macros.visible(name, "", translator.frame.home)
    if not found or (found[0].parameters or ())[1:] != ("...",):
        return False
    passed_on = re.fullmatch(r"\s*(\w+)\(\s*\w+\s*,\s*(?:##\s*)?__VA_ARGS__\s*\)\s*;?\s*", found[0].body)
    return bool(_OWN_LAUNCH.match(found[0].body) or (passed_on and _LAUNCH.fullmatch(passed_on[1])))


def _defined(translator: Translator, name: str) -> Macro | None:
    found = translator.program.macros.visible(name, "", translator.frame.home)
    return found[0] if found and found[0].parameters is not None and not name.startswith("EXEC_") else None


def macro_call(translator: Translator, statement: Node) -> Node | None:
    """The call that is all of the statement, if it is a macro's."""
    inside = children(statement) if statement.type == "expression_statement" else []
    if not inside or inside[0].type != "call_expression":
        return None
    name = text(part(inside[0], "function")).partition("<")[0]
    return inside[0] if _is_known(name) or _is_own_launch(translator, name) or _defined(translator, name) else None


def may_return(translator: Translator, name: str) -> bool:
    if _is_known(name) or _is_own_launch(translator, name):
        return name in _FALLBACKS
    macro = _defined(translator, name)
    return macro is not None and re.search(r"\breturn\b|DO_COMPATIBILITY", macro.body) is not None


def expand(translator: Translator, call: Node, rest: Callable[[], None] | None, *, is_last: bool) -> None:
    function, arguments = split_name(part(call, "function")), children(part(call, "arguments"))
    name = function.last
    if _LAUNCH.fullmatch(name) and len(function.template) == 1:
        launch_by_template(translator, function.template[0], arguments)
    elif arguments and not _is_known(name) and _is_own_launch(translator, name):
        launch(translator, arguments, uncached=False)
    elif not _is_known(name) and (macro := _defined(translator, name)):
        with translator.within(translator.scope.new_child(), replace(translator.frame, in_macro=True)):
            translator.run(parse_statements(_substituted(macro, arguments)), rest, is_last=is_last)
    elif not arguments:
        raise Untranslatable(f"`{name}` lacks its arguments")
    elif name in _FALLBACKS and len(arguments) == 2:
        _fall_back(translator, name, arguments, rest)
    elif launching := _LAUNCH.fullmatch(name):
        launch(translator, arguments, uncached=bool(launching["uncached"]))
    elif _CHECK.fullmatch(name):
        test = translator.flow.once(condition(translator, arguments[0]))
        _require(translator, test, arguments[1:], default=f"expected {' '.join(text(arguments[0]).split())}")
    elif name == "AT_ERROR":
        _require(translator, ir.FALSE, arguments, default=LEFT_OUT)
    elif _WARNING.fullmatch(name):
        words = "".join(each if isinstance(each, str) else LEFT_OUT for each in _message(translator, arguments))
        translator.flow.emit(ir.Warn(words))
    elif name == "FLOP_COUNT":
        translator.note("its count of flops for the profiler is left out")


def _substituted(macro: Macro, arguments: Sequence[Node]) -> str:
    names = macro.parameters or ()
    values = dict(zip(names, map(text, arguments), strict=False))
    if names[-1:] == ("...",):
        values["__VA_ARGS__"] = ", ".join(map(text, arguments[len(names) - 1 :]))

    def replaced(word: re.Match[str]) -> str:
        if word[0].startswith("#") and word[0][1:] in values:
            return '"' + re.sub(r'["\\\n]', " ", values[word[0][1:]]) + '"'
        return values.get(word[0], word[0])

    return _WORD.sub(replaced, macro.body) + ";"


def _message(translator: Translator, nodes: Sequence[Node]) -> list[ir.MessagePart]:
    """A part that has no translation, or that does anything, is left out: only the error's words depend on it."""
    flow = translator.flow
    parts: list[ir.MessagePart] = []
    for node in nodes:
        first_name, notes = flow.body.count, len(translator.notes)
        with flow.apart():
            try:
                own = message_of(translator.value(node))
            except Untranslatable:
                own = (LEFT_OUT,)
        del translator.notes[notes:]
        parts += [each if isinstance(each, str) else _in_earlier_names(flow.body, each, first_name) for each in own]
    return parts


def _in_earlier_names(body: Body, shown: ir.Expr, first_name: int) -> ir.MessagePart:
    """The value without the names that were made for it, which no statement assigns."""

    def is_new(name: str) -> bool:
        return body.number_of(name) >= first_name

    shown = body.inlined(shown, is_new)
    return LEFT_OUT if any(map(is_new, free_names([shown]))) else shown


def _require(translator: Translator, test: ir.Expr, nodes: Sequence[Node], *, default: str) -> None:
    if translator.flow.known(test):
        return
    message, code = finished(_message(translator, nodes))
    translator.flow.require(test, message or (default,), code)


def throw(translator: Translator, statement: Node) -> None:
    thrown = children(statement)
    if not thrown or thrown[0].type != "call_expression":
        raise Untranslatable("this `throw` has no translation")
    _require(translator, ir.FALSE, children(part(thrown[0], "arguments")), default=LEFT_OUT)


def _fall_back(translator: Translator, name: str, arguments: Sequence[Node], rest: Callable[[], None] | None) -> None:
    flow, kernel = translator.flow, kernel_name(arguments[0])

    def without_kernel() -> None:
        with flow.apart() as path:
            translator.give_back(translator.value(arguments[1], is_last=translator.frame.is_last, is_returned=True))
        # `return acl_op` refuses those SoCs by itself.
        if name == "DO_COMPATIBILITY" and path.block != [TO_ACL_OP]:
            flow.emit(ir.Require(rule(f"soc < {FIRST_WITHOUT_ACLOP.name}"), (f"this SoC needs {kernel}",)))
        flow.follow(path)

    is_missing = rule("not x", x=ir.Gate(types.BOOL, ir.GateSubject.KERNEL, kernel))
    branch(flow, is_missing, without_kernel, rest)
