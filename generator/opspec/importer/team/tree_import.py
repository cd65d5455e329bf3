"""Imports the ops that a tree registers: a spec for each, and a declaration for each of its own kernels."""

import contextlib
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from opspec.analysis.kernel_domain import open_domain
from opspec.analysis.route_lints import unsupported_kernel
from opspec.analysis.routes import routings
from opspec.diagnostics import Finding, Report, Severity, Span, counted, suggest
from opspec.emit.python.loading import Contracts
from opspec.errors import UserError
from opspec.importer import differences
from opspec.importer.cpp.library import RELEASE, Library
from opspec.importer.custom import FOR_SOME_SOCS
from opspec.importer.destination import Destination, ImportResult
from opspec.importer.examples.search import examples_of
from opspec.importer.failure import Untranslatable, not_imported
from opspec.importer.op_plugin import TableImport
from opspec.importer.overloads import ImportedOverload
from opspec.importer.table import TableEntry
from opspec.importer.team.axes import check_unused_axes
from opspec.importer.team.differences import (
    converts_lists_itself,
    declare_empty_lists,
    declare_result_names,
    only_fills_new_tensors,
)
from opspec.importer.team.direct_launches import ADVICE, work_outside_aclnn
from opspec.importer.team.entries import Registered, registered_ops
from opspec.importer.team.files import CHOOSE_MACROS, Macros, Tree
from opspec.importer.team.kernels import TreeKernels, as_launched, taking_any_null
from opspec.importer.team.namespaces import adopt_namespace
from opspec.lang import ir
from opspec.project import Project
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import MISMATCH, Kernel


def import_tree(
    folder: Path, project: Project, destination: Destination, macros: Macros, only: Collection[str] = ()
) -> ImportResult:
    """`only` names the ops to import, if not all."""
    report = Report()
    tree = Tree(folder, macros, report, project.generated)
    try:
        namespaces = registered_ops(tree, Library(tree.program, RELEASE, lambda name: None))
    except Untranslatable as error:
        raise UserError(f"{error.span or folder}: a registration cannot be read: {error}") from None
    if not namespaces:
        raise _nothing_registered(folder, tree, report)
    if only:
        namespaces = _chosen(namespaces, only, folder)
    kernels = TreeKernels(tree, report)
    own = project.settings.namespace
    outcomes = {
        name: _TreeImport(tree, kernels, destination).run(registered)
        for name, registered in namespaces.items()
        if name == own or own not in namespaces
    }
    namespace = max(outcomes, key=lambda name: len(outcomes[name].imported))
    outcome = outcomes[namespace]
    outcome.total = sum(registered.total for registered in namespaces.values())
    outcome.findings += [finding._replace(severity=Severity.WARNING) for finding in report]
    for name, registered in namespaces.items():
        if name != namespace:
            outcome.findings += _of_other_namespace(name, registered, namespace)
    if outcome.imported:
        outcome.remarks.append(_written(outcome.files))
        adopt_namespace(namespace, project, destination, outcome)
        defines = [f"-D{name}={value}" for name, value in macros.items() if value is not None]
        build = shlex.join(["opspec", "build", "--adapters", str(folder), *defines])
        outcome.remarks.append(f'next: opspec verify --against "$({build})"')
    return outcome


def _written(paths: Collection[str]) -> str:
    folders = Counter(path.rpartition("/")[0] for path in paths)
    return "wrote " + ", ".join(f"{counted(count, 'file')} in {folder}/" for folder, count in sorted(folders.items()))


def _nothing_registered(folder: Path, tree: Tree, report: Report) -> UserError:
    if report:
        return UserError(f"{report[0].span}: {report[0].message}", report[0].help)
    if any("PYBIND11_MODULE" in code for code in tree.code.values()):
        return UserError(
            f"{folder} binds its functions with pybind11 alone, so they have no schemas",
            "give each a `def` and an `impl` in a TORCH_LIBRARY block",
        )
    for path in sorted(folder.glob("*.yaml")):
        with contextlib.suppress(OSError):
            if path.is_file() and b"gen_opapi:" in path.read_bytes():
                return UserError(f"{folder} has its ops in a table, and not in C++", f"run `opspec import {path}`")
    return UserError(
        f"{folder} is not a checkout of op-plugin, and no C++ in it registers an op in a TORCH_LIBRARY block",
        "for one kernel, name its *_def.cpp, its JSON or its header; for CANN's folders, pass --kernels",
    )


def _chosen(namespaces: dict[str, Registered], only: Collection[str], folder: Path) -> dict[str, Registered]:
    known = {entry.schema.op for each in namespaces.values() for entry in each.entries}
    known |= {refusal.name.partition(".")[0] for each in namespaces.values() for refusal in each.refused}
    if unknown := sorted(set(only) - known):
        raise UserError(f"{folder} registers no op `{unknown[0]}`", suggest(unknown[0], known))
    chosen = {
        name: replace(
            each,
            entries=[entry for entry in each.entries if entry.schema.op in only],
            refused=[refusal for refusal in each.refused if refusal.name.partition(".")[0] in only],
        )
        for name, each in namespaces.items()
    }
    return {name: each for name, each in chosen.items() if each.total}


def _of_other_namespace(name: str, registered: Registered, imported: str) -> list[Finding]:
    reason = f"it is in the namespace `{name}`, and this import is of `{imported}`"
    fix = f"a project has one namespace: import it into another, made with `opspec init --namespace {name}`"
    findings = [not_imported(entry.schema.full_name, entry.span, reason, fix) for entry in registered.entries]
    return findings + [not_imported(each.name, each.span, each.reason) for each in registered.refused]


class _EntryImport(TableImport):
    def leave(self, entry: TableEntry, reason: str, span: Span | None) -> None:
        """The team's C++ goes on registering it, so no spec has a hand-written form for it."""
        assert entry.function is not None
        if cause := work_outside_aclnn(entry.function, self.library.program):
            self.skip(entry.schema.full_name, cause.span or entry.span, str(cause), ADVICE)
        else:
            fix = CHOOSE_MACROS if reason.startswith("a preprocessor condition") else ""
            self.skip(entry.schema.full_name, span or entry.span, reason, fix)


class _TreeImport:
    """Of one namespace."""

    def __init__(self, tree: Tree, kernels: TreeKernels, destination: Destination) -> None:
        self.kernels = kernels
        self.destination = destination
        self.library = Library(tree.program, RELEASE, self._kernel)
        self.job = _EntryImport(destination, self.library)

    def _kernel(self, name: str) -> Kernel | None:
        """The project's declaration comes first, since users add to it. Then the tree's kernel, and then CANN's."""
        known, own = self.destination.kernel(name), self.kernels.kernel(name)
        if own is None:
            return known
        if known is None or self._is_to_be_written(name):
            return taking_any_null(own)
        is_alike = [param.name for param in known.params] == [param.name for param in own.params]
        return replace(known, dtypes=own.dtypes) if is_alike else known

    def _is_to_be_written(self, name: str) -> bool:
        return self.destination.force or not self.destination.declares(name)

    def run(self, registered: Registered) -> ImportResult:
        job = self.job
        job.translate(registered.entries, {})
        self._declare_kernels()
        for overload in (each for op in job.ops.values() for each in op):
            check_unused_axes(overload)
        job.drop_faulty()
        self._declare_copies()
        self._add_examples()
        self._waive_other_socs()

        for overload in (each for op in job.ops.values() for each in op):
            declare_result_names(overload)
            if converts_lists_itself(self.library.program):
                declare_empty_lists(overload)
            self._leave_gradient(overload, registered)
        for each in registered.refused:
            job.skip(each.name, each.span, each.reason)
        return job.finish()

    def _declare_copies(self) -> None:
        for name, overloads in self.job.ops.items():
            if not all(only_fills_new_tensors(form) for each in overloads for form in each.forms):
                differences.declare_copies(self.destination.checked_ops[name], [each.draft for each in overloads])

    def _leave_gradient(self, overload: ImportedOverload, registered: Registered) -> None:
        """Autograd follows a composite function's calls to ATen, and does not see a launch."""
        name = overload.schema.full_name
        launches = any(isinstance(node, ir.Launch) for node in ir.walk_through_calls(overload.rules()))
        impl = registered.differentiated.get(name) or (None if launches else registered.composite.get(name))
        if impl is None:
            return
        tensors = [each.var.name for each in overload.schema.inputs if each.type.rule_type.holds_tensors]
        differences.declare_missing_gradients(overload.draft, tensors)
        overload.todo.append(f"TODO: declare the backward of {name}, which autograd gets from its C++.")
        self.job.warn(impl.span, f"the gradient of {name} is not imported: autograd gets it from the C++")

    def _add_examples(self) -> None:
        checked = {name: self.destination.checked_ops[name] for name in self.job.ops}
        with Contracts(checked) as contracts:
            for name, op in checked.items():
                kernels = {each.name: self.kernels.with_usual_dtypes(each) for each in op.kernels.values()}
                for overload, imported in zip(op.overloads, self.job.ops[name], strict=True):
                    dtypes = open_domain(replace(op, kernels=kernels), overload).dtypes
                    imported.draft.examples = examples_of(contracts.module(name), overload.forms[0].name, dtypes)

    def _waive_other_socs(self) -> None:
        """The C++ too leaves it to the kernel to be missing, so the spec has no check for it."""
        for name in self.job.ops:
            op = self.destination.checked_ops[name]
            is_limited = any(kernel.socs is not None for kernel in op.kernels.values())
            if is_limited and any(unsupported_kernel(op, routings(op))):
                self.job.waivers[name] = FOR_SOME_SOCS

    def _declare_kernels(self) -> None:
        launches: dict[str, list[ir.Launch]] = {}
        bodies = [each for forms in self.job.forms.values() for form in forms for each in form.adapter.body.block]
        for node in ir.walk_through_calls(bodies):
            if isinstance(node, ir.Launch):
                launches.setdefault(node.kernel, []).append(node)
        for name, own in launches.items():
            kernel = self.kernels.kernel(name)
            if kernel is None or not self._is_to_be_written(name):
                continue
            if name in self.library.misfits:
                prototype = f"{name}({', '.join(map(str, kernel.params))})"
                message = f"a launch does not fit {prototype}, so the kernel is not declared"
                self.job.warn(own[0].span, message, MISMATCH)
                continue
            is_defined = any(each.span == kernel.span for each in self.kernels.definitions.get(name, ()))
            self.library.prototypes.declare(as_launched(kernel, own, knows_nulls=is_defined))
            self._warn_if_it_writes_nothing(kernel, own)

    def _warn_if_it_writes_nothing(self, kernel: Kernel, launches: Sequence[ir.Launch]) -> None:
        if all(param.role is Role.IN for param in kernel.params):
            message = f"{kernel.name} has no output, so it writes to an input, and its sources do not say which"
            fix = f"mark that one `inout` in {self.destination.kernel_path(kernel.name)}, and `mutated: true` in the op"
            self.job.findings.append(Finding("guessed", message, launches[0].span, fix, Severity.WARNING))
