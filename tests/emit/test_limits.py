"""No rule takes unbounded memory or time: past a limit there is an error that names the op."""

import pytest

from opspec.runtime.contracts import budget as _budget

CALL = ("show", "grow", "--call", "x=f32[2], n=3")


def write(workspace, require="n > 0", lets="", functions="", steps="y.zero_()"):
    workspace.write(
        "specs/grow.yaml",
        f"op: grow\ninputs: {{x: Tensor, n: int}}\noutputs: {{y: {{like: x}}}}\nchecks: [{{require: '{require}'}}]\n"
        f"{lets}op_api:\n  steps: |\n" + "".join(f"    {line}\n" for line in steps.split("\n")),
    )
    if functions:
        workspace.write("specs/library.yaml", "functions: |\n" + "".join(f"  {x}\n" for x in functions.split("\n")))


def chain(first, step):
    return f"let:\n  a0: {first}\n" + "".join(f"  a{i + 1}: '{step.replace('#', f'a{i}')}'\n" for i in range(40))


def looping(body):
    head = "def f(n: int) -> int:\n    xs = [n]\n    for _ in range(60000):\n"
    return {"require": "f(n) > 0", "functions": f"{head}        {body}\n    return len(xs)"}


CALLS = "def f0(n: int) -> int:\n    return n\n" + "\n".join(
    f"def f{i + 1}(n: int) -> int:\n    return max(f{i}(n), f{i}(n))" for i in range(40)
)
NESTED = "all(all(all(i + j + k >= 0 for k in range(9999)) for j in range(9999)) for i in range(9999))"
TOO_MUCH = {
    "plus": ({"require": "len(a40) > 0", "lets": chain("x.shape", "# + #")}, "more than 65536 items"),
    "unpacking": ({"require": "len(a40) > 0", "lets": chain("x.shape", "[*#, *#]")}, "more than 65536 items"),
    "tensors": ({"require": "len(a40) > 0", "lets": chain("'[x]'", "# + #")}, "more than 65536 items"),
    "append": (looping("xs.append(n); xs.append(n)"), "more than 65536 items"),
    "chunk": ({"require": "len(x.narrow(0, 0, 0).chunk(9999999999, 0)) > 0"}, "more than 65536 items"),
    "range": ({"require": "len(range(-9223372036854775807, 9223372036854775807)) > 0"}, "more than 65536 items"),
    "squares": ({"require": "a40 > 0", "lets": chain("n", "# * #")}, "64 bits"),
    "sums": (looping("xs[0] += xs[0]"), "64 bits"),
    "product": ({"require": "prod([9223372036854775807] * 65536) > 0"}, "64 bits"),
    "float": ({"require": "ceil(1e300 * n) > 0"}, "64 bits"),
    "loops": ({"require": NESTED}, "262144 steps"),
    "calls": ({"require": "f40(n) > 0", "functions": CALLS}, "262144 steps"),
    "copies": (looping("xs = range(60000)"), "262144 steps"),
    "slices": (
        {
            "require": "len([" + ", ".join(f"a{i}[0]" for i in range(400)) + "]) > 0",
            "lets": "let:\n  items: range(65536)\n" + "".join(f"  a{i}: items[1:]\n" for i in range(400)),
        },
        "262144 steps",
    ),
    "axes": ({"steps": "z = x.view([1] * 60000 + [2])\ny = cat([z.clone() for _ in range(60000)], 0)"}, "262144 steps"),
    "searches": (looping("xs = xs if len(xs) > 1 and -1 not in xs else range(60000)"), "seconds"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_rule_past_a_limit_is_refused(workspace, monkeypatch, name):
    monkeypatch.setattr(_budget, "MAX_SECONDS", 0.2 if name == "searches" else 60)
    parts, words = TOO_MUCH[name]
    write(workspace, **parts)
    last = workspace.run(*CALL, status=1).splitlines()[-1]
    assert "grow: " in last
    assert words in last


def test_a_list_at_the_limit_is_built(workspace):
    write(workspace, **looping("xs.append(n)") | {"require": "f(n) == 60001"})
    assert "y = float32[2]" in workspace.run(*CALL)


def test_ops_that_each_call_the_next_twice_are_stopped(workspace):
    for number in range(30):
        steps = f"a = ops.o{number + 1}(x)\n    y = ops.o{number + 1}(a)" if number < 29 else "y.zero_()"
        outputs = "outputs: {y: {like: x}}"
        workspace.write(
            f"specs/o{number}.yaml",
            f"op: o{number}\ninputs: {{x: Tensor}}\n{outputs}\nop_api:\n  steps: |\n    {steps}\n",
        )
    assert "o0: the rules take more than the limit" in workspace.run("show", "o0", "--call", "x=f32[2]", status=1)


def test_labels_and_messages_stay_short(workspace):
    write(workspace, steps="z = x\nfor _ in range(60):\n    z = z + z\naclnnAbs(z, y)")
    assert 1000 < len(workspace.run(*CALL)) < 2000
    write(workspace, steps='require(n < 0, f"{range(60000)}")\ny.zero_()')
    assert "62, 63] and 59936 more" in workspace.run(*CALL, status=1)


@pytest.mark.parametrize("name", ["plus", "loops", "calls"])
def test_diff_ends_on_a_rule_past_a_limit(workspace, new_workspace, name):
    old = new_workspace("old")
    write(old, functions=TOO_MUCH[name][0].get("functions", ""))
    write(workspace, **TOO_MUCH[name][0])
    assert "check" in workspace.run("diff", str(old.root), status=1)


def test_a_rule_may_hold_thousands_of_constants(workspace):
    write(workspace, require=f"n in {list(range(8000))} and len({[*range(8000), 0.5]}) > 0")
    assert "0 errors" in workspace.run("check")
