"""Lists, numbers, strides, options, reads and random draws: a right op of each kind passes, and a wrong one fails.

Each case is an op in one project, so one build serves them all.
"""

import pytest

from opspec.driver import testing
from opspec.project import Project
from opspec.target.socs import Soc
from opspec.testing.harness.results import Tier
from opspec.testing.runner.job import Place

X = "x: {shape: [N], dtype: [float32]}"


def steps(text):
    return "op_api:\n  steps: |\n" + "".join(f"    {line}\n" for line in text.split("\n"))


def scale_each(factors="fs", gradient="grad_ys[i] * factors[i]"):
    return f"""
inputs:
  xs: {{type: "Tensor[]", dtype: [float32]}}
  factors: {{type: "Scalar[]", length: len(xs)}}
where: [len(xs) > 0]
outputs: {{ys: {{like: xs}}}}
reference: ys = [x * factor for x, factor in zip(xs, factors)]
oracle: ys = torch._foreach_mul(xs, factors)
backward: {{xs: "[{gradient} for i in range(len(xs))]"}}
""" + steps(f"for some, fs, results in chunks(12, xs, factors, ys):\n    aclnnScaleEach(some, {factors}, results)")


def twice(factor="2.0", inputs=X, output="{like: x}", more=""):
    return f"""
inputs: {{{inputs}}}
outputs: {{y: {output}}}
reference: y = 2 * x
oracle: y = x + x
{more}
""" + steps(f"aclnnMuls(x, {factor}, y)")


def noise(draw="philox(generator, 4)", passed="seed, offset", more=""):
    return f"""
inputs: {{{X}, generator: 'Generator? = None'}}
outputs: {{y: {{like: x}}, used_seed: int}}
reference: y, used_seed = torch.rand(x.shape, generator=generator), 0
{more}
""" + steps(f"seed, offset = {draw}\naclnnNoise({passed}, y)\nused_seed = seed")


def positions(bound="N", source="x"):
    return f"""
inputs: {{{X}}}
value_sizes: {{count: {bound}}}
outputs: {{y: {{shape: "[count, 1]", dtype: int64}}}}
reference: y = x.nonzero()
oracle: y = torch.arange(len(x))[x != 0]
""" + steps(f"aclnnNonzero({source}, y)")


def summed(count="len(terms)"):
    return f"""
inputs: {{{X}, terms: {{type: 'Tensor[]? = None', shape: [N], dtype: float32}}}}
outputs: {{y: {{like: x}}, count: int, rank: {{type: int, value: x.ndim}}}}
reference: y, count = x + sum(terms or []), len(terms or [])
oracle: y, count = torch.stack([x, *(terms or [])]).sum(0), 0 if terms is None else len(terms)
""" + steps(
        f"y.copy_(x)\ncount = 0\nif terms is not None:\n    count = {count}\n"
        "    for term in terms:\n        y.copy_(y + term)"
    )


def by_value(limit=2, on_host="false"):
    return f"""
inputs: {{{X}, mode: {{shape: [1], dtype: int64, min: 0, max: 5, on_host: {on_host}}}}}
outputs: {{y: {{like: x}}}}
reference: y = -x if mode.item() > 2 else 2 * x
oracle: y = x * torch.where(mode > 2, -1, 2)
""" + steps(f"if mode.read_ints()[0] > {limit}:\n    aclnnNeg(x, y)\nelse:\n    aclnnMuls(x, 2.0, y)")


ANY_RANK = "x: {dtype: [float32]}"
RIGHT = {
    "chunked": scale_each() + "inplace: {}\n",
    "keeps_layout": twice(inputs=ANY_RANK, output="{like: x, strides: x}"),
    "seeded": noise(),
    "counted": positions(),
    "with_numbers": summed(),
    "reads_device": by_value(),
    "reads_host": by_value(on_host="true"),
    "cast": twice(inputs="x: {shape: [N], dtype: [float32, float16, bfloat16]}", more="autocast: lower_precision"),
    "with_workspace": twice(inputs=f"{X}, scratch: {{type: 'Tensor(a!)? = None', shape: [8], dtype: uint8}}").replace(
        ", y)", ", y, workspace=scratch)"
    ),
    "with_number": "inputs: {x: {dtype: [float32, int32]}, other: {like: x, takes_number: true}}\n"
    "outputs: {y: {shape: x.shape, dtype: 'result_type(x, other)'}}\nreference: y = x * other\n"
    + steps("y.copy_(aten.mul.Tensor(x, other))"),
    "from_nothing": "inputs: {n: {type: SymInt, min: 0}}\noutputs: {y: {shape: '[n]', dtype: float32}}\n"
    "reference: y = torch.zeros(n)\n" + steps("y.zero_()"),
    "stops_early": f"inputs: {{{X}}}\noutputs: {{y: {{like: x}}}}\nreference: y = 2 * x\n"
    + steps("aclnnMuls(x, 2.0, y)\nif aten.count_nonzero(y).read_ints()[0] > N:\n    aclnnNeg(x, y)"),
}
WRONG = {
    "second_chunk": ("values", scale_each(factors="factors[:len(fs)]")),
    "list_gradient": ("gradient", scale_each(gradient="grad_ys[i] * factors[0]")),
    "at_an_offset": ("values", twice("3.0 if x.is_contiguous() and x.storage_offset > 0 else 2.0")),
    "channels_last": ("values", twice("3.0 if x.memory_format == channels_last else 2.0", ANY_RANK)),
    "under_an_option": ("values", twice("3.0 if options.deterministic and not options.matmul_hf32 else 2.0")),
    "while_capturing": ("values", twice("3.0 if options.capturing else 2.0")),
    "fixed_offset": ("random", noise(passed="seed, offset * 0")),
    "fixed_seed": ("random", noise(passed="1, offset")),
    "other_generator": ("random", noise(draw="philox(None, 4)")),
    "other_count": ("values", positions(source="x * x + 1")),
    "low_bound": ("reference", positions(bound="N // 2")),
    "other_number": ("reference", summed(count="min(len(terms), 2)")),
    "other_limit": ("values", by_value(limit=3)),
    "never_cast": ("autocast", twice(more="autocast: lower_precision")),
}


@pytest.fixture(scope="module")
def project(needs_device, make_project):
    root = make_project("forms")
    for name, text in (RIGHT | {name: text for name, (_, text) in WRONG.items()}).items():
        (root / f"specs/{name}.yaml").write_text(f"op: {name}\n{text}")
    return Project.open(root)


@pytest.fixture(scope="module")
def report(project):
    return testing.test(
        project,
        [*RIGHT, *WRONG],
        [Tier.CPU, Tier.DEVICE],
        [Soc.Ascend910B1],
        place=Place.SIM,
        sanitize=False,
        verbose=True,
    )


def findings(report, op):
    return [each for each in report.findings if each.message.startswith((f"{op}:", f"{op}_:"))]


def rows(report, op):
    """Those of the CPU tier, the device tier and the list of ops."""
    return [" ".join(line.split()) for line in report.lines if line.startswith(f"  {op} ")]


@pytest.mark.parametrize("op", WRONG)
def test_a_wrong_op_fails(report, op):
    assert WRONG[op][0] in {each.rule for each in findings(report, op) if each.is_error}, findings(report, op)


@pytest.mark.parametrize("op", RIGHT)
def test_a_right_op_raises_no_alarm(report, op):
    assert findings(report, op) == []


@pytest.mark.parametrize(
    ("op", "shown"),
    [
        ("at_an_offset", "call: x=offset(float32["),
        ("channels_last", "channels_last(float32["),
        ("under_an_option", "on: Ascend910B1, deterministic on"),
        ("second_chunk", "differ in ys[12]"),
        ("other_limit", "mode=values(int64[1], [3])"),
        ("fixed_offset", "a second call gives the same result"),
        ("fixed_seed", "another seed gives the same result"),
    ],
)
def test_a_finding_shows_what_matters_in_the_call(report, op, shown):
    assert any(shown in each.message for each in findings(report, op)), findings(report, op)


@pytest.mark.parametrize(
    ("op", "caveat"),
    [
        ("seeded", "random values checked against their seed only"),
        ("stops_early", "some launches are not predicted"),
        ("reads_device", "it waits for the device"),
        ("cast", "with autocast"),
    ],
)
def test_the_table_says_what_was_judged(report, op, caveat):
    assert caveat in rows(report, op)[1]


def test_known_values_let_a_plan_go_past_a_read(report):
    assert "not predicted" not in rows(report, "reads_device")[1]


def test_an_op_whose_values_are_all_random_has_none_compared(report):
    assert rows(report, "seeded")[1].startswith("seeded A2 0 ")


def test_verify_tries_long_lists_and_compares_generators(project):
    report = testing.verify(project, ["_foreach_exp", "normal_"], [Soc.Ascend910B1])
    messages = [each.message for each in report.findings]
    assert any(
        message.startswith("_foreach_exp: `missing aclnnForeachExp`") and message.count("float32") > 24
        for message in messages
    ), messages
    assert any(message.startswith("normal_: `generator state`") for message in messages), messages
