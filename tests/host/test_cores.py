"""Each case runs in a process of its own, since nothing is forked from one that has threads."""

import subprocess
import sys

import pytest

START = """
import os
from opspec.host import cores
cores.cores = lambda: 3
parent = os.getpid()
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def run(code):
    return subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True)


@pytest.mark.parametrize(("items", "processes"), [(7, 1), (8, 2), (100, 3)])
def test_answers_keep_their_order_and_small_work_stays_here(items, processes):
    done = run(
        f"answers = cores.map_on_cores(lambda n: (n, os.getpid()), range({items}), least_share=4)\n"
        f"print([n for n, _ in answers] == list(range({items})), len({{pid for _, pid in answers}}))"
    )
    assert done.stdout == f"True {processes}\n", done.stderr


def test_the_share_of_a_process_that_dies_is_done_again():
    done = run("print(cores.map_on_cores(lambda n: n if os.getpid() == parent else os._exit(1), range(6), 2))")
    assert done.stdout == "[0, 1, 2, 3, 4, 5]\n", done.stderr


@pytest.mark.parametrize("faulty", [0, 5])
def test_an_error_is_raised_once_whichever_process_meets_it(faulty):
    done = run(f"cores.map_on_cores(lambda n: 1 / (n - {faulty}), range(6), 2)")
    assert done.stderr.count("ZeroDivisionError") == 1


def test_two_pieces_of_work_run_in_two_processes_which_start_no_more():
    done = run(
        "both = lambda: cores.together(os.getpid, os.getpid)\n"
        "first, second = cores.together(both, both)\n"
        "print(set(first) == {parent}, len(set(second) - {parent}), len(set(both())))"
    )
    assert done.stdout == "True 1 2\n", done.stderr


def test_work_that_fails_elsewhere_is_done_again_and_raises_once():
    done = run("print(cores.together(int, lambda: 7 if os.getpid() == parent else os._exit(1)))")
    assert done.stdout == "(0, 7)\n", done.stderr
    assert run("cores.together(int, lambda: 1 / 0)").stderr.count("ZeroDivisionError") == 1
