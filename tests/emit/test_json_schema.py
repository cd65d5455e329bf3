import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from opspec.diagnostics import Report, Source
from opspec.emit.json_schema import NAME, schema_file
from opspec.spec.read.document import read_document

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads(schema_file()[NAME])
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
OWN_SPECS = ["tests/samples", "tests/spec/unparse/varied", "tests/emit/calls/forms/specs"]

DOCUMENTS = [
    "op: f\naten: true\nversions: [2.7, newest]\nformat: 1",
    "op: f\naten: Yes\nacl_op: Hand-Written",
    "op: f\ninputs:\n  x:\n  n: int = 1\n  m: {type: int, min: 0, values: {1: 2}, samples: [[1, 2], 3]}",
    "op: f\ninputs:\noverloads: {a: , b: {out: {dtype: any}, inplace: default}}",
    "op: f\nunsupported: [a, {when: b, message: c}]\ntolerance: {rtol: 0, y: {atol: 1}}",
    "op: f\nop_api: {steps: a, fallback: {to: acl_op}, formats: {y: x}}",
    "kernels: {aclnnF: {params: x, socs: [910_93]}}\nfunctions: a",
    "op: f\ninptus: {}",
    "op: f\ninputs: [x]",
    "op: f\ninputs: {x: {shap: a}}",
    "op: f\naten: maybe",
    "op: f\nop_api: {formats: x}",
    "op: f\nop_api:",
    "op: f\nop_api: generated",
    "op: f\nacl_op: {steps: a, fallback: acl_op}",
    "op: f\nchecks: [a]",
    "op: f\noutputs: {y: {absent: zero}}",
    "op: f\noverloads: {a: {aten: true}}",
    "op: f\nkernels: {}",
    "inputs: {x: Tensor}",
    "kernels: {aclnnF: {socs: [A2]}}",
    "- op",
    "op: f\nautocast: half",
    "op: f\nvalue_sizes: [n]",
    "op: f\ninputs: {x: {on_host: perhaps}}",
]


def test_the_schema_is_one_and_takes_every_spec_here():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    paths = [
        *(ROOT / "specs").rglob("*.yaml"),
        *(path for folder in OWN_SPECS for path in (ROOT / folder).glob("*.yaml")),
    ]
    assert len(paths) > 25
    for path in paths:
        assert VALIDATOR.is_valid(yaml.load(path.read_text("utf-8"), yaml.CSafeLoader)), path


@pytest.mark.parametrize(("index", "text"), list(enumerate(DOCUMENTS)))
def test_it_agrees_with_the_reader(index, text):
    report = Report()
    with report:
        read_document(Source("f.yaml", text), report)
    assert VALIDATOR.is_valid(yaml.safe_load(text)) == (not report) == (index < 7)


def test_every_key_has_hover_text():
    for record in SCHEMA["definitions"].values():
        assert [key for key, value in record["properties"].items() if not value.get("description")] == []


def test_a_new_project_points_at_a_schema_that_is_there(workspace):
    workspace.run("init")
    workspace.run("new", "another")
    specs = list((workspace.root / "specs").rglob("*.yaml"))
    assert len(specs) == 3
    for path in specs:
        link = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        assert json.loads((path.parent / link).read_text()) == SCHEMA
    workspace.run("generate")
    workspace.run("generate", "--check")
