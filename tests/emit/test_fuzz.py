"""Damaged specs never give a traceback, and those that pass `check` give C++ that compiles and Python that imports.

OPSPEC_FUZZ_EXAMPLES and OPSPEC_FUZZ_SEED make the run longer, or another one.
"""

import ast
import contextlib
import os
import random
import re
import shutil
from pathlib import Path

from opspec.diagnostics import OutputFormat, Source, render
from opspec.emit.render import Renderer
from opspec.emit.units import Emitter
from opspec.project import Settings
from opspec.spec.check.project import check_sources
from opspec.spec.unparse.model import op_text

TESTS = Path(__file__).parents[1]
VARIED_FOLDER = TESTS / "spec/unparse/varied"
SAMPLES = {path.stem: path.read_text() for path in sorted((TESTS / "samples").glob("*.yaml"))}
VARIED = {path.stem: path.read_text("utf-8") for path in sorted(VARIED_FOLDER.glob("*.yaml"))}
COUNT = int(os.environ.get("OPSPEC_FUZZ_EXAMPLES", 2500))
SEED = int(os.environ.get("OPSPEC_FUZZ_SEED", 2027))
TOKEN = re.compile(r"[\w.]+|\n *|\W")
STRANGE = re.split(
    " +",
    "None [] {} '' -1 0 1e999 999999999999999999999999 true _ ... *x &a !!set ? - | \t \\ \" ' */ { } \x00 \u2028 "
    "： 名 len min max soc x.shape x y result Tensor Tensor? Tensor(a!) Tensor[] int int? str bool Scalar "
    "float[]? return pass lambda:0 [x] x.ndim x[0] (None)if(x)else(None) [[]] f'' bias state others dims note "
    "Tensor?[] Tensor[]? Scalar[] SymInt Generator? aten acl_op empty self count x.strides channels_last x.read() "
    "aten.t(x) ops.rows(x) both_signs(x) philox(None,4) resized(y) zip(self,self) {1:2} MAX_LIST options.capturing",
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


def survivors(rng, specs, count):
    """The damaged specs of ops that pass `check`, each with its op's name."""
    passed = {}
    for _ in range(count):
        name = rng.choice(list(specs))
        text = damaged(rng, specs[name])
        with noting(text):
            checked = check_sources(sources_for(name, text, specs))
            for form in OutputFormat:
                render(checked.findings, form)
        if not checked.findings and name in checked.ops and text != specs[name]:
            passed[text] = name
    assert len(passed) > count / 100
    return passed


def sources_for(name, text, specs):
    """The spec, with the library and the ops that it calls. A library comes with an op that uses it."""
    needed = {"library", *(each for each in specs if re.search(rf"\b(ops|op_api|acl_op)\.{each}", specs[name] + text))}
    needed |= {"rows"} & specs.keys()  # which the library calls
    if name == "library":
        needed |= {"every_type", "signs"} & specs.keys()
    return [
        Source(path, each) for path, each in ({each: specs[each] for each in sorted(needed)} | {name: text}).items()
    ]


@contextlib.contextmanager
def noting(text):
    try:
        yield
    except Exception as error:
        error.add_note(text)
        raise


def test_damaged_rarer_forms_that_pass_are_emitted_and_read_back():
    emitter = Emitter(Renderer(Settings()))
    for text, name in survivors(random.Random(SEED + 1), VARIED, COUNT // 4).items():
        with noting(text):
            op = check_sources(sources_for(name, text, VARIED)).ops[name]
            for path, content in emitter.units([op], {op.name: "Stem"}, only_cpp=False)[0].files.items():
                if path.endswith(".py"):
                    ast.parse(content)
            assert check_sources(sources_for(name, op_text(op), VARIED)).or_raise().ops[name] == op


def test_no_damage_gives_a_traceback_and_what_passes_builds(workspace, needs_device):
    rng = random.Random(SEED)
    passed = list(survivors(rng, SAMPLES, COUNT).items())[: COUNT // 80]
    # An op that hands its call to ATen cannot be renamed.
    renamable = {name: text for name, text in VARIED.items() if "return aten" not in text}
    passed += list(survivors(rng, renamable, COUNT // 5).items())[: COUNT // 100]

    workspace.add_samples("library", "scale")
    shutil.copytree(VARIED_FOLDER, workspace.root / "specs/varied")
    shutil.copytree(VARIED_FOLDER / "csrc", workspace.root / "specs/csrc")
    # Ops that launch an undeclared kernel must agree on it, so each gets kernels of its own.
    for number, (text, name) in enumerate(passed):
        text = re.sub(rf"\bop: {name}\b", f"op: {name}{number}", text).replace("aclnnVaried", f"aclnnVaried{number}")
        workspace.write(f"specs/{name}{number}.yaml", re.sub(r"aclop\.(?!Add\()", f"aclop.N{number}", text))
    workspace.run("build")
    assert int(workspace.python("import npu_ops; print(len(npu_ops.OPS))")) > COUNT / 100
