"""For how many schemas of op-plugin's table `opspec new OP --schema` gives a spec that checks, and that compiles.

    python benchmarks/skeletons.py PATH/TO/op_plugin_functions.yaml [--check-only]

Schemas with a Dimname are left out. The specs are compiled as one project, as they would be inside op-plugin.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import yaml
from measure import OPSPEC, run

from opspec.build.intree import compile_in_tree
from opspec.emit.cpp.layout import stems
from opspec.errors import UserError
from opspec.importer.schema import spec_from_schema
from opspec.kernel_table.lookup import shipped_table


def schemas_in(table: Path) -> list[str]:
    sections = yaml.load(table.read_text("utf-8"), yaml.CSafeLoader)
    entries = [entry for section in sections.values() if isinstance(section, list) for entry in section]
    schemas = dict.fromkeys(entry["func"] for entry in entries if isinstance(entry, dict) and "func" in entry)
    return [schema for schema in schemas if "Dimname" not in schema]


def with_own_kernel(text: str, number: int) -> str:
    """The ops of one project must agree on a kernel that nothing declares, so each gets another."""
    return re.sub(r"aclnn\w+", lambda name: name[0] if shipped_table().find(name[0]) else f"{name[0]}N{number}", text)


def write_specs(schemas: list[str], root: Path) -> dict[str, str]:
    """The schemas that check, by their ops' names. Each overload after an op's first gets a name of its own."""
    (root / "specs").mkdir()
    written: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for number, schema in enumerate(schemas):
        name = re.split(r"[.(]", schema)[0]
        try:
            text = spec_from_schema(name, schema)
        except UserError as error:
            print(f"does not check: {schema}\n    {error.reason}")
            continue
        uses[name] += 1
        own = name if uses[name] == 1 else f"v{uses[name]}_{name.lstrip('_').removesuffix('__')}"
        text = with_own_kernel(text.replace(f"op: {name}\n", f"op: {own}\n", 1), number)
        (root / f"specs/{own}.yaml").write_text(text, "utf-8")
        written[own] = schema
    return written


def count_compiled(written: dict[str, str], root: Path) -> int:
    run([*OPSPEC, "generate", "--only", "cpp"], root)
    owners = {stem: name for name, stem in stems(written).items()}
    failed = set()
    lines = compile_in_tree(root / "generated")
    print(*lines, sep="\n")
    for line in lines:
        place = re.match(r"op_plugin/ops/\w+/(\w+)KernelNpu", line)
        if place is None:
            raise SystemExit("that fault is in no op's own file, so the ops that compile cannot be counted")
        failed.add(owners[place[1]])
    return len(written) - len(failed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--check-only", action="store_true", help="compile nothing")
    options = parser.parse_args()
    schemas = schemas_in(options.table)
    with tempfile.TemporaryDirectory() as scratch:
        written = write_specs(schemas, Path(scratch))
        print(f"{len(written)} of {len(schemas)} check ({len(written) / len(schemas):.1%})", flush=True)
        if not options.check_only:
            compiled = count_compiled(written, Path(scratch))
            print(f"{compiled} of {len(schemas)} compile with no warning ({compiled / len(schemas):.1%})")


if __name__ == "__main__":
    main()
