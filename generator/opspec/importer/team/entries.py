"""Joins each schema that a tree defines with the function that runs it on the NPU."""

import itertools
import re
import string
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from opspec.importer.adapters import takes_arguments
from opspec.importer.cpp.declarators import AUTO, parameters_of, parse_type
from opspec.importer.cpp.frames import Frame
from opspec.importer.cpp.library import Library
from opspec.importer.cpp.sources import Function
from opspec.importer.cpp.translator import Translator
from opspec.importer.cpp.values import Term
from opspec.importer.failure import Untranslatable
from opspec.importer.releases import Releases
from opspec.importer.signatures import Schema, parse_schema
from opspec.importer.syntax import children, parse_expression, part, split_name, text
from opspec.importer.table import Refusal, TableEntry
from opspec.importer.team.files import CHOOSE_MACROS, Tree
from opspec.importer.team.registrations import Call, registration_calls, with_macros_expanded
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import NEWEST, OLDEST

_EVERY_KEY = ""
# The dispatch keys whose function gets NPU tensors, the closest first. torch before 2.1 had the NPU under XLA.
_NPU_KEYS = (
    "PrivateUse1",
    "XLA",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeExplicitAutograd",
    "CompositeImplicitAutograd",
    _EVERY_KEY,
    "AutogradPrivateUse1",
    "Autograd",
)
_GRADIENT_KEYS = ("AutogradPrivateUse1", "AutogradXLA", "Autograd")
_COMPOSITE_KEYS = ("CompositeImplicitAutograd", _EVERY_KEY)
_TEXT_WRAPPERS = ("TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "schema")
_FUNCTION_WRAPPERS = ("TORCH_FN", "static_cast", "makeFromUnboxedFunction")
_LOOSE = re.compile(r"""(?P<text>"[^"]*"|'[^']*')|\s*\(\s*(?P<alias>\w+)\s*!\s*\)|(?<=[\w\])])\s+(?=[\[?!])""")
_NAME = re.compile(r"\s*(?:(\w+)::)?([\w.]+)")


@dataclass
class Registered:
    """One namespace of the tree."""

    entries: list[TableEntry] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    differentiated: dict[str, Call] = field(default_factory=dict)  # by entry, the `impl` that gives its gradient
    composite: dict[str, Call] = field(default_factory=dict)  # and the one whose function autograd looks into

    @property
    def total(self) -> int:
        return len(self.entries) + len(self.refused)


@dataclass
class _Op:
    """All its calls, of which several may be for different builds."""

    schemas: list[tuple[str, Call]] = field(default_factory=list)
    functions: dict[str, list[tuple[Node, Call]]] = field(default_factory=dict)  # by dispatch key
    problems: list[tuple[str, Call]] = field(default_factory=list)


def registered_ops(tree: Tree, library: Library) -> dict[str, Registered]:
    """By namespace."""
    reader = _Reader(tree, library)
    namespaces: dict[str, Registered] = {}
    for call in registration_calls(tree):
        try:
            reader.add(call)
        except Untranslatable as error:
            if call.method == "def":
                refusal = Refusal("an op", call.span, str(error), is_generated=False)
                namespaces.setdefault(call.namespace, Registered()).refused.append(refusal)
    for (namespace, name), op in reader.ops.items():
        if not (op.schemas or op.problems) and op.functions.keys().isdisjoint(_NPU_KEYS):
            continue  # a meta or a CPU kernel for an op that is defined elsewhere
        registered = namespaces.setdefault(namespace, Registered())
        first, *_ = (call for _, call in itertools.chain(op.schemas, op.problems, *op.functions.values()))
        try:
            registered.entries.append(reader.entry(op))
        except Untranslatable as error:
            registered.refused.append(Refusal(name, error.span or first.span, str(error), is_generated=False))
            continue
        for key, ((_, call), *_) in op.functions.items():
            if key in _GRADIENT_KEYS:
                registered.differentiated[name] = call
            elif key in _COMPOSITE_KEYS:
                registered.composite[name] = call
    return namespaces


class _Reader:
    def __init__(self, tree: Tree, library: Library) -> None:
        self.tree = tree
        self.library = library
        self.ops: dict[tuple[str, str], _Op] = {}

    def add(self, call: Call) -> None:
        if not call.arguments:
            raise Untranslatable(f"`{call.method}` lacks its arguments")
        words = self._text(call.arguments[0], call)
        named = _NAME.match(words)
        if named is None:
            raise Untranslatable("its schema does not begin with a name")
        op = self.ops.setdefault((named[1] or call.namespace, named[2]), _Op())
        if call.problem:
            op.problems.append((call.problem, call))
            return
        if call.method == "def":
            op.schemas.append((words, call))
        rest = [node for node in call.arguments[1:] if not _is_tags(node)]
        if rest:
            key, function = (text(rest[0]), rest[1]) if len(rest) > 1 else _dispatched(rest[0], call.key)
            key = re.sub(
                r"^k(?=[A-Z])", "", with_macros_expanded(key, self.tree, call.home).rpartition("::")[2].strip()
            )
            op.functions.setdefault(key.replace("CatchAll", _EVERY_KEY), []).append((function, call))

    def _text(self, node: Node, call: Call) -> str:
        node = parse_expression(with_macros_expanded(text(node), self.tree, call.home))
        while node.type == "call_expression" and split_name(part(node, "function")).last in _TEXT_WRAPPERS:
            node = next(iter(children(part(node, "arguments"))), part(node, "arguments"))
        if node.type == "raw_string_literal":
            return "".join(text(each) for each in children(node) if each.type == "raw_string_content")
        translator = Translator(self.library)
        self.library.steps = 0
        with translator.within(ChainMap(), Frame(home=call.home)):
            value = translator.value(node)
        words = translator.flow.resolved(value.expr) if isinstance(value, Term) else None
        if not isinstance(words, ir.Const) or not isinstance(words.value, str):
            raise Untranslatable("its schema is not a constant string")
        return words.value

    def entry(self, op: _Op) -> TableEntry:
        for problem, call in op.problems:
            raise Untranslatable(problem, call.span)
        schema = _schema(op.schemas)
        key = next((key for key in _NPU_KEYS if key in op.functions), None)
        if key is None:
            others = f", only for {' and '.join(op.functions)}" if op.functions else ""
            raise Untranslatable(f"no `impl` in the folder gives it a function for the NPU{others}")
        (first, call), *others_too = op.functions[key]
        function = self._function(first, call, schema)
        for node, other in others_too:
            if text(self._function(node, other, schema).node) != text(function.node):
                raise Untranslatable(f"{call.span} gives it another function; {CHOOSE_MACROS}", other.span)
        return TableEntry(
            span=op.schemas[0][1].span,
            schema=schema,
            aten=False,
            route=Route.OP_API,
            releases=Releases(OLDEST, NEWEST),
            acl_op=False,
            exposed=False,
            internal_formats=True,  # only op-plugin's dispatcher refuses them
            structured=False,
            symint=True,
            recipe=None,
            notes=(),
            function=function,
        )

    def _function(self, node: Node, call: Call, schema: Schema) -> Function:
        node = _unwrapped(node)
        try:
            if node.type != "lambda_expression":
                node = _unwrapped(parse_expression(with_macros_expanded(text(node), self.tree, call.home)))
            candidates = [_lambda(node, call)] if node.type == "lambda_expression" else self._named(node, call)
        except Untranslatable as error:
            raise Untranslatable(str(error), call.span) from None
        for function in candidates:
            if takes_arguments(function, schema, self.library):
                return function
        taken = ", ".join(str(parameter.type) for parameter in candidates[0].parameters)
        raise Untranslatable(f"its function takes ({taken}), which does not read as its schema's", candidates[0].span)

    def _named(self, node: Node, call: Call) -> list[Function]:
        if node.type not in ("identifier", "qualified_identifier"):
            raise Untranslatable(f"`{' '.join(text(node).split())[:80]}` is not the name of a function")
        name = split_name(node)
        if name.template:
            raise Untranslatable("its function is a template")
        found = [each for each in self.tree.program.functions.visible(name.last, name.scope, call.home) if each.body]
        if not found:
            raise Untranslatable(f"no file in the folder defines its function, `{text(node)}`")
        return found


def _schema(written: Sequence[tuple[str, Call]]) -> Schema:
    if not written:
        raise Untranslatable("no `def` in the folder gives its schema")
    (words, call), *others = written
    if "(" not in words:
        raise Untranslatable("its schema is left for torch to infer; write it out in the `def`")
    schema = parse_schema(_as_atens(words))
    for other_words, other in others:
        if parse_schema(_as_atens(other_words)) != schema:
            raise Untranslatable(f"{call.span} gives it another schema; {CHOOSE_MACROS}", other.span)
    return schema


def _as_atens(schema: str) -> str:
    """torch takes spaces inside a type and any word for an alias, where the parser of ATen's own schemas does not."""
    letters = (letter for letter in string.ascii_lowercase if f"({letter}" not in schema)
    aliases: dict[str, str] = {}

    def respelled(match: re.Match[str]) -> str:
        if match["text"]:
            return match[0]
        if not match["alias"]:
            return ""
        if len(match["alias"]) > 1 and match["alias"] not in aliases:
            aliases[match["alias"]] = next(letters, match["alias"])
        return f"({aliases.get(match['alias'], match['alias'])}!)"

    return _LOOSE.sub(respelled, schema)


def _is_tags(node: Node) -> bool:
    return node.type == "initializer_list" or "Tag::" in text(node).partition("{")[0] or text(node).endswith("tags")


def _dispatched(node: Node, key: str) -> tuple[str, Node]:
    """`torch::dispatch(key, function)` names its own key."""
    if node.type == "call_expression" and split_name(part(node, "function")).last == "dispatch":
        match children(part(node, "arguments")):
            case [own, function]:
                return text(own), function
    return key, node


def _unwrapped(node: Node) -> Node:
    while True:
        if node.type in ("pointer_expression", "parenthesized_expression", "cast_expression") and children(node):
            node = children(node)[-1]
        elif node.type == "call_expression" and split_name(part(node, "function")).last in _FUNCTION_WRAPPERS:
            if len(arguments := children(part(node, "arguments"))) != 1:
                return node
            node = arguments[0]
        else:
            return node


def _lambda(node: Node, call: Call) -> Function:
    declarator = node.child_by_field_name("declarator")
    stated = [each for each in (children(declarator) if declarator else ()) if each.type == "trailing_return_type"]
    return Function(
        name="the lambda",
        home=replace(call.home, is_static=True),
        node=node,
        parameters=parameters_of(declarator) if declarator else (),
        result=parse_type(text(stated[0]).removeprefix("->")) if stated else AUTO,
        body=part(node, "body"),
    )
