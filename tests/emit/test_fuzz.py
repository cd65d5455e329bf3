"""Damaged specs never give a traceback, and those that pass `check` give C++ that compiles and Python that imports.

OPSPEC_FUZZ_EXAMPLES and OPSPEC_FUZZ_SEED make the run longer, or another one.
"""

import os
import random
import re
from pathlib import Path

from opspec.diagnostics import OutputFormat, Source, render
from opspec.spec.check.project import check_sources

SAMPLES = {path.stem: path.read_text() for path in sorted((Path(__file__).parents[1] / "samples").glob("*.yaml"))}
COUNT = int(os.environ.get("OPSPEC_FUZZ_EXAMPLES", 2500))
TOKEN = re.compile(r"[\w.]+|\n *|\W")
STRANGE = re.split(
    " +",
    "None [] {} '' -1 0 1e999 999999999999999999999999 true _ ... *x &a !!set ? - | \t \\ \" ' */ { } \x00 \u2028 "
    "： 名 len min max soc x.shape x y result Tensor Tensor? Tensor(a!) Tensor[] int int? str bool Scalar "
    "float[]? return pass lambda:0 [x] x.ndim x[0] (None)if(x)else(None) [[]] f'' bias state others dims note",
)


def damaged(rng, text):
    tokens = TOKEN.findall(text)
    words = [index for index, token in enumerate(tokens) if token[0].isalnum()]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at, choice = rng.choice(words), rng.random()
        if choice < 0.35:
            tokens[at] = tokens[rng.choice(words)]
        elif choice < 0.75:
            tokens[at] = rng.choice(STRANGE)
        elif choice < 0.85:
            tokens[rng.randrange(len(tokens))] = rng.choice(["", rng.choice(STRANGE)])
        else:
            lines = "".join(tokens).split("\n")
            line = lines.pop(rng.randrange(len(lines)))
            lines[rng.randrange(len(lines)) : 0] = [line] * rng.randint(0, 2)
            return "\n".join(lines)
    return "".join(tokens)


def test_no_damage_gives_a_traceback_and_what_passes_builds(workspace, needs_device):
    rng = random.Random(int(os.environ.get("OPSPEC_FUZZ_SEED", 2027)))
    passed = {}
    for _ in range(COUNT):
        name = rng.choice(list(SAMPLES))
        text = damaged(rng, SAMPLES[name])
        used = {each: SAMPLES[each] for each in ("library", "scale", *(["every_type"] * (name == "library")))}
        try:
            checked = check_sources([Source(path, each) for path, each in (used | {name: text}).items()])
            for form in OutputFormat:
                render(checked.findings, form)
        except Exception as error:
            error.add_note(text)
            raise
        if not checked.findings and name in checked.ops and text != SAMPLES[name]:
            passed[text] = name
    assert len(passed) > COUNT / 100

    workspace.add_samples("library", "scale")
    # Ops that launch an undeclared kernel must agree on it, so each gets kernels of its own.
    for number, (text, name) in enumerate(list(passed.items())[: COUNT // 40]):
        text = re.sub(rf"\bop: {name}\b", f"op: {name}{number}", text)
        workspace.write(f"specs/{name}{number}.yaml", re.sub(r"aclop\.(?!Add\()", f"aclop.N{number}", text))
    workspace.run("build")
    assert int(workspace.python("import npu_ops; print(len(npu_ops.OPS))")) > COUNT / 100
