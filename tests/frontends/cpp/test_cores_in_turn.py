"""Ascend C's barriers between cores, and the faults that are only warnings because they change no result."""

from pathlib import Path

import numpy as np
import pytest
from kit import cli

import commsim
from commsim import cce


def test_a_program_whose_cores_work_together():
    done = cli("run", Path(__file__).with_name("cores_in_turn.asc"))
    assert done.returncode == 0, done.stdout + done.stderr
    lines = done.stdout.splitlines()
    assert "results 15 7 2 9" in lines and "core 2 of 3 saw 9 there" in done.stdout
    warnings = sorted(line.partition(":")[0] for line in lines if line.startswith("warning"))
    assert warnings == ["warning[race]", "warning[uninitialized]"]


@pytest.mark.parametrize(("is_used", "severity"), [(False, "warning"), (True, "error")])
def test_a_load_beside_an_atomic_is_an_error_only_if_its_data_goes_somewhere(is_used, severity):
    def kernel(words, out):
        block = cce.alloc_ub(64, np.int32)
        if cce.get_block_idx():
            return cce.atomicAdd(words, 1)
        cce.copy_gm_to_ubuf(block, words, 0, 1, 8, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        return is_used and cce.copy_ubuf_to_gm(out, block, 0, 1, 8, 0, 0)

    def main(rank):
        rank.launch(kernel, rank.zeros(64, np.int32), rank.zeros(64, np.int32), blocks=2)

    [race] = commsim.run(main, 1, chip="950").findings
    assert (race.kind, race.severity) == ("race", severity)
