"""Translates C++ statements."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp import hazards, loops, macros, skipping
from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.construction import coerced, constructed, default_value, rule_type
from opspec.importer.cpp.containers import repeated
from opspec.importer.cpp.conversions import as_term, expect, list_of
from opspec.importer.cpp.declarators import AUTO, Declared, declared_by, parse_type
from opspec.importer.cpp.expressions import condition, note_address, place_of
from opspec.importer.cpp.guards import ALL_RELEASES, CONDITIONALS, Branch, Releases, branches, run_around
from opspec.importer.cpp.operators import operation, truth
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Options, Place, Value, unusable
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import joined, negated
from opspec.importer.syntax import children, parse_expression, part, text, walk
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.releases import FIRST_TORCH, LAST_TORCH

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

Rest = Callable[[], None] | None
_BRANCHING = ("if_statement", "compound_statement", "switch_statement", "do_statement", *CONDITIONALS)
_DOES_NOTHING = ("comment", "using_declaration", "static_assert_declaration", "namespace_alias_definition")
# What may follow a call that is the adapter's last.
_ONLY_RETURNS = re.compile(r"return\b[\w\s,:<>&(){}]*;|[\w:]*namedinference::.*|;|//.*|/\*.*", re.DOTALL)
_CALLS = re.compile(r"(?<!tie)(?<!tuple)(?<!move)(?<![>\s])\(")
_PRINTS_ERROR = re.compile(r"(?:std::)?(?:cerr\s*<<|fprintf\(\s*stderr\b)(?!.*(?:\+\+|--\w|\w--))", re.DOTALL)
_INPUT_OR_NONE = re.compile(r"if[^;{]*\{\s*(\w+)\.Input\([^;]+\);\s*\}\s*else\s*\{\s*\1\.Input\(\);\s*\}")
_GATHERS = re.compile(r"\.\s*(?:Name|Input|Output|Attr)\w*\s*\(|update_result_type_state")


def run(translator: Translator, nodes: Sequence[Node], after: Rest, *, is_last: bool) -> None:
    """Translates the statements, and then calls `after` on each way that gets past them."""
    translate = _located_or_skipped if translator.skips_statements else _located
    comments: list[str] = []
    for position, node in enumerate(nodes):
        if translator.has_stopped:
            return
        if node.type == "comment":
            if position == 0 or node.start_point.row != nodes[position - 1].end_point.row:
                comments += _comment_lines(node)
            continue
        following = nodes[position + 1 :]
        returns = translator.frame.is_last and any(each.type == "return_statement" for each in following)
        ends_adapter = (is_last or returns) and all(map(_only_returns, following))
        _enter(translator, node, comments)
        comments = []
        if _takes_rest(translator, node):
            translate(translator, node, _continuation(translator, following, after, is_last=is_last), ends_adapter)
            return
        translate(translator, node, None, ends_adapter)
    if after is not None and not translator.has_stopped:
        after()


def _comment_lines(node: Node) -> list[str]:
    lines = (line.strip().strip("/*").strip() for line in text(node).splitlines())
    return ["".join(each if each.isprintable() else " " for each in line) for line in lines if line]


def _only_returns(node: Node) -> bool:
    code = text(node)
    is_call = code.startswith("return") and _CALLS.search(code.replace("return (", "return "))
    return bool(_ONLY_RETURNS.fullmatch(code)) and not is_call


def _enter(translator: Translator, node: Node, comments: Sequence[str]) -> None:
    flow, frame = translator.flow, translator.frame
    if not frame.in_macro:
        flow.span = frame.home.file.span(node)
        if comments:
            flow.body.comments[flow.span] = "\n".join(comments)
        if any("\N{REPLACEMENT CHARACTER}" in each for each in (text(node), *comments)):
            translator.note("the file is not UTF-8, so some text of its comments or messages is lost")


def _takes_rest(translator: Translator, node: Node) -> bool:
    """Whether what follows must be translated once for each way through the statement.

    That is so where one way returns from a helper whose caller goes on, and where the ways build different commands
    or promotions.
    """
    if _INPUT_OR_NONE.fullmatch(text(node)):
        return False
    if node.type in _BRANCHING and _GATHERS.search(text(node)) and "OpCommand" not in text(node):
        return True
    if translator.frame.finish is not None or translator.frame.loops or node.type == "return_statement":
        return False
    return any(
        each.type == "return_statement" or (each.type == "identifier" and macros.may_return(translator, text(each)))
        for each, _ in walk(node, skipping="lambda_expression")
    ) and (node.type in _BRANCHING or macros.macro_call(translator, node) is not None)


def _continuation(translator: Translator, nodes: Sequence[Node], after: Rest, *, is_last: bool) -> Callable[[], None]:
    scope, frame = translator.scope, translator.frame

    def rest() -> None:
        with translator.within(scope.new_child(), frame):
            translator.run(nodes, after, is_last=is_last)

    return rest


def _located_or_skipped(translator: Translator, node: Node, rest: Rest, is_last: bool) -> None:
    try:
        with translator.flow.apart() as path:
            _located(translator, node, rest, is_last)
    except Untranslatable:
        if not skipping.can_skip(translator, node):
            raise
        skipping.skip(translator, node)
        if rest is not None:
            rest()
    else:
        translator.flow.follow(path)


def _located(translator: Translator, node: Node, rest: Rest, is_last: bool) -> None:
    span = translator.flow.span
    try:
        if node.has_error and node.type not in (*_BRANCHING, "for_statement", "for_range_loop"):
            raise Untranslatable("this is not C++ that can be parsed")
        _statement(translator, node, rest, is_last=is_last)
    except Untranslatable as error:
        error.span = error.span or span
        raise


def _statement(translator: Translator, node: Node, rest: Rest, *, is_last: bool) -> None:
    match node.type:
        case "expression_statement":
            if call := macros.macro_call(translator, node):
                macros.expand(translator, call, rest, is_last=is_last)
            elif _PRINTS_ERROR.match(text(node)):
                translator.note("what it prints to the standard error is left out")
            elif children(node):
                translator.value(children(node)[0], is_last=is_last)
        case "declaration":
            for declared in declared_by(node):
                _declare(translator, declared, is_last=is_last)
                if any(text(each) == "static" for each in children(node)):
                    translator.fix(declared.names, "a static variable is changed, and a spec keeps no state")
        case "return_statement":
            returned = children(node)
            is_last = translator.frame.is_last
            translator.give_back(
                translator.value(returned[0], is_last=is_last, is_returned=True) if returned else NO_RESULT
            )
        case "compound_statement":
            block(translator, node, rest, is_last=is_last)
        case "if_statement":
            _if(translator, node, rest, is_last=is_last)
        case "switch_statement":
            _switch(translator, node, rest, is_last=is_last)
        case "do_statement" if text(part(node, "condition")).strip("() ") in ("0", "false"):
            with translator.within(translator.scope, replace(translator.frame, can_jump=False)):
                block(translator, part(node, "body"), rest, is_last=is_last)
        case "for_statement" | "for_range_loop":
            loops.loop(translator, node)
        case "break_statement" | "continue_statement" if translator.frame.can_jump:
            translator.flow.end(ir.Jump(ir.JumpKind(node.type.removesuffix("_statement"))))
        case "throw_statement":
            macros.throw(translator, node)
        case "alias_declaration":
            translator.types[text(part(node, "name"))] = parse_type(text(part(node, "type")))
        case "struct_specifier" | "enum_specifier" | "type_definition":
            translator.program.add_type(node, translator.frame.home)
        case "attributed_statement":
            translator.run(children(node)[-1:], rest, is_last=is_last)
        case kind if kind in CONDITIONALS:
            _guarded(translator, list(branches(node)), rest, is_last=is_last)
        case kind if kind not in _DOES_NOTHING:
            raise Untranslatable(f"a C++ {kind.replace('_', ' ')} has no translation")


def block(translator: Translator, node: Node | None, rest: Rest = None, *, is_last: bool = False) -> None:
    """A statement, or the statements in braces, with a scope of their own."""
    nodes: Sequence[Node] = ()
    if node is not None:
        nodes = node.named_children if node.type in ("compound_statement", "else_clause") else [node]
    with translator.within(translator.scope.new_child()):
        translator.run(nodes, rest, is_last=is_last)


# Declarations


def _declare(translator: Translator, declared: Declared, *, is_last: bool) -> None:
    if place := _referred_to(translator, declared):
        translator.scope[declared.names[0]] = place
        return
    if declared.type.name == "TensorOptions" and _reads_itself(declared):
        translator.note("a TensorOptions is made from itself, before it is set", is_fault=True)
        translator.declare(declared.names[0], Options())
    if declared.value is not None:
        hazards.note_dangling_list(translator, declared.type.name, declared.value)
    value = _initial_value(translator, declared, is_last=is_last)
    if translator.flow.path.ended:
        return
    if declared.inner is not None and declared.inner.type == "structured_binding_declarator":
        if not isinstance(value, Aggregate) or len(value.items) != len(declared.names):
            raise unusable(value, "a tuple")
        for name, item in zip(declared.names, value.items, strict=True):
            translator.declare(name, item)
            _note_target(translator, name, declared)
        if declared.type.is_writable_reference:
            translator.fix(declared.names)
        return
    for name in declared.names:
        translator.declare(name, value, declared.type)
        _note_target(translator, name, declared)


def _note_target(translator: Translator, name: str, declared: Declared) -> None:
    if declared.value is not None:
        note_address(translator, translator.scope[name], declared.value, is_reference=_is_reference(declared))
        hazards.note_dangling_result(translator, translator.scope[name], declared.value)


def _is_reference(declared: Declared) -> bool:
    around = declared.inner and declared.inner.parent
    return around is not None and around.type == "reference_declarator"


def _referred_to(translator: Translator, declared: Declared) -> Place | None:
    """The variable that a reference names. A `const` one of another type holds a copy."""
    if not _is_reference(declared) or len(declared.names) != 1 or declared.value is None:
        return None
    if declared.type.is_writable_reference:
        return place_of(translator, declared.value)
    place = translator.scope.get(text(declared.value))
    if place and (declared.type.name == AUTO.name or translator.is_declared_as(place, declared.type)):
        return place
    return None


def _reads_itself(declared: Declared) -> bool:
    nodes = walk(declared.value) if declared.value is not None else ()
    return any(node.type == "identifier" and text(node) in declared.names for node, _ in nodes)


def _initial_value(translator: Translator, declared: Declared, *, is_last: bool) -> Value:
    kind, node = declared.type, declared.value
    if declared.inner is not None and declared.inner.type == "function_declarator":
        # `T name(a, b);` also reads as the declaration of a function.
        node = part(parse_expression("f" + text(part(declared.inner, "parameters"))), "arguments")
    known = rule_type(translator, kind)
    length = declared.array_size and expect(translator.value(declared.array_size), types.INT).expr
    if known and known.type.is_list and length and (node is None or text(node).strip("{0} ") == ""):
        return repeated(known.type, length, None)
    if node is None:
        return default_value(translator, kind, zeroed=False)
    is_constructor = (
        node.type == "initializer_list" and node.prev_sibling is not None and text(node.prev_sibling) != "="
    )
    if (node.type == "argument_list" or is_constructor) and kind.name != AUTO.name:
        arguments = [translator.value(each) for each in children(node)]
        return constructed(translator, kind, arguments, braces=is_constructor)
    value = translator.value(node, is_last=is_last)
    if kind.name == AUTO.name and node.type == "initializer_list" and isinstance(value, Aggregate):
        return list_of(value.items) or value
    return value if translator.flow.path.ended else coerced(translator, value, kind)


def assign_carried(translator: Translator, variable: ir.Var, value: Value) -> None:
    """Assigns a name that a loop carries."""
    expr = expect(value, variable.type).expr
    match expr:
        case ir.Apply(args=(items, ir.ListOf(items=added))) if (
            expr.builtin.name == BuiltinName.ADD and items == variable
        ):
            for item in added:
                translator.flow.emit(ir.Append(variable, item))
        case _:
            translator.flow.emit(ir.Assign(variable.name, variable.type, expr))


# Choices


def _if(translator: Translator, node: Node, rest: Rest, *, is_last: bool) -> None:
    test = condition(translator, part(node, "condition"))
    then, otherwise = part(node, "consequence"), node.child_by_field_name("alternative")
    arm = functools.partial(block, translator, rest=rest, is_last=is_last)
    branch(translator.flow, test, lambda: arm(then), lambda: arm(otherwise))


def _switch(translator: Translator, node: Node, rest: Rest, *, is_last: bool) -> None:
    subject = translator.flow.held(as_term(translator.value(part(node, "condition"))), "")
    cases = [each for each in children(part(node, "body")) if each.type == "case_statement"]
    arms: list[tuple[ir.Expr, list[Node]]] = []
    default: list[Node] = []
    for position, case in enumerate(cases):
        label, body = case.child_by_field_name("value"), _case_body(cases[position:])
        if label is None:
            default = body
            continue
        test = truth(operation("==", subject, translator.value(label)))
        if arms and arms[-1][1] == body:
            test = joined(ir.Connective.OR, arms.pop()[0], test)
        arms.append((test, body))

    def run_arm(nodes: Sequence[Node]) -> None:
        with translator.within(translator.scope.new_child(), replace(translator.frame, can_jump=False)):
            translator.run(nodes, rest, is_last=is_last)

    def from_arm(position: int) -> None:
        if position == len(arms):
            run_arm(default)
        else:
            test, nodes = arms[position]
            branch(translator.flow, test, lambda: run_arm(nodes), lambda: from_arm(position + 1))

    from_arm(0)


def _case_body(cases: Sequence[Node]) -> list[Node]:
    """The statements from the first case up to a `break`."""
    body: list[Node] = []
    for case in cases:
        nodes = [each for each in children(case) if each != case.child_by_field_name("value")]
        if len(nodes) == 1 and nodes[0].type == "compound_statement":
            nodes = children(nodes[0])
        for each in nodes:
            if each.type == "break_statement":
                return body
            body.append(each)
    return body


def _guarded(translator: Translator, remaining: Sequence[Branch], rest: Rest, *, is_last: bool) -> None:
    """The branches of an `#if` become tests of torch's version. One for other releases may fail without harm."""
    if not remaining:
        return rest() if rest else None
    first, *others = remaining
    if first.releases is None:
        raise Untranslatable("a preprocessor condition that is not about torch's version has no translation")
    if translator.library.release not in first.releases and not _translates(translator, first.nodes):
        translator.releases -= first.releases
    if not first.releases & translator.releases:
        return _guarded(translator, others, rest, is_last=is_last)
    branch(
        translator.flow,
        ir.TRUE if first.releases >= translator.releases else _is_release_among(first.releases),
        lambda: translator.run(first.nodes, rest, is_last=is_last),
        lambda: _guarded(translator, others, rest, is_last=is_last),
    )
    return None


def _translates(translator: Translator, nodes: Sequence[Node]) -> bool:
    with translator.flow.apart(), translator.within(translator.scope.new_child()):
        try:
            translator.run(nodes)
        except Untranslatable:
            return False
    return True


def _is_release_among(releases: Releases) -> ir.Expr:
    def at_least(major: int, minor: int) -> ir.Expr:
        return ir.Gate(types.BOOL, ir.GateSubject.TORCH, f"{major}.{minor}")

    tests = []
    for first, last in sorted({run_around(release, releases) for release in releases & ALL_RELEASES}):
        lower = ir.TRUE if first == FIRST_TORCH else at_least(*first)
        upper = ir.TRUE if last == LAST_TORCH else negated(at_least(last[0], last[1] + 1))
        tests.append(joined(ir.Connective.AND, lower, upper))
    return joined(ir.Connective.OR, *tests)
