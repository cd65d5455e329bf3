"""What a reviewer reads is the same in the terminal, in the Markdown pages and on the site."""

import html
import re
import shutil

import pytest
import yaml

EVERY_FAMILY = ["Ascend910A", "Ascend310P", "A2", "Ascend310B", "A3", "Ascend950"]
KERNELS = {
    "aclnnEverywhere": {"params": "x, out y", "socs": EVERY_FAMILY},
    "aclnnOnA2": {"params": "x, out y", "socs": ["A2"]},
    "aclnnNobodyKnows": {"params": "x, out y"},
    "OldEverywhere": {"params": "x, out y", "socs": EVERY_FAMILY},
    "OldNobodyKnows": {"params": "x, out y"},
}


def write_op(workspace, name, **keys):
    spec = {"op": name, "inputs": {"x": "Tensor"}, "outputs": {"y": {"like": "x"}}, "op_api": steps("aclnnEverywhere")}
    spec = {key: value for key, value in (spec | keys).items() if value is not None}
    workspace.write("specs/kernels.yaml", yaml.safe_dump({"kernels": KERNELS}))
    workspace.write(f"specs/{name}.yaml", yaml.safe_dump(spec, sort_keys=False))


def steps(kernel):
    return {"steps": f"{kernel}(x, y)" if kernel.startswith("aclnn") else f"aclop.{kernel}(x, out=[y])"}


def views(workspace, op):
    """The three, as words with no markup."""
    workspace.run("generate")
    workspace.run("show", "--site", "site")
    page = (workspace.root / f"site/ops/{op}.html").read_text().partition('id="source"')[0]
    markdown = re.sub(r"\[(\S+)\]\(\S+\.md\)", r"\1", workspace.generated()[f"docs/{op}.md"].decode())
    texts = [
        workspace.run("show", op),
        re.sub(r"\\(.)|[`|]", r"\1", markdown),
        html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</(td|th|dt)>", " ", page))),
    ]
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize(
    ("keys", "on_310p"),
    [
        ({}, "aclnn"),
        ({"op_api": steps("aclnnNobodyKnows")}, "aclnn?"),
        ({"op_api": steps("aclnnUndeclared")}, "aclnn?"),
        ({"op_api": {"steps": "aclnnEverywhere(x, y)\naclnnNobodyKnows(x, y)"}}, "aclnn?"),
        ({"op_api": {"steps": "y = x * 2"}}, "aclnn?"),
        ({"op_api": "hand_written"}, "aclnn?"),
        ({"op_api": {"steps": "y = ops.known(x)"}}, "aclnn"),
        ({"op_api": {"steps": "y = ops.unknown(x)"}}, "aclnn?"),
        ({"op_api": None, "acl_op": steps("OldEverywhere")}, "aclop"),
        ({"op_api": None, "acl_op": steps("OldNobodyKnows")}, "aclop?"),
        ({"op_api": steps("aclnnOnA2")}, "never"),
        ({"op_api": steps("aclnnOnA2"), "acl_op": steps("OldEverywhere")}, "jit-only"),
        ({"op_api": steps("aclnnOnA2"), "acl_op": "hand_written"}, "jit-only?"),
        ({"acl_op": steps("OldEverywhere"), "checks": [{"require": "soc in A2"}]}, "never"),
        ({"checks": [{"require": 'cann >= "9.1.0"'}]}, "gated"),
        ({"versions": ["2.5", "2.7"]}, "gated"),
    ],
)
def test_a_cell_says_only_what_is_known(workspace, keys, on_310p):
    write_op(workspace, "known")
    write_op(workspace, "unknown", op_api=steps("aclnnNobodyKnows"))
    write_op(workspace, "f", **keys)
    table, legend = workspace.run("show", "--soc", "310P").split("\n\n")
    assert ["f", on_310p] in [line.split() for line in table.splitlines()]
    assert on_310p in [line.split()[0] for line in legend.splitlines()]


def test_every_view_has_the_cells_and_their_legend(workspace):
    write_op(workspace, "f", op_api=steps("aclnnOnA2"), acl_op=steps("OldEverywhere"))
    for text in views(workspace, "f"):
        assert "f jit-only jit-only aclnn jit-only jit-only never" in text
        assert "jit-only runs only with JIT on" in text and "never never runs" in text
    assert "| aclnn? | not known" in workspace.generated()["docs/README.md"].decode()


def test_conditions_name_the_socs(workspace):
    conditions = {
        "a": ({"written_if": "soc not in Ascend310P"}, "not written on Ascend310P"),
        "b": ({"written_if": "not is_edge"}, "not written on Ascend310B"),
        "c": ({"written_if": "is_edge or x.ndim > 1"}, "written on Ascend310B; elsewhere written only if x.ndim > 1"),
        "d": ({"written_if": "x.ndim > 1"}, "written only if x.ndim > 1"),
        "e": ({"present_if": "soc < Ascend950"}, "None on Ascend950"),
    }
    outputs = {"y": {"like": "x"}} | {name: {"like": "x"} | keys for name, (keys, _) in conditions.items()}
    write_op(workspace, "f", let={"is_edge": "soc in Ascend310B"}, outputs=outputs, op_api="hand_written")
    for text in views(workspace, "f"):
        for name, (_, said) in conditions.items():
            assert f"{name} x.shape x.dtype {said}" in text
        assert "soc not in" not in text


def test_backticks_become_code(workspace):
    quoted = "Mind `x` here."
    keys = {
        "doc": quoted,
        "inputs": {"x": {"doc": quoted}},
        "outputs": {"y": {"like": "x", "doc": quoted}},
        "checks": [{"require": "x.ndim > 0", "message": quoted}],
        "differences": [{"what": "output y dtype", "reason": quoted}],
        "waive": {"soc-order": quoted},
    }
    write_op(workspace, "f", **keys)
    for text in views(workspace, "f"):
        assert text.count("Mind x here.") == 6 and "`" not in text
    assert quoted in workspace.generated()["docs/README.md"].decode()
    assert "Mind <code>x</code> here." in (workspace.root / "site/index.html").read_text()
    assert "`" not in workspace.run("show")


def test_an_aten_op_has_pytorchs_gradient(workspace):
    write_op(
        workspace, "neg", aten=True, inputs={"self": "Tensor"}, outputs={"y": {"like": "self"}}, op_api="hand_written"
    )
    for text in views(workspace, "neg"):
        assert "self as PyTorch defines it for aten::neg" in text and "no gradient" not in text


def test_a_backward_and_its_forward_name_each_other(workspace):
    write_op(workspace, "f", backward={"x": "ops.df(grad_y)"})
    write_op(workspace, "df")
    write_op(workspace, "g", op_api={"steps": "y = ops.f(x)"})
    write_op(workspace, "g_backward")
    expected = {"f": "Backward df Called by g", "df": "Forward f", "g_backward": "Forward, by its name g"}
    for op, links in expected.items():
        assert all(links in text for text in views(workspace, op))


def test_an_edit_to_one_spec_changes_the_links_on_anothers_page(workspace):
    def page():
        workspace.run("generate")
        made = workspace.generated()
        shutil.rmtree(workspace.root / "generated")
        workspace.run("generate")
        assert workspace.generated() == made
        return made["docs/df.md"].decode()

    write_op(workspace, "f")
    write_op(workspace, "df")
    assert "Related ops" not in page()
    write_op(workspace, "f", backward={"x": "ops.df(grad_y)"})
    assert "| Forward | [f](f.md) |" in page()
    write_op(workspace, "df_grad")
    assert "[df_grad](df_grad.md)" in page()
    (workspace.root / "specs/f.yaml").unlink()
    assert "Forward" not in page()
