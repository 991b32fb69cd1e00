"""Ring credits are returned too late.

The producer sends three items at a time into a ring of four. The consumer takes item 0, has no use for 1 and
2, and waits for 3. It has freed only one slot, so each side waits for the other. The fix also publishes its
position before it waits.

Source: deepseek-ai/DeepEP, pull request 353. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, expect, for_ranks, on, peek, rows_of, signal, staged

prepare = for_ranks(2)
SLOTS, CHUNK, ITEMS = 4, 3, 6
WANTED = [0, 3, 5]
PRODUCER, CONSUMER = 0, 1


def produce(x: Pointer, ring: Pointer, head: Pointer, tail: Pointer) -> None:
    for first in range(0, ITEMS, CHUNK):
        while first + CHUNK - peek(on(head, PRODUCER)) > SLOTS:
            pass
        for item in range(first, first + CHUNK):
            cce.copy_ubuf_to_gm(on(ring, CONSUMER) + item % SLOTS * ROW, staged(x + item * ROW), 0, 1, 8, 0, 0)
        signal(on(tail, CONSUMER), first + CHUNK)


def consume(y: Pointer, ring: Pointer, head: Pointer, tail: Pointer, fixed: bool) -> None:
    for taken, item in enumerate(WANTED):
        if fixed:
            signal(on(head, PRODUCER), item)
        while peek(on(tail, CONSUMER)) <= item:
            pass
        cce.copy_ubuf_to_gm(y + taken * ROW, staged(on(ring, CONSUMER) + item % SLOTS * ROW), 0, 1, 8, 0, 0)
        signal(on(head, PRODUCER), item + 1)


def main(rank: Rank, params: Params) -> None:
    ring = rank.world.alloc((SLOTS, ROW), np.int32)
    head = rank.world.alloc(FLAG, np.int32)
    tail = rank.world.alloc(FLAG, np.int32)
    if rank.id == PRODUCER:
        x = rank.to_device(rows_of(0, ITEMS))
        rank.launch(produce, x, ring, head, tail)
    else:
        y = rank.empty((len(WANTED), ROW), np.int32)
        rank.launch(consume, y, ring, head, tail, params.fixed)
        expect(rank, "y", y, rows_of(0, ITEMS)[WANTED])
