"""The sources here are made up, in the forms that CANN's repositories use."""

import pytest

from opspec.importer.cann.tables import import_kernels
from opspec.kernel_table.lines import line_of

TAIL = "uint64_t *workspaceSize, aclOpExecutor **executor"
PARAMS = f"const aclTensor *x, const aclTensor *mask, float by, const aclTensor *y, {TAIL}"
DECLARATION = f"aclnnStatus aclnnScaleGetWorkspaceSize({PARAMS})"
PRODUCTS = {
    "Ascend950": "Ascend 950PR/Ascend 950DT",
    "A3": "Atlas A3 训练系列产品/Atlas A3 推理系列产品",
    "A2": "Atlas A2 训练系列产品/Atlas A2 推理系列产品",
    "Ascend310B": "Atlas 200I/500 A2 推理产品",
    "Ascend310P": "Atlas 推理系列产品",
    "Ascend910A": "Atlas 训练系列产品",
}
ROWS = [
    ("x（aclTensor*）", "输入", "甲", "FLOAT、FLOAT16、BFLOAT16"),
    ("mask", "可选输入", "乙", "BOOL"),
    ("by", "输入", "丙", "-"),
    ("y", "输出", "丁", "与x一致"),
]
TITLES = ("参数名", "输入/输出", "描述", "数据类型")
HTML = "".join(f"<tr>\n<td>{'</td><td>'.join(row)}</td></tr>\n" for row in [TITLES, *ROWS]).join(
    ["<table>", "</table>"]
)
MARKDOWN = "".join(f"  | {' | '.join(row)} |\n" for row in [TITLES, ["--"] * 4, *ROWS])
BULLETS = """\
  - x(aclTensor*，计算输入)：数据类型支持FLOAT、FLOAT16、BFLOAT16。
  - `mask`（aclTensor *,计算输入）：可以传入nullptr，数据类型支持BOOL。
  - y(aclTensor*，计算输出)：数据类型支持FLOAT32、FLOAT16、BF16。
"""
NEW = ("A2", "A3", "Ascend950")


def page(socs=NEW, rows=HTML, notes=""):
    support = "".join(
        f"- <term>{name}</term>：{'支持' if soc in socs else '不支持'}\n" for soc, name in PRODUCTS.items()
    )
    return (
        f"# aclnnScale\n## 产品支持情况\n{support}## 函数原型\n```\n{DECLARATION}\n```\n"
        f"## aclnnScaleGetWorkspaceSize\n{rows}\n{notes}\n"
        "- **返回值：**\n<table><tr><td>x</td><td>输出</td><td>INT8</td></table>"
    )


def note(soc, text):
    return f"  - <term>{PRODUCTS[soc]}</term>：{text}。\n"


def code(checks, lists=""):
    return f"""
        {lists}
        extern "C" {{
        static bool Valid(const aclTensor *self, const aclTensor *other, const aclTensor *out) {{ {checks} }}
        {DECLARATION} {{
            L2_DFX_PHASE_1(aclnnScale, DFX_IN(x, mask, by), DFX_OUT(y));
            CHECK_RET(Valid(x, mask, y), ACLNN_ERR_PARAM_INVALID);
        }}
        }}"""


def dtype_list(name, *dtypes):
    items = ", ".join(f"op::DT_{each}" for each in dtypes)
    return f"static const std::initializer_list<op::DataType> {name} = {{{items}}};"


def adapter(body, params="const at::Tensor &x, const c10::optional<at::Tensor> &mask, double by"):
    allocation = "at::Tensor y = npu_preparation::apply_tensor_without_format(x);"
    return f"namespace op_api {{\nat::Tensor npu_scale({params})\n{{\n{allocation}\n{body}\n}}\n}}"


@pytest.fixture
def imported(tmp_path):
    def run(**files):
        paths = {
            "page": "scale/docs/aclnnScale.md",
            "header": "scale/op_api/aclnn_scale.h",
            "code": "scale/op_api/aclnn_scale.cpp",
            "definition": "scale/op_host/scale_def.cpp",
            "adapter": "ops/ScaleKernelNpuOpApi.cpp",
            "table": "config/op_plugin_functions.yaml",
            "op_page": "docs/torch_npu-npu_scale.md",
            "contributed": "experimental/scale/docs/aclnnScale.md",
        }
        for kind, text in files.items():
            path = tmp_path / paths[kind]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        table = import_kernels([tmp_path])
        run.findings = [finding.message for finding in table.findings]
        return next(facts for facts in table.kernels if facts.name == "aclnnScale")

    return run


def columns(facts):
    return line_of(facts).split(" | ")[1:]


@pytest.mark.parametrize("rows", [HTML, MARKDOWN, BULLETS])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_page_in_each_of_its_forms(imported, rows, saved):
    assert columns(imported(page=saved(page(rows=rows)), contributed=page(PRODUCTS))) == [
        "x, mask?, float by, out y",
        "A2 A3 Ascend950",
        "x y: float32 float16 bfloat16; mask: bool",
        "prototype: page; roles: page; socs: page; dtypes: page",
    ]


@pytest.mark.parametrize(
    ("text", "x_takes", "y_takes"),
    [
        ("不支持FLOAT16数据类型", {"float32", "bfloat16"}, {"float32", "bfloat16"}),
        ("参数`y`的数据类型不支持FLOAT、BFLOAT16", {"float32", "float16", "bfloat16"}, {"float16"}),
        ("数据类型支持FLOAT", {"float32"}, {"float32"}),
        ("x额外支持INT8", {"float32", "float16", "bfloat16", "int8"}, {"float32", "float16", "bfloat16"}),
        ("\n    - 甲模式\n      - x支持FLOAT", {"float32", "float16", "bfloat16"}, {"float32", "float16", "bfloat16"}),
        ("当by为0时不支持FLOAT16", {"float32", "float16", "bfloat16"}, {"float32", "float16", "bfloat16"}),
    ],
)
def test_notes_on_a_product(imported, text, x_takes, y_takes):
    facts = imported(page=page(notes=note("A2", text)))
    taken = {name: set(limit.on("A2")) for limit in facts.dtypes for name in limit.params}
    assert taken == {"x": x_takes, "y": y_takes, "mask": {"bool"}}
    assert facts.refusal("A3", {"x": "float16", "y": "bfloat16"}) is None
    assert facts.refusal("A3", {"x": "int8"})


def test_a_packed_dtype_may_come_in_its_carrier(imported):
    facts = imported(page=page(rows=HTML.replace("BOOL", "UINT64")))
    assert facts.refusal("A2", {"mask": "int64"}) is None
    assert facts.refusal("A2", {"mask": "int32"})


def test_old_chips_take_bfloat16_only_where_a_page_says_so(imported):
    facts = imported(page=page(PRODUCTS, notes=note("Ascend910A", "数据类型支持FLOAT16、BFLOAT16")))
    assert [soc for soc in PRODUCTS if facts.refusal(soc, {"x": "bfloat16"})] == ["Ascend310P"]


def test_code_adds_dtypes_and_leaves_unchecked_tensors_open(imported):
    lists = dtype_list("ASCEND910_LIST", "FLOAT", "INT32") + dtype_list("ASCEND910B_LIST", "FLOAT", "DOUBLE")
    lists += "static const auto &Pick() { return IsNew() ? ASCEND910B_LIST : ASCEND910_LIST; }"
    facts = imported(
        page=page(), code=code("auto l = Pick(); OP_CHECK_DTYPE_NOT_SUPPORT(self, l, return false);", lists)
    )
    # The page denies the older chips, and the code has a list for them.
    assert columns(facts)[1] == "Ascend910A? Ascend310P? A2 Ascend310B? A3 Ascend950"
    assert facts.refusal("A3", {"x": "float64", "mask": "uint8", "y": "int64"}) is None
    assert facts.refusal("A2", {"x": "int32"})
    assert facts.refusal("Ascend310P", {"x": "int32"}) is None
    assert facts.refusal("Ascend310P", {"x": "bfloat16"})


def test_a_note_takes_away_nothing_that_the_code_allows_everywhere(imported):
    checks = code("OP_CHECK_DTYPE_NOT_SUPPORT(self, TAKEN, return false);", dtype_list("TAKEN", "FLOAT", "FLOAT16"))
    facts = imported(page=page(notes=note("A2", "数据类型支持FLOAT")), code=checks)
    assert facts.refusal("A2", {"x": "float16"}) is None
    assert facts.refusal("A2", {"x": "bfloat16"})


def test_code_tells_what_is_written_and_what_may_be_null(imported):
    checks = "OP_CHECK_NULL(self, return false); if (other != nullptr) { l0op::ViewCopy(made, other, executor); }"
    assert columns(imported(code=code(checks), header=DECLARATION + ";"))[0] == "x, inout mask?, float by, out y"


def test_a_header_alone_gives_no_socs_or_dtypes(imported):
    assert columns(imported(header=DECLARATION + ";")) == [
        "x, mask, float by, out y",
        "unknown",
        "unknown",
        "prototype: header; roles: header",
    ]


DEFINITION = """
    static const std::vector<ge::DataType> kinds = {ge::DT_FLOAT16, ge::DT_INT8};
    class Scale : public OpDef {
        explicit Scale(const char *name) : OpDef(name) {
            this->Input("x").ParamType(REQUIRED).DataType(kinds);
            this->Input("row_mask").ParamType(OPTIONAL).DataType({ge::DT_BOOL, ge::DT_BOOL});
            this->Output("y").ParamType(REQUIRED).DataType(kinds);
            this->Attr("by").AttrType(OPTIONAL).Float(1.0);
            OpAICoreConfig config;
            this->AICore().AddConfig("ascend910b", config);
            // this->AICore().AddConfig("ascend310b");
            config.Input("x").DataType({ge::DT_FLOAT16});
            this->AICore().AddConfig("ascend310p", config);
        }
    };"""


def test_a_definition_that_a_launch_confirms(imported):
    op_page = f"## 产品支持情况\n| <term>{PRODUCTS['Ascend910A']}</term> | √ |\n"
    op_page += f"| <term>{PRODUCTS['Ascend310B']}</term> | × |\n#"
    facts = imported(
        definition=DEFINITION, adapter=adapter("EXEC_NPU_CMD(aclnnScale, x, mask, by, y);"), op_page=op_page
    )
    assert columns(facts)[:3] == [
        "x, rowMaskOptional?, double by, out out",
        "Ascend910A? Ascend310P A2 A3? Ascend950?",
        "x: float16 int8, Ascend310P lack int8; rowMaskOptional: bool; out: float16 int8",
    ]


def test_a_launch_alone_gives_the_prototype(imported):
    body = """
        const at::Tensor &mask_real = mask.value_or(at::Tensor());
        auto mode_ptr = const_cast<char *>(mode.data());
        auto has_mask = mask.has_value();
        float eps = static_cast<float>(by * count);
        at::Tensor extra;
        if (has_mask) { extra = at::empty({1}); }
        EXEC_NPU_CMD(aclnnScale, x, cache, mask_real, dims, mode_ptr, has_mask, eps, count, y, extra);"""
    params = "const at::Tensor &x, at::Tensor &cache, const c10::optional<at::Tensor> &mask, at::IntArrayRef dims, "
    params += "c10::string_view mode, double by, int count"
    assert columns(imported(adapter=adapter(body, params))) == [
        "x, inout cache, mask?, int[] dims, char* mode, bool has_mask, float eps, int64_t count, out y, out extra?",
        "unknown",
        "unknown",
        "prototype: launch; roles: launch",
    ]


def test_a_generated_adapter_is_a_launch_and_its_aclop_twin_implies_older_chips(imported):
    table = """\
custom:
  - func: npu_scale(Tensor x, Tensor? mask, float by) -> Tensor
    acl_op: all_version
    op_api: all_version
    gen_opapi:
      out: {size: x, dtype: x}
      exec: aclnnScale
"""
    facts = imported(page=page(["Ascend950"], rows=""), table=table)
    assert columns(facts)[:2] == ["x, mask?, float by, out y", "A2? A3? Ascend950"]
    assert imported.findings == ["aclnnScale: it takes float for `by`, and is passed double"]


def test_a_page_that_no_launch_fits_is_out_of_date(imported):
    facts = imported(page=page(), adapter=adapter("bool fast = true; EXEC_NPU_CMD(aclnnScale, x, mask, by, fast, y);"))
    assert columns(facts)[:3] == [
        "x, mask?, double by, bool fast, out y",
        "A2 A3 Ascend950",
        "x y: float32 float16 bfloat16; mask: bool",
    ]
    assert imported.findings == ["aclnnScale: it has 4 arguments here, and 5 in the table"]


def test_a_number_that_has_become_a_tensor_has_no_dtypes(imported):
    params = "const at::Tensor &x, const at::Tensor &mask, const at::Tensor &by"
    launch = adapter("EXEC_NPU_CMD(aclnnScale, x, mask, by, y);", params)
    facts = imported(page=page(rows=HTML.replace("<td>-</td>", "<td>DOUBLE</td>")), adapter=launch)
    assert columns(facts)[2] == "x y: float32 float16 bfloat16; mask: bool"


def test_launches_that_disagree_go_by_the_majority(imported):
    body = "bool fast = true; EXEC_NPU_CMD(aclnnScale, x, fast, y);" + "EXEC_NPU_CMD(aclnnScale, x, y);" * 2
    assert columns(imported(adapter=adapter(body)))[0] == "x, out y"
    assert imported.findings == ["aclnnScale: it has 3 arguments here, and 2 in the table"]


def test_a_tensor_whose_dtype_is_named_at_run_time_has_no_list(imported):
    body = "float f = by; TensorWrapper packed = {x, kind}; EXEC_NPU_CMD(aclnnScale, packed, mask, f, y);"
    facts = imported(page=page(), adapter=adapter(body))
    assert facts.refusal("A2", {"x": "int4"}) is None
    assert facts.refusal("A2", {"y": "int4"})


def test_the_command(workspace):
    workspace.write("include/aclnn_scale.h", DECLARATION + ";")
    workspace.write(
        "include/aclnn_abs.h", f"aclnnStatus aclnnAbsGetWorkspaceSize(const aclTensor *a, aclTensor *b, {TAIL});"
    )
    workspace.write("include/aclnn_tan.h", f"aclnnStatus aclnnTanGetWorkspaceSize(aclTensor *selfRef, int n, {TAIL});")
    assert workspace.run("import", "--kernels", "include").splitlines() == [
        "the shipped table already has 1 kernel alike",
        "specs/cann.kernels holds 2 kernels",
        "imported 3 of 3 entries",
    ]
    text = (workspace.root / "specs/cann.kernels").read_text()
    assert "\naclnnTan | inout selfRef, int32_t n | unknown" in text
    assert str(workspace.root) not in text
    workspace.run("check")

    workspace.write("specs/cann.kernels", "# mine\n")
    assert "pass --force" in workspace.run("import", "--kernels", "include", status=1)
    assert (workspace.root / "specs/cann.kernels").read_text() == "# mine\n"
    workspace.run("import", "--kernels", "include", "--force")
    assert (workspace.root / "specs/cann.kernels").read_text() == text

    workspace.run("import", "--kernels", "include", "--to", "whole.kernels")
    assert "\naclnnAbs | a, out b | unknown" in (workspace.root / "whole.kernels").read_text()


def test_the_command_refuses_what_it_cannot_use(workspace):
    workspace.write("empty/notes.md", "")
    assert "describes an aclnn kernel" in workspace.run("import", "--kernels", "empty", status=1)
    assert "takes folders" in workspace.run("import", "--kernels", "empty/notes.md", status=2)
    assert "pass --kernels" in workspace.run("import", "empty", status=1)
    workspace.write("odd/aclnn_a.h", f"aclnnStatus aclnnAGetWorkspaceSize(void *p, {TAIL});")
    workspace.write("odd/aclnn_b.h", "#if 1\n")
    workspace.write("odd/aclnn_scale.h", DECLARATION + ";")
    output = workspace.run("import", "--kernels", "odd", status=1)
    assert "aclnn_a.h:1:13: error[not-imported]: aclnnA: `p` has the type `void*`" in output
    assert "aclnn_b.h:1:1: error[syntax]" in output
    assert "imported 1 of 2 entries" in output
