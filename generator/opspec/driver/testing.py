"""`opspec test` and `opspec verify`: regenerates, chooses the ops, and hands them to the runner."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from opspec.diagnostics import suggest
from opspec.driver import pipeline
from opspec.driver.memo import cache_folder
from opspec.errors import UserError
from opspec.project import Project
from opspec.target.socs import REPRESENTATIVE, Soc
from opspec.testing.harness.results import Tier
from opspec.testing.runner import testing, verifying
from opspec.testing.runner.job import Place, Selection
from opspec.testing.runner.report import RunReport


def test(
    project: Project, names: Sequence[str], tiers: Sequence[Tier], socs: Sequence[Soc], *, place: Place, sanitize: bool
) -> RunReport:
    return testing.test(
        select(project, names, socs),
        partial(pipeline.simulator_kernels, project),
        tiers,
        place=place,
        sanitize=sanitize,
    )


def verify(
    project: Project,
    names: Sequence[str],
    socs: Sequence[Soc],
    *,
    lists_unreached: bool = False,
    bugs_file: Path | None = None,
) -> RunReport:
    write_kernels = partial(pipeline.simulator_kernels, project)
    return verifying.verify(
        select(project, names, socs), write_kernels, lists_unreached=lists_unreached, bugs_file=bugs_file
    )


def select(project: Project, names: Sequence[str], socs: Sequence[Soc]) -> Selection:
    """Regenerates, and selects the named ops and SoCs. With none named, that is every op, and a SoC of each family."""
    pipeline.generate(project)
    known = pipeline.op_names(project)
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
        case_folder=cache_folder(project) / "cases",
    )
