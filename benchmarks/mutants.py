"""Plants one-line faults in the catalogue's specs, and counts how many `opspec test` and `opspec verify` catch."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import click
import yaml
from measure import OPSPEC
from mutation_rules import Mutant, mutants

from opspec.runtime.backports import parse_toml

HERE = Path(__file__).resolve().parent
SPECS = HERE.parent / "specs"
# A mutant goes to a stage only if it passed those before. The second is a part of the third, and only saves time.
STAGES = (["check"], ["test", "--tier", "cpu", "--soc", "A2"], ["test"], ["verify"])
PASSED = "passed"

Outcomes = dict[str, list[str]]  # by a mutant's name and for each stage that it reached: PASSED, or a finding's rule


def independent_groups() -> list[set[str]]:
    """Ops whose tests can run one another's code are in one group. One mutant of each group can share a run."""
    ops = {path.stem for path in SPECS.glob("*.yaml")}
    groups = [{op} for op in sorted(ops)]
    models = {
        name: kernel.get("model", "")
        for path in SPECS.glob("kernels/*.yaml")
        for name, kernel in yaml.load(path.read_text(), yaml.CBaseLoader)["kernels"].items()
    }
    for op in sorted(ops):
        spec = (SPECS / f"{op}.yaml").read_text()
        code = spec + "".join(models.get(word, "") for word in re.findall(r"\w+", spec))
        used = {op, *re.findall(r"\b(?:ops|reference)\.(\w+)", code)} & ops
        joined = set().union(*(group for group in groups if group & used))
        groups = [group for group in groups if not group & used] + [joined]
    return sorted(groups, key=min)


def sample(group: set[str], count: int, seed: int) -> list[Mutant]:
    """A uniform sample, which stays much the same when a spec is edited."""
    every = [mutant for op in group for mutant in mutants(SPECS / f"{op}.yaml")]
    return sorted(every, key=lambda mutant: hashlib.sha256(f"{seed} {mutant.name}".encode()).digest())[:count]


def failing_ops(project: Path, stage: list[str], ops: Iterable[str]) -> dict[str, str]:
    """The ops that the stage finds fault with, each with the rule of its first finding."""
    ops = sorted(ops, key=len, reverse=True)
    arguments = [] if stage == ["check"] else [*ops, "--fresh"]
    done = subprocess.run(
        [*OPSPEC, *stage, *arguments, "--format", "json"], cwd=project, capture_output=True, text=True
    )
    if not done.stdout.startswith("["):
        unbuilt = re.findall(r"generated for `(\w+)` does not build", done.stderr)
        if not unbuilt:
            raise SystemExit(f"opspec {stage[0]} stopped:\n{done.stdout}{done.stderr}")
        rest = set(ops) - set(unbuilt)
        return dict.fromkeys(unbuilt, "build") | (failing_ops(project, stage, rest) if rest else {})
    failing: dict[str, str] = {}
    for finding in json.loads(done.stdout):
        if finding["severity"] == "error":
            subject = Path(finding["file"]).stem if finding["file"] else finding["message"]
            failing.setdefault(next((op for op in ops if subject.startswith(op)), subject), finding["rule"])
    return failing


def run_round(project: Path, stage: list[str], planted: dict[Mutant, set[str]]) -> dict[Mutant, str]:
    """Each mutant comes with its group. It is judged by the tests of its own op alone."""
    shutil.copytree(SPECS, project / "specs", dirs_exist_ok=True, ignore=shutil.ignore_patterns("std"))
    for mutant in planted:
        (project / "specs" / f"{mutant.op}.yaml").write_text(mutant.text)
    failing = failing_ops(project, stage, [mutant.op for mutant in planted])
    if strays := failing.keys() - set().union(*planted.values()):
        raise SystemExit(f"opspec {stage[0]} fails what no mutant touches: {', '.join(strays)}")
    return {mutant: next((failing[op] for op in group if op in failing), PASSED) for mutant, group in planted.items()}


def caught_by(outcome: list[str]) -> str | None:
    """The command that failed the mutant."""
    return None if outcome[-1] == PASSED else STAGES[len(outcome) - 1][0]


def print_table(title: str, judged: dict[Mutant, str | None], row_of: Callable[[Mutant], str]) -> None:
    print(f"\n| {title} | Mutants | Caught by `test` | With `verify` |\n|---|---|---|---|")
    for row in [*sorted({row_of(mutant) for mutant in judged}), "all"]:
        outcomes = [outcome for mutant, outcome in judged.items() if row in (row_of(mutant), "all")]
        by_test = outcomes.count("test")
        caught = by_test + outcomes.count("verify")
        print(f"| {row} | {len(outcomes)} | {by_test / len(outcomes):.1%} | {caught / len(outcomes):.1%} |")


def report(chosen: list[Mutant], outcomes: Outcomes) -> None:
    reasons = parse_toml((HERE / "equivalent_mutants.toml").read_text())
    checked = [mutant for mutant in chosen if caught_by(outcomes[mutant.name]) != "check"]
    survivors = [mutant for mutant in checked if caught_by(outcomes[mutant.name]) is None]
    equivalent = [mutant for mutant in survivors if mutant.name in reasons]
    for mutant in sorted(survivors, key=lambda mutant: (mutant in equivalent, mutant.op, mutant.line)):
        print(f"specs/{mutant.op}.yaml:{mutant.line}: {mutant.name} survived")
        print(f"  - {mutant.before.strip()}\n  + {mutant.after.strip()}")
        if mutant in equivalent:
            print(f"  equivalent: {reasons[mutant.name]}")
    judged = {mutant: caught_by(outcomes[mutant.name]) for mutant in checked if mutant not in equivalent}
    print_table("Kind", judged, lambda mutant: mutant.kind)
    print_table("Part of the spec", judged, lambda mutant: mutant.key)
    print(f"\nOf {len(chosen)} mutants, {len(checked)} pass `check`, and {len(equivalent)} of those are equivalent.")


@click.command()
@click.option("--rounds", default=24, show_default=True, help="How many mutants each group of ops gets.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives another sample.")
@click.option("--record", type=click.Path(path_type=Path), help="Keep the outcomes here, and run only those it lacks.")
def main(rounds: int, seed: int, record: Path | None) -> None:
    """Run this on a catalogue that passes `opspec test` and `opspec verify`. It lists the mutants that survive."""
    outcomes: Outcomes = json.loads(record.read_text()) if record and record.exists() else {}
    samples = [(group, sample(group, rounds, seed)) for group in independent_groups()]
    with tempfile.TemporaryDirectory() as folder:
        for passed, stage in enumerate(STAGES):
            due = [PASSED] * passed
            queues = [
                (group, [each for each in chosen if outcomes.get(each.name, []) == due]) for group, chosen in samples
            ]
            while planted := {queue.pop(0): group for group, queue in queues if queue}:
                for mutant, outcome in run_round(Path(folder), stage, planted).items():
                    outcomes[mutant.name] = [*due, outcome]
                if record:
                    record.write_text(json.dumps(outcomes, indent=1))
                click.echo(f"opspec {' '.join(stage)}: {sum(len(queue) for _, queue in queues)} to go", err=True)
    report([mutant for _, chosen in samples for mutant in chosen], outcomes)


if __name__ == "__main__":
    main()
