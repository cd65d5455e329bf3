from __future__ import annotations

from pathlib import Path

import click

from opspec.cli.options import counted, format_option
from opspec.diagnostics import ordered, render
from opspec.project import Project


@click.command()
@click.option(
    "--headers",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also hold the declared prototypes against the aclnn headers in this folder.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option
def command(headers: Path | None, strict: bool, format: str) -> None:
    """Report every fault in the specs, as file:line:column with a suggested fix.

    It also warns of contracts that are legal but suspect. A spec waives a warning by its name, with a reason:

    \b
      waive:
        no-oracle: The formula is the definition.

    Nothing in a spec is run, so this is safe on a stranger's pull request.
    """
    from opspec.analysis.lints import lint, named_kernels
    from opspec.spec.check.project import check_files

    checked = check_files(Project.open().spec_files())
    findings = [*checked.findings, *checked.case_clashes()]
    known_kernels = None
    if headers:
        from opspec.importer.headers import compare, read_headers

        kernels = checked.kernels()
        prototypes, known_kernels = read_headers(headers, {*kernels, *named_kernels(checked.ops.values())})
        findings += compare(kernels, [prototype for prototype in prototypes if prototype.name in kernels])
        known_kernels |= {name for name, kernel in kernels.items() if kernel.declared}
    for op in checked.ops.values():
        findings += lint(op, known_kernels=known_kernels)
    findings = ordered(findings)
    errors = sum(finding.severity == "error" for finding in findings)
    if findings or format == "json":
        click.echo(render(findings, format))
    if format == "text":
        ops = counted(len(checked.catalog.ops.own), "op")
        click.echo(f"checked {ops}: {counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}")
    if errors or (strict and findings):
        raise SystemExit(1)
