"""Importing a team's tree. `csrc/` is a small one with several ways to spell each thing."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from opspec.emit.python.loading import Contracts
from opspec.runtime.contracts.calls import parse_call
from opspec.spec.check.project import check_files
from opspec.target.env import Env
from opspec.target.socs import Soc

SAMPLE = Path(__file__).with_name("csrc")
TWICE = """
    at::Tensor twice(const at::Tensor& x) {
        at::Tensor y = at::empty(x.sizes(), x.options());
        EXEC_NPU_CMD(aclnnTwice, x, y);
        return y;
    }
"""
SCHEMA = '"twice(Tensor x) -> Tensor"'
BLOCK = f'TORCH_LIBRARY(shop, m) {{ m.def({SCHEMA}); m.impl("twice", at::kPrivateUse1, &twice); }}'


def import_code(project, code, *options, **other_files):
    for name, text in {"ops_cpp": code, **other_files}.items():
        project.write("csrc/" + ".".join(name.rsplit("_", 1)), text)
    return project.run("import", "csrc", *options)


def spec(project, name):
    return yaml.safe_load(project.spec(name))


def checked_ops(project):
    return check_files({str(path): path for path in (project.root / "specs").rglob("*.yaml")}).ops


@pytest.fixture(scope="module")
def sample(new_project):
    project = new_project()
    shutil.copytree(SAMPLE, project.root / "csrc")
    project.result = project.run("import", "csrc")
    return project


def test_the_sample_is_imported_but_for_its_direct_launch(sample):
    lines = sample.result.output.splitlines()
    assert (sample.result.exit_code, lines[-1]) == (1, "imported 3 of 4 entries")
    assert lines[0].startswith("csrc/mix/mix.cpp:28:26: error[not-imported]: poke: it launches an Ascend C kernel")
    assert sample.run("check", "--strict").exit_code == 0
    assert (sample.root / "pyproject.toml").read_text().startswith('[tool.opspec]\nnamespace = "_C_shop"\n')


def test_schemas_stay_as_they_were_registered(sample):
    with Contracts(checked_ops(sample)) as contracts:
        schemas = [contracts.contract(name, name).schema for name in ("gate", "mix", "mix_into")]
    assert schemas == [
        "gate(Tensor x, Tensor? bias, Tensor table, Tensor(a!) counts, *, float limit=7.5, int groups=1, "
        'str layout="cols") -> Tensor',
        "mix(Tensor x, Tensor? mask=None) -> Tensor",
        "mix_into(Tensor x, Tensor? mask, Tensor(a!) out) -> Tensor",
    ]
    assert spec(sample, "mix_into")["outputs"] == {"out_out": {"type": "Tensor(a!)", "alias": "out"}}
    assert ["result x_out name"] in [each["what"] for each in spec(sample, "gate")["differences"]]


def test_kernels_come_from_definitions_and_headers(sample):
    gate = spec(sample, "kernels/aclnnGate")["kernels"]["aclnnGate"]
    assert gate["params"] == "x, row_bias?, table, inout counts, double limit, int64_t groups, out y"
    assert gate["socs"] == ["Ascend310P", "A2"]
    # Only the adapter shows that the mask may be null.
    assert spec(sample, "kernels/aclnnMix")["kernels"]["aclnnMix"] == {"params": "x, mask?, int64_t mode, out out"}
    assert spec(sample, "mix_into")["op_api"]["steps"] == "aclnnMix(x, mask, 0, out)"


def test_examples_pass_the_checks_and_launch(sample):
    with Contracts(checked_ops(sample)) as contracts:
        gate = contracts.contract("gate", "gate")
        plans = [gate.plan(Env(), *parse_call(gate, text)) for text in gate.examples]
        assert [(plan.error, len(plan.launches)) for plan in plans] == [(None, 1), (None, 1)]
        assert [plan.launches[0].args["row_bias"] is None for plan in plans] == [True, False]
        # Each file's constant is its own.
        assert plans[0].outputs[0].shape[-1] == 96
        mix = contracts.contract("mix", "mix")
        assert mix.plan(Env(soc=Soc.Ascend950), *parse_call(mix, "x=f16[5, 3]")).outputs[0].shape == (5, 2)


def test_a_second_import_changes_nothing_and_keeps_an_edited_kernel(sample):
    path = sample.root / "specs/kernels/aclnnMix.yaml"
    original = path.read_text()
    path.write_text(original + "    doc: Ours.\n")
    before = sample.specs()
    assert sample.run("import", "csrc").output.endswith("imported 3 of 4 entries\n")
    assert sample.specs() == before
    path.write_text(original)


@pytest.mark.parametrize(
    "saved",
    [lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), lambda text: text.encode("gbk")],
    ids=["BOM and CRLF", "GBK"],
)
def test_files_as_they_are_really_saved(sample, project, saved):
    for path in shutil.copytree(SAMPLE, project.root / "csrc").rglob("*.*"):
        path.write_bytes(saved(path.read_text(encoding="utf-8")))
    project.run("import", "csrc")
    assert project.specs() == sample.specs()


@pytest.mark.parametrize(
    "registration",
    [
        f"TORCH_LIBRARY_FRAGMENT(shop, m) {{ m.def({SCHEMA}, twice); }}",
        f"TORCH_LIBRARY_EXPAND(shop, m) {{ m.def({SCHEMA}, torch::dispatch(c10::kPrivateUse1, TORCH_FN(twice))); }}",
        f"TORCH_LIBRARY(shop, m) {{ m.def({SCHEMA}, {{at::Tag::pt2_compliant_tag}}); }}\n"
        'TORCH_LIBRARY_IMPL(shop, PrivateUse1, m) { m.impl("twice", [](const at::Tensor& a) { return twice(a); }); }',
        'TORCH_LIBRARY(shop, m) { m.def(TORCH_SELECTIVE_SCHEMA("shop::twice(Tensor x) -> Tensor"));\n'
        'm.impl("twice", c10::DispatchKey::CPU, &other); m.impl("twice", c10::DispatchKey::XLA, &twice); }',
        f"constexpr const char* kSchema = {SCHEMA};\n#define NS shop\n#define KEY PrivateUse1\n"
        'TORCH_LIBRARY(NS, m) { m.def(kSchema); }\nTORCH_LIBRARY_IMPL(NS, KEY, m) { m.impl("twice", &twice); }',
        f"void add_ops(torch::Library& all) {{ all.def({SCHEMA}, &twice); }}\nTORCH_LIBRARY(shop, m) {{ add_ops(m); }}",
        '#define ADD(name) TORCH_LIBRARY_FRAGMENT(shop, m) { m.def(#name "(Tensor x) -> Tensor", name); }\nADD(twice)',
        f'#if 0\nTORCH_LIBRARY(old, m) {{ m.def("gone() -> ()"); }}\n#endif\n{BLOCK}',
    ],
)
def test_spellings_of_a_registration(project, registration):
    result = import_code(project, TWICE + registration)
    assert result.output.endswith("imported 1 of 1 entries\n"), result.output
    assert spec(project, "twice")["op_api"]["steps"] == "aclnnTwice(x, y)"
    assert 'namespace = "shop"' in (project.root / "pyproject.toml").read_text()


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        (f"m.def({SCHEMA});", "no `impl` in the folder gives it a function for the NPU"),
        (f'm.def({SCHEMA}); m.impl("twice", at::kCPU, &twice);', "for the NPU, only for CPU"),
        ('m.impl("twice", at::kPrivateUse1, &twice);', "no `def` in the folder gives its schema"),
        ('m.def("twice", &twice);', "its schema is left for torch to infer"),
        (f"m.def({SCHEMA}, &thrice);", "no file in the folder defines its function, `thrice`"),
        ('m.def("twice(Tensor x, int n) -> Tensor", &twice);', "its function takes (Tensor), which does not read"),
        ('m.def("twice(Tensor x -> Tensor", &twice);', "a schema has the form"),
        ("m.def(schema_of(1), &twice);", "the C++ function `schema_of` is not known"),
        ('m.def("twice(Tensor x"\n#ifdef WIDE\n", int n"\n#endif\n") -> Tensor", &twice);', "an `#if` stands inside"),
    ],
)
def test_what_is_not_imported_has_its_cause(project, calls, cause):
    result = import_code(project, f"{TWICE}TORCH_LIBRARY(shop, m) {{ {calls} }}")
    assert result.output.startswith("csrc/ops.cpp:")
    assert cause in result.output
    assert (result.exit_code, result.output.splitlines()[-1]) == (1, "imported 0 of 1 entries")
    assert not (project.root / "pyproject.toml").exists()


def in_two_builds(first, second):
    return f"\n#ifdef SMALL\n{first}\n#else\n{second}\n#endif\n"


SMALL_TWICE = TWICE.replace("aclnnTwice", "aclnnSmall")
LAUNCH = "EXEC_NPU_CMD(aclnnTwice, x, y);"


@pytest.mark.parametrize(
    "code",
    [
        in_two_builds(SMALL_TWICE, TWICE) + BLOCK,
        TWICE.replace(LAUNCH, in_two_builds(LAUNCH.replace("Twice", "Small"), LAUNCH)) + BLOCK,
        TWICE + SMALL_TWICE.replace("twice", "small") + in_two_builds(BLOCK.replace("&twice", "&small"), BLOCK),
    ],
    ids=["function", "statement", "registration"],
)
def test_only_the_user_chooses_between_builds(project, code):
    refused = import_code(project, code)
    assert "with -D NAME and -U NAME" in refused.output
    assert not project.specs()
    for option, kernel in (("-D", "aclnnSmall"), ("-U", "aclnnTwice")):
        assert project.run("import", "csrc", "--force", option, "SMALL").exit_code == 0
        assert spec(project, "twice")["op_api"]["steps"] == f"{kernel}(x, y)"


def test_a_schema_with_loose_spelling_and_a_choice_by_torchs_version(project):
    code = """
        #if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 8
        constexpr int64_t BYTES = 1;
        #else
        constexpr int64_t BYTES = sizeof(int32_t);
        #endif
        void fill(const std::optional<at::Tensor>& cache, at::Tensor& x, at::IntArrayRef dims, std::string_view tag) {
            TORCH_CHECK(x.is_privateuseone(), "x must be on the NPU");
            EXEC_NPU_CMD(aclnnFillRows, x, cache, dims, BYTES);
        }
        TORCH_LIBRARY(shop, m) {
            m.def("fill(Tensor (kv!) ? cache, Tensor ! x, int [] dims, str tag='a ?') -> ()", fill);
        }
    """
    assert import_code(project, code).exit_code == 0
    inputs = {"cache": "Tensor(a!)?", "x": "Tensor(b!)", "dims": "int[]", "tag": "str = 'a ?'"}
    assert spec(project, "fill")["inputs"] == inputs
    assert "BYTES = 4" in project.spec("functions/constants")


def test_a_function_of_two_files_is_not_chosen_at_random(project):
    result = import_code(project, BLOCK, a2_cpp=TWICE, a3_cpp=SMALL_TWICE)
    assert "`twice` is defined in two ways, at csrc/a2.cpp:1:1 and at csrc/a3.cpp:1:1" in result.output


def test_a_constant_comes_from_the_header_that_is_included(project):
    code = '#include "own.h"\n' + TWICE.replace("x.sizes()", "{ROWS}") + BLOCK
    import_code(project, code, other_h="constexpr int ROWS = 1; // at::Tensor", own_h="constexpr int ROWS = 7;")
    assert "ROWS = 7" in project.spec("functions/constants")


def test_a_teams_own_launch_macro_and_a_device_by_name(project):
    code = """
        #define RUN(api, ...) do { auto f = find(#api "GetWorkspaceSize"); cmd.SetCustomHandler(f); } while (0)
        auto or_empty = [](const c10::optional<at::Tensor>& given, at::Device device) {
            return given.has_value() ? given : torch::empty({0}, torch::dtype(torch::kInt32).device(device));
        };
        at::Tensor plan(const c10::optional<at::Tensor>& lengths, c10::string_view device) {
            at::Device place = at::Device(std::string(device));
            at::Tensor y = torch::empty({8}, torch::dtype(torch::kInt32).device(place));
            RUN(aclnnPlan, or_empty(lengths, place), y);
            return y;
        }
        TORCH_LIBRARY(shop, m) { m.def("plan(Tensor? lengths, str device='npu') -> Tensor", &plan); }
    """
    assert "`device` may name any device" in import_code(project, code).output
    written = spec(project, "plan")
    assert written["op_api"]["steps"] == "tensor = value_or(lengths, empty([0], int32))\naclnnPlan(tensor, y)\n"
    assert written["checks"][0]["require"] == 'device == "npu" or device.startswith("npu:")'


def test_a_tensor_that_is_launched_and_then_left_out_is_still_allocated(project):
    code = """
        std::tuple<at::Tensor, at::Tensor> scan(const at::Tensor& x, bool keep) {
            at::Tensor y = at::empty(x.sizes(), x.options());
            at::Tensor state = at::empty({keep ? x.size(0) : 1}, x.options());
            EXEC_NPU_CMD(aclnnScan, x, y, state);
            if (keep) { return {y, state}; }
            return {y, at::Tensor()};
        }
        TORCH_LIBRARY(shop, m) { m.def("scan(Tensor x, bool keep) -> (Tensor, Tensor)", &scan); }
    """
    import_code(project, code)
    with Contracts(checked_ops(project)) as contracts:
        scan = contracts.contract("scan", "scan")
        plan = scan.plan(Env(), *parse_call(scan, "x=f16[3], keep=False"))
    assert (plan.error, plan.outputs[1]) == (None, None)
    assert [tensor.shape for tensor in plan.launches[0].args.values()] == [(3,), (3,), (1,)]


@pytest.mark.parametrize(
    "conversion", ["", "aclTensorList* ConvertType(const at::TensorList& list) { return make(list); }"]
)
def test_empty_lists_differ_only_from_a_conversion_of_the_teams_own(project, conversion):
    code = """
        void sweep(at::TensorList xs, c10::optional<at::TensorList> more) { EXEC_NPU_CMD(aclnnSweep, xs, more); }
        TORCH_LIBRARY(shop, m) { m.def("sweep(Tensor(a!)[] xs, Tensor[]? more) -> ()", &sweep); }
    """
    import_code(project, conversion + code)
    conditions = [each["when"] for each in spec(project, "sweep").get("differences", []) if "when" in each]
    assert conditions == (["len(xs) == 0 or (more is not None and len(more) == 0)"] if conversion else [])


def msopgen(*attributes):
    attrs = [{"name": name, "type": kind} for name, kind in attributes]
    tensors = {"input_desc": [{"name": "x", "type": ["fp16"]}], "output_desc": [{"name": "y", "type": ["fp16"]}]}
    return json.dumps([{"op": "Twice", **tensors, "attr": attrs}])


@pytest.mark.parametrize(
    ("axis", "checks"), [(0, []), (2, [{"require": "x.ndim >= 3"}]), (-2, [{"require": "x.ndim >= 2"}])]
)
def test_an_axis_must_be_there_even_if_its_size_goes_unused(project, axis, checks):
    unused = f"int64_t width = x.size({axis}), unchecked = x.sizes()[3]; at::Tensor y = at::empty({{x.size(0)}}"
    import_code(project, TWICE.replace("at::Tensor y = at::empty(x.sizes()", unused) + BLOCK)
    assert spec(project, "twice").get("checks", []) == checks


@pytest.mark.parametrize(("made", "differences"), [("at::zeros_like(x)", []), ("at::abs(x)", [["extra copies"]])])
def test_only_differences_that_a_call_could_show_are_declared(project, made, differences):
    code = TWICE.replace("at::empty(x.sizes(), x.options())", made) + BLOCK
    name = "npu_sparse_flash_attention"  # op-plugin has an op of this name, with differences of its own
    import_code(project, code.replace("twice", name))
    assert [each["what"] for each in spec(project, name).get("differences", [])] == differences


def test_floats_that_reach_their_slots_by_luck_are_put_there(project):
    code = TWICE.replace("x, y);", "x, 0.5, 3L, y);") + BLOCK
    result = import_code(project, code, twice_json=msopgen(("n", "int"), ("by", "float")))
    assert "warning[undefined-behaviour]: twice: it passes floats in other places" in result.output
    assert spec(project, "twice")["op_api"]["steps"] == "aclnnTwice(x, 3, 0.5, y)"


def test_a_kernel_that_its_launch_does_not_fit_is_not_declared(project):
    result = import_code(project, TWICE + BLOCK, twice_json=msopgen(("n", "int")))
    assert "warning[kernel-mismatch]: a launch does not fit aclnnTwice(x, int64_t n, out y)" in result.output
    assert list(project.specs()) == ["twice.yaml"]


def test_a_required_tensor_that_may_be_left_out_is_refused_by_the_kernel(project):
    code = TWICE.replace("const at::Tensor& x", "const c10::optional<at::Tensor>& x")
    code = code.replace("x.sizes(), x.options()", "{1}, at::kHalf") + BLOCK.replace("Tensor x", "Tensor? x")
    import_code(project, code, twice_json=msopgen())
    kernel = spec(project, "kernels/aclnnTwice")["kernels"]["aclnnTwice"]
    assert (kernel["params"], kernel["requires"][0]) == ("x?, out y", "x is not None")


def test_a_gradient_in_cpp_is_reported(project):
    code = TWICE + BLOCK + 'TORCH_LIBRARY_IMPL(shop, AutogradPrivateUse1, m) { m.impl("twice", &twice_autograd); }'
    assert "the gradient of twice is not imported" in import_code(project, code).output
    assert project.spec("twice").startswith("# TODO: declare the backward of twice")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('[tool.opspec]\nnamespace = ""  # ours\n', '[tool.opspec]\nnamespace = "shop"  # ours\n'),
        ("\ufeff[tool.opspec]\r\n# 注\r\n", '\ufeff[tool.opspec]\r\nnamespace = "shop"\r\n# 注\r\n'),
        ('[other]\nnamespace = ""', '[other]\nnamespace = ""\n\n[tool.opspec]\nnamespace = "shop"\n'),
    ],
)
def test_the_namespace_is_all_that_changes_in_the_settings(project, before, after):
    settings = project.root / "pyproject.toml"
    settings.write_bytes(before.encode())
    import_code(project, TWICE + BLOCK)
    assert settings.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("name", "text"), [("pyproject.toml", '[tool.opspec]\nnamespace = "npu_ops"\n'), ("specs/ours.yaml", "op: ours\n")]
)
def test_an_existing_project_keeps_its_namespace(project, name, text):
    project.write(name, text)
    result = import_code(project, TWICE + BLOCK)
    assert "the folder's ops are in torch.ops.shop, and this project's are in torch.ops.npu_ops" in result.output
    assert "shop" not in "".join(path.read_text() for path in project.root.glob("*.toml"))
    assert result.exit_code == 0


def test_a_project_takes_one_of_several_namespaces(project):
    project.write("pyproject.toml", '[tool.opspec]\nnamespace = "lab"\n')
    result = import_code(project, TWICE + BLOCK + BLOCK.replace("shop", "lab").replace('"twice', '"double_up'))
    assert "twice: it is in the namespace `shop`, and this import is of `lab`" in result.output
    assert list(project.specs()) == ["double_up.yaml"]


def test_a_folder_whose_ops_are_in_a_table_names_it(project):
    assert "run `opspec import csrc/ops.yaml`" in import_code(project, "", ops_yaml="gen_opapi:").output


def test_one_op_is_chosen_in_a_folder_with_no_project(project):
    (project.root / "specs").rmdir()
    assert project.run("import", SAMPLE, "--op", "mix").output.endswith("imported 1 of 1 entries\n")
    assert "did you mean `gate`?" in project.run("import", SAMPLE, "--op", "gates").output


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int main() {}", "no C++ in it registers an op"),
        (TWICE + 'PYBIND11_MODULE(ops, m) { m.def("twice", &twice); }', "with pybind11 alone"),
        ("\0".join(BLOCK), "csrc/ops.cpp:1:1: the file is UTF-16"),
        (f"#ifdef A\n{BLOCK}", "csrc/ops.cpp:1:1: error[syntax]: this conditional has no `#endif`"),
        (
            "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(40)) + BLOCK.replace("shop", "M0"),
            "its macros are nested too deep",
        ),
    ],
)
def test_a_folder_that_cannot_be_read(project, code, message):
    result = import_code(project, code)
    assert message in result.output
    assert (result.exit_code, project.specs()) == (1, {})
