"""What `show` prints of the route table, beside what it prints for one call."""

import textwrap

import pytest

from opspec.analysis import exploration

HEAD = "op: f\ninputs: {x: Tensor, n: int = 1}\noutputs: {y: {like: x}}\n"
PLAIN = "op_api: {internal_formats: true, steps: 'aclnnF(x, n, y)'}\n"
CALL = ("show", "f", "--call", "x=f32[2]")


def shown(workspace, *args):
    return [" ".join(line.split()) for line in workspace.run("show", *args).splitlines()]


def with_steps(lines):
    return HEAD + "op_api:\n  internal_formats: true\n  steps: |\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


@pytest.mark.parametrize(
    "body",
    [
        "ok = soc in A2\nreturn ok",
        "if soc not in A2:\n    return False\nreturn n > 0",
        "ok = soc in A2\nfor i in range(n):\n    ok = ok and i < 9\nreturn ok",
        "width = 64 if soc in A2 else 32\nreturn any(width == each for each in [64, 128])",
        "require(soc in A2, 'only on A2')\nreturn n > 0",
        "return 1 // (1 if soc in A2 else 0) == 1",
    ],
)
def test_a_check_is_followed_into_a_function(workspace, body):
    function = "def fits(n: int) -> bool:\n" + textwrap.indent(body, "    ")
    workspace.write("specs/library.yaml", "functions: |\n" + textwrap.indent(function, "  "))
    workspace.write("specs/f.yaml", f"{HEAD}{PLAIN}checks:\n  - require: fits(n)\n")
    assert "f never never aclnn? never never never" in shown(workspace)
    workspace.run(*CALL, "--soc", "A2")
    workspace.run(*CALL, "--soc", "A3", status=1)


def test_an_op_that_current_torch_lacks_has_no_usual_route(workspace):
    workspace.write("specs/f.yaml", f"{HEAD}{PLAIN}versions: [2.1, 2.6]\n")
    assert "f" + " gated" * 6 in shown(workspace)
    rows = shown(workspace, "f")
    assert "Every SoC torch is newer than 2.6 error the op does not exist there" in rows
    assert any("always aclnn aclnnF" in row for row in rows)
    assert "does not exist in torch" in workspace.run(*CALL, status=1)


def test_a_backend_shows_what_it_requires(workspace):
    fallback = "op_api: {steps: 'aclnnF(x, n, y)', fallback: {to: acl_op, also_when: soc in Ascend310P}}\n"
    acl_op = "acl_op:\n  steps: |\n    require(n == 1 or soc in A2, 'no')\n    aclop.F(x, out=y)\n"
    workspace.write("specs/f.yaml", HEAD + fallback + acl_op)
    rows = shown(workspace, "f", "--soc", "310P")
    first = rows.index("Ascend310P3 always aclop error if n != 1: a step refuses the call")
    assert rows[first + 1] == "F (not known to run here)"
    assert not any("refuses" in row for row in shown(workspace, "f", "--soc", "A2"))
    workspace.run("show", "f", "--call", "x=f32[2], n=2", "--soc", "310P", status=1)


def test_a_check_of_a_setting_is_shown(workspace):
    workspace.write("specs/f.yaml", f"{HEAD}{PLAIN}checks:\n  - require: cann >= '9.1.0'\n")
    assert "f" + " gated" * 6 in shown(workspace)
    assert any(row.endswith('cann < "9.1.0" error the spec refuses it') for row in shown(workspace, "f"))


def test_hand_written_aclop_has_no_route_on_the_950(workspace):
    workspace.write("specs/f.yaml", f"{HEAD}acl_op: hand_written\n")
    assert "f aclop? aclop? aclop? aclop? aclop? never" in shown(workspace)
    assert "no aclop" in workspace.run(*CALL, "--soc", "950", status=1)


def test_a_launch_that_needs_two_answers_together_is_found(workspace):
    lines = ["a = 0", "b = 0", "if n > 0:", "    a = 1", "if x.ndim > 1:", "    b = 1"]
    workspace.write("specs/f.yaml", with_steps([*lines, "if a > b:", "    aclnnRare(x, y)", "aclnnF(x, y)"]))
    assert any("aclnnRare if a > b (" in row for row in shown(workspace, "f"))


def test_a_billion_nested_calls_are_not_all_followed(workspace):
    functions = ["def f0(k: int, n: int) -> bool:\n    return soc in A2 or n > k"]
    for level in range(1, 30):
        call = f"f{level - 1}(2 * k, n) and f{level - 1}(2 * k + 1, n)"
        functions.append(f"def f{level}(k: int, n: int) -> bool:\n    return {call}")
    workspace.write("specs/library.yaml", "functions: |\n" + textwrap.indent("\n".join(functions), "  "))
    workspace.write("specs/f.yaml", with_steps(["require(f29(1, n), 'no')", "aclnnF(x, n, y)"]))
    assert "f" + " aclnn?" * 6 in shown(workspace)


def test_many_branches_take_few_runs(workspace, monkeypatch):
    branches = [f"if n == {number}:\n    k = {number}\n    aclnnF(x, k, y)" for number in range(300)]
    workspace.write("specs/f.yaml", with_steps(["k = 0", *branches, "aclnnF(x, k, y)"]))
    walks = []
    monkeypatch.setattr(exploration, "Walk", lambda *args, make=exploration.Walk: walks.append(args) or make(*args))
    assert "f" + " aclnn?" * 6 in shown(workspace)
    assert 0 < len(walks) < 100
