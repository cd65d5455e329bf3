"""The kernels that a tree holds: from their own headers and code, or else from their definitions."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import Fault, Finding, Report, Severity, Source
from opspec.importer.cann import msopgen
from opspec.importer.cann.declarations import defined_kernel, listed_kernel, requirement
from opspec.importer.cann.defined_ops import Definition
from opspec.importer.cann.definitions import DEFINED_OP, read_definitions
from opspec.importer.cann.entry_points import read_entry_points
from opspec.importer.cann.launches import read_launches
from opspec.importer.cann.merge import merge
from opspec.importer.cann.sources import header_statements
from opspec.importer.cann.statements import Statement, from_origin
from opspec.importer.cann.tables import op_folder
from opspec.importer.failure import Untranslatable
from opspec.importer.headers import HEADER_SUFFIXES
from opspec.importer.team.files import Tree
from opspec.kernel_table.facts import Origin
from opspec.kernel_table.names import snake_case
from opspec.lang import ir
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import NULLABLE, Kernel

_ENTRY_POINT = re.compile(r"\b(aclnn\w+)GetWorkspaceSize\b")


class TreeKernels:
    """Only the kernels that are asked for are read in full."""

    def __init__(self, tree: Tree, report: Report) -> None:
        self._tree = tree
        self._report = report
        self._kernels: dict[str, Kernel | None] = {}
        self._mentions: dict[str, list[Path]] = {}
        self.definitions: dict[str, list[Definition]] = {}  # by kernel
        self._all_definitions: list[Definition] = []
        from_json: list[Definition] = []
        for path, source in tree.sources.items():
            if path.suffix.lower() == ".json":
                from_json += _json_definitions(source)
                continue
            for name in dict.fromkeys(_ENTRY_POINT.findall(source.text) if "WorkspaceSize" in source.text else ()):
                self._mentions.setdefault(name, []).append(path)
            if "OpDef" in source.text and DEFINED_OP.search(source.text):
                with report:
                    self._add(read_definitions(source))
        # msopgen writes the C++ from the JSON once, and it is the C++ that is edited and built.
        self._add([each for each in from_json if f"aclnn{each.name}" not in self.definitions])

    def _add(self, definitions: Iterable[Definition]) -> None:
        for definition in definitions:
            self._all_definitions.append(definition)
            for name in definition.kernels():
                self.definitions.setdefault(name, []).append(definition)

    def kernel(self, name: str) -> Kernel | None:
        if name not in self._kernels:
            self._kernels[name] = None
            with self._report:
                try:
                    self._kernels[name] = self._written(name) or self._defined(name)
                except Untranslatable as error:
                    message = f"{name} is not declared: {error}"
                    self._report.append(Finding("left-out", message, error.span, severity=Severity.WARNING))
        return self._kernels[name]

    def with_usual_dtypes(self, kernel: Kernel) -> Kernel:
        """Those of the op that is defined with it, even where the kernel's own code may take others."""
        own = self.kernel(kernel.name)
        if own is None:
            return kernel
        beside = [each for each in self._all_definitions if op_folder(each.span) == op_folder(own.span)]
        limits = {limit.params[0]: limit for limit in own.dtypes if len(limit.params) == 1 and limit.allowed}
        for definition in self.definitions.get(kernel.name) or beside:
            for member in definition.members:
                name = snake_case(member.name)
                if member.dtypes and member.role is Role.IN:
                    limits.setdefault(name, DtypeLimit((name,), member.dtypes))
        return replace(kernel, dtypes=(*limits.values(), *(each for each in own.dtypes if each.allowed)))

    def _defined(self, name: str) -> Kernel | None:
        """A tree may define an op once for each SoC."""
        kernels = []
        for definition in self.definitions.get(name, ()):
            try:
                kernels.append(defined_kernel(definition, name))
            except Untranslatable as error:
                raise Untranslatable(str(error), definition.span) from None
        if len(kernels) <= 1:
            return next(iter(kernels), None)
        first = kernels[0]
        for other in kernels:
            if [(each.type, each.role) for each in other.params] != [(each.type, each.role) for each in first.params]:
                raise Untranslatable(f"{first.span} defines it with other parameters", other.span)
        socs = tuple(dict.fromkeys(family for kernel in kernels for family in kernel.socs or ()))
        return replace(
            first,
            socs=socs if all(kernel.socs for kernel in kernels) else None,
            requires=tuple(each for each in first.requires if all(each in kernel.requires for kernel in kernels)),
            dtypes=tuple(each for each in first.dtypes if all(each in kernel.dtypes for kernel in kernels)),
        )

    @functools.cached_property
    def _defined_statements(self) -> list[Statement]:
        return [each for definition in self._all_definitions for each in definition.statements()]

    def _written(self, name: str) -> Kernel | None:
        said = [each for path in self._mentions.get(name, ()) for each in self._read(path) if each.kernel == name]
        if not said:
            return None
        folders = {op_folder(each.span) for each in said}
        defined = self._defined_statements
        launches = [each for file in self._tree.code if name in file.source.text for each in read_launches(file.source)]
        said += [each for each in (*defined, *launches) if each.kernel == name]
        try:
            facts = merge(said, [each for each in defined if op_folder(each.span) in folders])
        except Untranslatable as error:
            raise Untranslatable(str(error), said[0].span) from None
        if not from_origin(said, Origin.CODE) and name in self.definitions:
            # A header with no code is one that the build has made from the definition.
            made = self._defined(name)
            if made and [param.type for param in made.params] == [param.type for param in facts.params]:
                return made
        return listed_kernel(facts, said[0].span)

    def _read(self, path: Path) -> Iterator[Statement]:
        source = self._tree.sources[path]
        return header_statements(source) if path.suffix.lower() in HEADER_SUFFIXES else read_entry_points(source)


def _json_definitions(source: Source) -> list[Definition]:
    """Most JSON in a tree is of other kinds."""
    if '"input_desc"' not in source.text:
        return []
    try:
        return [msopgen.definition_of(*entry) for entry in msopgen.op_entries(source)]
    except (Fault, Untranslatable):
        return []


def taking_any_null(kernel: Kernel) -> Kernel:
    """A header does not say which pointers may be null, so the adapters are translated as if all may."""
    return replace(kernel, params=tuple(replace(each, optional=each.type in NULLABLE) for each in kernel.params))


def as_launched(kernel: Kernel, launches: Sequence[ir.Launch], *, knows_nulls: bool) -> Kernel:
    """With `?` wherever a launch may pass null. If the kernel is known to refuse that, a requirement says so."""
    params = [
        replace(param, optional=param.optional or any(_may_be_null(launch.args[index]) for launch in launches))
        for index, param in enumerate(kernel.params)
    ]
    widened = [new.name for new, old in zip(params, kernel.params, strict=True) if new != old]
    texts = [f"{name} is not None" for name in widened if knows_nulls]
    for rule in kernel.requires:
        texts.append("".join(f"{name} is None or " for name in widened if name in ir.reads([rule.expr])) + rule.text)
    requires = tuple(requirement(text, params, kernel.span) for text in texts)
    return replace(kernel, params=tuple(params), requires=requires)


def _may_be_null(argument: ir.Expr) -> bool:
    is_wrapped = isinstance(argument, ir.Apply) and argument.builtin.name == "wrap"
    return (argument.args[0] if isinstance(argument, ir.Apply) and is_wrapped else argument).type.optional
