"""Specs as people save them, and past the limits."""

import resource

import pytest

SPEC = "specs/scale.yaml"


def merged(text):
    text = text.replace(
        "x: {shape: [...batch, width], dtype: [float32, float16]}",
        "x: {<<: &any {shape: [1], dtype: [float32, float16]}, shape: [...batch, width]}",
    )
    return text.replace('bias: {type: "Tensor? = None",', 'bias: {<<: [*any], type: "Tensor? = None",')


SAME = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "comments in Chinese": lambda text: (
        "# 缩放：乘以系数\n" + text.replace("float = 2.0", "float = 2.0  # 系数，不为零")
    ),
    "document markers": lambda text: f"%YAML 1.1\n---\n{text}...\n---\n",
    "no final newline": lambda text: text.rstrip(),
    "anchors and merge keys": merged,
    "other names of dtypes": lambda text: text.replace("[float32, float16]", "[FP32, torch.half]"),
    "other letter case in a choice": lambda text: text.replace("hand_written", "Hand-Written"),
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_a_file_saved_another_way_gives_the_same_output(workspace, change):
    workspace.add_samples("scale", "library")
    workspace.run("generate")
    clean = (workspace.root / SPEC).read_text()
    assert change(clean) != clean
    workspace.write(SPEC, change(clean))
    assert "up to date" in workspace.run("generate", "--check")


@pytest.mark.parametrize("spelling", ["a3", "910_93", '"Ascend910_93"', "[A3]"])
def test_a_family_may_be_spelt_as_people_do(workspace, spelling):
    workspace.add_samples("scale", "library")
    workspace.edit(SPEC, "width > 4", f"soc in {spelling}")
    workspace.run("generate", "--only", "cpp")
    assert b"soc_in({opspec::kA3})" in workspace.generated()["op_plugin/ops/opapi/ScaleKernelNpuOpApi.cpp"]


def test_specs_may_be_yml_files_in_folders_with_any_name(workspace):
    workspace.add_samples("scale", "library")
    workspace.write("specs/我的 算子/scale.YML", (workspace.root / SPEC).read_text())
    workspace.write("specs/.#scale.yaml", "an editor's lock file")
    (workspace.root / SPEC).unlink()
    workspace.run("generate")
    assert "我的 算子/scale.YML" in workspace.generated()["npu_ops/contracts/scale.py"].decode()


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_named(workspace, encoding):
    workspace.write(SPEC, "op: scale\ndoc: 缩放\n".encode(encoding))
    assert "save it as UTF-8" in workspace.run("check", status=1)


def with_rule(rule, lets=""):
    outputs = f"outputs:\n  y:\n    like: x\n    shape: {rule}\n"
    return f"op: f\ninputs: {{x: Tensor}}\nlet:\n  a0: 1\n{lets}{outputs}op_api: hand_written\n"


def functions(count, last):
    calls = "".join(f"  def f{n}(a: int) -> int:\n      return f{n + 1}(a)\n" for n in range(count))
    return f"functions: |\n{calls}  def f{count}(a: int) -> int:\n      return {last}\n"


TOO_MUCH = {
    "size": ("# " + "x" * (1 << 20), "larger than 1 MiB"),
    "flow nesting": ("op: " + "[" * 400_000, "32 levels"),
    "block nesting": ("op: " + "\n" + "".join(f"{' ' * n}a:\n" for n in range(1, 900)), "32 levels"),
    "nesting through aliases": (
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(999)),
        "32 levels",
    ),
    "aliases": (
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)),
        "200,000 nodes",
    ),
    "an alias of itself": ("op: &a [*a]", "no anchor"),
    "a long sum": (with_rule("x.shape" + " + x.shape" * 50_000), "48 levels"),
    "brackets": (with_rule("(" * 50_000 + "x.shape" + ")" * 50_000), "nested parentheses"),
    "values": (with_rule("[a999]", "".join(f"  a{n + 1}: a{n} + a{n}\n" for n in range(999))), "48 levels"),
    "values, backwards": (
        with_rule("[a999]", "".join(f"  a{n + 1}: a{n}\n" for n in reversed(range(999)))),
        "48 levels",
    ),
    "comparisons": (with_rule('"[' + "1 if 0 < (" * 20 + "1" + ") < 2 else 0" * 20 + ']"'), "give it a name"),
    "calls": (functions(999, "a"), "48 levels"),
    "steps": (with_rule("[1]").replace("hand_written", "\n  steps: |\n" + "    y.zero_()\n" * 60_000), "1,024 lines"),
    "inputs": (with_rule("[1]").replace("{x: Tensor}", str({f"x{n}": "Tensor" for n in range(9999)})), "60 inputs"),
    "recursion": (functions(3, "f0(a)"), "cannot recurse"),
}


@pytest.mark.parametrize(("text", "words"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_input_past_a_limit_is_refused_within_little_memory_and_time(workspace, text, words):
    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    workspace.write("specs/f.yaml", text)
    output = workspace.finish("check", status=1, preexec_fn=capped)
    assert words in output
    assert "Traceback" not in output
