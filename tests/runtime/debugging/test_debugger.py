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
p rank.to_host(gm)
p gm[8]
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
    assert prompts == ["0 core 1"] * 10 + ["1 core 1"] * 2 + ["1's host"] * 4
    for shown in (
        "job.py(8)kernel()",
        "[0 1 2 3 4 5 6 7 -- -- -- -- -- -- -- --]",
        "(1, array([6, 7], dtype=int32), 28, 1)",
        "array([0., 0.], dtype=float32)",
        "the debugger can only look",
        "job.py(10)kernel()",
        "core 1) 10\n",
        "(1, 17)",
        "host) *** RuntimeError: the debugger can only look",
        "gm+0 bytes> has 8 elements",
    ):
        assert shown in done.stderr
    assert "commsim/" not in done.stderr


STORES = """\
import numpy as np
from commsim import cce, simt

@simt.simt_vf(launch_bound=32)
def mark(total):
    total[4 + simt.threadIdx.x] = 50

def kernel(x, strided, bulk, total):
    tile = cce.alloc_ub(64, np.int32)
    cce.copy_gm_to_ubuf(tile, x, 0, 1, 8, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm(strided, tile, 0, 2, 1, 0, 1)
    cce.copy_ubuf_to_gm(bulk, tile, 0, 1, 8, 0, 0)
    cce.set_atomic_s32()
    for _ in range(2):
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(total, 0), tile, 0, 1, 1, 0, 0)
    cce.set_atomic_none()
    cce.pipe_barrier(cce.PIPE_ALL)
    x[1] = 99
    breakpoint()
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.atomicAdd(cce.map_virtual_addr(total, 0) + 3, 100)
    simt.asc_vf_call(mark, simt.dim3(2), cce.map_virtual_addr(total, 0))
    breakpoint()

def main(rank):
    x = rank.to_device(np.arange(64, dtype=np.int32))
    rank.launch(kernel, x, rank.empty(24, np.int32), rank.empty(64, np.int32), rank.world.alloc(8, np.int32))
"""


def test_gm_shows_the_stores_that_have_not_arrived(tmp_path):
    (job := tmp_path / "job.py").write_text(STORES)
    look = "p [each.tolist() for each in (x[:3], strided[7:17:3], bulk[62:], total[2:5])]\ncontinue\n"
    done = cli(job, "-n", 1, "--chip", "950", typed=2 * look)
    assert done.returncode == 0, done
    for total in ([4, 6, 8], [4, 106, 50]):  # an atomic that has arrived counts once
        assert f"[[0, 99, 2], [7, None, None, 8], [62, 63], {total}]" in done.stdout


def test_quit_ends_the_job_and_no_input_lets_it_go_on(job):
    done = cli(job, typed="quit\n")
    assert (done.returncode, done.stderr) == (130, "interrupted\n")
    done = cli(job, typed="")
    assert (done.returncode, done.stderr.count("there is no input for the debugger")) == (0, 1)
