"""`breakpoint()` in a kernel and in `main`."""

import json
import os

import pytest
from kit import cli

JOB = """\
import numpy as np
from commsim import cce

def kernel(gm, window):
    tile = cce.alloc_ub(16, np.int32)
    cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
    if cce.get_block_idx() == 1:
        breakpoint()
    cce.pipe_barrier(cce.PIPE_ALL)
    first = tile[0]

def main(rank):
    gm, window = rank.to_device(np.arange(8, dtype=np.int32) + 10 * rank.id), rank.world.alloc(4, "bf16")
    rank.launch(kernel, gm, window, blocks=2)
    if rank.id == 1:
        import pdb; pdb.set_trace()
    return rank.id
"""
TYPED = """\
p tile
p tile[1], gm[6:], int(np.asarray(gm).sum()), cce.get_block_idx()
p window[::-2]
cce.pipe_barrier(cce.PIPE_ALL)
where
next
next
step
p first
continue
p gm[0]
continue
p rank.id, gm[7]
continue
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    return tmp_path / "job.py"


def test_each_rank_stops_in_turn_and_looking_changes_nothing(job):
    done = cli(job, "--json", typed=TYPED)
    quiet = cli(job, "--json", env={**os.environ, "PYTHONBREAKPOINT": "0"}, typed="continue\n")
    assert (done.returncode, done.stdout) == (0, quiet.stdout), done.stderr
    assert json.loads(done.stdout)["findings"] == []
    prompts = [each.partition(") ")[0] for each in done.stderr.split("(rank ")[1:]]
    assert prompts == ["0 core 1"] * 10 + ["1 core 1"] * 2 + ["1's host"] * 2
    for shown in (
        "job.py(8)kernel()",
        "[0 1 2 3 4 5 6 7 -- -- -- -- -- -- -- --]",
        "(1, array([6, 7], dtype=int32), 28, 1)",
        "array([0., 0.], dtype=float32)",
        "the debugger can only look",
        "job.py(10)kernel()",
        "core 1) 10\n",
        "(1, 17)",
    ):
        assert shown in done.stderr
    assert "commsim/" not in done.stderr


def test_quit_ends_the_job_and_no_input_lets_it_go_on(job):
    done = cli(job, typed="quit\n")
    assert (done.returncode, done.stderr) == (130, "interrupted\n")
    done = cli(job, typed="")
    assert (done.returncode, done.stderr.count("there is no input for the debugger")) == (0, 1)
