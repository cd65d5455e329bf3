"""The tables of dtypes, formats and SoCs agree with torch and with the headers in torch_npu's wheel."""

import itertools
import re

import pytest
import torch

from opspec.host import vendor
from opspec.target.dtypes import ACL_DTYPES, DTYPES, Category, can_cast, find_code, promote, storage_dtype
from opspec.target.formats import ACL_FORMATS
from opspec.target.socs import FAMILY_OF, Soc, has_aclop, soc_of_device

ORDINARY = [name for name, dtype in DTYPES.items() if dtype.category != Category.QUANTIZED and dtype.acl != "undefined"]


@pytest.fixture
def include(needs_device):
    return vendor.locate() / "torch_npu" / "include"


def enum_members(header, name):
    """The members of a C `typedef enum` that gives each its number."""
    body = re.search(rf"typedef enum\s*\{{([^{{}}]*)\}}\s*{name};", header.read_text(errors="replace"))[1]
    return {member: int(number) for member, number in re.findall(r"(\w+) = (-?\d+)", body)}


def test_acl_dtypes_are_those_of_the_header(include):
    declared = enum_members(include / "third_party/acl/inc/acl/acl_base_rt.h", "aclDataType")
    ours = {dtype.constant: dtype.code for dtype in ACL_DTYPES.values()}
    assert ours == {constant: declared.get(constant) for constant in ours}


def test_acl_formats_are_those_of_the_header(include):
    declared = enum_members(include / "third_party/acl/inc/acl/acl_base_rt.h", "aclFormat")
    ours = {each.constant: each.code for each in ACL_FORMATS}
    assert ours == {constant: declared.get(constant) for constant in ours}


def test_aten_names_and_codes_are_those_of_torchs_header():
    header = (vendor.torch_folder() / "include/torch/headeronly/core/ScalarType.h").read_text()
    declared = {name: int(code) for name, code in re.findall(r"_\([\w:<>, ]+, (\w+)\) /\* (\d+) \*/", header)}
    ours = {dtype.aten: dtype.torch_code for dtype in DTYPES.values()}
    assert ours == {name: declared.get(name) for name in ours}


@pytest.mark.parametrize("name", DTYPES)
def test_a_dtype_is_as_torch_has_it(name):
    ours, theirs = DTYPES[name], getattr(torch, name)
    assert ours.itemsize == theirs.itemsize
    assert (ours.category == Category.FLOATING) == theirs.is_floating_point
    assert (ours.category == Category.COMPLEX) == theirs.is_complex
    assert ours.acl in ACL_DTYPES


def test_promotion_and_casting_are_torchs():
    for a, b in itertools.product(ORDINARY, repeat=2):
        pair = getattr(torch, a), getattr(torch, b)
        assert can_cast(a, b) == torch.can_cast(*pair), (a, b)
        try:
            expected = torch.promote_types(*pair)
        except RuntimeError:
            with pytest.raises(ValueError, match="no dtype holds both"):
                promote(a, b)
        else:
            assert getattr(torch, promote(a, b)) == expected, (a, b)


def test_a_dtype_comes_back_from_canns_name_for_it():
    assert [storage_dtype(DTYPES[name].acl) for name in ORDINARY] == ORDINARY
    assert storage_dtype("float8_e8m0") == "float8_e8m0fnu"
    assert storage_dtype("int4") == storage_dtype("undefined") == "uint8"
    assert find_code("torch_npu.float8_e8m0") == 293


def test_only_the_950_lacks_aclop():
    assert {FAMILY_OF[soc] for soc in Soc if not has_aclop(soc)} == {"Ascend950"}


@pytest.mark.parametrize(
    ("name", "soc"),
    [("Ascend950PR_9599", Soc.Ascend950), ("Ascend910B4-1", Soc.Ascend910B4_1), ("Ascend310P3", Soc.Ascend310P3)],
)
def test_a_devices_name_gives_its_soc(name, soc):
    assert soc_of_device(name) is soc
