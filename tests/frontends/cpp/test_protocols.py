"""Random flag protocols in C++, judged by all their interleavings."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
from waits.test_against_interleavings import can_go_wrong, protocol

import commsim
from commsim import native

SOURCE = Path(__file__).with_name("protocols.cpp")
KINDS = ["write", "set", "add", "read", "at least", "exactly"]
LOADS, WAITS, READS = 3, 4, 3


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 60))])
def test_a_protocol_is_reported_at_its_own_lines_exactly_if_it_can_go_wrong(seed):
    kernels, random = native.load(SOURCE), Random(seed)
    programs = protocol(random)
    style = [random.randrange(choices) for choices in (LOADS, WAITS, READS)]

    def main(rank):
        rows = [(KINDS.index(s.kind), s.owner, 16 * (s.cell + 6 * s.area), s.value) for s in programs[rank.id]]
        window, out = rank.world.alloc(512, np.int32), rank.zeros(8, np.int32)
        rank.launch(kernels.run, rank.hccl_context, window, out, rank.to_device(np.int32(rows)), len(rows), *style)

    result = commsim.explore(main, len(programs), schedules=2)
    assert bool(result.findings) == can_go_wrong(programs), str(result)
    assert {site.file for each in result.findings for site in each.sites} <= {str(SOURCE)}
