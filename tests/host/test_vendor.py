"""Each reason why the device tier cannot run comes with its fix."""

import sys
import zipfile

import pytest

from opspec.errors import Unavailable
from opspec.host import vendor


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package with only a version the one that an import would find."""
    monkeypatch.setenv("OPSPEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *(each for each in sys.path if "site-packages" not in each)])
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


def test_a_torch_npu_for_another_patch_of_the_same_torch_is_used(install, tmp_path):
    install("torch", "2.12.1")
    install("torch_npu", "2.12.0.post3")
    assert vendor.locate() == tmp_path


@pytest.mark.parametrize(
    ("torch", "fetched"), [("2.9.0", "2.9.0.post10"), ("2.9.1+cpu", "2.9.1"), ("2.12.1", "2.12.0.post3")]
)
def test_the_newest_wheel_that_fits_is_fetched(install, tmp_path, monkeypatch, torch, fetched):
    install("torch", torch)
    for version in ("2.9.0", "2.9.0.post2", "2.9.0.post10", "2.9.1", "2.12.0", "2.12.0.post3", "2.13.0"):
        with zipfile.ZipFile(tmp_path / f"torch_npu-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("torch_npu/version.py", version)
            folder = f"torch_npu-{version}.dist-info"
            wheel.writestr(f"{folder}/METADATA", f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {version}\n")
            wheel.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{folder}/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert (vendor.locate() / "torch_npu/version.py").read_text() == fetched


@pytest.mark.parametrize(("torchs", "is_warned"), [("v12_system", False), ("v11_system", True)])
def test_builds_with_different_pybinds_get_a_warning(install, tmp_path, capsys, torchs, is_warned):
    install("torch", "2.14.1")
    install("torch_npu", "2.14.0")
    (tmp_path / "torch/lib").mkdir()
    (tmp_path / "torch/lib/libtorch_python.so").write_text(f"\0__pybind11_internals_{torchs}__\0")
    (tmp_path / "torch_npu/_C.abi3.so").write_text("\0__pybind11_internals_v12_system__\0")
    vendor.warn_of_unlike_builds(vendor.locate())
    assert ("its pybind11 is v12_system, and torch's is v11_system" in capsys.readouterr().err) == is_warned


def test_no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(Unavailable, match=r"`no-such-compiler` was not found\nhelp: .*install g\+\+"):
        vendor.compiler()


def test_not_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="only on Linux"):
        vendor.locate()
