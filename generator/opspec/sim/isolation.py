"""Work in a forked child that lives from one request to the next, so that a crash or a hang loses one request."""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Generic, NoReturn, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Lost:
    """A request that the child did not answer."""

    cause: str
    output: str


class Child(Generic[Request, Answer]):
    """`start` runs in each new child, and gives the function that answers there. Only requests and answers pickle."""

    def __init__(self, start: Callable[[], Callable[[Request], Answer]]) -> None:
        self._start = start
        self._running: tuple[int, Connection] | None = None
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def ask(self, request: Request, seconds: float) -> Answer | Lost:
        pid, pipe = self.fork()
        self._output.truncate(0)
        with contextlib.suppress(EOFError, ConnectionError):
            pipe.send(request)
            if not pipe.poll(seconds):
                self.stop()
                return Lost(f"no answer within {seconds:.0f} seconds", self.output())
            answer: Answer = pipe.recv()
            return answer
        self._running = None
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        cause = f"died of {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        return Lost(f"the process {cause}", self.output())

    def output(self) -> str:
        """What the child has printed since the last request was made."""
        self._output.seek(0)
        return self._output.read().decode(errors="replace")

    def fork(self) -> tuple[int, Connection]:
        """Makes the child now, if there is none."""
        if self._running is None:
            ours, theirs = multiprocessing.Pipe()
            sys.stdout.flush()
            sys.stderr.flush()
            pid = os.fork()
            if pid == 0:
                ours.close()
                self._serve(theirs)
            theirs.close()
            self._running = pid, ours
        return self._running

    def stop(self) -> None:
        if self._running is not None:
            pid, pipe = self._running
            self._running = None
            pipe.close()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def _serve(self, pipe: Connection) -> NoReturn:
        try:
            _end_with_parent()
            for descriptor in (1, 2):
                os.dup2(self._output.fileno(), descriptor)
            sys.stdout = sys.stderr = open(2, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
            faulthandler.enable(all_threads=False)
            answer = self._start()
            while True:
                pipe.send(answer(pipe.recv()))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


def _end_with_parent() -> None:
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
