"""`opspec test` and `opspec verify`: regenerates, chooses the ops, and hands them to the runner."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from opspec.diagnostics import suggest
from opspec.driver import memo, pipeline
from opspec.errors import UserError
from opspec.project import Project
from opspec.target.socs import REPRESENTATIVE, Soc
from opspec.testing.harness.results import Tier
from opspec.testing.inputs.sources import OpFiles, Sources
from opspec.testing.runner import against, testing, verifying
from opspec.testing.runner.job import Place, Selection
from opspec.testing.runner.report import RunReport


def test(
    project: Project,
    names: Sequence[str],
    tiers: Sequence[Tier],
    socs: Sequence[Soc],
    *,
    place: Place,
    sanitize: bool,
    fresh: bool = False,
    verbose: bool = False,
) -> RunReport:
    return testing.test(
        select(project, names, socs),
        cache(partial(pipeline.simulator_kernels, project)),
        tiers,
        place=place,
        sanitize=sanitize,
        fresh=fresh,
        verbose=verbose,
    )


def verify(
    project: Project,
    names: Sequence[str],
    socs: Sequence[Soc],
    *,
    lists_unreached: bool = False,
    bugs_file: Path | None = None,
    library: Path | None = None,
    fakes: Sequence[str] = (),
    fresh: bool = False,
    verbose: bool = False,
) -> RunReport:
    """Compares with the ops of `library` and its Python `fakes`, or else with torch_npu's."""
    selection = select(project, names, socs)
    write_kernels = cache(partial(pipeline.simulator_kernels, project))
    run = partial(
        verifying.verify,
        selection,
        write_kernels,
        lists_unreached=lists_unreached,
        bugs_file=bugs_file,
        fresh=fresh,
        verbose=verbose,
    )
    if library is None:
        return run()
    with against.prepared(library, fakes, namespace=project.settings.namespace, kernels=write_kernels()) as theirs:
        return run(against=theirs)


def select(project: Project, names: Sequence[str], socs: Sequence[Soc]) -> Selection:
    """Regenerates, and selects the named ops and SoCs. With none named, that is every op, and a SoC of each family."""
    fingerprint = memo.fingerprint(project, only_cpp=False)
    pipeline.generate(project)
    known = {op.name: _files_of(op) for op in pipeline.generated_ops(project)}
    for name in names:
        if name not in known:
            raise UserError(f"no spec declares an op named `{name}`", suggest(name, known))
    if not known:
        raise UserError("the project has no op to run", "add one with `opspec new OP`")
    return Selection(
        generated=project.generated,
        package=project.settings.package,
        ops=tuple(dict.fromkeys(names or known)),
        is_named=bool(names),
        socs=tuple(socs or REPRESENTATIVE.values()),
        sources=Sources(fingerprint=fingerprint, ops=known, replaces_python_templates=_overrides_python(project)),
        case_folder=memo.cache_folder(project) / "cases",
        result_folder=memo.cache_folder(project) / "results",
    )


def _files_of(op: memo.RememberedOp) -> OpFiles:
    summary = op.summary
    forms = summary.routes
    functions = {op.name, *op.claims, *(form.replace(".", "_") for form in forms)}
    return OpFiles(
        files=tuple(name for name in op.files if not name.startswith("docs/")),
        callees=tuple(summary.needs),
        functions=frozenset(functions),
        has_externals=op.has_externals,
    )


def _overrides_python(project: Project) -> bool:
    """A template for op-plugin's metas does not count, as no test runs them."""
    folders = [project.overrides / name for name in ("package", "tests")] if project.overrides else []
    return any(any(folder.glob("*.py.j2")) for folder in folders)
