"""What the importer says of C++ that it cannot translate, or that is at fault."""

import pytest
import yaml

FILE = "ops/opapi/Faults.cpp"
ALLOCATION = "at::Tensor out = npu_preparation::apply_tensor_without_format(x);"
LAUNCH = "EXEC_NPU_CMD(aclnnNeg, x, out); return out;"
HELPERS = """
static int64_t countdown(int64_t n) { return n > 0 ? countdown(n - 1) : 0; }
static int64_t with_goto(int64_t n) {
    goto end;
    end: return n;
}
static int64_t sign_of(int64_t n) { if (n > 0) { return 1; } }
"""
# Each is one line of an adapter, with the words that report it.
REFUSED = {
    "unusable_size": (
        "auto s = n > 0 ? x.sizes() : x; out = npu_preparation::apply_tensor_without_format(x, s);",
        "a condition chooses between",
    ),
    "unknown": ("mystery(x);", "the C++ function `mystery` is not known"),
    "unknown_again": ("if (n > 0) { mystery(x, n); }", "the C++ function `mystery` is not known"),
    "method": ("x.mystery();", "`mystery()` of Tensor is not known"),
    "forever": ("while (n > 0) { n--; }", "while statement has no translation"),
    "caught": ("try { n = 1; } catch (...) {}", "try statement has no translation"),
    "unset": ("int64_t m; TORCH_CHECK(m > 0);", "read before it is set, which is undefined behaviour"),
    "unparsed": ("int64_t m = n +* ;", "not C++ that can be parsed"),
    "flag": ("#ifdef FAST\nn = 1;\n#endif", "not about torch's version"),
    "deep_blocks": ("{" * 400 + "n = 1;" + "}" * 400, "nested more than"),
    "deep_brackets": ("n = " + "(" * 2000 + "1" + ")" * 2000 + ";", "nested more than"),
    "long_sum": ("n = n" + " + n" * 2000 + ";", "nested more than"),
}
FAULTY = {
    "no_return": ("TORCH_CHECK(sign_of(n) == 1);", "can end without returning its result"),
    "narrow": ("float eps = 0.5; EXEC_NPU_CMD(aclnnRmsNorm, x, x, eps, out, out);", "passes a float for aclnnRmsNorm"),
}
OTHERS = {"recursive": "TORCH_CHECK(countdown(n) == 0);", "through_a_helper": "TORCH_CHECK(with_goto(n) == 0);"}


def entry(name):
    return f"- func: npu_{name}(Tensor x, int n) -> Tensor\n  op_api: all_version\n"


def adapter(name, line):
    return f"at::Tensor npu_{name}(const at::Tensor& x, int64_t n) {{\n{ALLOCATION}\n{line}\n{LAUNCH}\n}}\n"


def in_namespace(code):
    return {FILE: f"namespace op_api {{\n{code}}}\n"}


@pytest.fixture(scope="module")
def imported(new_project):
    lines = {name: line for name, (line, _) in (REFUSED | FAULTY).items()} | OTHERS | {"good": ""}
    code = HELPERS + "".join(adapter(name, line) for name, line in lines.items())
    project = new_project()
    return project, project.import_cpp("".join(map(entry, [*lines, "undefined"])), in_namespace(code))


def line_of(project, finding):
    return (project.root / finding["file"]).read_text().splitlines()[finding["line"] - 1]


@pytest.mark.parametrize("name", REFUSED)
def test_what_has_no_translation_is_reported_at_its_line(imported, name):
    project, report = imported
    line, reason = REFUSED[name]
    (finding,) = report.about(f"npu_{name}")
    assert finding["severity"] == "error" and reason in finding["message"]
    assert line_of(project, finding) == line.splitlines()[0]


def test_a_fault_in_a_helper_is_reported_there(imported):
    project, report = imported
    assert "goto end;" in line_of(project, *report.about("npu_through_a_helper"))
    (recursion,) = report.about("npu_recursive")
    assert "calls itself" in recursion["message"] and "static int64_t countdown" in line_of(project, recursion)


def test_an_entry_with_no_function_is_reported_in_the_table(imported):
    project, report = imported
    assert "func: npu_undefined" in line_of(project, *report.about("npu_undefined"))


@pytest.mark.parametrize("name", FAULTY)
def test_undefined_behaviour_is_pointed_out(imported, name):
    _, report = imported
    (finding,) = [each for each in report.about(f"npu_{name}") if FAULTY[name][1] in each["message"]]
    assert (finding["rule"], finding["file"]) == ("undefined-behaviour", f"checkout/op_plugin/{FILE}")


def test_causes_are_counted_and_the_rest_is_imported(imported):
    project, report = imported
    counted = [
        line.split(maxsplit=1) for line in report.remarks[report.remarks.index("not imported, by cause:") + 1 : -1]
    ]
    counts = [int(count) for count, _ in counted]
    assert counts == sorted(counts, reverse=True) and sum(counts) == len(REFUSED) + len(OTHERS) + 1
    assert ["2", "the C++ function `mystery` is not known"] in counted
    assert (report.exit_code, report.remarks[-1]) == (1, f"imported {len(FAULTY) + 1} of {sum(counts) + 3} entries")
    assert "aclnnNeg(x, out)" in project.spec("npu_good") and project.run("check").exit_code == 0


def test_a_form_that_is_left_over_stays_hand_written(project):
    variant = "- func: npu_f.out(Tensor x, int n, *, Tensor(a!) into) -> Tensor(a!)\n  op_api: all_version\n"
    code = "at::Tensor& npu_f_out(const at::Tensor& x, int64_t n, at::Tensor& out) { return mystery(out); }\n"
    report = project.import_cpp(entry("f") + variant, in_namespace(adapter("f", "") + code))
    assert report.remarks == ["not imported, but in a spec with a hand-written backend: 1", "imported 1 of 2 entries"]
    spec = yaml.safe_load(project.spec("npu_f"))
    assert (spec["out"]["op_api"], list(spec["outputs"])) == ("hand_written", ["into"])


def test_the_function_for_the_newest_torch_is_taken_and_the_spec_says_so(project):
    old, new = adapter("f", "mystery(x);"), adapter("f", "")
    report = project.import_cpp(entry("f"), in_namespace(f"#if VERSION_BETWEEN(V2R1, V2R6)\n{old}#else\n{new}#endif\n"))
    assert "other releases of torch differs" in report.about("npu_f")[0]["message"]
    assert "versions: [2.7, newest]" in project.spec("npu_f")


def doubling(first, each):
    return first + "".join(each.replace("THIS", str(n)).replace("LAST", str(n - 1)) + "\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("helpers", "line"),
    [
        (doubling("void f0(int64_t& n) { n++; }\n", "void fTHIS(int64_t& n) { fLAST(n); fLAST(n); }"), "f39(n);"),
        (doubling("#define M0(x) x = 1\n", "#define MTHIS(x) MLAST(x); MLAST(x)"), "M39(n);"),
        ("#define AGAIN(x) AGAIN(x)\n", "AGAIN(n);"),
        ("", "n = n * n + n;" * 40 + "TORCH_CHECK(n > 0, n);"),
        ("namespace a {" * 2000 + "}" * 2000, "mystery(x);"),
    ],
    ids=["helpers", "macros", "endless macro", "values", "namespaces"],
)
def test_code_that_grows_without_bound_is_refused(project, helpers, line):
    report = project.import_cpp(entry("f"), in_namespace(helpers + adapter("f", line)))
    assert report.exit_code == 1 and report.findings[0]["line"]


def test_a_source_past_the_limit_of_size_is_refused(project):
    report = project.import_cpp(entry("f"), in_namespace(adapter("f", "") + "//" + "x" * (4 << 20) + "\n"))
    assert report.exit_code == 1 and FILE in str(report.findings) + str(report.remarks)
