"""Each reason why the device tier cannot run comes with its fix."""

import sys
import sysconfig

import pytest

from opspec.errors import Unavailable
from opspec.host import vendor


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package with only a version the one that an import would find."""
    monkeypatch.setenv("OPSPEC_CACHE", str(tmp_path / "cache"))
    sysconfig.get_config_vars()  # which imports a module, and so needs the real path
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    for name in ("torch", "torch_npu"):
        monkeypatch.delitem(sys.modules, name, raising=False)

    def install(name, version, cuda=None):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise AssertionError('imported')")
        (tmp_path / name / "version.py").write_text(f"__version__ = {version!r}\ncuda = {cuda!r}\n")

    return install


def test_an_installed_torch_npu_is_used(install, tmp_path):
    install("torch", "2.13.0+cpu")
    install("torch_npu", "2.13.0.post1")
    assert vendor.locate() == tmp_path


def test_a_torch_npu_for_another_torch(install):
    install("torch", "2.13.0+cpu")
    install("torch_npu", "2.12.0")
    with pytest.raises(
        Unavailable, match=r"does not match torch 2.13.0\nhelp: .* install --no-deps .torch_npu==2.13\.\*"
    ):
        vendor.locate()


def test_a_cuda_build(install):
    install("torch", "2.13.0+cu130", cuda="13.0")
    with pytest.raises(Unavailable, match=r"is a CUDA build.*\nhelp: .* torch==2.13.0 --index-url"):
        vendor.locate()


def test_no_matching_wheel_leaves_nothing_that_looks_fetched(install, monkeypatch):
    install("torch", "2.99.0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(Unavailable, match=r"could not fetch a torch_npu wheel for torch 2\.99\.0"):
        vendor.locate()
    assert not [path for path in (vendor.cache_dir() / "vendor").iterdir() if path.is_dir()]


def test_no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(Unavailable, match=r"`no-such-compiler` was not found\nhelp: .*install g\+\+"):
        vendor.compiler()


def test_not_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="only on Linux"):
        vendor.locate()
