"""`commsim replay DIR --break-at N`."""

import json
import shutil

import pytest
from kit import cli, cli_here

JOB = """\
import numpy as np
from commsim import cce

def local_race(gm, tile):
    for turn in range(4):
        cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
        if turn != 2:
            cce.pipe_barrier(cce.PIPE_ALL)

def race_in_gm(gm, tile):
    core = cce.get_block_idx()
    for turn in range(4):
        cce.vector_dup(tile, core, 1, 1, 1, 8, 8)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_ubuf_to_gm(gm + 8 * turn + 32 * (turn != 1) * core, tile, 0, 1, 1, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)

def overrun(gm, tile):
    for turn in range(99):
        cce.copy_gm_to_ubuf(tile, gm + 32 * turn, 0, 1, 1, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)

def lone_wait(gm, tile):
    for turn in range(3):
        if turn < 2:
            cce.set_flag(cce.PIPE_V, cce.PIPE_MTE2, 0)
        cce.wait_flag(cce.PIPE_V, cce.PIPE_MTE2, 0)

def lone_barrier(gm, tile):
    for turn in range(3 - cce.get_block_idx()):
        cce.sync_all()

def poll(gm, tile):
    for turn in range(3):
        while gm[0] < turn - 1:
            cce.dcci(gm)

def main(rank, name):
    gm = rank.zeros(96, np.int32)
    rank.launch(lambda: globals()[name](gm, cce.alloc_ub(64, np.int32)), blocks=2)
"""


@pytest.mark.parametrize(
    ("kernel", "turn"),
    [("local_race", 3), ("race_in_gm", 1), ("overrun", 3), ("lone_wait", 2), ("lone_barrier", 2), ("poll", 2)],
)
def test_pdb_stops_at_the_very_turn(tmp_path, kernel, turn):
    (tmp_path / "job.py").write_text(JOB)
    saved = cli_here("job.py", "-n", 1, "--set", f"name={kernel}", "--out", "run", "--json", cwd=tmp_path)
    line = json.loads(saved.stdout)["findings"][0]["sites"][-1 if "race" in kernel else 0]["line"]
    done = cli("replay", "run", "--break-at", 1, cwd=tmp_path, typed="p 'turn', turn\ncontinue\n")
    assert f"job.py({line}){kernel}()" in done.stdout, done.stdout + done.stderr
    assert f"('turn', {turn})" in done.stdout
    assert (done.returncode, "identical" in done.stdout.splitlines()[-1]) == (1, True)


def test_a_finding_that_the_run_lacks(racy):
    done = cli_here("replay", racy / "runs" / "job", "--break-at", 9)
    assert (done.returncode, "the run has 1 finding, numbered from 1" in done.stderr) == (2, True)


KERNEL = """\
extern "C" __global__ __aicore__ void kernel(__gm__ int* gm, int hangs)
{
    auto tile = (__ubuf__ int*)get_imm(0);
    for (int turn = 0; turn < 4; turn++) {
        if (hangs && turn == 2 && get_block_idx()) return;
        if (hangs) sync_all();
        copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0);
        if (hangs || turn != 1) pipe_barrier(PIPE_ALL);
    }
}
"""
CPP_JOB = """\
import numpy as np
from commsim import native

def main(rank, hangs):
    rank.launch(native.load("kernel.cpp").kernel, rank.zeros(8, np.int32), hangs, blocks=2)
"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is absent")
@pytest.mark.parametrize(("hangs", "line"), [(0, 7), (1, 6)])
def test_gdb_stops_in_cpp_after_the_run_has_moved(tmp_path, hangs, line):
    (saved := tmp_path / "saved").mkdir()
    (saved / "kernel.cpp").write_text(KERNEL)
    (saved / "job.py").write_text(CPP_JOB)
    cli_here("job.py", "-n", 1, "--set", f"hangs={hangs}", "--out", "run", "--no-fixes", cwd=saved)
    moved = saved.rename(tmp_path / "moved")
    done = cli("replay", "run", "--break-at", 1, cwd=moved, typed="print turn\ndetach\nquit\n")
    if "ptrace: Operation not permitted" in done.stderr:
        pytest.skip("this machine lets no debugger attach")
    assert f"kernel.cpp:{line}\n" in done.stderr, done.stderr
    assert ("$1 = 2" in done.stderr, done.returncode) == (True, 1)
