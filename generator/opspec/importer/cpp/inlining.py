"""Calls of the sources' own functions and lambdas. One that cannot be a shared function is translated in its place."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.construction import closeness, coerced
from opspec.importer.cpp.declarators import AUTO, VOID, CppType, Declared, parameters_of, parse_type
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.invocation import Argument, Invocation
from opspec.importer.cpp.sources import Function, Home
from opspec.importer.cpp.values import NO_RESULT, Lambda, Place, Term, Value, is_none
from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import part, text
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import OURS_RAISES_WITH, Route

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

# Calls through these go to the dispatcher, or to the function that chooses between an op's backends.
_DISPATCHING = ("custom_ops", "op_plugin")


def call_function(call: Invocation) -> Value | None:
    translator = call.translator
    found = translator.program.functions.visible(call.name, call.scope, translator.frame.home)
    if not call.scope:
        # An op's own name, with no namespace, means the op only in its backend's own code.
        own = translator.frame.home.namespaces
        found = [each for each in found if each.home.file is translator.frame.home.file or _is_open(each.home, own)]
    elif call.scope in _DISPATCHING and call.name in translator.library.adapters:
        return None
    function = best_overload(call, found)
    if function is None:
        if len([each for each in found if each.body]) == 1 and any(each in translator.active for each in found):
            raise Untranslatable(f"`{call.name}` calls itself")
        return None
    arguments = _with_defaults(call, function)
    if shared := translator.library.call_shared(call, function, arguments):
        return shared
    value = inline(call, function, arguments)
    if isinstance(value, Term) and value.type == types.BOOL:
        body = translator.flow.body
        body.helpers[body.inlined(value.expr)] = function.name
    return value


def _is_open(home: Home, viewer: Sequence[str]) -> bool:
    return all(route in viewer for route in Route if route in home.namespaces)


def call_dispatched(call: Invocation) -> Value | None:
    """Another op, if it has just one backend, which is then the one that the dispatcher calls."""
    if call.scope not in _DISPATCHING:
        return None
    functions, home = call.translator.program.functions, call.translator.frame.home
    backends = [route for route in Route if any(each.body for each in functions.visible(call.name, route, home))]
    if len(backends) != 1:
        return None
    if call.scope == "custom_ops":
        call.translator.note_dispatch(call.name, call.values)
    _refuse_internal_formats(call)
    return call_function(replace(call, scope=backends[0], given=call.arguments, nodes=()))


def _refuse_internal_formats(call: Invocation) -> None:
    """As the function does that chooses the callee's backend, where the caller's own has let them through."""
    caller = call.translator.caller
    if caller is None or not caller.internal_formats or call.name not in call.translator.library.base_formats_only:
        return
    for value in call.values:
        if isinstance(value, Term) and value.type.required == types.TENSOR and not is_none(value.expr):
            is_base = "x.format in [ND, NCHW, NHWC, NCDHW]"
            test = rule(f"x is None or {is_base}" if value.type.optional else is_base, x=call.flow.named(value.expr))
            call.flow.require(test, (f"{call.name} does not take an internal format",), ir.ErrorCode.NOT_SUPPORT)


def best_overload(call: Invocation, found: Sequence[Function]) -> Function | None:
    """The nearest of those that the arguments fit best."""
    release = call.translator.library.release
    best, best_fit = None, -1
    for function in found:
        # A tensor that may be undefined looks like an optional here, so an overload may seem to call itself.
        if function.body is not None and release in function.home.releases and function not in call.translator.active:
            fit = _fit(call, function)
            if fit is not None and fit > best_fit:
                best, best_fit = function, fit
    return best


def _fit(call: Invocation, function: Function) -> int | None:
    translator, count = call.translator, len(call.given) + len(call.nodes)
    if count > len(function.parameters) or any(each is None for each in _defaults(translator, function)[count:]):
        return None
    values = call.values
    with translator.within(ChainMap(), Frame(home=function.home)):
        fits = [
            closeness(translator, *pair) for pair in zip(values, (p.type for p in function.parameters), strict=False)
        ]
    return None if None in fits else sum(fit or 0 for fit in fits)


def _defaults(translator: Translator, function: Function) -> list[tuple[Node, Home] | None]:
    """A header may give them. Each comes with the place whose names it uses."""
    kinds = [parameter.type for parameter in function.parameters]
    for each in (function, *translator.program.functions.named(function.name)):
        is_same = [parameter.type for parameter in each.parameters] == kinds
        if is_same and (each is function or each.body is None) and any(p.value for p in each.parameters):
            return [None if p.value is None else (p.value, each.home) for p in each.parameters]
    return [None] * len(kinds)


def _with_defaults(call: Invocation, function: Function) -> list[Argument]:
    translator, arguments = call.translator, list(call.arguments)
    for default in _defaults(translator, function)[len(arguments) :]:
        assert default is not None
        node, home = default
        with translator.within(ChainMap(), Frame(home=home)):
            arguments.append(Argument(translator.value(node)))
    return arguments


def inline(call: Invocation, function: Function, arguments: Sequence[Argument]) -> Value:
    translator = call.translator
    assert function.body is not None
    translator.releases &= function.home.releases
    type_arguments = {
        name: parse_type(text(node)) for name, node in zip(function.type_parameters, call.template, strict=False)
    }
    translator.active.append(function)
    try:
        return _run(
            translator,
            _Callee(function.home, function.parameters, function.result, function.body, {}, type_arguments),
            arguments,
            call,
        )
    finally:
        translator.active.pop()


def call_lambda(
    translator: Translator, function: Lambda, arguments: Sequence[Argument], call: Invocation | None = None
) -> Value:
    declarator = function.node.child_by_field_name("declarator")
    parameters = parameters_of(declarator) if declarator else ()
    stated = [each for each in (declarator.named_children if declarator else ()) if each.type == "trailing_return_type"]
    result = parse_type(text(stated[0]).removeprefix("->")) if stated else AUTO
    if len(parameters) != len(arguments):
        raise Untranslatable("a lambda is called with other arguments than it takes")
    body = part(function.node, "body")
    callee = _Callee(function.home, parameters, result, body, function.scope, translator.frame.type_arguments)
    return _run(translator, callee, arguments, call)


class _Callee:
    def __init__(
        self,
        home: Home,
        parameters: Sequence[Declared],
        result: CppType,
        body: Node,
        captured: Mapping[str, Place],
        type_arguments: Mapping[str, CppType],
    ) -> None:
        self.home, self.parameters, self.result, self.body = home, parameters, result, body
        self.captured, self.type_arguments = captured, type_arguments


def _run(translator: Translator, callee: _Callee, arguments: Sequence[Argument], call: Invocation | None) -> Value:
    outer, scope = translator.frame, translator.scope

    def return_from_caller(value: Value) -> None:
        with translator.within(scope, outer):
            translator.give_back(value)

    is_tail = call is not None and call.is_returned and outer.finish is not None
    frame = Frame(
        home=callee.home,
        result=callee.result,
        finish=return_from_caller if is_tail else None,
        result_cell=translator.new_cell(),
        is_last=call is not None and call.is_last,
        in_macro=outer.in_macro and bool(callee.captured),
        type_arguments=callee.type_arguments,
    )
    with translator.within(ChainMap({}, dict(callee.captured)), frame):
        for parameter, argument in zip(callee.parameters, arguments, strict=True):
            for name in parameter.names:
                if parameter.type.is_writable_reference and argument.place is not None:
                    translator.scope[name] = argument.place
                else:
                    translator.declare(name, coerced(translator, argument.value, parameter.type), parameter.type)
        run_body(translator, callee.body)
    return translator.flow.path.cells.pop(frame.result_cell, NO_RESULT)


def run_body(translator: Translator, body: Node) -> None:
    """Translates the body of the current frame's function, which returns on every way."""
    frame = translator.frame

    def reach_end() -> None:
        if frame.result.name in (VOID.name, AUTO.name):
            translator.give_back(NO_RESULT)
        else:
            refusal = "these arguments are not supported"
            words = "a function can end without returning its result"
            translator.note(words, is_fault=True, differences=(OURS_RAISES_WITH + refusal,))
            translator.flow.require(ir.FALSE, (refusal,))

    with translator.within(translator.scope.new_child()):
        translator.run(body.named_children, reach_end, is_last=frame.is_last)
