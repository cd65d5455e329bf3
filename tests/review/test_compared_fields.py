"""A field that is added to the model is not forgotten by `diff`."""

import dataclasses
import re
from pathlib import Path

import pytest

from opspec.lang import ir
from opspec.review import diff
from opspec.spec.model.backend import Backend, Fallback
from opspec.spec.model.checks import Check
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import Domain, Each, Input, Output

SOURCE = "".join(path.read_text() for path in Path(diff.__file__).parent.glob("*.py"))
NOT_IN_THE_CONTRACT = {"doc", "samples", "dimensions", "prepare", "canonical", "waivers", "comments"}
# `diff` sees these in what is made of them: the domain, the checks, the lowered statements and the route table.
COMPARED_BY_EFFECT = {
    *("stated_domain", "like", "pattern", "unsupported", "variant", "callees"),
    *("op_api", "acl_op", "formats", "internal_formats", "lists_kernels", "has_default_message"),
    *("origin", "in_place", "respelled"),
}


PARTS = [Op, Overload, Form, Backend, Fallback, Input, Domain, Output, Each, Check]


@pytest.mark.parametrize("part", [*PARTS, ir.Launch, ir.External])
def test_diff_reads_every_field(part):
    names = {field.name for field in dataclasses.fields(part)} - NOT_IN_THE_CONTRACT - COMPARED_BY_EFFECT
    assert [name for name in sorted(names) if not re.search(rf"\.{name}\b", SOURCE)] == []
