"""Ascend C's sorting, CumSum, DumpTensor and TBufPool."""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds, sources

import commsim
from commsim import native


@pytest.fixture(scope="module")
def kernels():
    return native.load(Path(__file__).with_name("library_calls.cpp"))


def run(kernel, *arguments):
    """The result, and the arrays among the arguments as the kernel leaves them."""

    def main(rank):
        passed = [rank.to_device(each) if isinstance(each, np.ndarray) else each for each in arguments]
        rank.launch(kernel, *passed)
        return [rank.to_host(each) for each in passed if isinstance(each, commsim.Pointer)]

    result = commsim.run(main, 1)
    return result, result.outputs[0]


@pytest.mark.parametrize(("name", "dtype", "count"), [("float", np.float32, 32 * 21), ("half", np.float16, 32 * 5)])
def test_a_full_sort_descends_and_keeps_equal_scores_in_order(kernels, name, dtype, count):
    scores = np.random.default_rng(0).integers(-50, 50, count).astype(dtype)
    result, (values, places) = run(getattr(kernels, f"sort_{name}"), scores, np.arange(count, dtype=np.uint32), count)
    assert result.ok, result.findings
    assert places.tolist() == sorted(range(count), key=lambda place: -scores[place])
    assert np.array_equal(values, scores[places])


def test_a_merge_can_stop_when_a_list_runs_out(kernels):
    records = np.column_stack([[9, 8, 2, 1, 7, 6, 5, 4], np.zeros(8)]).astype(np.float32)
    result, (merged, taken) = run(kernels.merge, records, np.zeros(4, np.uint32))
    assert result.ok, result.findings
    assert (merged[:6, 0].tolist(), taken.tolist()) == ([9, 8, 7, 6, 5, 4], [2, 4, 0, 0])


def test_running_sums_and_a_dump(kernels, capfd):
    x = np.random.default_rng(0).normal(size=(3, 32)).astype(np.float32)
    result, (along, down, last) = run(kernels.running_sums, x.astype(np.float16), x, np.zeros(32, np.float32))
    assert result.ok, result.findings
    assert np.array_equal(along, x.astype(np.float16).cumsum(axis=1, dtype=np.float32).astype(np.float16))
    assert np.array_equal(down, x.cumsum(axis=0)) and np.array_equal(last, down[-1])
    printed = capfd.readouterr().out
    assert "DumpTensor 7, by rank 0 core 0" in printed and f"= {last[0]!s} {last[1]!s}\n" in printed
    assert "DumpTensor 8" in printed and f"= {last[2]!s}\n" in printed


def test_a_sum_of_one_row_needs_no_whole_block(kernels):
    result, [terms] = run(kernels.sum_of_three, np.arange(1, 9, dtype=np.float32))
    assert result.ok and terms[0] == 6


def test_pools_that_share_memory_race_until_the_first_is_reset(kernels):
    result, [out] = run(kernels.pools, np.zeros(128, np.float32), True, 256)
    assert result.ok, result.findings
    assert out.tolist() == [1] * 64 + [2] * 64
    result, _ = run(kernels.pools, out, False, 256)
    assert [[line.partition("// ")[2] for line in sources(each)] for each in result.findings] == [["stores", "fills"]]
    result, _ = run(kernels.pools, out, True, 288)
    assert kinds(result) == ["invalid"] and "TBufPool" in result.findings[0].message
