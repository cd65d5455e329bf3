"""Users' text stays text in every output."""

import json
import re
import sys

import yaml

from opspec.lang.check.names import why_not

HOSTILE = (
    "a \"quote\" 'b' \\n */ /* \"\"\" ''' {{ 7*7 }} {% raw %} %s ??/ 中文 \u2028 \x1b $(id)\n#error second line\r\\"
)
NOT_A_NAME = re.compile(r'""".*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n]*|\.\w+', re.DOTALL)
RUN = """
import json, torch, torch_npu, npu_ops
for device in ("cpu", "npu"):
    try:
        torch.ops.npu_ops.scale(torch.ones(2, device=device), None, 0.0)
    except RuntimeError as error:
        print(json.dumps(str(error).split("\\n[ERROR]")[0]))
print(json.dumps(torch.ops.npu_ops.scale.default._schema.arguments[-1].default_value))
print(json.dumps(npu_ops.OPS["scale"].reference.__doc__))
"""


def names_in(texts):
    return set(re.findall(r"[A-Za-z_]\w*", NOT_A_NAME.sub(" ", "\n".join(texts))))


def test_hostile_text_survives_as_text(workspace, needs_device):
    default = 'a"b\\: #c, (d) ??/'
    workspace.add_samples("scale", "library")
    spec = "specs/scale.yaml"
    workspace.edit(spec, "Multiplies x by a factor.", json.dumps(HOSTILE))
    workspace.edit(spec, "the factor is {factor}", json.dumps(HOSTILE.replace("{", "{{").replace("}", "}}")))
    workspace.edit(spec, "float = 2.0", f"float = 2.0\n  mode: {json.dumps(f'str = {default!r}')}")
    workspace.edit(spec, "    aclnnScale", f"    warn({HOSTILE!a})\n    aclnnScale")
    workspace.write("pyproject.toml", f"[tool.opspec]\nheader = {json.dumps(HOSTILE)}\n")
    output = workspace.finish("sim", "--", sys.executable, "-c", RUN)
    on_cpu, on_npu, registered, doc = (json.loads(line) for line in output.splitlines() if line.startswith('"'))
    assert on_cpu == on_npu == HOSTILE
    assert registered == default
    assert "\"\"\" ''' {{ 7*7 }}" in doc
    files = workspace.generated()
    [entry] = yaml.safe_load(files["op_plugin/config/op_plugin_functions.yaml"])["custom"]
    assert entry["func"].endswith(f"str mode={json.dumps(default)}) -> Tensor")
    for name, data in files.items():
        if name.endswith(".py"):
            compile(data, name, "exec")


def test_any_name_in_generated_code_is_refused_as_an_input_or_does_no_harm(workspace, needs_device):
    workspace.add_samples()
    workspace.run("generate")
    library = (workspace.root / "specs/library.yaml").read_text()
    tried = []
    for op in ("shift", "every_type"):
        stem = op.title().replace("_", "")
        own = [text for name, text in workspace.generated().items() if re.search(rf"({op}|{stem}\w*)\.(py|cpp)$", name)]
        spec = (workspace.root / f"specs/{op}.yaml").read_text()
        words = names_in(re.sub(r"//.*", "", text.decode()) for text in own) | {
            "args",
            "kwargs",
            "function",
            "contract",
        }
        names = sorted(name for name in words - set(re.findall(r"\w+", spec + library)) if not why_not(name))
        assert len(names) > 25
        spec += "keyword_inputs:\n" * ("keyword_inputs:\n" not in spec)
        for first in range(0, len(names), 40):
            chunk = [name for name in names[first : first + 40] if name != "grad_result"]
            added = "".join(f"  {name}: {{type: int = 0, values: [0]}}\n" for name in chunk)
            tried.append(f"{op}{first}")
            text = spec.replace("keyword_inputs:\n", f"keyword_inputs:\n{added}").replace(op, tried[-1], 1)
            workspace.write(f"specs/{tried[-1]}.yaml", text)
    workspace.finish("test", *tried, "--soc", "A2")
