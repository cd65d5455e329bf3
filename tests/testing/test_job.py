import os
import signal
import subprocess
import sys

import pytest

PROGRAM = """
import os, signal
from opspec.testing.runner.job import Place, start_worker

with start_worker(Place.CPU, os.environ) as worker:
    print(worker._process.pid, flush=True)
    signal.pause()
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_run_that_is_ended_stops_its_workers(ending):
    def as_from_a_terminal():
        signal.signal(ending, signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, preexec_fn=as_from_a_terminal
    ) as run:
        worker = int(run.stdout.readline())
        run.send_signal(ending)
    assert run.returncode == 128 + ending
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
