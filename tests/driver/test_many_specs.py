"""With many specs, `generate` shares them among processes. That changes neither its files nor its findings."""

import subprocess
import sys

import pytest

SPEC = "op: op{0}\ninputs: {{x: Tensor}}\noutputs: {{y: {{like: x}}}}\nop_api: {{steps: 'aclnnShared({1}, y)'}}\n"
ON_CORES = "from opspec.host import cores; cores.cores = lambda: {}; from opspec.cli.main import main; main()"


def generate(root, cores, last="x"):
    (root / "specs").mkdir(parents=True)
    for number in range(10, 50):
        (root / f"specs/op{number}.yaml").write_text(SPEC.format(number, last if number == 49 else "x"))
    command = [sys.executable, "-c", ON_CORES.format(cores), "generate"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    files = {path.relative_to(root): path.read_bytes() for path in root.glob("generated/**/*") if path.is_file()}
    return done, files


def test_the_files_are_those_of_one_process(tmp_path):
    (_, alone), (done, shared) = generate(tmp_path / "alone", 1), generate(tmp_path / "shared", 3)
    assert done.returncode == 0, done.stderr
    assert shared == alone


@pytest.mark.parametrize(("arguments", "finding"), [("z", "unknown-name"), ("x, 1", "bad-launch")])
def test_a_fault_in_the_last_share_or_between_shares_is_reported_once(tmp_path, arguments, finding):
    done, files = generate(tmp_path, 3, last=arguments)
    assert (done.returncode, files) == (1, {})
    assert done.stderr.count(f"error[{finding}]") == 1
    assert "specs/op49.yaml:4" in done.stderr
