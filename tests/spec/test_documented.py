"""The language's pages name all that it has, and their examples check."""

import re
from pathlib import Path

from opspec.diagnostics import Source
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.builtins import Syntax
from opspec.spec.check.project import check_sources
from opspec.spec.read.fields import OP

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {name: (DOCS / name).read_text("utf-8") for name in ("spec-language.md", "rules.md", "rare-forms.md")}
TEXT = "\n".join(PAGES.values())
CODE_WORDS = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", TEXT))))


def keys_of(field):
    inner = [*(field.fields or {}).values(), field.items, field.values]
    return {*(field.fields or ()), *(key for each in inner if each for key in keys_of(each))}


def test_every_whole_example_checks():
    blocks = re.findall(r"```yaml\n((?:op|kernels|functions):.*?)```", TEXT, re.DOTALL)
    checked = check_sources([Source(f"specs/{number}.yaml", block) for number, block in enumerate(blocks)])
    assert checked.findings == []
    assert len(checked.ops) >= 8
    assert [each for op in checked.ops.values() for kernel in op.kernels.values() for each in kernel.mismatches] == []


def test_every_key_is_named():
    assert keys_of(OP) - CODE_WORDS - set(re.findall(r"(\w+):", TEXT)) == set()


def test_every_builtin_is_named():
    spelled = (Syntax.FUNCTION, Syntax.METHOD, Syntax.ATTRIBUTE)
    names = {name.strip(".()") for name, (first, *_) in BUILTINS.items() if first.syntax in spelled}
    assert len(names) > 80
    assert {name.removeprefix("options.") for name in names} - CODE_WORDS == set()
