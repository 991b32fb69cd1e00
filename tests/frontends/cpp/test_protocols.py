"""Random protocols in C++, judged by all their interleavings."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
from waits.test_against_interleavings import batches, can_go_wrong, protocol, wrong_verdicts
from waits.ways_to_wait import is_faulty, way

from commsim import native

SOURCE = Path(__file__).with_name("protocols.cpp")
KINDS = ["write", "set", "add", "read", "at least", "exactly"]
LOADS, WAITS, READS = 3, 4, 3


def cpp_job(seed):
    random = Random(-seed)
    return waiting_in_a_way(way(random)) if seed % 3 else handshakes(random)


def waiting_in_a_way(chosen):
    kernels = native.load(SOURCE.with_name("ways_to_wait.cpp"))
    *choices, delays, load = chosen

    def main(rank):
        window, out = rank.world.alloc(512, np.int32), rank.zeros(64, np.int32)
        rank.launch(kernels.run, rank.hccl_context, window, out, *choices, delays[rank.id], load)
        rank.to_host(out)

    return main, 2, is_faulty(chosen)


def handshakes(random):
    kernels, programs = native.load(SOURCE), protocol(random)
    style = [random.randrange(choices) for choices in (LOADS, WAITS, READS)]

    def main(rank):
        rows = [(KINDS.index(s.kind), s.owner, 16 * (s.cell + 6 * s.area), s.value) for s in programs[rank.id]]
        window, out = rank.world.alloc(512, np.int32), rank.zeros(8, np.int32)
        rank.launch(kernels.run, rank.hccl_context, window, out, rank.to_device(np.int32(rows)), len(rows), *style)

    return main, len(programs), can_go_wrong(programs)


@pytest.mark.parametrize("seeds", batches(15, 1000), ids=lambda seeds: f"from {seeds[0]}")
def test_a_protocol_is_reported_exactly_if_it_can_go_wrong(seeds):
    assert wrong_verdicts(cpp_job, seeds) == {}
