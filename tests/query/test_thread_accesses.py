"""The accesses of SIMT threads in a saved run."""

import json
from itertools import groupby

import pytest
from kit import cli

import commsim

JOB = """\
import numpy as np
from commsim import cce, simt
from commsim.simt import threadIdx

@simt.simt_vf(launch_bound=64)
def send(inbox, ready, total):
    inbox[threadIdx.x] = 100 + threadIdx.x
    simt.asc_atomic_add(total, 1)
    simt.asc_threadfence()
    simt.asc_syncthreads()
    if threadIdx.x == 3:
        ready[0] = 1

@simt.simt_vf(launch_bound=64)
def receive(inbox, ready, total):
    while simt.volatile(ready)[0] != 1:
        pass
    if threadIdx.x == 1:
        total[0] = simt.volatile(inbox)[5]

def main(rank):
    inbox, ready = (rank.world.alloc(64, np.int32, name=name) for name in ("inbox", "ready"))
    total = rank.zeros(1, np.int32)
    for function, blocks, owner in ((send, 64, 1 - rank.id), (receive, 2, rank.id)):
        there = [cce.map_virtual_addr(each, owner) for each in (inbox, ready)]
        rank.launch(simt.asc_vf_call, function, simt.dim3(blocks), *there, total)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    (folder / "job.py").write_text(JOB)
    done = cli("job.py", "--chip", "950", "--out", "run", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "run"


def test_they_count_as_traffic(folder):
    traffic = {each.name: each for each in commsim.SavedRun(folder).buffers()}
    assert [name for name, each in traffic.items() if each.is_flag] == ["ready"]
    assert (traffic["inbox"].bytes_written, traffic["inbox"].bytes_remote, traffic["inbox"].bytes_read) == (512, 512, 8)
    assert (traffic["total"].atomics, traffic["total"].stores) == (128, 2)


def test_the_last_writer_is_one_thread(folder):
    run = commsim.SavedRun(folder)
    found = [(each.owner, each.actor, each.line) for each in run.last_writer("inbox[37]")]
    assert found == [(0, "rank 1 core 0 thread 37", 7), (1, "rank 0 core 0 thread 37", 7)]
    (last,) = run.last_writer("total[0]", owner=0)
    (earlier,) = run.last_writer("total[0]", owner=0, before=last.number)
    assert (earlier.kind, last.kind, last.threads, last.value) == ("atomic", "store", (1, 2), (105,))


def test_a_history_shows_the_store_that_their_poll_saw(folder):
    history = commsim.SavedRun(folder).history("ready[0]", owner=0)[:]
    (store,) = [each for each in history if each.kind == "store"]
    assert (store.rank, store.threads, store.value) == (1, (3, 4), (1,))
    assert (history[-1].kind, history[-1].threads, history[-1].saw) == ("poll", (0, 2), store.number)


def test_they_are_listed_within_their_function_and_ordered_only_with_it(folder):
    run = commsim.SavedRun(folder)
    by_line = [(line, list(same)) for line, same in groupby(run.records(rank=0, pipe="V"), lambda each: each.line)]
    assert [line for line, _ in by_line[:5]] == [26, 7, 8, 12, 26]
    start, store, _, _, end = (same[0] for _, same in by_line[:5])
    assert (start.subject, end.subject) == ("start of a SIMT function", "end of a SIMT function")
    with pytest.raises(commsim.InputError, match=f"start of theirs, record {start.number},"):
        run.why(store.number, end.number)


@pytest.mark.slow
def test_the_views_take_them_and_a_replay_compares_them(folder):
    assert [cli(command, folder).returncode for command in ("report", "trace")] == [0, 0]
    assert "rank 1 core 0 thread 3" in (folder / "report.html").read_text()
    (folder.parent / "job.py").write_text(JOB.replace("volatile(inbox)[5]", "volatile(inbox)[6]"))
    comparison = json.loads(cli("replay", folder, "--json").stdout)["replay"]
    assert (comparison["same_outputs"], comparison["same_log"]) == (True, False)
