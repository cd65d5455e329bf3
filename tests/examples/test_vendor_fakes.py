import json

import pytest


@pytest.fixture(scope="module")
def report(run, needs_device):
    return json.loads(run("tests/examples/programs/vendor_fakes.py", sim=[]))


@pytest.mark.parametrize("tracing", ["fake", "meta"])
@pytest.mark.parametrize("op", ["npu_deep_norm_backward", "npu_add_layer_norm"])
def test_the_vendors_wrong_meta_is_mended(report, op, tracing):
    assert op in report["registered"]
    assert report["before"][tracing][op] != report["real"][op]
    assert report["after"][tracing][op] == report["real"][op]


def test_real_calls_are_left_alone(report):
    assert report["real after"] == report["real"]
