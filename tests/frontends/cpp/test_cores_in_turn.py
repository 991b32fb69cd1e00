"""Ascend C's barriers between cores, and faults that are errors although they change no result."""

from pathlib import Path

import numpy as np
from kit import cli

import commsim
from commsim import cce

PROGRAM = Path(__file__).with_name("cores_in_turn.asc")


def test_a_program_whose_cores_work_together():
    done = cli("run", PROGRAM)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "results 15 7 2 9" in done.stdout and "core 2 of 3 saw 9 there" in done.stdout
    assert "warning" not in done.stdout


def test_a_right_result_excuses_no_fault():
    done = cli("run", PROGRAM, "--schedule", "early", "--no-fixes", "--", "faulty")
    assert done.returncode == 1 and "results 15 7 2 9" in done.stdout
    errors = sorted(line.partition(":")[0] for line in done.stdout.splitlines() if line.startswith("error"))
    assert errors == ["error[race]", "error[race]", "error[uninitialized]"], done.stdout
    assert "PipeBarrier<PIPE_MTE3>" in done.stdout and "`aclrtMalloc` does not promise" in done.stdout


def test_an_unused_copy_races_with_an_atomic():
    def kernel(words):
        if cce.get_block_idx():
            return cce.atomicAdd(words, 1)
        return cce.copy_gm_to_ubuf(cce.alloc_ub(64, np.int32), words, 0, 1, 8, 0, 0)

    result = commsim.run(lambda rank: rank.launch(kernel, rank.zeros(64, np.int32), blocks=2), 1, chip="950")
    assert [(each.kind, each.severity) for each in result.findings] == [("race", "error")]
