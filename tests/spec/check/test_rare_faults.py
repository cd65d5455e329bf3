"""A wrong use of each rarer form gives one finding, under its rule, at the text that causes it."""

import textwrap

import pytest

from opspec.diagnostics import Source
from opspec.spec.check.project import check_sources

LIBRARY = """\
kernels:
  aclnnOwn: {params: "x, out y"}
functions: |
  LIMIT = 4

  def copied(x: Tensor) -> Tensor:
      y = x.new_empty(x.shape, x.dtype)
      aclnnOwn(x, y)
      return y

  def ends(x: Tensor) -> tuple[int, int]:
      return x.shape[0], x.shape[-1]

  @external("team::rate", header="rate.h")
  def rate(n: int) -> float:
      return 1.0
"""
OTHER = "op: other\ninputs: {x: Tensor}\noutputs: {y: {like: x}}\nop_api: {steps: 'aclnnOwn(x, y)'}\n"
LAUNCH = "aclnnOwn(x, y)"


def op(more_input="", output="{like: x}", keys="", steps=LAUNCH, name="f"):
    inputs = f"  x: Tensor\n  xs: Tensor[]\n  n: int\n  s: str\n  maybe: Tensor?\n  {more_input}"
    return f"op: {name}\ninputs:\n{inputs}\noutputs:\n  y: {output}\n{keys}\nop_api:\n  steps: |\n{indented(steps)}\n"


def indented(code):
    return textwrap.indent(code, "    ")


def step(code):
    return op(steps=f"{code}\n{LAUNCH}")


def rule(code):
    return op(keys=f"where: |\n  {code}")


def functions(code):
    return f"functions: |\n{indented(code)}\n"


def external(arguments):
    return functions(f"@{arguments}\ndef g() -> int:\n    return 1")


SIZED = "value_sizes: {count: n}"
FROM_STEPS = "y = copied(x)"
NEG = "op: %s\naten: true\ninputs: {self: Tensor%s}\noutputs: {y: {like: self}}\nop_api: {steps: §return aten}"

# The rule; the file, with `§` where the finding must point; and words of the finding.
FAULTS = {
    "generator required": ("bad-type", op("g: §Generator"), "write `Generator?`"),
    "list of strings": ("bad-type", op("names: §str[]"), "not supported"),
    "optional items of ints": ("bad-type", op("ns: §int?[]"), "`Tensor?[]`"),
    "memory format's default": ("bad-default", op("m: MemoryFormat = §channels_last"), "value_or"),
    "layout's default": ("bad-default", op("m: Layout = §sparse_coo"), "value_or"),
    "dtype's number": ("bad-default", op("d: ScalarType = §99"), "no dtype has the number"),
    "length of a tensor": ("unknown-key", op("t: {§length: 2}"), "has no `length`"),
    "length's type": ("type", op("ts: {type: 'Tensor[]', length: §xs}"), "expected int"),
    "each_like a tensor": ("type", op("ts: {type: 'Tensor[]', each_like: §x}"), "list[Tensor]"),
    "number for a written tensor": ("unknown-key", op("t: {type: Tensor(a!), §takes_number: true}"), "has no"),
    "int on the host": ("unknown-key", op("k: {type: int, §on_host: true}"), "has no `on_host`"),
    "from as a keyword input": ("bad-name", op(keys="keyword_inputs: {§from: int}"), "Python keyword"),
    "from twice": ("duplicate-key", op("from: int\n  §from_: int"), "an input twice"),
    "dunder that ATen lacks": ("bad-name", op(name="§__call__"), "C++ reserves it"),
    "result's type": ("bad-type", op(output="§str"), "cannot be of type `str`"),
    "shape of a number": ("unknown-key", op(output="{type: int, §shape: [1]}"), "it may have `value`"),
    "number's value": ("type", op(output="{type: int, value: §s}"), "expected int"),
    "optional result": ("missing-key", op(output="{type: 'Tensor?', like: x}").replace("  y:", "  §y:"), "present_if"),
    "out of a number": ("bad-value", op("", "{type: int, value: n}", "§out: out", "copied(x)"), "are tensors"),
    "out of a list": ("bad-value", op(output="{like: xs}", keys="§out: out", steps="y.copy_(xs)"), "Tensor(a!)[]"),
    "alias of itself": ("unknown-name", op(output="{alias: §y}"), "earlier output"),
    "alias of a strided output": ("bad-value", op(output="{like: x, strides: x}\n  z: {alias: §y}"), "twice"),
    "alias of an output, at times": (
        "unknown-key",
        op(output="{like: x}\n  z: {alias: y, §present_if: n > 0}"),
        "alias of an output",
    ),
    "for's syntax": ("syntax", op(output="{for: §xs, like: x}"), "`in`"),
    "for over an int": ("type", op(output="{for: i in §n, like: x}"), "range"),
    "append to a described list": ("bad-call", op(output="{like: xs}", steps="§y.append(x)"), "`for` describes"),
    "strides' type": ("type", op(output="{like: x, strides: §n}"), "this is int"),
    "strides with no shape": ("missing-key", op(output="{strides: §x}", steps=FROM_STEPS), "needs a `shape`"),
    "strides and a format": ("bad-value", op(output="{like: x, strides: x}") + "  formats: §NZ", "a format too"),
    "stride of a list": ("type", rule("§xs.stride(0) == 1"), "cannot take"),
    "bound's type": ("type", op(keys="value_sizes: {count: §x}"), "expected int"),
    "bound of a bound": ("bad-value", op(keys="value_sizes: {count: n, §more: count}"), "another such size"),
    "value size in a dtype": ("bad-value", op("", "{like: x, written_if: §count > 0}", SIZED), "only a shape"),
    "value size through a view": (
        "bad-launch", op("", "{shape: [count], dtype: half}", SIZED, "aclnnOwn(x, §y.view([-1]))"), "passed by name",
    ),
    "resized input": ("bad-launch", op(steps="aclnnOwn(resized(§x), y)"), "a tensor that it writes"),
    "written before assigned": ("unknown-name", op(output="Tensor", steps=f"aclnnOwn(x, §y)\n{FROM_STEPS}"), "assign"),
    "assigned on one path": ("unwritten-output", op(output="Tensor", steps=f"§if n > 0:\n  {FROM_STEPS}"), "assign it"),
    "launching function in a rule": ("bad-call", rule("§copied(x).ndim > 0"), "only steps"),
    "undeclared kernel in a function": (
        "bad-launch", functions("def g(x: Tensor) -> None:\n    §aclnnUnheardOf(x)"), "declare it",
    ),
    "aclnn function in acl_op": ("bad-launch", op(keys="acl_op: {steps: y = §copied(x)}"), "only `op_api`"),
    "tuple named whole": ("type", step("§both = ends(x)"), "unpack it"),
    "tuple's index": ("type", rule("ends(x)[§2] > 0"), "has 2 results"),
    "too many names": ("bad-call", step("§a, b, c = ends(x)"), "tuple[int, int]"),
    "tuple too short": ("type", functions("def g() -> tuple[int, int]:\n    return §1, 2, 3"), "a value for each"),
    "zip as a value": ("syntax", rule("len(§zip(xs, xs)) > 0"), "after the `in`"),
    "zip of a rule": ("type", step("for a, b in zip(xs, §x.shape):\n    pass"), "names of lists"),
    "names for zip": ("syntax", step("for §a in zip(xs, xs):\n    pass"), "gives 2 values"),
    "chunk's size": ("type", step("for a in chunks(§0, xs):\n    pass"), "positive"),
    "list changed in its loop": (
        "bad-name", step("ts = xs\nfor i, t in §enumerate(ts):\n    ts = [t]"), "while it runs over it",
    ),
    "op call in a rule": ("syntax", rule("§ops.other(x).ndim > 0"), "is a step"),
    "op call in a function": (
        "unknown-backend", functions("def g(x: Tensor) -> Tensor:\n    return §ops.other(x)"), "op_api.other",
    ),
    "backend that it lacks": ("unknown-backend", op(steps="y = §acl_op.other(x)"), "no `acl_op` backend"),
    "variant that it lacks": ("unknown-name", op(steps="§ops.other.out(x, y=y)"), "no overload"),
    "ATen's name": ("unknown-name", op(steps="y = §aten.matmull(x, x)"), "did you mean `matmul`"),
    "ATen's overload": ("unknown-name", op(steps="y = §aten.sum.dims(x)"), "no overload `dims`"),
    "ATen's types": ("type", op(steps="y = §aten.mm(x, n)"), "mm(Tensor self, Tensor mat2)"),
    "ATen writes an input": ("bad-launch", step("§aten.add_(x, x)"), "writes to the input `x`"),
    "ATen resizes": ("bad-call", step("§aten.resize_(y, [n])"), "in place"),
    "ATen in a rule": ("syntax", rule("§aten.t(x).ndim > 0"), "is a step"),
    "return aten of a custom op": ("bad-call", op(steps="§return aten"), "`aten: true`"),
    "return aten with other types": ("type", NEG % ("neg", ", n: int"), "not ATen's"),
    "return aten with no kernel": ("bad-call", NEG % ("nonzero", ""), "every device"),
    "return acl_op with none": ("unknown-backend", op(steps="§return acl_op"), "no `acl_op` backend"),
    "mapping alone": ("syntax", step("table = §{1: 2}"), "looking a key up"),
    "mapping's key twice": ("duplicate-key", rule("{1: 2, §1: 3}[n] > 0"), "twice"),
    "mapping's value": ("type", rule("{1: §n}[n] > 0"), "is a constant"),
    "mapping's key": ("type", rule("{1: 2}[§s] > 0"), "expected int"),
    "string's method": ("unknown-name", rule("§s.uper() == s"), "did you mean `.upper()`"),
    "bits of bools": ("syntax", rule("§(n > 0) & (n < 9)"), "write `and`"),
    "bits of a float": ("type", rule("§0.5 << n > 0"), "cannot take float"),
    "read in a rule": ("bad-call", rule("int(§x.read()) > 0"), "only steps"),
    "read in a message": ("bad-call", step('require(n > 0, §f"{int(x.read())}")'), "name the value first"),
    "read of an optional": ("unguarded-optional", step("y.fill_(§maybe.read())"), "may be None"),
    "philox in a rule": ("bad-call", rule("§philox(None, 4)[0] > 0"), "only steps"),
    "philox of a tensor": ("type", step("y.fill_(§philox(x, 4)[0])"), "Generator"),
    "workspace's type": ("type", op(steps="aclnnOwn(x, y, workspace=§n)"), "expected Tensor"),
    "uncached by a rule": ("bad-launch", op(steps="aclnnOwn(x, y, uncached=§n > 0)"), "only be `True`"),
    "wrapped optional": ("unguarded-optional", op(steps="aclnnOwn(wrap(§maybe, int4), y)"), "may be None"),
    "option's name": ("unknown-name", rule("§options.determinstic"), "did you mean `deterministic`"),
    "check's code": ("bad-value", op(keys="checks: [{require: n > 0, code: §TIPE}]"), "did you mean `TYPE`"),
    "require's code": ("bad-value", step('require(n > 0, "no", code=§VALU)'), "did you mean `VALUE`"),
    "constant called": ("bad-call", rule("§LIMIT() > 0"), "is a constant"),
    "constant's type": ("type", functions("SIZES = §[1, 2]"), "a number, a string or a bool"),
    "constant in lower case": ("syntax", functions("§size = 1"), "in capitals"),
    "other decorator": ("syntax", external("§cached"), "the only decorator"),
    "external's header": ("bad-call", external('§external("g")'), "its header"),
    "external's name": ("bad-name", external('external(§"g(); h", header="g.h")'), "C++ function"),
    "external's path": ("bad-value", external('external("g", header=§"../g.h")'), "inside the project"),
    "external's source": ("bad-value", external('external("g", "g.h", [§"g.py"])'), "must end in"),
    "external in a gradient": ("bad-call", op(keys="backward: {x: §grad_y * rate(n)}"), "is external"),
    "list's gradient": ("type", op(keys="backward: {xs: §grad_y}"), "is list[Tensor]"),
    "optional items' gradient": ("bad-value", op("ts: Tensor?[]", keys="backward: {§ts: grad_y}"), "`Tensor?[]`"),
    "autocast's policy": ("bad-value", op(keys="autocast: §float16"), "float32"),
    "autocast of a mutation": ("bad-value", op("t: Tensor(a!)", keys="autocast: §promote"), "a copy of `t`"),
    "symint with none": ("bad-value", op(keys="§symint: true"), "needs an input of type `SymInt`"),
}  # fmt: skip


def findings(text):
    return check_sources(
        [Source("library.yaml", LIBRARY), Source("other.yaml", OTHER), Source("f.yaml", text)]
    ).findings


def test_the_op_that_the_faults_are_put_in_has_none():
    assert findings(op()) == []


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_use_is_reported_once_where_it_stands(name):
    expected_rule, marked, words = FAULTS[name]
    text = marked.replace("§", "")
    [finding] = findings(text)
    assert finding.rule == expected_rule, finding.message
    assert (finding.span.source.path, text[finding.span.start :]) == ("f.yaml", marked.partition("§")[2])
    assert words in f"{finding.message} {finding.help}"
    assert finding.help
