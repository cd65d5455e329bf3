"""The ops, kernels and functions of a project, each checked once and only when it is needed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from opspec.diagnostics import Fault, Report, Source, Span, fault, suggest
from opspec.discovery import is_table
from opspec.lang import ir
from opspec.lang.check import syntax
from opspec.lang.check.names import check_op_name
from opspec.lang.text import Text
from opspec.spec.check.attempts import Attempt, best_attempt
from opspec.spec.check.definitions import Definitions
from opspec.spec.check.functions import check_function, defined_name
from opspec.spec.check.kernels import check_kernel
from opspec.spec.check.linker import Linker
from opspec.spec.check.listed import ListedKernels, with_probes
from opspec.spec.check.ops import check_overloads
from opspec.spec.check.usage import Definition, Usage
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op, Overload, Waiver
from opspec.spec.read.document import read_document
from opspec.spec.read.nodes import Table

Deferred = Mapping[Definition, Callable[[], Source]]


class Catalog:
    """Reads the project's files at once, and the standard library's only when a name is not found.

    `deferred` has more of the project's files, by what they define. Each is read when needed.
    """

    def __init__(self, sources: Sequence[Source], standard: Sequence[Source], deferred: Deferred | None = None) -> None:
        self.report = Report()
        self.usage = Usage()
        self.ops = Definitions[Op]("op", self.report, self.usage)
        self.kernels = Definitions[Kernel]("kernel", self.report, self.usage)
        self.functions = Definitions[ir.Function]("function", self.report, self.usage)
        self.defined: dict[str, str] = {}  # a spec's path: its op's name
        self.texts: dict[str, str] = {}  # of the files that have been read, by their paths
        self.damaged: set[str] = set()  # paths whose faults were found while reading
        self._unread = list(standard)
        self._deferred = deferred or {}
        self.tables = [source for source in sources if is_table(source.path)]
        self.listed = ListedKernels(self.tables, self.report)
        for source in sources:
            if source not in self.tables:
                self._read(source, standard=False)

    def _read(self, source: Source, *, standard: bool) -> None:
        before = len(self.report)
        self.usage.start_file(source.path)
        self.texts[source.path] = source.text
        with self.report:
            table = read_document(source, self.report)
            if name := table.text("op"):
                self.defined[source.path] = name.value
                self.ops.add(name.value, lambda: name.span, lambda: self._check_op(name, table), standard=standard)
            kernels = table.table("kernels")
            for key in kernels.keys.values():
                self._add_kernel(key, kernels.table(key.value), standard=standard)
            if text := table.text("functions"):
                snippet, nodes = syntax.statements(text)
                for node in nodes:
                    self._add_function(snippet, node, standard=standard)
        if len(self.report) > before:
            self.damaged.add(source.path)

    def _add_kernel(self, key: Text, table: Table, *, standard: bool) -> None:
        def check() -> Kernel:
            return self.listed.compared(check_kernel(key, table, self, self.report))

        if standard and (self.kernels.noun, key.value) in self._deferred:
            return  # The project's hides it.
        self.kernels.add(key.value, lambda: key.span, check, standard=standard)

    def _add_function(self, snippet: syntax.Snippet, node: ast.stmt, *, standard: bool) -> None:
        with self.report:
            name = defined_name(snippet, node)
            if standard and (self.functions.noun, name) in self._deferred:
                return  # The project's hides it.
            self.functions.add(
                name,
                lambda: snippet.span(node),
                lambda: check_function(snippet, node, self, self.report),
                standard=standard,
            )

    def read_standard(self, mentioning: str = "") -> None:
        """Reads the standard library's files, or only those that could define one name."""
        for source in [source for source in self._unread if mentioning in source.text]:
            self._unread.remove(source)
            self._read(source, standard=True)

    def _read_deferred(self, noun: str, name: str) -> None:
        read = self._deferred.get((noun, name))
        if read and not self.usage.is_defined((noun, name)):
            self._read(read(), standard=False)

    def function(self, name: str) -> ir.Function | None:
        self._read_deferred(self.functions.noun, name)
        if name not in self.functions.places:
            self.read_standard(f"def {name}(")
        return self.functions.get(name)

    def function_names(self) -> Iterable[str]:
        self.read_standard()
        return self.functions.places

    def kernel(self, name: str) -> Kernel | None:
        """As a library declares it, or else as a table lists it."""
        self._read_deferred(self.kernels.noun, name)
        if name not in self.kernels.places:
            self.read_standard(f" {name}:")
        return self.kernels.get(name) or self.listed.kernel(name)

    def all_kernels(self) -> Mapping[str, Kernel]:
        self.read_standard()
        return {kernel.name: kernel for kernel in self.kernels.sound(self.kernels.places)}

    def check_libraries(self) -> None:
        """Checks the project's kernels and functions, used or not."""
        kernels, functions = list(self.kernels.own), list(self.functions.own)  # Checking may read deferred files.
        self.kernels.sound(kernels)
        self.functions.sound(functions)

    def check_file(self, path: str) -> None:
        """Checks all that a file defines."""
        for definitions in (self.kernels, self.functions, self.ops):
            definitions.sound(name for noun, name in self.usage.definitions[path] if noun == definitions.noun)

    def texts_behind(self, op: Op) -> dict[str, str]:
        """All the files that decided what the op is, by their paths."""
        path = op.span.source.path
        return {each: self.texts[each] for each in (path, *self.usage.files_used_by(path))} | dict(self.tables)

    def ops_mentioning(self, word: str) -> list[str]:
        """Those whose specs have the word, or a name from a library that mentions it. Only they can call such an op."""
        words = [word]
        unseen = dict(self.texts)
        found = []
        for each in words:
            for path in [path for path, text in unseen.items() if each in text]:
                del unseen[path]
                if path in self.defined:
                    found.append(self.defined[path])
                else:
                    words += [name for _, name in self.usage.definitions[path]]
        return sorted(found)

    def function_places(self) -> dict[str, Span]:
        self.read_standard()
        places = self.functions.places
        return {name: places[name]() for name in sorted(places, reverse=True)}

    def _check_op(self, name: Text, table: Table) -> Op:
        findings_before, faults_before = len(self.report), self.report.faults
        with self.report:
            check_op_name(name.value, name.span)
        attempt, misfits = best_attempt(lambda inferred: self._attempt(name, table, inferred))
        self.report.extend(attempt.report)
        self.report.faults += attempt.report.faults
        is_sound = len(self.report) == findings_before and self.report.faults == faults_before
        if not is_sound or name.span.source.path in self.damaged:
            raise Fault
        kernels = with_probes(attempt.linker.kernels, attempt.overloads)
        for misfit in misfits.keys() & kernels.keys():
            kernels[misfit] = replace(self.listed.with_socs(kernels[misfit]), mismatches=tuple(misfits[misfit]))
        waive = table.table("waive")
        return Op(
            name=name.value,
            span=name.span,
            doc=table.string("doc").strip(),
            aten=table.flag("aten"),
            overloads=attempt.overloads,
            kernels=kernels,
            callees=attempt.linker.callees,
            waivers={warning: Waiver(waive.string(warning).strip(), key.span) for warning, key in waive.keys.items()},
        )

    def _attempt(self, name: Text, table: Table, inferred: Collection[str]) -> Attempt:
        """Checks the overloads as if no table listed the kernels in `inferred`."""
        consulted: dict[str, Kernel] = {}

        def find_kernel(launched: str) -> Kernel | None:
            kernel = None if launched in inferred else self.kernel(launched)
            if kernel is not None and kernel.listed:
                return consulted.setdefault(launched, replace(kernel, span=name.span))
            return kernel

        linker, report = Linker(find_kernel, self.find_op), Report()
        overloads: tuple[Overload, ...] = ()
        with report:
            overloads = check_overloads(name, table, self, linker, report)
        return Attempt(overloads, linker, report, consulted)

    def read_op(self, name: str) -> None:
        """Reads its file, if that is deferred."""
        with self.report:
            self._read_deferred(self.ops.noun, name)

    def find_op(self, name: str, span: Span) -> Op:
        self._read_deferred(self.ops.noun, name)
        op = self.ops.get(name)
        if op is None:
            raise fault("unknown-name", f"no op is named `{name}`", span, suggest(name, self.ops.places))
        return op
