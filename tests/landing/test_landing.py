import os
import shutil
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).parent
TABLE = "config/op_plugin_functions.yaml"
METAS = "python/meta/_meta_registrations.py"
SCALE = "ops/opapi/ScaleKernelNpuOpApi.cpp"
EXP_OUT = """op: exp
aten: true
inputs:
  self: Tensor
outputs:
  out: {like: self}
op_api:
  steps: aclnnExp(self, out)
out:
  overload: out
"""


def entries(checkout, name, table=TABLE):
    sections = yaml.safe_load(checkout.read(table))
    found = [entry for key in ("official", "custom", "backward") for entry in sections.get(key, ())]
    return [entry for entry in found if entry.get("func", entry.get("name")).startswith(f"{name}(")]


def test_functions_are_replaced_and_not_files(checkout):
    assert "landed 7 ops" in checkout.land()
    shared = checkout.read(SCALE)
    for gone in ("double factor", "缩放", "check_rank", "kMostAxes", "Only npu_scale", "namespace {"):
        assert gone not in shared
    for kept in ("static at::Tensor like(", "never_used", "// An overload that has no spec", "OpApiInterface.h"):
        assert kept in shared
    assert "aclnnSampleScale" in checkout.read("ops/opapi/ScaleSpecKernelNpuOpApi.cpp")

    assert not (checkout.root / "op_plugin/ops/opapi/ShapesOpApi.cpp").exists()
    assert checkout.read("ops/opapi/TileKernelNpuOpApi.cpp").count("npu_tile_symint(") == 1
    assert "const at::ITensorListRef& tensors" in checkout.read("ops/opapi/CatKernelNpuOpApi.cpp")

    other_route = checkout.read("ops/aclops/SmallKernelsNpu.cpp")
    assert " neg(" not in other_route
    assert all(name in other_route for name in ("shared_copy", "npu_scale", "npu_halve"))
    assert not (checkout.project.root / "generated").exists()


def test_older_releases_keep_what_a_spec_cannot_serve(checkout):
    checkout.land()
    old = checkout.read("ops/opapi/HalveOpApi.cpp")
    assert "#if !VERSION_BETWEEN(V2R7, VERSION_NEWEST)\nat::Tensor npu_halve(" in old
    assert "static int64_t piece(" in old
    assert "#if VERSION_BETWEEN(V2R7, VERSION_NEWEST)" in checkout.read("ops/opapi/HalveKernelNpuOpApi.cpp")
    assert entries(checkout, "npu_halve")[0]["op_api"] == "all_version"

    older, newer = entries(checkout, "sqrt")
    assert (older["op_api"], older["sparse"], "gen_opapi" in older) == (["v2.1", "v2.1"], ["v2.1", "v2.1"], True)
    assert (newer["op_api"], newer["sparse"], "gen_opapi" in newer) == (["v2.6", "newest"], ["v2.6", "newest"], False)
    assert "static_cast<at::ScalarType>(44 " in checkout.read("ops/opapi/ScaleSpecKernelNpuOpApi.cpp")


def test_the_tables_keep_all_that_a_spec_does_not_speak_of(checkout):
    before = checkout.read(TABLE).splitlines()
    checkout.land("neg", "npu_scale", "npu_tile")
    after = checkout.read(TABLE).splitlines()
    recipe = before[before.index("    gen_opapi:") :][:6]
    new = [
        "",
        "  - func: npu_scale_backward(Tensor grad, SymInt[] size, float factor) -> Tensor",
        "    op_api: all_version",
    ]
    expected = "\n".join(before).replace("\n".join(recipe), "    # The kernel keeps the dtype.")
    for following in ("\n  # The end of the custom ops.", "\n\nquant:"):
        expected = expected.replace(following, "\n" + "\n".join(new) + following)
    assert "\n".join(after) == expected

    formulas = (HERE / "checkout/op_plugin/config/derivatives.yaml").read_text()
    formula = "x: npu_scale_backward(grad, x.sym_sizes(), factor)"
    assert checkout.read("config/derivatives.yaml") == formulas.replace("x: grad * factor", formula)


def test_a_gradient_that_the_spec_lacks_is_not_lost(checkout):
    checkout.edit("config/derivatives.yaml", "bias: non_differentiable", "bias: grad")
    checkout.commit()
    assert "the spec has no gradient for bias" in checkout.land("--check", status=1)
    checkout.land()
    assert entries(checkout, "npu_scale", "config/derivatives.yaml")[0]["x"] == "grad * factor"


def test_a_meta_takes_the_old_ones_place(checkout):
    checkout.land()
    metas = checkout.read(METAS)
    assert '# Serves both overloads.\n@impl(m, "npu_scale.twice")\ndef npu_scale_meta(' in metas
    assert "def like(" in metas
    assert "def tiled_shape(" not in metas
    assert '    @impl(m, "npu_tile")\n    def tile_meta(x, times):' in metas
    for name in ("npu_scale", "npu_tile", "npu_halve", "npu_scale_backward"):
        assert metas.count(f'@impl(m, "{name}")') == 1
    assert [line for line in metas.splitlines() if "import " in line] == [
        "import torch",
        "from torch.library import Library, impl",
    ]


def test_new_code_has_the_checkouts_style_and_only_the_support_that_it_uses(checkout):
    checkout.land("npu_tile")
    source, rules = checkout.read("ops/opapi/TileKernelNpuOpApi.cpp"), checkout.read("utils/OpSpecRules.h")
    for text in (source, rules):
        assert text.startswith("// Copyright (c) 2024 The Sample Authors\n// Licensed for these tests.\n\n// Generated")
    assert "multiply(" in rules
    assert "floor_div" not in rules
    assert not (checkout.root / "op_plugin/utils/OpSpecRandom.h").exists()

    checkout.commit()
    checkout.land("npu_halve")
    assert all(name in checkout.read("utils/OpSpecRules.h") for name in ("multiply(", "floor_div("))
    checkout.commit()
    checkout.project.edit("specs/npu_tile.yaml", '"tiled(x.shape, times)"', "times")
    checkout.land("npu_tile")
    assert not (checkout.root / "op_plugin/utils/opspec").exists()
    assert "_opspec_rule_tiled" not in checkout.read(METAS)
    if not shutil.which("clang-format"):
        pytest.skip("all but the formatting passed: clang-format is not installed")
    assert ") {\n  at::" in source


def test_without_clang_format_it_says_so(checkout, monkeypatch):
    monkeypatch.setenv("CLANG_FORMAT", "no-such-formatter")
    assert "formatting is skipped, since `no-such-formatter` was not found" in checkout.land("neg")


def test_check_shows_the_plan_and_a_second_run_changes_nothing(checkout):
    before = checkout.files()
    plan = checkout.land("--check", status=1)
    assert checkout.files() == before
    for line in ("delete op_plugin/ops/opapi/ShapesOpApi.cpp", "removes kMostAxes, check_rank", "would land 7 ops"):
        assert line in plan
    checkout.land()
    landed = checkout.files()
    assert checkout.land() == checkout.land("--check") == "the checkout is up to date with 7 ops\n"
    assert checkout.files() == landed


def test_landing_one_by_one_gives_the_same_code_as_all_at_once(checkout):
    for name in ("npu_tile", "npu_scale", "cat", "sqrt", "npu_halve", "neg"):
        checkout.land(name)
        checkout.commit()
    assert "up to date" in checkout.land()
    assert "none is lost" in checkout.audit("--since", "HEAD~6")


def test_files_as_users_save_them_keep_their_bytes(checkout):
    for path in (checkout.root / "op_plugin").rglob("*.*"):
        data = path.read_bytes().replace(b"\n", b"\r\n")
        if path.suffix == ".cpp":
            data = data.replace(b"// An overload", "// 重载".encode("gbk"))
        path.write_bytes(b"\xef\xbb\xbf" + data)
    checkout.commit()
    checkout.land()
    files = checkout.files()
    assert all(data.count(b"\n") == data.count(b"\r\n") for data in files.values() if data)
    assert all(files[f"op_plugin/{name}"].startswith(b"\xef\xbb\xbf") for name in (SCALE, TABLE, METAS))
    assert "重载".encode("gbk") in files[f"op_plugin/{SCALE}"]
    assert "up to date" in checkout.land()


@pytest.mark.parametrize("change", ["edited", "staged", "untracked", "deleted"])
def test_uncommitted_changes_are_not_touched(checkout, change):
    name = "utils/OpSpecRules.h" if change == "untracked" else "ops/opapi/NegKernelNpuOpApi.cpp"
    path = checkout.root / "op_plugin" / name
    if change in ("edited", "staged"):
        name = SCALE
        checkout.edit(SCALE, "check_rank(x);", "check_rank(x);  // work in progress")
    else:
        path.write_text("// mine\n")
    if change == "staged":
        checkout.git("add", "-A")
    if change == "deleted":
        checkout.commit()
        path.unlink()
    before = checkout.files()
    assert f"uncommitted changes:\n  op_plugin/{name}\n" in checkout.land(status=1)
    assert checkout.files() == before


def test_changes_elsewhere_do_not_stop_it_but_having_no_history_does(checkout):
    checkout.edit(SCALE, "check_rank(x);", "check_rank(x);  // work in progress")
    checkout.land("neg")
    shutil.rmtree(checkout.root / ".git")
    assert "must be in git" in checkout.land(status=1)


@pytest.mark.parametrize(("function", "turn"), [("replace", 1), ("replace", 9), ("unlink", 1)])
def test_a_failure_half_way_leaves_the_checkout_as_it_was(checkout, monkeypatch, function, turn):
    real, calls = getattr(os, function), []

    def failing(path, *args, **kwargs):
        if str(path).startswith(str(checkout.root)):
            calls.append(path)
            if len(calls) == turn:
                raise OSError(5, "Input/output error", str(path))
        return real(path, *args, **kwargs)

    before = checkout.files()
    monkeypatch.setattr(os, function, failing)
    assert "Input/output error" in checkout.land(status=1)
    assert checkout.files() == before


def test_a_new_parameter_reaches_the_table_and_the_derivative(checkout):
    checkout.project.edit("specs/npu_tile.yaml", "outputs:", "  dropout: bool = False\noutputs:")
    checkout.land("npu_tile")
    schema = "npu_tile(Tensor x, SymInt[] times, bool dropout=False) -> Tensor"
    assert checkout.read(TABLE).count(schema) == 2
    assert entries(checkout, "npu_tile")[0]["tags"] == "nondeterministic_seeded"
    assert schema in checkout.read("config/derivatives.yaml")
    assert "npu_tile" not in checkout.read("ops/opapi/ShapesOpApi.cpp")
    assert "#if" not in checkout.read("ops/opapi/ShapesOpApi.cpp")


def test_an_int_that_becomes_symbolic_renames_the_function(checkout):
    checkout.project.edit("specs/npu_scale_backward.yaml", "symint: true\n", "")
    checkout.project.edit("specs/npu_scale_backward.yaml", "SymInt[]", "int[]")
    checkout.land("npu_scale")
    assert "C10_AS_INTARRAYREF_SLOW(x.sym_sizes())" in checkout.read("config/derivatives.yaml")
    checkout.commit()
    checkout.project.edit("specs/npu_scale_backward.yaml", "int[]", "SymInt[]")
    assert "derivatives.yaml:4 uses" in checkout.land("npu_scale_backward", status=1)
    checkout.land("npu_scale_backward", "npu_scale")
    assert checkout.read(TABLE).count("npu_scale_backward(Tensor grad, SymInt[] size") == 2
    assert "npu_scale_backward_symint(" in checkout.read("ops/opapi/ScaleBackwardKernelNpuOpApi.cpp")
    assert "up to date" in checkout.land("npu_scale_backward", "npu_scale")


@pytest.mark.parametrize(
    ("op", "old", "new", "reason"),
    [
        ("npu_tile", "symint: true", "symint: false", "write `symint: true`"),
        ("npu_tile", "  times:", "  axis: int\n  times:", "derivatives.yaml:10 uses"),
        ("npu_halve", "outputs:", "  axis: int = 0\noutputs:", "whose acl_op code is hand-written"),
        (
            "npu_scale_backward",
            "op_api:",
            "acl_op: hand_written\nop_api:",
            "the checkout has no acl_op::npu_scale_back",
        ),
    ],
)
def test_an_op_that_would_break_the_checkout_stays_out(checkout, op, old, new, reason):
    checkout.project.edit(f"specs/{op}.yaml", old, new)
    before = checkout.files()
    assert reason in checkout.land(op, "neg", status=1)
    assert checkout.files() == before
    assert f"not landed: {op}: " in checkout.land()
    assert "none is lost" in checkout.audit()


def test_a_recipe_stays_while_another_entry_inherits_it(checkout):
    checkout.project.write("specs/exp.yaml", EXP_OUT)
    checkout.edit(TABLE, "func: exp(Tensor", "func: exp2(Tensor")
    checkout.commit()
    assert "exp2 inherits the `gen_opapi` of exp.out" in checkout.land("exp", status=1)


def test_a_shared_function_does_not_change_under_an_op_that_is_not_named(checkout):
    checkout.project.edit("specs/npu_scale_backward.yaml", "shape: size", 'shape: "tiled(size, size)"')
    checkout.land()
    checkout.commit()
    checkout.project.edit("specs/library.yaml", "] * times", "] + times")
    assert "ScaleBackwardKernelNpuOpApi.cpp uses it too" in checkout.land("npu_tile", status=1)
    checkout.land()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (TABLE, "official:", "official: [", f"{TABLE}:4: "),
        (TABLE, "op_api: [v2.1, newest]", "op_api: [v2.1, soon]", f"{TABLE}:19: in `op_api`, `soon` is not a torch"),
        (TABLE, "neg(Tensor self)", "neg(Tensor self", f"{TABLE}:8: in `func`"),
        (METAS, "def like(x):", "def like(x)", f"{METAS}:7: "),
        (SCALE, "    return y;\n}", "    return y;\n#endif\n}", f"cannot be read: op_plugin/{SCALE}:22: "),
    ],
)
def test_a_broken_checkout_is_reported_at_its_line(checkout, name, old, new, message):
    checkout.edit(name, old, new)
    assert message in checkout.land("npu_scale", status=1)


def test_wrong_usage(checkout):
    assert "did you mean `npu_tile`" in checkout.land("npu_tiles", status=1)
    assert "only with --into" in checkout.project.run("generate", "neg", status=2)
    assert "neither" in checkout.land("--force", status=2)
    assert "is not an op-plugin checkout" in checkout.project.run("generate", "--into", "specs", status=1)


def test_a_new_route_takes_its_lists_as_the_old_one_does(checkout):
    checkout.edit(TABLE, "    structured_delegate: cat.out\n", "")
    checkout.commit()
    spec = checkout.project.root / "specs/cat.yaml"
    spec.write_text(
        spec.read_text() + "acl_op:\n  steps: aclop.ConcatD(tensors, out=out, concat_dim=dim, N=len(tensors))\n"
    )
    checkout.land("cat")
    assert "const at::ITensorListRef& tensors" in checkout.read("ops/aclops/CatKernelNpu.cpp")
