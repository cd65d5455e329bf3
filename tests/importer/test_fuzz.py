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
