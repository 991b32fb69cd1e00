"""What a run with no schedule tries, and what it says of that."""

import itertools
import json
import os
import shlex
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import pytest
from kit import SHARED, cli, cli_here, kinds, needs_shared
from steps import World, block, copy, get, job, on, only, put, run, wait, wait_equal

import commsim
from commsim import cce

OVERTAKEN = """
import sys
sys.path.insert(0, {tests!r})
from steps import job
from waits.test_search import overtaken
main = job(overtaken)
"""


def overtaken(w):
    for count in (1, 2, 3):
        wait_equal(on(w.flags, 1), count) if w.me else put(on(w.flags, 1), count)


def test_a_named_schedule_is_the_only_order():
    result = run(overtaken, schedule="early")
    assert str(result) == (
        "ok: no finding under schedule early (seed 0); as the schedule was named, waits were not tried in other orders"
    )


def test_a_named_schedule_leaves_nothing_out_of_a_job_with_no_waits():
    assert str(run(lambda w: put(w.out, 1), schedule="early")) == "ok: no finding under schedule early (seed 0)"


def test_a_finding_of_another_order_is_shown_again_saved_and_replayed(tmp_path):
    (tmp_path / "job.py").write_text(OVERTAKEN.format(tests=__file__.rpartition("/waits/")[0]))
    report = json.loads(cli_here("run", "job.py", "--json", "--out", "run", cwd=tmp_path).stdout)
    [hang] = report["findings"]
    assert hang["kind"] == "deadlock" and hang["schedule"].startswith("early+pause:r1c0.MTE2.")
    again = json.loads(cli_here(*shlex.split(hang["again"])[1:], "--json", cwd=tmp_path).stdout)
    assert [each["message"] for each in again["findings"]] == [hang["message"]]
    assert again["statistics"]["orders"] == 0 < report["statistics"]["orders"]
    replayed = json.loads(cli_here("replay", "run", "--json", cwd=tmp_path).stdout)
    assert replayed["findings"] == report["findings"]
    assert cli_here("report", "run", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("name", ["early+pause:", "early+pause:r0c0.V.1", "soon+pause:r0c0.S.1"])
def test_a_bad_name_of_an_order_is_refused(name):
    with pytest.raises(commsim.InputError, match="schedule"):
        run(overtaken, schedule=name)


def test_the_last_line_says_when_the_budget_ran_out():
    def kernel(w):
        ub = block()
        if w.me == 0:
            for n in range(3):
                put(on(w.flags + 8 * n, 1), 1)
            return
        any(get(on(w.flags, 1), ub) for _ in range(9))
        any(get(on(w.flags + 8, 1), ub) for _ in range(9))
        any(get(on(w.flags + 16, 1), ub) for _ in range(9))
        for _ in range(30_000):
            cce.pipe_barrier(cce.PIPE_ALL)

    assert "and 2 other orders; the budget cut the search short" in str(run(kernel))


def be_worth_another_core():
    """So that replays run side by side."""
    for _ in range(2000):
        cce.pipe_barrier(cce.PIPE_ALL)


@pytest.mark.parametrize(("is_awaited", "expected"), [(True, []), (False, ["race"])])
def test_orders_that_run_side_by_side_show_what_they_do_on_one_core(is_awaited, expected):
    """Only the second further order, in which the flag comes too late, takes the path after the time-out."""

    def kernel(w):
        be_worth_another_core()
        if w.me == 0:
            put(on(w.data, 1), 7)
            put(on(w.flags, 1), 1)
            for count in (1, 2):
                put(on(w.flags + 8, 1), count)
            return
        ub = block()
        if not any(get(on(w.flags, 1), ub) for _ in range(9)) and is_awaited:
            wait(on(w.flags, 1))
        put(w.out, get(on(w.data, 1), ub))
        wait(on(w.flags + 8, 1))

    def on_one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return run(kernel)

    on_all = run(kernel)
    with ThreadPoolExecutor(1) as thread, mock.patch.dict(os.environ, PYTHONUTF8="1"):  # so no warm start
        on_one = thread.submit(on_one_core).result()
    assert kinds(on_all) == expected
    assert (on_one.findings, str(on_one)) == (on_all.findings, str(on_all))


def test_a_core_of_the_same_rank_is_overtaken_too():
    def kernel(w):
        for count in (1, 2):
            wait_equal(on(w.flags, 0), count) if cce.get_block_idx() else put(on(w.flags, 0), count)

    assert kinds(run(kernel, 1, blocks=2)) == ["deadlock"]


def discards(w):
    ub = block()
    for _ in range(300):
        get(w.out + 8, ub)


def may_abort(w):
    ub = block()
    any(get(on(w.flags + 64, w.me), ub) for _ in range(300))


@pytest.mark.parametrize("linger", [discards, may_abort])
def test_a_pause_outlasts_a_loop_that_no_signal_ends(linger):
    """Behind that loop, one wait gives up, and one signal overtakes."""

    def gives_up(w):
        if not w.me:
            put(on(w.data, 1), 5)
            return put(on(w.flags, 1), 1)
        linger(w)
        any(get(on(w.flags, 1)) for _ in range(3))
        return put(w.out, get(on(w.data, 1)))

    def overtakes(w):
        for count in (1, 2):
            wait_equal(on(w.flags, 1), count) if w.me else (put(on(w.flags, 1), count), linger(w))

    assert [kinds(run(each)) for each in (gives_up, overtakes)] == [["race"], ["deadlock"]]


def test_a_pause_does_not_outlast_a_wait_for_a_value_that_cannot_be_guessed():
    """Rank 1 is paused, so that its first wait is overtaken. If rank 0 gave up meanwhile, rank 1 would hang."""

    def kernel(w):
        ub = block()
        if w.me:
            wait(on(w.flags, 1))
            put(on(w.flags, 0), pow(77777, -1, 100003))
            return wait(on(w.flags + 8, 1))
        for _ in range(2):
            put(on(w.flags, 1), 1, add=True)
        if any(get(on(w.flags, 0), ub) * 77777 % 100003 == 1 for _ in range(1000)):
            put(on(w.flags + 8, 1), 1)
        return None

    result = run(kernel)
    assert result.findings == [] and "other order" in str(result), str(result)


def test_a_kernel_sees_its_variables_as_they_were_at_each_launch(tmp_path):
    """Only the last launch can be overtaken. What kernels print, write and append is that of the first run."""

    def main(rank):
        w, seen, counts = World(rank), [], [1]

        def kernel():
            seen.append(step)
            with open(tmp_path / f"kernel{w.me}", "a") as file:
                file.write(f"{step} ")
            for count in counts:
                wait_equal(on(w.flags + 8 * step, 1), count) if w.me else put(on(w.flags + 8 * step, 1), count)

        for step in range(3):
            counts += [2] * (step == 2)
            rank.launch(kernel)
            rank.barrier()
        counts.clear()
        with open(tmp_path / f"host{w.me}", "a") as file:
            file.write("once")
        return seen

    result = commsim.run(main)
    assert kinds(result) == ["deadlock"] and result.outputs == [[0, 1, 2]] * 2
    assert [file.read_text() for file in sorted(tmp_path.iterdir())] == ["once", "once", "0 1 2 ", "0 1 2 "]


def test_launches_that_cannot_be_repeated_raise_no_false_alarm():
    def main(rank):
        numbers = (each for each in (1, 2))

        def kernel(w):
            wait(on(w.flags, 1), next(numbers)) if w.me else put(on(w.flags, 1), 1)

        rank.launch(kernel, World(rank))

    result = commsim.run(main)
    assert result.ok and "could not be repeated" in str(result)


def test_a_hosts_containers_may_change_by_more_than_memory_holds():
    """Each of 64 ranks has 16 MiB for them, and as much for uploads."""

    def main(rank):
        w, steps, size = World(rank), range(0 if rank.id else 24), 50_000
        rank.free(rank.to_device(np.zeros(16 << 20 if steps else 1, np.uint8)))
        mixed, index, members, raw = [], {}, set(), bytearray(300)
        for step in steps:
            fresh = [*range(step, step + size)]
            mixed[:] = -step, step / 3, f"n{step}", (step, ("a", [step])), 1 << 70, -(1 << 60), "é", True, None, -0.0
            index[f"key {step}"], raw[200:] = fresh[-1], bytes([step]) * step
            members ^= {*range(step, 3000, 2)}

            def kernel():
                put(w.out, zlib.adler32(repr((fresh[::999], mixed, index, sum(members), raw)).encode()) >> 1)  # noqa: B023

            rank.launch(kernel)
            rank.to_host(w.out)
        if rank.id < 2:
            rank.launch(overtaken, w)

    assert kinds(commsim.run(main, 64, try_fixes=False)) == ["deadlock"]


def test_each_change_of_a_hosts_array_is_put_back():
    def main(rank):
        w, large = World(rank), np.zeros((1000, 600), np.int32)
        views = large, large.copy().T, large.copy()[:, ::2], large[3, :5].copy(), np.array(0)
        scratch = np.zeros(1 << 19, np.int32)

        def kernel():
            scratch[-1] += sum(int(each.sum()) for each in views) + 1
            put(w.out, scratch[-1])

        for step in range(3):
            scratch[-1] = 0
            rank.launch(kernel)
            rank.to_host(w.out)
            for each in views:
                each.flat[-step % each.size] += step + 1
        rank.launch(overtaken, w)

    assert kinds(commsim.run(main, try_fixes=False)) == ["deadlock"]


@pytest.mark.parametrize(
    ("make", "size", "launches"), [(np.zeros, 10 << 20, 1), (np.zeros, 1 << 20, 70), (bytearray, 80 << 20, 1)]
)
def test_a_table_that_costs_too_much_to_follow_is_replayed_as_the_host_has_left_it(make, size, launches):
    """Each of 16 ranks may have 16 MiB of large arrays, compare 512 MiB of them, and have a container of 64 MiB."""

    def main(rank):
        w, table = World(rank), make(0 if rank.id else size)

        def kernel(is_filled):
            put(w.out, int(table[-1]) if is_filled else 0)

        if not rank.id:
            with mock.patch("shutil.disk_usage", lambda _: mock.Mock(free=0)):
                for _ in range(launches):
                    rank.launch(kernel, False)
            table[-1] = 5
            rank.launch(kernel, True)
            rank.to_host(w.out)
        if rank.id < 2:
            rank.launch(overtaken, w)

    assert kinds(commsim.run(main, 16, try_fixes=False)) == ["deadlock"]


def test_each_change_of_a_hosts_container_is_put_back():
    class Options(dict):
        def __init__(self, **options):
            super().__init__(options)
            self.__dict__ = self

    def main(rank):
        w, numbers, raw = World(rank), [1, 0.0], bytearray(10_000)
        options, marks = Options(values=1, clear=2), Counter(dict.fromkeys(range(600), True))
        changes = (numbers, 0, True), (numbers, 1, -0.0), (raw, 9999, 1), (options, "values", None), (marks, 599, 1)
        for container, key, value in changes:
            rank.launch(lambda: put(w.out, zlib.adler32(repr((numbers, raw, options, marks)).encode()) >> 1))
            rank.to_host(w.out)
            container[key] = options.pop(key) if value is None else value
        rank.launch(overtaken, w)

    assert kinds(commsim.run(main, try_fixes=False)) == ["deadlock"]


def test_kernels_may_use_the_hosts_iterators_and_open_files(tmp_path):
    def main(rank):
        w, numbers, plan = World(rank), itertools.count(1), iter([overtaken])

        def kernel():
            print("launch", file=file)
            assert next(numbers) == 1
            next(plan)(w)

        with open(tmp_path / str(w.me), "w") as file:
            rank.launch(kernel)

    assert kinds(commsim.run(main)) == ["deadlock"]
    assert [file.read_text() for file in tmp_path.iterdir()] == ["launch\n"] * 2


def test_a_racy_value_that_only_the_host_gets_is_a_race():
    def main(rank):
        w, seen = World(rank), []

        def kernel():
            for _ in range(5):
                seen.append(get(on(w.data, 1))) if w.me else put(on(w.data, 1), 5)

        rank.launch(kernel)

    assert kinds(commsim.run(main)) == ["race"]


def test_a_racy_test_that_only_leads_to_another_load_is_no_wait():
    def kernel(w):
        if not w.me:
            return put(on(w.flags, 1), 2)
        for step in range(110):  # beyond the round in which all stores arrive
            put(on(w.data, 1), step)
            get(on(w.data, 1))
        return get(on(w.flags, 1)) and put(w.out, get(on(w.flags, 1)))

    assert kinds(run(kernel)) == ["race"]


def test_a_replay_has_the_groups_and_the_freed_buffers_of_the_first_run():
    def main(rank):
        w, group = World(rank), rank.group([1, 0])
        rank.free(scratch := rank.zeros(8, "int32"))
        w.flags, w.me, scratch = group.alloc(8, "int32"), group.rank_id, rank.to_device([7] * 8)
        rank.launch(lambda: (copy(w.out, scratch.view("int32")), overtaken(w)))
        rank.free(scratch)

    assert only(commsim.run(main), "deadlock").schedule.startswith("early+pause:r0c0")


def test_a_prefetch_that_is_dropped_after_a_time_out_is_harmless():
    def kernel(w):
        ub, row = block(), block()
        if w.me == 0:
            put(on(w.data, 1), 5)
            return put(on(w.flags, 1), 1)
        for _ in range(20):
            is_ready = get(on(w.flags, 1), ub)
            cce.copy_gm_to_ubuf(row, on(w.data, 1), 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)
            if is_ready:
                return cce.copy_ubuf_to_gm(w.out, row, 0, 1, 1, 0, 0)
        return put(w.out, -1)

    result = run(kernel)
    assert (result.findings, result.outputs[1][0]) == ([], 5), str(result)


def test_explore_tries_other_orders_after_its_first_schedule():
    assert kinds(commsim.explore(job(overtaken), schedules=1)) == ["deadlock"]


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("case", sorted((SHARED / "cases/verdicts/waits").glob("*_*.py")), ids=lambda case: case.stem)
def test_the_shared_cases(case):
    ranks = case.read_text().split()[1].removeprefix("ranks=")
    assert cli("run", "-n", ranks, case).returncode == case.stem.endswith("_bad")


def test_data_races_although_every_round_sends_the_same():
    """Such rounds look like the turns of one wait, and a store that changes no byte is no signal."""

    def kernel(w):
        ub, peer = block(), 1 - w.me
        for _ in range(4):
            put(on(w.data, peer), 5, ub=ub)
            put(on(w.flags, peer), 1, add=True, ub=ub)
            while get(on(w.flags, w.me), ub) < 1:
                pass
            put(on(w.flags, w.me), -1, add=True, ub=ub)
            put(w.out, get(on(w.data, w.me), ub), ub=ub)

    [race] = commsim.run(lambda rank: rank.launch(kernel, World(rank)), 2, try_fixes=False).findings
    assert (race.kind, "overwrite `data`" in race.message) == ("race", True)


@pytest.mark.parametrize("reads_data", [False, True])
def test_an_atomic_whose_result_is_dropped_orders_nothing_and_needs_no_other_order(reads_data):
    def kernel(w):
        if not w.me:
            put(on(w.data, 1), 5)
        cce.atomicAdd(on(w.flags, 1), 1)
        if w.me and reads_data:
            put(w.out, get(on(w.data, 1)))

    result = run(kernel, chip="950")
    assert (kinds(result), "other order" in str(result)) == (["race"] * reads_data, False)


def test_an_atomic_that_a_builtin_calls_keeps_its_result_and_can_be_a_wait():
    def kernel(w):
        flag, seen = on(w.flags, 1), []
        if not w.me:
            put(on(w.data, 1), 5)
            cce.atomicAdd(flag, 7)
        else:
            seen.extend(iter(partial(cce.atomicAdd, flag, 0), 7))
            put(w.out, get(on(w.data, 1)) + sum(seen))

    result = run(kernel, chip="950", schedule="late")
    assert (result.findings, result.outputs[1][0]) == ([], 5), str(result)


def test_a_replay_with_garbled_loads_has_memory_for_its_records():
    """Only such a replay shows that the early values are dropped. The array stands for a long log's memory."""

    def kernel(w):
        if not w.me:
            put(on(w.data, 1), 5)
            return put(on(w.flags, 1), 1)
        ub, ready = block(), 0
        while not ready:
            ready = get(on(w.flags, 1), ub)
            value = get(on(w.data, 1), ub)
        put(w.out, value)
        for _ in range(12_000):
            cce.copy_gm_to_ubuf(ub, w.out + 8, 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_MTE2)
        return np.empty(275 << 20, np.uint8).size  # no page is touched

    assert kinds(run(kernel, schedule="early")) == []


@pytest.mark.slow
def test_data_that_is_read_inside_a_wait_is_dropped_however_long_the_run():
    """Both ranks sleep in loops in every step, and the replay with other bytes must give them the same turns."""
    steps = 1100

    def kernel(w, rows):
        ub, total = block(), 0
        for step in range(steps):
            if not w.me:
                while get(on(w.flags + 8, 0), ub) < step:
                    pass
                for _ in range(2):
                    put(on(w.data, 0), 1, ub=ub)
                    get(on(w.data, 0), ub)
                put(on(rows + 8 * step, 1), 5, ub=ub)
                put(on(w.flags, 1), 1, add=True, ub=ub)
                continue
            is_ready = False
            while not is_ready:
                is_ready = get(on(w.flags, 1), ub) > step
                value = get(on(rows + 8 * step, 1), ub)
            total += value
            put(on(w.flags + 8, 0), 1, add=True, ub=ub)
        put(w.out, total)

    def main(rank):
        rank.launch(kernel, world := World(rank), rank.world.alloc(8 * steps, np.int32))
        return rank.to_host(world.out)[0]

    result = commsim.run(main, 2, schedule="early")
    assert (result.findings, result.outputs[1]) == ([], 5 * steps), str(result)


@pytest.mark.parametrize("use", ["none", "in one turn", "if it is the new value", "by the host"])
def test_a_prefetch_that_the_scalar_unit_reads_before_a_wait_is_harmless_if_it_is_dropped(use):
    def main(rank):
        w, for_host = World(rank), []

        def kernel():
            ub, total = block(), 0
            be_worth_another_core()
            for turn in range(6):
                if not w.me:
                    put(on(w.data + 8 * turn, 1), 5, ub=ub)
                    put(on(w.flags, 1), 1, add=True, ub=ub)
                    continue
                early = get(on(w.data + 8 * turn, 1), ub)
                wait(on(w.flags, 1), turn + 1)
                value = get(on(w.data + 8 * turn, 1), ub)
                total += early if use == "in one turn" and turn == 3 else value
                total += use == "if it is the new value" and early == value
                for_host.append(early if use == "by the host" else value)
            put(w.out, total)

        rank.launch(kernel)
        return for_host

    assert kinds(commsim.run(main, schedule="early", try_fixes=False)) == ["race"] * (use != "none")
