"""Damaged inputs give no traceback, and whatever is written passes `check`. OPSPEC_FUZZ_EXAMPLES makes it longer."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

INPUTS = Path(__file__).with_name("inputs")
EXAMPLES = int(os.environ.get("OPSPEC_FUZZ_EXAMPLES", "40"))
ODD = [*"(){}[]<>,:;'\"#*&?!=.-\\\n\t\0", "名", "é", "\u2028", "None", "lambda", "out", "_out0", "1e999", "9" * 30, "0"]
FIRST_SEED = int(os.environ.get("OPSPEC_FUZZ_SEED", "0")) * EXAMPLES
OPERANDS = [
    *("self", "other", "dims", "mode", "out", "result", "weight", "tensors", "shape", "self.sizes()", "self.options()"),
    *("0", "-1", "2.5f", "true", '"text"', "{}", "{1, 2}", "nullptr", "c10::nullopt", "at::Tensor()", "at::kHalf"),
    *("1 / 0", "9223372036854775807 + 1", "dims.begin()", "[] { return 1; }", "std::make_tuple(self, 1)"),
]
WRAPPINGS = [
    "if (self.dim() > 1) {{\n{}}}\n",
    "for (int k = 0; k < self.dim(); k++) {{\n{}}}\n",
    "{0}{0}",
    "{{\n{}}}\n",
]


def damage(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    words = [at for at, token in enumerate(tokens) if token[0].isalpha()]
    for _ in range(rng.randint(1, 3)):
        at = rng.choice(words) if rng.random() < 0.7 else rng.randrange(len(tokens))
        tokens[at] = rng.choice(["", rng.choice(ODD), tokens[at] + rng.choice(ODD), *[tokens[rng.choice(words)]] * 3])
    lines = "".join(tokens).splitlines(keepends=True)
    if rng.random() < 0.3:
        del lines[rng.randrange(len(lines))]
    return "".join(lines)


@pytest.mark.parametrize(
    ("imported", "damaged"),
    [("table.yaml", "table.yaml"), ("table.yaml", "derivatives.yaml"), ("aclnn_choose.h", "aclnn_choose.h")],
)
def test_damaged_input(project, imported, damaged):
    shutil.copytree(INPUTS, project.root, dirs_exist_ok=True)
    original = (INPUTS / damaged).read_text()
    statuses = []
    for seed in range(EXAMPLES):
        text = damage(original, random.Random(seed)) if seed else original
        (project.root / damaged).write_text(text, encoding="utf-8")
        shutil.rmtree(project.root / "specs")
        (project.root / "specs").mkdir()
        statuses.append(project.run("import", imported).exit_code)
        if any((project.root / "specs").iterdir()):
            checked = project.run("check")
            assert checked.exit_code == 0, f"seed {seed}:\n{text}\n{checked.output}"
    assert statuses[0] == 0 and set(statuses) <= {0, 1}


def damage_cpp(text, rng):
    """Most damage to tokens leaves no C++, so this also makes changes that still parse."""
    lines = text.splitlines(keepends=True)
    statements = [at for at, line in enumerate(lines) if line.startswith("    ") and line.endswith(";\n")]
    for _ in range(rng.randint(1, 4) if statements else 0):
        at = rng.choice(statements)
        operands = list(re.finditer(r"(?<![:.])\b\w+\b(?=[,);.\]]| [-+*/<>=?])", lines[at]))
        arguments = list(re.finditer(r"\([^()]+\)", lines[at]))
        chance = rng.random()
        if chance < 0.5 and operands:
            old = rng.choice(operands)
            lines[at] = lines[at][: old.start()] + rng.choice(OPERANDS) + lines[at][old.end() :]
        elif chance < 0.7 and arguments:
            old = rng.choice(arguments)
            passed = ", ".join(rng.choices(OPERANDS, k=rng.randrange(4)))
            lines[at] = f"{lines[at][: old.start()]}({passed}){lines[at][old.end() :]}"
        else:
            lines[at] = rng.choice(["\n", lines[rng.choice(statements)], rng.choice(WRAPPINGS).format(lines[at])])
    return damage("".join(lines), rng) if rng.random() < 0.25 else "".join(lines)


def test_damaged_cpp(project):
    root = project.add_checkout()
    sources = {path: path.read_text("utf-8") for path in sorted(root.rglob("*")) if path.suffix in (".cpp", ".h")}
    counts = set()
    for seed in range(FIRST_SEED, FIRST_SEED + EXAMPLES):
        rng = random.Random(seed)
        for path, text in sources.items():
            path.write_text(damage_cpp(text, rng), "utf-8")
        shutil.rmtree(project.root / "specs")
        (project.root / "specs").mkdir()
        report = project.import_checkout()
        counts.add(report.remarks[-1])
        assert all(finding["line"] for finding in report.findings), f"seed {seed}"
        assert report.exit_code == any(finding["severity"] == "error" for finding in report.findings), f"seed {seed}"
        if project.specs():
            checked = project.run("check")
            assert checked.exit_code == 0, f"seed {seed}:\n{checked.output}"
    assert len(counts) > 1
