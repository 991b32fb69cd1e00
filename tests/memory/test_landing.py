"""Stores land as if one by one, though the hub moves large ones together and on all cores."""

import os
from random import Random

import numpy as np
import pytest
from steps import on, sync

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3
from commsim.log.records import Deliveries
from commsim.log.saved.stream import read_log

SIZE = 8 << 20
SOURCE = np.random.default_rng(0).choice(np.array([0, 0, 0, 255, 255, 7], np.uint8), 1 << 16).repeat(2)


def random_stores():
    """Each has its source, destination, length, number and pitch. Most are large, and the last ones overlap others."""
    random = Random(1)
    stores = [(32 * random.randrange(999), start, 1 << 15, 1, 0) for start in range(0, SIZE // 2, 1 << 15)]
    for _ in range(200):
        unit, number = random.choice((1, 4, 512)), random.choice((1, 1, 1, 3))
        length, start = unit * random.randint(1, 20_000 // unit), unit * random.randrange((SIZE - 99_999) // unit)
        stores.append((32 * random.randrange(999), start, length, number, length + unit))
    return stores


def kernel(source, target):
    tile = cce.alloc_ub(len(SOURCE), np.uint8)
    cce.copy_gm_to_ubuf(tile, source, 0, 1, len(SOURCE) // 32, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    for first, start, length, number, pitch in random_stores():
        gap = pitch - length if number > 1 else 0
        cce.copy_ubuf_to_gm_align_b8(target + start, tile + first, 0, number, length, 0, 0, 0, gap)
        cce.pipe_barrier(PIPE_MTE3)


def expected(filler):
    """The memory, and what the log says that each store has changed."""
    memory, changes = np.full(SIZE, filler, np.uint8), []
    for first, start, length, number, pitch in random_stores():
        bursts, within = np.arange(number)[:, None], np.arange(length)
        places, new = (
            (start + bursts * pitch + within).ravel(),
            SOURCE[first + bursts * (length + -length % 32) + within],
        )
        unit = 1 if (start | length | (pitch if number > 1 else 0)) % 4 else 4
        changed = (memory[places] != new.ravel()).reshape(-1, unit).any(axis=1)
        changes.append(None if changed.all() else np.packbits(changed, bitorder="little").tobytes())
        memory[places] = new.ravel()
    return memory, changes


@pytest.mark.parametrize(("in_window", "has_one_core"), [(False, False), (True, False), (True, True)])
def test_large_stores_land_in_their_order(in_window, has_one_core, tmp_path):
    def main(rank):
        if has_one_core:
            os.sched_setaffinity(os.getppid(), {min(os.sched_getaffinity(0))})
        target = on(rank.world.alloc(SIZE, np.uint8), 0) if in_window else rank.empty(SIZE, np.uint8)
        rank.launch(kernel, rank.to_device(SOURCE), target)
        return rank.to_host(target)

    result = commsim.run(main, 1, schedule="late", out=tmp_path / "run")
    memory, changes = expected(0 if in_window else 255)
    assert result.findings == []
    assert np.array_equal(result.outputs[0], memory)
    entries = read_log(tmp_path / "run/log.bin").entries
    assert [each.changed for entry in entries if isinstance(entry, Deliveries) for each in entry.landings] == changes
