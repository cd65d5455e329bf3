"""`generate` and `check` against torchnpugen, on the table's `gen_opapi` entries."""

from __future__ import annotations

import itertools
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import yaml
from measure import OPSPEC, medians, row, run


def _peer(checkout: Path, table: Path, folder: Path) -> list[list[str]]:
    """torchnpugen's three stages, on a table that has only the entries that it generates."""
    sections = yaml.load(table.read_text("utf-8"), yaml.CSafeLoader)
    for name in ("official", "custom", "autograd", "symint", "quant"):
        sections[name] = [entry for entry in sections[name] or () if "gen_opapi" in entry]
    (folder / "out").mkdir(parents=True)
    (folder / "table.yaml").write_text(yaml.safe_dump(sections, sort_keys=False, width=10_000))
    (folder / "torchnpugen").symlink_to(checkout / "torchnpugen")
    stages = [
        "gen_op_plugin_functions --version=2.13.0 --output_dir=out/ --source_yaml=table.yaml",
        "gen_op_backend --version=2.13.0 --output_dir=out/ --source_yaml=out/op_plugin_functions.yaml "
        "--deprecate_yaml=deprecated.yaml --impl_path=out",
        "struct.gen_struct_opapi --output_dir=out/ --native_yaml=out/op_plugin_functions.yaml --struct_yaml=table.yaml",
    ]
    (folder / "deprecated.yaml").write_text("deprecated: []\n")
    return [[sys.executable, "-m", *f"torchnpugen.{stage}".split()] for stage in stages]


def _cold(project: Path, *args: str) -> tuple[float, float]:
    for name in ("generated", "cache"):
        shutil.rmtree(project / name, ignore_errors=True)
    return run([*OPSPEC, "generate", *args], project, {"OPSPEC_CACHE": str(project / "cache")})


def _editing(project: Path) -> Callable[[], float]:
    """Each call gives another op a new check, and times `generate`."""
    specs = [spec for spec in sorted((project / "specs").glob("*.yaml")) if "checks:" not in spec.read_text("utf-8")]
    edits = itertools.cycle(specs[::11])
    texts = {spec: spec.read_text("utf-8") for spec in specs}
    numbers = itertools.count()

    def edited() -> float:
        spec = next(edits)
        spec.write_text(f"{texts[spec]}checks: [{{require: 0 < 1, message: edit {next(numbers)}}}]\n", "utf-8")
        return run([*OPSPEC, "generate"], project, {"OPSPEC_CACHE": str(project / "cache")}).seconds

    return edited


def against_the_peer(checkout: Path, table: Path, corpus: Path, scratch: Path, rounds: int) -> None:
    stages = _peer(checkout, table, scratch / "peer")
    run([*OPSPEC, "init", "one"], scratch)
    cache = {"OPSPEC_CACHE": str(corpus / "cache")}
    whole = scratch / "whole"
    (whole / "specs").mkdir(parents=True)
    run([*OPSPEC, "import", str(checkout)], whole, statuses=(0, 1))
    _cold(whole)
    table_text = (whole / "generated/op_plugin/config/op_plugin_functions.yaml").read_text("utf-8")
    sections = yaml.load(table_text, yaml.CSafeLoader)
    entries = len({entry["func"].partition("(")[0] for entry in (*sections["official"], *sections["custom"])})

    def peer() -> float:
        for path in (scratch / "peer/out").iterdir():
            path.unlink()
        return sum(run(stage, scratch / "peer", {"PYTORCH_VERSION": "2.13.0"}).seconds for stage in stages)

    work = {
        "`generate --only cpp`, no cache": (lambda: _cold(corpus, "--only", "cpp")[0], 0.5),
        "`generate`, no cache": (lambda: _cold(corpus)[0], 1),
        "`generate`, nothing edited": (lambda: run([*OPSPEC, "generate"], corpus, cache).seconds, 0.15),
        "`generate`, one spec edited": (_editing(corpus), 0.15),
        f"`generate`, one spec edited among {entries:,} entries": (_editing(whole), 0.2),
        "`check` of one spec": (lambda: run([*OPSPEC, "check"], scratch / "one").seconds, 0.12),
        "`--help`": (lambda: run([*OPSPEC, "--help"], scratch).seconds, 0.12),
    }
    times = medians({"peer": peer} | {name: each for name, (each, _) in work.items()}, rounds)
    for name, (_, target) in work.items():
        row(f"{name}, against torchnpugen", times[name], times["peer"], target)


def scaling(corpus: Path, scratch: Path) -> None:
    """Ten renamed copies of the corpus."""
    large = scratch / "large"
    shutil.copytree(corpus / "specs", large / "specs")
    for spec, copy in itertools.product(sorted((corpus / "specs").glob("*.yaml")), range(1, 10)):
        text, is_op = re.subn(r"(?m)^op: (\w+)", rf"op: \1_copy{copy}", spec.read_text("utf-8"))
        if is_op:
            (large / "specs" / f"{spec.stem}_copy{copy}.yaml").write_text(text, "utf-8")
    peak = _cold(large)[1]
    times = medians({"large": lambda: _cold(large)[0], "small": lambda: _cold(corpus)[0]}, 3)
    row(
        f"`generate` of ten times the corpus ({peak:.0f} MiB at most), against once", times["large"], times["small"], 11
    )
