"""Streams and events in Python jobs. Most cases need one rank, so each has a rank of one job."""

import numpy as np
import pytest
from kit import cli_here
from steps import copy, get, marks, on, only, put, wait

import commsim


def in_order(rank, a, b, x, y):
    rank.launch(put, x, 1, stream=a)
    rank.launch(copy, y, x, stream=a)
    a.synchronize()


def by_event(rank, a, b, x, y):
    rank.launch(put, x, 1, stream=a)
    b.wait(a.record())
    rank.copy(y, x, 8, stream=b)
    b.record().synchronize()


def through_the_host(rank, a, b, x, y):
    rank.copy(x, [1] * 8, stream=a)
    assert a.record().query()
    rank.launch(copy, y, x, stream=b)
    rank.synchronize()
    rank.free(x)


def kernels_wait_for_each_other(rank, a, b, x, y):
    rank.launch(lambda: (wait(x), copy(y, x + 16), put(x + 32, 1)), stream=a)
    rank.launch(lambda: (put(x + 16, 1), put(x, 1), wait(x + 32)), stream=b)
    rank.synchronize()


def kernel_waits_for_the_host(rank, a, b, x, y):
    rank.launch(lambda: (wait(x), copy(y, x + 16)), stream=a)
    assert not a.record().query()
    rank.copy(x + 16, [1] * 8)
    rank.copy(x, [1])
    a.synchronize()


def host_polls_a_flag(rank, a, b, x, y):
    rank.launch(lambda: (put(y, 1), put(x, 1)), stream=a)
    while not rank.to_host(x, 1)[0]:
        pass


def beside_a_launch_of_the_host(rank, a, b, x, y):
    rank.launch(lambda: (wait(x), put(y, 1)), stream=a)
    rank.launch(put, x, 1)
    a.synchronize()


def variable_changes_before_the_kernel_runs(rank, a, b, x, y):
    value = 5
    rank.launch(lambda: (wait(x), put(y, value)), stream=a)
    rank.launch(put, x, 1, stream=b)
    value = 1
    rank.synchronize()


def array_is_read_at_once(rank, a, b, x, y):
    data = np.ones(16)
    rank.copy(y, data, 8, stream=a)
    data[:] = 2
    a.synchronize()


def no_synchronize(rank, a, b, x, y):
    rank.launch(put, x, 1, stream=a)
    assert rank.to_host(x)[0] == 1  # read


def read_in_a_loop(rank, a, b, x, y):
    while True:
        rank.launch(lambda: put(x, 1), stream=a)
        return rank.to_host(x, 1)  # read


def event_too_early(rank, a, b, x, y):
    event = a.record()
    rank.launch(lambda: put(x, 1), stream=a)
    b.wait(event)
    rank.copy(y, x, stream=b)  # copy


def other_stream_synchronised(rank, a, b, x, y):
    rank.launch(lambda: get(x), stream=a)
    b.synchronize()
    rank.copy(x, [2])  # overwrite


def launch_of_the_host(rank, a, b, x, y):
    rank.copy(x, [1] * 8, stream=a)  # upload
    rank.launch(copy, y, x)


def freed_early(rank, a, b, x, y):
    rank.launch(lambda: copy(y, x), stream=a)
    rank.free(x)  # free


def one_job(cases):
    def main(rank):
        x, y = rank.zeros(64, np.int32, name="x"), rank.zeros(64, np.int32)
        cases[rank.id](rank, rank.stream(), rank.stream(), x, y)
        return rank.to_host(y, 9).tolist() if cases is CORRECT else None

    return main


CORRECT = [
    in_order, by_event, through_the_host, kernels_wait_for_each_other, kernel_waits_for_the_host, host_polls_a_flag,
    beside_a_launch_of_the_host, variable_changes_before_the_kernel_runs, array_is_read_at_once,
]  # fmt: skip
RACY = [
    (
        no_synchronize,
        "host can read `x` before core 0 on stream 1's",
        "call synchronize() for stream 1 before",
    ),
    (read_in_a_loop, "host can read `x`", "call synchronize() for stream 1"),
    (event_too_early, "stream 2 can read `x`", "and wait(event) on stream 2 before"),
    (other_stream_synchronised, "host can overwrite `x` while core 0 on stream 1", "synchronize() for stream 1"),
    (launch_of_the_host, "core 0 on the default stream can read `x` before stream 1's", "synchronize() for stream 1"),
    (freed_early, "`x` can be freed while core 0 on stream 1 still uses it", "synchronize() for stream 1"),
]


def test_ordered_work_is_quiet_and_right_in_every_order():
    result = commsim.explore(one_job(CORRECT), len(CORRECT), schedules=3)
    assert result.findings == [], str(result)
    assert result.outputs == [[1] * 8 + [0]] * len(CORRECT)
    assert "could not be repeated" not in str(result)


@pytest.fixture(scope="module")
def races():
    return commsim.run(one_job([case for case, _, _ in RACY]), len(RACY)).findings


@pytest.mark.parametrize("number", range(len(RACY)), ids=[case.__name__ for case, _, _ in RACY])
def test_unordered_work_is_one_race_with_the_missing_wait(races, number):
    (finding,) = [each for each in races if number in each.ranks]
    _, message, fix = RACY[number]
    assert (finding.kind, message in finding.message, fix in finding.fix) == ("race", True, True), str(finding)
    assert len(marks(finding)) == 1


def test_a_barrier_of_the_hosts_does_not_wait_for_streams_and_a_failed_host_leaves_them_running():
    def main(rank):
        inbox = rank.world.alloc(8, np.int32)
        if rank.id == 0:
            rank.launch(put, on(inbox, 1), 7, stream=rank.stream())
        rank.barrier()
        if rank.id == 1:
            rank.to_host(inbox)
        else:
            rank.launch(put, inbox, 1, stream=rank.stream())  # a virtual address, which is invalid
            raise ValueError

    result = commsim.run(main, schedule="early")
    assert "a barrier of the hosts" in only(result, "race").why
    assert [str(each.kind) for each in result.findings] == ["crash", "invalid", "race"]


def test_a_hang_names_the_launch_that_is_held_back_or_that_finds_no_core():
    def signal(flag):
        put(flag, 1)

    def main(rank):
        flag, a, b = rank.zeros(8, np.int32), rank.stream(), rank.stream()
        if rank.id:
            rank.launch(lambda: wait(flag), blocks=48, stream=a)
        else:
            rank.launch(wait, flag, stream=a)  # waits
        rank.launch(signal, flag, stream=b if rank.id else a)  # signals

    crowded, behind = commsim.run(main).findings
    assert "waiting blocks of `<lambda>` hold the cores that `signal` needs to start" in crowded.message
    assert (marks(behind), "`signal` has not started" in behind.why) == (["signals", "waits"], True)
    assert "launch it on another stream" in behind.fix


@pytest.mark.parametrize(("blocks", "hangs"), [(24, False), (25, True)])
def test_two_exchanges_that_do_not_fit_together_can_start_in_opposite_orders(blocks, hangs):
    def exchange(flags, me):
        mine = 16 * commsim.cce.get_block_idx()
        commsim.cce.sync_all()
        put(on(flags + mine, 1 - me), 1)
        wait(on(flags + mine, me))

    def main(rank):
        first, second = (rank.world.alloc((blocks, 16), np.int32, name=name) for name in ("first", "second"))
        rank.launch(exchange, first, rank.id, blocks=blocks, stream=rank.stream())
        rank.launch(exchange, second, rank.id, blocks=blocks, stream=rank.stream())

    result = commsim.run(main)
    assert {str(each.kind) for each in result.findings} == ({"deadlock"} if hangs else set())
    if hangs:
        again = commsim.run(main, schedule=result.findings[0].schedule)
        assert "hold the cores" in again.findings[0].message


def test_a_host_that_polls_a_hung_kernel_is_stopped():
    def main(rank):
        rank.launch(wait, rank.zeros(8, np.int32), stream=(stream := rank.stream()))
        while not stream.record().query():  # polls
            pass

    assert ["polls"] in map(marks, commsim.run(main, 1, instruction_limit=20_000).findings)


def test_bad_arguments_are_findings():
    def main(rank):
        x, stream = rank.zeros(8, np.int32, name="x"), rank.stream()
        [
            lambda: rank.launch(put, x, 1, stream=1),
            lambda: stream.wait(stream),
            lambda: rank.copy(x, np.zeros(9)),
            lambda: rank.copy([0], x),
            lambda: rank.launch(stream.synchronize),
        ][rank.id]()

    messages = {each.ranks[0]: each.message for each in commsim.run(main, 5).findings}
    words = [
        "`stream` of rank.launch is given int",
        "is given Stream",
        "`dst` of rank.copy touches x[0:9]",
        "`dst`",
        "a kernel",
    ]
    assert [each in messages[rank] for rank, each in enumerate(words)] == [True] * 5, messages


def test_a_saved_run_with_streams_can_be_read_in_every_way(tmp_path):
    assert cli_here("bugs/fill-after-stream-wait", "--out", "run", cwd=tmp_path).returncode == 1
    assert "rank 0 stream 2 core 0 MTE3" in cli_here("log", "run", "--rank", 0, cwd=tmp_path).stdout
    assert "fill_after_stream_wait.py" in cli_here("log", "run", "--core", 0, cwd=tmp_path).stdout
    assert [cli_here(each, "run", cwd=tmp_path).returncode for each in ("report", "trace", "replay")] == [0, 0, 1]
