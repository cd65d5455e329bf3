import re

import pytest

from opspec.errors import UserError
from opspec.host import vendor
from opspec.kernel_table import lookup, samples
from opspec.kernel_table.lines import line_of
from opspec.kernel_table.lookup import KernelTable, TableFile, shipped_table
from opspec.kernel_table.slots import with_slot_names
from opspec.runtime.contracts.call_syntax import WrittenCall
from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role, is_aclnn

SCALE = (
    "aclnnScale | x, int[] dims?, float by, inout Tensor[] sums, out out? | Ascend310P A2 Ascend950? "
    "| x out: float16 bfloat16, Ascend310P lack bfloat16; sums: unknown, A2 lack int4 "
    "| prototype: header; socs: page def"
)


def table(*texts):
    return KernelTable([TableFile(f"t{index}.kernels", text) for index, text in enumerate(texts)])


def test_a_line_reads_and_prints_back():
    facts = table(f"# a comment\n\n{SCALE}").find("aclnnScale")
    assert facts.params == (
        Param("x"),
        Param("dims", "int[]", optional=True),
        Param("by", "float"),
        Param("sums", "Tensor[]", Role.INOUT),
        Param("out", role=Role.OUT, optional=True),
    )
    assert (facts.socs, facts.unknown_socs) == (("Ascend310P", "A2", "Ascend950"), ("Ascend950",))
    assert line_of(facts) == SCALE


@pytest.mark.parametrize(
    ("family", "dtypes", "refusal"),
    [
        ("A2", {"x": "bfloat16", "sums": "float64"}, None),
        ("A3", {}, "aclnnScale does not run on A3"),
        ("Ascend310P", {"out": "bfloat16"}, "aclnnScale does not take bfloat16 for out on Ascend310P"),
        ("Ascend310P", {"x": "int8"}, "aclnnScale does not take int8 for x, only float16"),
        ("A2", {"sums": "int4"}, "aclnnScale does not take int4 for sums on A2"),
        ("Ascend950", {"x": "hifloat8"}, None),
    ],
)
def test_what_a_kernel_refuses(family, dtypes, refusal):
    assert table(SCALE).find("aclnnScale").refusal(family, dtypes) == refusal


def test_the_first_file_wins_and_other_lines_are_not_parsed():
    found = table("aclnnScale | y | unknown | unknown |\naclnnBroken | ?", SCALE)
    assert found.find("aclnnScale").params == (Param("y"),)
    assert found.find("aclnnScal") is None
    assert found.names() == ["aclnnBroken", "aclnnScale"]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("float by", "half by", "`half by` is not a parameter"),
        ("float by", "float x", "two parameters have one name"),
        ("A2 Ascend950?", "A9", "`A9` is no family"),
        ("float16 bfloat16,", "fp17,", "`fp17` is no dtype"),
        ("x out:", "y:", "`y` is no parameter"),
        (" | prototype", "; prototype", "it has 4 columns"),
        ("aclnnScale |", "Scale |", "neither a comment nor a kernel's name"),
        ("aclnnScale |", "aclnnScale | x\naclnnScale |", "has an earlier line too"),
    ],
)
def test_a_bad_line_is_named(old, new, problem):
    with pytest.raises(UserError, match=rf"t0.kernels:[23]: .*{re.escape(problem)}"):
        table("# sources\n" + SCALE.replace(old, new)).find("aclnnScale")


def test_the_variable_puts_a_table_on_top(tmp_path, monkeypatch):
    path = tmp_path / "mine.kernels"
    path.write_bytes(b"\xef\xbb\xbfaclnnAbs | x, out y | A3 | unknown |\r\n")
    monkeypatch.setenv(lookup.VARIABLE, str(path))
    found = lookup.default_table.__wrapped__()
    assert found.find("aclnnAbs").socs == ("A3",)
    assert found.find("aclnnAdd") == shipped_table().find("aclnnAdd")


def test_every_shipped_line_is_sound():
    lines = {line for file in shipped_table().sources for line in file.text.splitlines()}
    for name in shipped_table().names():
        assert line_of(shipped_table().find(name)) in lines


def test_every_kernel_of_the_wheel_is_shipped(needs_device):
    binary = (vendor.locate() / "torch_npu" / "lib" / "libtorch_npu.so").read_bytes()
    named = {name.decode() for name in re.findall(rb"(aclnn\w+)GetWorkspaceSize\0", binary)}
    assert len(named) > 900
    assert named - set(shipped_table().names()) == set()


@pytest.mark.parametrize("name", ["aclnnAdd", "aclnnRelu", "aclnnGelu", "aclnnMatmul", "aclnnCast", "aclnnSoftmax"])
def test_everyday_kernels_refuse_bfloat16_only_on_old_chips(name):
    facts = shipped_table().find(name)
    first = facts.params[0].name
    assert facts.refusal("Ascend310P", {first: "float16"}) is None
    assert facts.refusal("A2", {first: "bfloat16"}) is None
    assert "does not take bfloat16" in facts.refusal("Ascend310P", {first: "bfloat16"})


def test_each_sample_launch_is_a_call_with_its_kernels_names():
    lines = [line for line in samples.FILE.read_text().splitlines() if not line.startswith("#")]
    kernels = {line.partition(" | ")[0] for line in lines}
    assert len(kernels) > 1000
    for kernel in filter(is_aclnn, kernels):
        facts = lookup.find(kernel)
        for text in samples.sample_launches(kernel):
            names = {keyword.arg for keyword in WrittenCall(text).keywords}
            assert names <= {param.name for param in with_slot_names(facts).params}, kernel
