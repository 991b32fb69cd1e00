"""Waits that pass at once, where no trial can be made."""

import pytest
from kit import kinds
from steps import World, copy, get, on, put, wait

import commsim
from commsim import native

SOURCE = """
#include "kernel_operator.h"
static int get(__gm__ int32_t* flag) { dcci(flag, SINGLE_CACHE_LINE); return *flag; }
extern "C" __global__ __aicore__ void reads(__gm__ int32_t* flag, __gm__ int32_t* out, int waits)
{
    if (!waits) *out = get(flag);  // while
    for (int tries = 0; waits && tries < 1000; tries++)
    {
        if (get(flag)) break;
    }
}
"""


def dawdle(w):
    for step in range(110):  # beyond the round in which all stores arrive
        put(on(w.data + 64, 1), step)
        get(on(w.data + 64, 1))


def publish(w):
    put(on(w.data, 1), 5)
    put(on(w.flags, 1), 1)


def unrepeatable(read):
    def main(rank):
        w, once = World(rank), (each for each in [dawdle])
        rank.launch(lambda: next(once)(w) if w.me else publish(w))
        if w.me:
            read(rank, w)

    return commsim.run(main)


@pytest.mark.parametrize("read", [wait, get])
def test_a_launch_that_cannot_be_repeated_is_judged_by_its_source(read):
    result = unrepeatable(lambda rank, w: rank.launch(lambda: read(on(w.flags, 1))))
    assert kinds(result) == ["race"] * (read is get) and "could not be repeated" in str(result)


@pytest.mark.parametrize("waits", [0, 1])
def test_so_is_one_in_cpp(tmp_path, waits):
    (tmp_path / "reads.cpp").write_text(SOURCE)
    kernels = native.load(tmp_path / "reads.cpp")
    result = unrepeatable(lambda rank, w: rank.launch(lambda: kernels.reads(on(w.flags, 1), w.out, waits)))
    assert kinds(result) == ["race"] * (not waits)


@pytest.mark.parametrize("is_search", [False, True])
def test_a_host_may_count_its_tries(is_search):
    def main(rank):
        w = World(rank)
        rank.launch(dawdle if w.me else publish, w)
        for _ in range(1000 * w.me * (not is_search)):
            if rank.to_host(w.flags)[0]:
                return rank.launch(lambda: copy(w.out, on(w.data, 1)))
        for n in range(4 * w.me):
            if rank.to_host(w.flags)[n]:
                break
        return None

    assert kinds(commsim.run(main)) == ["race"] * is_search
