"""Run by test_kernel_search.py in a simulated process whose CANN lacks aclnnProbe, in a folder of custom libraries.

A launch keeps the kernel that it first finds, so each test runs in a fork, made before the device starts. All set their
variables after torch_npu has read them.
"""

import ctypes
import os
import shutil
import traceback
from pathlib import Path

import probe_ops
import pytest
import torch

ops = torch.ops.probe_ops
HERE = Path.cwd()
LIBRARY = "op_api/lib/libcust_opapi.so"


def launched():
    x = torch.ones(1).npu()
    ops.probe(x, None, [x], 1, [], None, [True, True], "", None, 0.0, None)
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return getenv(b"RAN").decode()


def is_present():
    x = torch.ones(1).npu()
    assert ops.has_kernel(x, "aclnnProbe") == probe_ops.native.has_kernel("aclnnProbe")
    return ops.has_kernel(x, "aclnnProbe")


def set_custom_path(*vendors):
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = ":".join(name and f"{HERE}/vendors/{name}" for name in vendors)


def set_vendors(config):
    (HERE / "vendors/config.ini").write_bytes(config)
    os.environ["ASCEND_OPP_PATH"] = str(HERE)


def the_custom_path_is_searched_in_order_and_before_the_vendors():
    set_vendors(b"load_priority=first\n")
    set_custom_path("absent", "", "half", "broken", "second", "first", "")
    assert is_present()
    assert launched() == "second"


def the_vendors_are_searched_by_priority():
    set_vendors(b"# load_priority=first\r\nother=1\r\nload_priority=absent, second\r\n")
    assert is_present()
    assert launched() == "second"


def a_launch_keeps_its_kernel():
    set_custom_path("first")
    assert launched() == "first"
    set_custom_path("second")
    assert launched() == "first"


def a_missing_kernel_lists_the_places_and_is_looked_for_again():
    set_vendors(b"load_priority=absent\n")
    set_custom_path("half", "broken")
    assert not is_present()
    with pytest.raises(RuntimeError, match="aclnnProbe or aclnnProbeGetWorkspaceSize not in") as error:
        launched()
    half, broken, absent, cann = (line for line in str(error.value).splitlines() if line.startswith("  "))
    assert half == f"  {HERE}/vendors/half/{LIBRARY}: no aclnnProbeGetWorkspaceSize"
    assert broken.startswith(f"  {HERE}/vendors/broken/{LIBRARY}: cannot be loaded: ")
    assert absent == f"  {HERE}/vendors/absent/{LIBRARY}: No such file or directory"
    assert cann.startswith("  libopapi.so")
    set_custom_path("first")
    assert launched() == "first"


def a_missing_setting_is_named():
    set_vendors(b"")
    with pytest.raises(RuntimeError, match=r"ASCEND_CUSTOM_OPP_PATH: not set\n.*config.ini: no line starts with"):
        launched()


def another_users_library_is_not_loaded():
    shutil.copytree(HERE / "vendors/first", HERE / "vendors/foreign")
    os.chown(HERE / "vendors/foreign" / LIBRARY, 12345, -1)
    set_custom_path("foreign")
    with pytest.raises(RuntimeError, match="skipped, since it belongs to another user"):
        launched()
    assert "foreign" not in Path("/proc/self/maps").read_text()


TESTS = [
    the_custom_path_is_searched_in_order_and_before_the_vendors,
    the_vendors_are_searched_by_priority,
    a_launch_keeps_its_kernel,
    a_missing_kernel_lists_the_places_and_is_looked_for_again,
    a_missing_setting_is_named,
]
if os.getuid() == 0:  # Only root can give a file away.
    TESTS.append(another_users_library_is_not_loaded)

for test in TESTS:
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, test.__name__
        continue
    try:
        test()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
print("passed")
