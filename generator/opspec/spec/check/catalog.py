"""The ops, kernels and functions of a project, each checked once and only when it is needed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from opspec.diagnostics import Fault, Finding, Report, Source, Span, fault, suggest
from opspec.lang import ir
from opspec.lang.check import syntax
from opspec.lang.check.functions import check_function
from opspec.lang.check.names import check_op_name
from opspec.lang.text import Text
from opspec.spec.check.kernels import check_kernel
from opspec.spec.check.linker import Linker
from opspec.spec.check.ops import check_overloads
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op, Waiver
from opspec.spec.read.document import read_document
from opspec.spec.read.nodes import Table

T = TypeVar("T")


class _Definitions(Generic[T]):
    def __init__(self, kind: str, report: Report) -> None:
        self.kind = kind
        self.report = report
        self.places: dict[str, Callable[[], Span]] = {}
        self.own: list[str] = []  # the project's, as opposed to the standard library's
        self._checks: dict[str, Callable[[], T]] = {}
        self._done: dict[str, T | None] = {}
        self._active: list[str] = []

    def add(self, name: str, place: Callable[[], Span], check: Callable[[], T], standard: bool) -> None:
        if name in self.places and standard:
            return
        if name in self.places:
            self.report.append(duplicate(self.kind, name, place(), str(self.places[name]())))
            return
        self.places[name], self._checks[name] = place, check
        if not standard:
            self.own.append(name)

    def get(self, name: str) -> T | None:
        """None if there is no such name. Raises an empty `Fault` if its definition is faulty."""
        if name not in self._checks:
            return None
        if name in self._active:
            cycle = " -> ".join([*self._active[self._active.index(name) :], name])
            raise fault("cycle", f"rules cannot recurse: {cycle}", self.places[name](), "use a `for` loop")
        if name not in self._done:
            self._active.append(name)
            with self.report:
                try:
                    if len(self._active) > syntax.MAX_DEPTH:
                        raise RecursionError
                    self._done[name] = self._checks[name]()
                except RecursionError:
                    raise syntax.too_deep(self.places[name]()) from None
            self._active.pop()
        if (found := self._done.setdefault(name, None)) is None:
            raise Fault
        return found

    def sound(self, names: Iterable[str]) -> Iterator[T]:
        """The definitions that have no fault."""
        for name in names:
            with self.report:
                if (found := self.get(name)) is not None:
                    yield found


def duplicate(kind: str, name: str, span: Span, first: str) -> Finding:
    return Finding(
        f"duplicate-{kind}", f"the {kind} `{name}` is defined twice", span, f"it is first defined at {first}"
    )


class Catalog:
    def __init__(self, sources: Sequence[Source], standard: Sequence[Source]) -> None:
        self.report = Report()
        self.ops = _Definitions[Op]("op", self.report)
        self.kernels = _Definitions[Kernel]("kernel", self.report)
        self.functions = _Definitions[ir.Function]("function", self.report)
        self.defined: dict[str, str] = {}  # a spec's path: its op's name
        self.damaged: set[str] = set()  # paths whose faults were found while reading
        self._unread = list(standard)
        for source in sources:
            self._read(source, False)

    def _read(self, source: Source, standard: bool) -> None:
        before = len(self.report)
        with self.report:
            table = read_document(source, self.report)
            if name := table.text("op"):
                self.defined[source.path] = name.value
                self.ops.add(name.value, lambda: name.span, lambda: self._check_op(name, table), standard)
            kernels = table.table("kernels")
            for key in kernels.keys.values():
                self._add_kernel(key, kernels.table(key.value), standard)
            if text := table.text("functions"):
                snippet, nodes = syntax.statements(text)
                for node in nodes:
                    self._add_function(snippet, node, standard)
        if len(self.report) > before:
            self.damaged.add(source.path)

    def _add_kernel(self, key: Text, table: Table, standard: bool) -> None:
        self.kernels.add(key.value, lambda: key.span, lambda: check_kernel(key, table, self, self.report), standard)

    def _add_function(self, snippet: syntax.Snippet, node: ast.stmt, standard: bool) -> None:
        with self.report:
            if not isinstance(node, ast.FunctionDef):
                raise snippet.fault("syntax", "`functions` holds only `def`s", node, "make it a function")
            self.functions.add(
                node.name,
                lambda: snippet.span(node),
                lambda: check_function(snippet, node, self, self.report),
                standard,
            )

    def read_standard(self, mentioning: str = "") -> None:
        """Reads the standard library's files, or only those that could define one name."""
        for source in [source for source in self._unread if mentioning in source.text]:
            self._unread.remove(source)
            self._read(source, True)

    def function(self, name: str) -> ir.Function | None:
        if name not in self.functions.places:
            self.read_standard(f"def {name}(")
        return self.functions.get(name)

    def function_names(self) -> Iterable[str]:
        self.read_standard()
        return self.functions.places

    def kernel(self, name: str) -> Kernel | None:
        if name not in self.kernels.places:
            self.read_standard(f" {name}:")
        return self.kernels.get(name)

    def all_kernels(self) -> Mapping[str, Kernel]:
        self.read_standard()
        return {kernel.name: kernel for kernel in self.kernels.sound(self.kernels.places)}

    def check_libraries(self) -> None:
        """Checks the project's kernels and functions, used or not."""
        list(self.kernels.sound(self.kernels.own))
        list(self.functions.sound(self.functions.own))

    def function_places(self) -> dict[str, Span]:
        self.read_standard()
        places = self.functions.places
        return {name: places[name]() for name in sorted(places, reverse=True)}

    def _check_op(self, name: Text, table: Table) -> Op:
        before = (len(self.report), self.report.faults)
        with self.report:
            check_op_name(name.value, name.span)
        linker = Linker(self.kernel, self._find_op)
        overloads = check_overloads(name, table, self, linker, self.report)
        waive = table.table("waive")
        waivers = {rule: Waiver(waive.string(rule).strip(), key.span) for rule, key in waive.keys.items()}
        if (len(self.report), self.report.faults) != before or name.span.source.path in self.damaged:
            raise Fault
        doc = table.string("doc").strip()
        return Op(name.value, name.span, doc, table.flag("aten"), overloads, linker.kernels, linker.callees, waivers)

    def _find_op(self, name: str, span: Span) -> Op:
        op = self.ops.get(name)
        if op is None:
            raise fault("unknown-name", f"no op is named `{name}`", span, suggest(name, self.ops.places))
        return op
