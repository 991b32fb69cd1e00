"""`rank.free`: what it gives back, what it catches, and that reused addresses confuse nothing."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from kit import cli_here, kinds, sources
from steps import copy, get, on, only, put, wait

import commsim
from commsim import cce, native, simt

GIB = 1 << 30


def resident_bytes():
    """Of the file that holds all GM and its tags."""
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if "memfd:commsim" in os.readlink(link):
                return 512 * link.stat().st_blocks
    raise AssertionError


def reach_again(rank, address):
    """Use up addresses, until the next allocation is at `address`."""
    size = 32 * GIB
    while size >= 512:
        rank.free(filler := rank.empty(size - 1, np.uint8))
        left = address + ((16 << 40) // rank.world.size) - int(filler) - size
        while size > left:
            size //= 2


def store_by_threads(p):
    p[simt.threadIdx.x] = 1


def store_to_one_word(p):
    p[0] = simt.threadIdx.x


def threads(function, p):
    simt.asc_vf_call(function, simt.dim3(8), p)


def load_on_cube(p):
    cce.copy_gm_to_cbuf(cce.alloc("l1", 8, np.int32), p, 0, 1, 1, 0, 0, 0)


USES = {
    "load": lambda rank, p: rank.launch(get, p),
    "store": lambda rank, p: rank.launch(put, p, 1),
    "atomic store": lambda rank, p: rank.launch(lambda: put(p, 1, add=True)),
    "scalar load": lambda rank, p: rank.launch(lambda: p[1]),
    "scalar store": lambda rank, p: rank.launch(lambda: p.__setitem__(1, 1)),
    "scalar atomic": lambda rank, p: rank.launch(lambda: cce.atomicAdd(p, 1)),
    "threads": lambda rank, p: rank.launch(threads, store_by_threads, p),
    "cube": lambda rank, p: rank.launch(load_on_cube, p, kind="cube"),
    "integer": lambda rank, p: rank.launch(lambda: cce.pointer(int(p + 2), np.int32)[0]),
    "to_host": lambda rank, p: rank.to_host(p),
    "free": lambda rank, p: rank.free(p),
}


@pytest.mark.parametrize("use", USES)
def test_use_after_free_cites_the_free(use):
    def main(rank):
        old = rank.zeros(8, np.int32)
        rank.free(old)  # freed here
        rank.zeros(8, np.int32)
        USES[use](rank, old)

    finding = only(commsim.run(main, 1, chip="950"), "out-of-bounds")
    used, freed = finding.sites
    assert "`old`" in finding.message and "has been freed" in finding.message
    assert (freed.role, freed.core_kind, "freed here" in freed.source) == ("frees", "host", True)
    assert used.line != freed.line


def test_cpp_kernels_run_on_after_frees_and_are_caught_too(tmp_path, monkeypatch):
    monkeypatch.setenv("COMMSIM_CACHE", str(tmp_path / "cache"))
    (source := tmp_path / "touch.cpp").write_text(
        'extern "C" __global__ __aicore__ void touch(__gm__ int* p)\n'
        "{\n    for (int i = 0; i < 400; i++) p[1024 * i] += 1;\n}\n"
    )
    kernels = native.load(source)

    def main(rank):
        for _ in range(4):  # which is more scratch pages than are kept
            words = rank.zeros(400 * 1024, np.int32)
            rank.launch(kernels.touch, words)
            assert rank.to_host(words).sum() == 400
            rank.free(words)
        rank.launch(kernels.touch, words)

    used, freed = sources(only(commsim.run(main, 1), "out-of-bounds"))
    assert "+= 1" in used and freed == "rank.free(words)"


BAD_FREES = [
    ("invalid", "`window`, which is in a window", lambda rank, gm, window: rank.free(window)),
    ("invalid", "`window`, which is in a window", lambda rank, gm, window: rank.free(on(window, 0))),
    ("invalid", "byte 4 of `gm`", lambda rank, gm, window: rank.free(gm + 1)),
    ("invalid", "must be a pointer", lambda rank, gm, window: rank.free(int(gm))),
    ("invalid", "a kernel calls rank.free", lambda rank, gm, window: rank.launch(lambda: rank.free(gm))),
    ("invalid", "belongs to rank.hccl_context", lambda rank, gm, window: rank.free(rank.hccl_context)),
    ("out-of-bounds", "in no allocation", lambda rank, gm, window: rank.free(cce.pointer(64, np.int8))),
]


def test_what_cannot_be_freed():
    def main(rank):
        gm, window = rank.zeros(8, np.int32), rank.world.alloc(8, np.int32)
        BAD_FREES[rank.id][2](rank, gm, window)

    findings = commsim.run(main, len(BAD_FREES)).findings
    for rank, (kind, told, _) in enumerate(BAD_FREES):
        (finding,) = [each for each in findings if rank in each.ranks]
        assert finding.kind == kind and told in finding.message


def test_pages_and_tags_go_back_and_neighbours_stay():
    def touch(p):
        for granule in range(300):
            p[128 * granule] = 1

    def main(rank):
        before, after = rank.empty(8, np.int32), rank.to_device(np.arange(8))
        rank.launch(before.__setitem__, 0, 7)
        at_first = resident_bytes()
        large, partly = rank.to_device(np.ones(8 << 20, np.uint8)), rank.empty(1 << 20, np.int32)
        rank.launch(touch, partly)
        at_most = resident_bytes()
        rank.free(large)
        rank.free(partly.view(np.uint8))
        for size in range(3000):
            rank.free(rank.to_device(np.ones(size, np.uint8)))
        kept = rank.to_host(before, 2).tolist(), rank.to_host(after).tolist()
        return at_most - at_first, resident_bytes() - at_first, kept

    ((grown, left, kept),) = commsim.run(main, 1).outputs
    assert grown > (8 << 20) + 300 * 2048 and left <= 32 << 10
    assert kept == ([7, -1], [*range(8)])


def test_the_pages_of_a_rank_that_has_ended_go_back():
    def main(rank):
        rank.to_device(np.ones(1 if rank.id else 16 << 20, np.uint8))
        rank.barrier()
        before = resident_bytes()
        rank.barrier()
        for _ in range(2 * rank.id):  # each takes a round
            rank.launch(put, rank.zeros(8, np.int32), 1)
        return before - resident_bytes()

    assert commsim.run(main, 2, schedule="early").outputs[1] > 15 << 20


def test_a_loop_outlasts_all_addresses_though_it_keeps_small_buffers():
    def main(rank):
        addresses, kept = [], []
        for step in range(2000):
            addresses.append(int(large := rank.empty(40 * GIB, np.uint8)))
            kept.append(rank.to_device([step]))
            rank.free(large)
        wait_for_reuse = next(step for step, address in enumerate(addresses) if address < max(addresses[: step + 1]))
        return wait_for_reuse, [rank.to_host(each)[0] for each in kept] == [*range(2000)]

    result = commsim.run(main, 1)
    assert (result.findings, result.outputs) == ([], [((16 << 40) // (40 * GIB), True)])


def test_only_live_buffers_fill_the_gm():
    def main(rank):
        rank.free(rank.empty(40 * GIB, np.uint8))
        rank.empty(40 * GIB, np.uint8)
        rank.empty(40 * GIB, np.uint8, name="third")

    full = only(commsim.run(main, 1), "out-of-bounds")
    assert "`third`" in full.message and "rank.free" in full.fix


def reusing(rank, allocate):
    """A new buffer where a dirty one was."""
    old = rank.empty(1024, np.int32)
    rank.launch(put, old, 5)
    rank.launch(wait, old)
    rank.free(old)
    reach_again(rank, int(old))
    new = allocate(64, np.int32, name="new")
    assert int(new) == int(old)
    return old, new


def test_reused_memory_is_fresh_and_the_rest_is_still_freed():
    def main(rank):
        old, new = reusing(rank, rank.zeros if rank.id else rank.empty)
        assert rank.to_host(new, 1)[0] == (0 if rank.id else -1)
        rank.launch(get, cce.pointer(int(old + 512 * rank.id), np.int32))

    stale, uninit = commsim.run(main).findings
    assert (stale.kind, stale.ranks, "old[512:520]" in stale.message) == ("out-of-bounds", (1,), True)
    assert (uninit.kind, uninit.ranks, "`new`" in str(uninit), "`old`" in str(uninit)) == (
        "uninitialized",
        (0,),
        True,
        False,
    )


def hand_over(p):
    if cce.get_block_idx():
        wait(p)
        copy(p + 32, p + 16)
    else:
        put(p + 16, 3)
        put(p, 1)


def unflushed_flag(p):
    if cce.get_block_idx():
        wait(p)
        put(p + 32, 1)
    else:
        p[0] = 1
        wait(p + 32)


def racy_read(p):
    get(p) if cce.get_block_idx() else put(p, 1)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (hand_over, []),
        (wait, ["deadlock"]),
        (unflushed_flag, ["deadlock"]),
        (racy_read, ["race"]),
        (lambda p: threads(store_to_one_word, p), ["race"]),
    ],
)
def test_findings_are_the_same_at_reused_addresses(kernel, expected):
    def main(rank, reuses):
        new = reusing(rank, rank.zeros)[1] if reuses else rank.zeros(64, np.int32, name="new")
        rank.launch(kernel, new, blocks=2)

    for schedule in ("early", "late"):
        plain, reused = (commsim.run(main, 1, args=(each,), chip="950", schedule=schedule) for each in (False, True))
        assert sorted(set(kinds(reused))) == expected
        assert [(f.message, f.why, f.fix, sources(f)) for f in reused.findings] == [
            (f.message, f.why, f.fix, sources(f)) for f in plain.findings
        ]


def test_a_saved_run_keeps_buffers_at_one_address_apart(tmp_path):
    def main(rank):
        old, new = reusing(rank, rank.zeros)
        rank.launch(get, new)
        rank.launch(threads, store_by_threads, new)
        rank.launch(get, old)

    commsim.run(main, 1, chip="950", out=tmp_path / "run")
    run = commsim.SavedRun(tmp_path / "run")
    assert [site.role for site in run.findings[0].sites][1:] == ["frees"]
    assert [(each.subject, each.value[0], each.saw) for each in run.history("new[0]")] == [
        ("new[0]", 0, None),
        ("new[0]", 1, None),
    ]
    assert [each.value[0] for each in run.last_writer("old[0]")] == [5]
    assert [cli_here(command, tmp_path / "run").returncode for command in ("report", "trace")] == [0, 0]
