"""`verify --report` and the branch coverage, from one run on one SoC."""

import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from opspec.testing.harness.results import Outcome, Result
from opspec.testing.harness.vendor_bugs import BugKind, Symptom, Validity, VendorBug
from opspec.testing.runner import bug_report
from opspec.testing.runner.report import by_form

# The vendor's own bugs: the first crashes on an empty list and has a wrong meta; a kernel refuses the second's launch.
FROM_CATALOGUE = ["npu_attention_update", "npu_add_layer_norm"]


def opspec(root, *args):
    return subprocess.run([sys.executable, "-m", "opspec", *args], cwd=root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def root(needs_device, make_project):
    return make_project("reported", catalogue=FROM_CATALOGUE)


@pytest.fixture(scope="module")
def run(root):
    options = ["--soc", "A2", "--unreached", "--report", "bugs.md", "--format", "json"]
    done = opspec(root, "verify", "abs", "neg", "ceil", "npu_mish", *FROM_CATALOGUE, *options)
    assert done.stdout.startswith("["), done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def entries(root, run):
    """The page's entries by their headings, in order."""
    parts = re.findall(r"^### (.*?)\n(.*?\n```)$", (root / "bugs.md").read_text(), re.MULTILINE | re.DOTALL)
    return dict(parts)


def script_of(entry):
    return entry.partition("```python\n")[2].removesuffix("```")


def test_branches_of_the_steps_and_of_what_they_call_are_counted(run):
    records = {each["overload"]: each for each in json.loads(run.stdout) if each["rule"] == "overload"}
    record = records["abs"]
    assert (record["status"], record["reached"], record["branches"]) == ("verified", 3, 5)
    in_steps, in_function = record["unreached"]
    assert "never" in in_steps and "functions/is_special.py" in in_function
    assert f"  abs: {in_steps}\n" in run.stderr
    assert (records["neg"]["status"], records["neg"]["branches"]) == ("not verified", 0)

    reached, total = (sum(each[key] for each in records.values()) for key in ("reached", "branches"))
    *_, branches, verified = run.stderr.splitlines()
    assert branches.startswith(f"the compared calls took {reached} of {total} branches")
    assert verified.startswith("verified 3 of 6 overloads")


def test_the_bugs_come_most_serious_first(entries):
    assert list(entries)[:4] == [
        "`npu_attention_update`: the process died of SIGSEGV",
        "`ceil`: aclnnCeil does not get the 3 arguments that it takes",
        "`neg`: aclnnNeg gets a Tensor for alpha, which is of type Scalar",
        "`npu_add_layer_norm`: aclnnAddLayerNorm refuses the launch",
    ]
    assert list(entries)[-1] == "`npu_mish`: the meta is missing"
    assert not any(heading.startswith("`abs`") for heading in entries)


def test_the_calls_are_shrunk(entries):
    for heading, entry in entries.items():
        sizes = re.findall(r"torch\.ones\((\[.*?\])", entry)
        assert sizes and all(size <= 8 for shape in sizes for size in json.loads(shape)), heading
        assert "as_strided" not in entry and "npu_format_cast" not in entry, heading


def test_the_scripts_show_the_bugs_without_opspec_s_ops(entries, tmp_path):
    meta = script_of(entries["`npu_attention_update`: only the adapter gives None for lse_out"])
    crash = script_of(entries["`npu_attention_update`: the process died of SIGSEGV"])
    (tmp_path / "both.py").write_text(f"{meta}\nprint('next', flush=True)\n{crash}\nprint('survived')")
    done = opspec(tmp_path, "sim", "--no-values", "--", sys.executable, "both.py")
    on_npu, on_meta, last = done.stdout.splitlines()
    assert on_npu.removeprefix("npu") != on_meta.removeprefix("meta")
    assert last == "next" and done.returncode in (-11, 128 + 11), done.stderr


def test_a_report_that_cannot_be_written_is_refused_before_the_run(tmp_path):
    done = opspec(tmp_path, "verify", "--report", "absent/bugs.md")
    assert done.returncode == 2 and "absent is not a folder" in done.stderr


def result_with(form, kind, summary, validity=Validity.VALID, text="text"):
    symptom = Symptom(kind, summary, (("The meta raises", text),))
    bug = VendorBug(symptom=symptom, validity=validity, call="", where="A2", script=f"f({text!r})", cost=(1,))
    return Result(form.partition(".")[0], form, "A2", Counter({Outcome.LAUNCHED: 1}), bugs=[bug])


def page_of(*results):
    return bug_report.page(bug_report.entries_of(by_form(results)), release="2.13.0", overloads=3, socs=["A2"])


def test_the_forms_of_an_op_share_an_entry_with_the_best_example():
    page = page_of(
        result_with("a", BugKind.CRASH, "it dies", Validity.INVALID),
        result_with("a.out", BugKind.CRASH, "it dies"),
        result_with("b", BugKind.NULL, "it gets null"),
    )
    assert "found 1 bug, and 1 null to check" in page and "| [Crashes](#crashes) | 1 | 1 | 0 | 0 |" in page
    assert "### `a.out`: it dies" in page and "Also in `a`." in page


def test_text_stays_text():
    page = page_of(result_with("a", BugKind.META_RAISES, "<b>_x_\n# y", text="``` <script>\n# z"))
    assert r"### `a`: \<b\>\_x\_ # y" in page
    assert "The meta raises ```` ``` <script> # z ````." in page and "````python\n" in page
