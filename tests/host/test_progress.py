import fcntl
import os
import pty
import struct
import sys
import termios

import pytest

from opspec.host import progress


@pytest.fixture
def work(monkeypatch):
    """Goes through items that each take some seconds of a made-up clock."""
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])

    def work(count, seconds, name="Importing"):
        for _ in progress.counting(range(count), name):
            now[0] += seconds

    return work


def test_short_work_shows_nothing(work, capsys):
    work(100, 0.25)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_a_line_every_half_minute(work, capsys):
    work(100, 1)
    assert capsys.readouterr() == ("", "".join(f"Importing: {done} of 100\n" for done in (30, 60, 90)))


def test_a_terminal_gets_one_line_that_fits_and_is_erased(work, monkeypatch):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 15, 0, 0))
    with open(terminal, "w") as stream:
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", stream)
        work(3, 1)
        shown = b""
        while shown.count(b"\r") < 3:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert shown == b"Importing: 1 o\rImporting: 2 o\r" + b" " * 14 + b"\r"
