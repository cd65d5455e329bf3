"""Imports op-plugin into a fresh project, checks, builds and verifies it, and prints the figures."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from opspec.importer.adapters import find_function
from opspec.importer.checkouts import find_checkout
from opspec.importer.cpp.library import RELEASE, Library
from opspec.importer.syntax import text
from opspec.importer.table import read_table


def opspec(root, *words):
    command = [sys.executable, "-m", "opspec", *map(str, words)]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def step(root, *words):
    done = opspec(root, *words)
    output = done.stderr + done.stdout
    (root / f"{words[0]}.txt").write_text(output)
    # Import's status is 1 when it lists an entry.
    if done.returncode and not output.endswith(" entries\n"):
        sys.exit(f"{output}\nopspec {words[0]} failed")
    report(words[0], done.returncode, output)
    return output


def report(command, status, output):
    last_line = "".join(output.splitlines()[-1:])
    print(f"opspec {command}: exit status {status}: {last_line}", flush=True)


def imported_entries(checkout, ops, printed):
    left = set(re.findall(r"error\[not-imported\]: (\S+): (?!another entry)", printed))
    entries = read_table(checkout.table).entries
    entries = [entry for entry in entries if checkout.has_adapters or entry.recipe is not None]
    return [entry for entry in entries if entry.schema.full_name not in left and (not ops or entry.schema.op in ops)]


def verify(root, socs):
    """Its exit status, and what it says of each overload."""
    done = opspec(root, "verify", "--format=json", *(f"--soc={soc}" for soc in socs))
    (root / "verify.json").write_text(done.stdout)
    if not done.stdout:
        sys.exit(f"{done.stderr}\nopspec verify failed")
    report("verify", done.returncode, done.stderr)
    records = json.loads(done.stdout)
    return done.returncode, {record["overload"]: record for record in records if record["rule"] == "overload"}


def length_ratios(root, checkout, entries):
    """For each op that is all hand-written, its spec's characters over its adapters'. Helpers count on neither side."""
    library = Library(checkout.program(), RELEASE, lambda name: None)
    for op in {entry.schema.op for entry in entries}:
        own = [entry for entry in entries if entry.schema.op == op]
        if all(entry.recipe is None for entry in own):
            code = "".join(text(find_function(entry, library).node) for entry in own)
            spec = (root / "specs" / f"{op}.yaml").read_text()
            yield len("".join(spec.split())) / len("".join(code.split()))


def run(root, source, ops=(), socs=()):
    """The imported entries, what `verify` says of each, and its exit status."""
    (root / "specs").mkdir(parents=True)
    printed = step(root, "import", source, *(f"--op={op}" for op in ops))
    step(root, "check")
    step(root, "build")
    entries = imported_entries(find_checkout(source), ops, printed)
    status, verdicts = verify(root, socs)
    return entries, {entry.schema.full_name: verdicts.get(entry.schema.full_name) for entry in entries}, status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="an op-plugin checkout, or its table alone")
    parser.add_argument("ops", nargs="*", metavar="OP", help="only these ops")
    parser.add_argument("--soc", action="append", default=[], help="only this SoC (default: one of each family)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the project in this new folder, and keep it")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists")
    source = options.checkout.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        entries, verdicts, status = run(root, source, options.ops, options.soc)
        ratios = list(length_ratios(root, find_checkout(source), entries))
    verified = []
    for name, verdict in verdicts.items():
        if verdict and verdict["status"] == "verified":
            verified.append(verdict)
        else:
            print(verdict["message"] if verdict else f"{name}: not run")
    reached, branches = (sum(verdict[key] for verdict in verified) for key in ("reached", "branches"))
    whole = sum(verdict["reached"] == verdict["branches"] for verdict in verified)
    print(f"verified {len(verified)} of {len(verdicts)} imported entries, {whole} of them on every branch")
    declared = sum("differ as declared" in verdict["message"] for verdict in verified)
    print(f"{len(verified) - declared} of them have no call that differs as declared")
    print(f"their calls took {reached} of {branches} branches")
    if ratios:
        print(f"the median of {len(ratios)} specs is {statistics.median(ratios):.2f} times as long as its C++")
    sys.exit(status)


if __name__ == "__main__":
    main()
