"""Imports op-plugin's table into a fresh project, checks it, builds it, and verifies it against torch_npu."""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

TABLE = Path(__file__).parents[3] / "shared/upstream/op_plugin_functions.yaml"
DIFFERENCES = Path(__file__).with_name("differences.toml")


def opspec(root, *words):
    command = [sys.executable, "-m", "opspec", *map(str, words)]
    return subprocess.run(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def step(root, *words):
    done = opspec(root, *words)
    # Import's status is 1 when it lists an entry, and such entries are reported at the end.
    if done.returncode and not done.stdout.endswith(" entries\n"):
        sys.exit(f"{done.stdout}\nopspec {words[0]} failed")
    print(f"opspec {words[0]}: {done.stdout.splitlines()[-1]}", flush=True)
    return done.stdout


def entries(table, ops):
    """The names of the gen_opapi entries, read without the importer."""
    sections = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    found = [entry for name in ("official", "custom") for entry in sections[name] if "gen_opapi" in entry]
    names = [entry["func"].partition("(")[0] for entry in found]
    return [name for name in names if not ops or name.partition(".")[0].removesuffix("_") in ops]


def declare_differences(root):
    """Adds each explained difference to the forms that it is listed for, and to no other."""
    for difference in tomllib.loads(DIFFERENCES.read_text())["difference"]:
        for name, what in difference.pop("entries").items():
            op, _, overload = name.partition(".")
            path = root / "specs" / f"{op.removesuffix('_')}.yaml"
            if path.exists():
                spec = yaml.load(path.read_text(), yaml.BaseLoader)
                form = _form(spec, op.endswith("_"), overload or "default")
                form.setdefault("differences", []).append({"what": what, **difference})
                path.write_text(yaml.safe_dump(spec, sort_keys=False))


def _form(spec, inplace, name):
    kind = "inplace" if inplace else "out"
    overloads = spec.get("overloads", {"default": spec})
    for overload in overloads.values():
        if overload.get(kind) == name:
            overload[kind] = {"overload": name}
        if isinstance(overload.get(kind), dict) and overload[kind]["overload"] == name:
            return overload[kind]
    # A variant would otherwise inherit the functional form's differences.
    for kind in {"out", "inplace"} & overloads[name].keys():
        variant = overloads[name][kind]
        overloads[name][kind] = {"differences": []} | ({"overload": variant} if isinstance(variant, str) else variant)
    return overloads[name]


def run(root, table=TABLE, ops=(), socs=()):
    """Each entry's status, and whether no difference is unexplained."""
    (root / "specs").mkdir(parents=True)
    imported = step(root, "import", table, *(f"--op={op}" for op in ops))
    statuses = dict(re.findall(r"error\[not-imported\]: (\S+): (.*)", imported))
    step(root, "check")
    declare_differences(root)
    step(root, "build")
    done = opspec(root, "verify", *(f"--soc={soc}" for soc in socs))
    (root / "verify.txt").write_text(done.stdout)
    if done.returncode:
        print(done.stdout)
    rows = re.findall(r"^  (\S+)  +(verified|not verified|no vendor op) *(.*)", done.stdout, re.M)
    statuses |= {name: status if status == "verified" else detail or status for name, status, detail in rows}
    return {name: statuses.get(name, "not run") for name in entries(table, ops)}, done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="only these ops")
    parser.add_argument("--table", type=Path, default=TABLE, help="op_plugin_functions.yaml")
    parser.add_argument("--soc", action="append", default=[], help="only this SoC (default: one of each family)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the project in this new folder, and keep it")
    options = parser.parse_args()
    if not options.table.is_file():
        parser.error(f"{options.table} does not exist: name op-plugin's table with --table")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists")
    with tempfile.TemporaryDirectory() as scratch:
        statuses, explained = run(options.keep or Path(scratch), options.table.resolve(), options.ops, options.soc)
    for name, status in statuses.items():
        if status != "verified":
            print(f"not verified: {name}: {status}")
    print(f"verified {list(statuses.values()).count('verified')} of {len(statuses)} entries")
    return 0 if explained else 1


if __name__ == "__main__":
    sys.exit(main())
