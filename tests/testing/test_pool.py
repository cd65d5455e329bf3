import contextlib
import os
import signal

from opspec.testing.runner import pool
from opspec.testing.runner.pool import Task, WorkItem


def die():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTERM)


def lost(reason):
    return f"lost: {reason}"


def test_answers_keep_their_order_and_each_task_has_its_own_process():
    tasks = [Task([WorkItem(lambda pid, _, n=(a, b): (n, pid), lost) for b in range(2)], os.getpid) for a in range(5)]
    answers = pool.run(tasks)
    assert [n for n, _ in answers] == [(a, b) for a in range(5) for b in range(2)]
    assert len({pid for _, pid in answers} - {os.getpid()}) == 5


def test_a_crash_in_a_watched_block_loses_only_that_block():
    def run(_, watch):
        outcomes = []
        for call in "abcd":
            try:
                with watch(call):
                    if call in "bc":
                        os.write(2, b"last words")
                        die()
                outcomes.append(call)
            except ChildProcessError as error:
                outcomes.append(str(error).split())
        return outcomes

    crash = ["the", "process", "died", "of", "SIGTERM", "last", "words"]
    assert pool.run([Task([WorkItem(run, lost)] * 2, os.getpid)]) == [["a", crash, crash, "d"]] * 2


def test_any_other_crash_loses_its_unit_and_a_failed_start_loses_all():
    fine = WorkItem(lambda *_: "fine", lost)
    answers = pool.run(
        [Task([fine, WorkItem(lambda *_: die(), lost), fine], os.getpid), Task([fine, fine], lambda: 1 / 0)]
    )
    assert answers[:3] == ["fine", "lost: the process died of SIGTERM", "fine"]
    assert answers[3] == answers[4] and answers[3].startswith("lost: the process ended with status 1")


def test_only_a_unit_that_asks_for_it_is_tried_again_after_a_crash():
    def dies_if_damaged(heap, _):
        return die() if heap else "fine"

    damage, reasons = WorkItem(lambda heap, _: heap.append("damage"), lost), []
    asking = WorkItem(dies_if_damaged, lost, on_unrepeated_crash=reasons.append)
    assert pool.run([Task([damage, asking], list)]) == [None, "fine"]
    assert reasons == ["the process died of SIGTERM"]
    assert pool.run([Task([damage, WorkItem(dies_if_damaged, lost)], list)])[1] == "lost: the process died of SIGTERM"


def test_a_crash_that_comes_again_is_the_units_own():
    reasons = []
    units = [WorkItem(lambda *_: "fine", lost), WorkItem(lambda *_: die(), lost, on_unrepeated_crash=reasons.append)]
    assert pool.run([Task(units, list)]) == ["fine", "lost: the process died of SIGTERM"]
    assert not reasons


def test_a_unit_is_lost_after_as_many_crashes_as_it_allows():
    def run(_, watch):
        for call in range(pool.MAX_CRASHES + 2):
            with contextlib.suppress(ChildProcessError), watch(str(call)):
                die()
        return "ended"

    units = [WorkItem(run, lost, most_crashes=pool.MAX_CRASHES + 2), WorkItem(run, lost)]
    assert pool.run([Task(units, os.getpid)]) == ["ended", "lost: the process died of SIGTERM"]


def test_a_hang_is_ended(monkeypatch):
    monkeypatch.setattr(pool, "SECONDS", 1)
    assert "did not answer" in pool.run([Task([WorkItem(lambda *_: signal.pause(), lost)], os.getpid)])[0]


def test_without_fork_the_work_is_done_in_this_process(monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert pool.run([Task([WorkItem(lambda pid, _: pid, lost)], os.getpid)]) == [os.getpid()]
