"""HCCL as kernels see it, through the tasks of `repository/exchange`."""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds, sources

import commsim
from commsim import cann

TASKS = ["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "all_to_all_v", "batch_write"]
TASKS += ["flat", "linked", "no_wait", "past_end", "rdma"]
RANKS, N = 3, 16
X = np.random.default_rng(0).integers(1, 1000, (RANKS, RANKS, N), np.int32)


@pytest.fixture(scope="module")
def run():
    exchange = cann.load(Path(__file__).with_name("repository"), "Exchange")

    def main(rank, tasks, skipper, members):
        if rank.id == skipper or rank.id not in (members or range(RANKS)):
            return None
        arguments = {"x": X[rank.id], "group": rank.group(members) if members else rank.world}
        calls = (exchange(rank, task=TASKS.index(task), outputs={"y": 0 * X[0]}, **arguments) for task in tasks)
        return [rank.to_host(each["y"]) for each in calls]

    return lambda *tasks, skipper=None, members=None, **options: commsim.run(
        lambda rank: main(rank, tasks, skipper, members), ranks=RANKS, **options
    )


def test_each_task_gives_what_numpy_gives(run):
    result = run("batch_write", *TASKS[:5], "flat")
    assert result.ok, result.findings
    for rank, (written, reduced, gathered, scattered, exchanged, ragged, _) in enumerate(result.outputs):
        assert np.array_equal(written[0], X[rank - 1, 0])
        assert np.array_equal(reduced, X.sum(axis=0))
        assert np.array_equal(gathered, X[:, 0])
        assert np.array_equal(scattered[0], X[:, rank].max(axis=0))
        assert np.array_equal(exchanged, X[:, rank])
        assert np.array_equal(ragged.ravel()[: RANKS * (rank + 1)], X[:, rank, : rank + 1].ravel())


def test_a3_links_its_peers_and_a_group_has_its_own_order(run):
    result = run("linked", "all_gather", members=[2, 0], chip="A3")
    assert result.ok, result.findings
    assert np.array_equal(result.outputs[0][1][:2], X[[2, 0], 0])


def test_a_result_that_is_read_before_the_wait_is_a_race(run):
    result = run("no_wait")
    assert kinds(result) == ["race"]
    assert sorted(line.rpartition("// ")[2] for line in sources(result.findings[0])) == ["gathers", "loads"]
    assert any("HCCL server" in site.actor for site in result.findings[0].sites)


def test_a_collective_that_one_rank_skips_is_a_deadlock(run):
    result = run("all_gather", skipper=1)
    assert kinds(result) == ["deadlock"]
    assert "AllGather of group `world`" in result.findings[0].message and "rank 1" in result.findings[0].message


def test_an_access_past_a_window_names_hccl_buffsize(run):
    result = run("past_end", window_bytes=4 << 20)
    assert kinds(result) == ["out-of-bounds"]
    assert "HCCL_BUFFSIZE" in result.findings[0].message and "HCCL_BUFFSIZE=5" in result.findings[0].fix


def test_rdma_is_refused_by_name_at_the_line_that_uses_it(run):
    [finding] = run("rdma").findings
    assert finding.kind == "invalid" and "RDMA between hosts" in finding.message
    assert sources(finding)[0].endswith("// counts the queues")
