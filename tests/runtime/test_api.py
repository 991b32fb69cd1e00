"""Starting jobs, and what comes back from them."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from kit import kinds
from steps import job, on, only, put, wait

import commsim
from commsim import cce


def summing(w):
    """The order of atomic adds is the schedule's, and each rank returns the history that it saw."""
    for peer in range(w.size):
        put(on(w.flags, peer), 1 << 4 * w.me, 0, add=True)
    for step in range(1, 3):
        wait(on(w.flags, w.me), step)
    put(on(w.data, w.right), w.me)
    put(on(w.data, w.me), -1)


def test_each_rank_is_a_process_and_closures_travel():
    offset = 10
    result = commsim.run(lambda rank, scale: (offset + scale * rank.id, os.getpid()), 4, args=[2])
    values, pids = zip(*result.outputs, strict=True)
    assert values == (10, 12, 14, 16)
    assert len({*pids, os.getpid()}) == 5
    assert pickle.loads(pickle.dumps(result)).outputs == result.outputs


def test_a_function_with_no_source_file_runs_and_is_quoted():
    script = """if True:
        import linecache, commsim
        cell = "def main(rank):\\n    return rank.to_host(rank.zeros(2, 'int32') + 3, 1)\\n"
        linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(True), "<cell>")
        exec(compile(cell, "<cell>", "exec"))
        print(commsim.run(main, 1).findings[0].sites[0].source)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("return rank.to_host")


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_one_seed_gives_the_same_bytes_on_a_busy_machine(schedule, tmp_path):
    def once(name):
        result = commsim.run(job(summing, blocks=2), 4, schedule=schedule, seed=5, out=tmp_path / name, try_fixes=False)
        log = max((tmp_path / name).iterdir(), key=lambda path: path.stat().st_size)
        return [out.tobytes() for out in result.outputs], [(f.message, f.count, f.sites) for f in result.findings], log

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(once, "abc"))
    assert runs[0][1]
    assert len({(str(outputs), str(findings), log.read_bytes()) for outputs, findings, log in runs}) == 1


def test_explore_gives_the_same_findings_through_an_executor():
    serial = commsim.explore(job(summing), schedules=3)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        spread = commsim.explore(job(summing), schedules=3, executor=pool)
    assert spread.findings == serial.findings != []
    assert [name for name, _ in serial.schedules] == ["early", "late", "random"]
    assert 'schedule="early"' in serial.findings[0].again


def test_a_module_travels_after_its_folder_has_left_the_path(tmp_path, monkeypatch):
    (tmp_path / "passing_helper.py").write_text("def double(x): return 2 * x")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        import passing_helper

        assert commsim.run(lambda rank: passing_helper.double(rank.id)).outputs == [0, 2]
    assert commsim.run(lambda rank: passing_helper.double(rank.id)).outputs == [0, 2]


def test_a_caller_may_have_threads_that_hold_locks():
    lock, done = threading.Lock(), threading.Event()

    def hold():
        with lock:
            done.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    try:
        assert commsim.run(lambda rank: rank.id).outputs == [0, 1]
        with pytest.raises(commsim.InputError, match="cannot be sent"):
            commsim.run(lambda rank: lock.locked())
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"ranks": 0}, "ranks"),
        ({"ranks": 10**6}, "768"),
        ({"ranks": 2.5}, "ranks"),
        ({"schedule": "lat"}, "late"),
        ({"chip": "910Z"}, "910Z"),
        ({"window_bytes": 1 << 40}, "window_bytes"),
    ],
)
def test_bad_settings_are_refused(options, culprit):
    with pytest.raises(commsim.InputError, match=culprit):
        commsim.run(print, **options)


def test_instructions_need_a_job():
    with pytest.raises(commsim.InputError, match="inside a job"):
        cce.get_block_idx()


@pytest.mark.parametrize(
    ("deed", "told"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("sys.exit(3)", "status 3"),
        ("os._exit(4)", "status 4"),
        ("os.abort()", "SIGABRT"),
    ],
)
def test_a_rank_that_fails_gives_one_crash(deed, told):
    def kernel(w):
        if w.me == 1:
            eval(deed, {"os": os, "sys": sys})
        put(on(w.flags, w.right), 1)
        wait(on(w.flags, w.me))

    result = commsim.run(job(kernel), 3)
    assert kinds(result) == ["crash"]
    assert told in result.findings[0].message
    assert result.findings[0].ranks == (1,)
    assert result.outputs[0] is not None and result.outputs[1] is None


def test_a_traceback_shows_the_users_frames_only():
    def main(rank):
        rank.launch(lambda: {}["key"])

    crash = only(commsim.run(main), "crash")
    assert crash.count == 2
    assert '{}["key"]' in crash.sites[0].source
    assert "KeyError" in crash.traceback and "scheduler" not in crash.traceback


def test_a_pointer_cannot_be_returned():
    assert "to_host" in only(commsim.run(lambda rank: rank.zeros(1, np.int32), 1), "crash").message


def test_blocks_start_in_order_and_know_their_place():
    def main(rank):
        places = []

        def kernel():
            place = (cce.get_block_idx(), cce.is_cube(), cce.get_subblockid(), cce.get_subblockdim())
            places.append((*place, cce.get_block_num()))

        rank.launch(kernel, blocks=50)
        rank.launch(kernel, blocks=1, kind="mix")
        return places

    places = commsim.run(main, 1).outputs[0]
    assert places[:50] == [(block, False, 0, 1, 50) for block in range(50)]
    assert places[50:] == [(0, True, 0, 1, 1), (0, False, 0, 2, 1), (0, False, 1, 2, 1)]
