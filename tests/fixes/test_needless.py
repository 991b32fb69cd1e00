"""`commsim needless`."""

import json
import re
import runpy
import shutil
from pathlib import Path

from kit import ROOT, cli, cli_here, git

import commsim

HERE = Path(__file__).parent


def marked(path):
    lines = enumerate(path.read_text().splitlines(), 1)
    marks = ((number, re.search(r"(?:#|//) (?:remove|narrow (\w+)) (\d+)$", line)) for number, line in lines)
    return {number: (mark[1] or "", int(mark[2])) for number, mark in marks if mark}


def advised(done):
    advice = json.loads(done.stdout)["needless"]
    return {frame["line"]: (each["narrow_to"], each["count"]) for each in advice for frame in each["lines"]}


def test_it_finds_just_the_surplus_and_its_patch_leaves_the_job_right(tmp_path):
    path = Path(shutil.copy(HERE / "surplus.py", tmp_path))
    done = cli("needless", "surplus.py", "--json", "--patch", "less.patch", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert advised(done) == marked(path)
    assert done.stderr.count("the host ran") == 2
    git("apply", "less.patch", cwd=tmp_path)
    assert "# remove" not in path.read_text().replace("pass  # remove", "")
    result = commsim.explore(runpy.run_path(str(path))["main"], schedules=4)
    assert (result.findings, result.outputs) == ([], [6, 5])
    assert "nothing is needless" in cli_here("needless", path).stdout


def test_the_text_says_for_what_it_holds(tmp_path):
    text = (ROOT / "examples" / "ring.py").read_text()
    surplus = "    cce.pipe_barrier(PIPE_MTE2)\n    arrived = False\n"
    (tmp_path / "ring.py").write_text(text.replace("    arrived = False\n", surplus))
    done = cli_here("needless", "ring.py", "-n", 3, cwd=tmp_path)
    assert re.search(r"remove the barrier +\(ran 3 times\)\n  ring.py:\d+ +cce.pipe_barrier\(PIPE_MTE2\)", done.stdout)
    assert (done.returncode, "only for the inputs that ran" in done.stdout) == (0, True)


def test_a_job_with_an_error_gets_no_advice():
    done = cli_here("needless", "bugs/signal-overtakes-data", "--json")
    assert (done.returncode, json.loads(done.stdout)["needless"]) == (1, [])
    assert "no advice until the job has no error" in done.stderr


ASCEND_C = """\
#include "kernel_operator.h"
using namespace AscendC;
#define CHECK(ok) do { PipeBarrier<PIPE_MTE2>(); if (!(ok)) trap(); } while (0)
__aicore__ inline void RaiseFlag(__gm__ float* at, bool is_due) { if (is_due) *at = 1; }

template <HardEvent event>
__aicore__ inline void Sync()
{
    int32_t id = static_cast<int32_t>(GetTPipePtr()->FetchEventID(event));
    SetFlag<event>(id);
    WaitFlag<event>(id);
}

extern "C" __global__ __aicore__ void kernel(__gm__ float* data)
{
    TPipe pipe;
    TQue<QuePosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 256);
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer(data);
    LocalTensor<float> tile = queue.AllocTensor<float>();
    DataCopy(tile, gm, 64);
    queue.EnQue(tile);
    tile = queue.DeQue<float>();
    Sync<HardEvent::MTE2_V>(); // remove 1
    Adds(tile, tile, 1.0f, 64);
    PipeBarrier<PIPE_V>();
    Adds(tile, tile, 1.0f, 64);
    auto spare = pipe.FetchEventID(HardEvent::MTE3_V);
    SetFlag<HardEvent::MTE3_V>(spare); // remove 1
    WaitFlag<HardEvent::MTE3_V>(spare); // remove 1
    if (data) PipeBarrier<PIPE_MTE3>(); // remove 1
    if (data) PipeBarrier<PIPE_MTE2>(); else SyncAll();
    PipeBarrier<PIPE_MTE2>(); RaiseFlag(data, false);
    CHECK(data);
    SetFlag<HardEvent::MTE3_S>(3); WaitFlag<HardEvent::MTE3_S>(3); // remove 1
    Sync<HardEvent::V_MTE3>();
    DataCopy(gm, tile, 64);
    queue.FreeTensor(tile);
}
"""
JOB = """\
import numpy as np
from commsim import native

def main(rank):
    rank.launch(native.load("kernel.cpp").kernel, data := rank.zeros(64, np.float32))
    assert (rank.to_host(data) == 2).all()
"""


def test_ascend_c_keeps_its_queues_and_the_barriers_that_the_compiler_would_put_back(tmp_path):
    (path := tmp_path / "kernel.cpp").write_text(ASCEND_C)
    (tmp_path / "job.py").write_text(JOB)
    done = cli_here("needless", "job.py", "-n", 1, "--json", "--patch", "less.patch", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert advised(done) == marked(path)
    git("apply", "less.patch", cwd=tmp_path)
    assert "spare" not in path.read_text()
    assert cli_here("job.py", cwd=tmp_path).returncode == 0


def test_a_launch_is_never_taken_for_the_barrier_in_its_lambda(tmp_path):
    job = "from commsim import cce\ndef main(rank):\n    rank.launch(lambda: cce.pipe_barrier(cce.PIPE_V))\n"
    (tmp_path / "job.py").write_text(job)
    assert advised(cli_here("needless", tmp_path / "job.py", "--json")) == {}


def test_a_file_with_two_names_and_another_encoding_gets_all_its_edits(tmp_path):
    line = '    name = "\u540d\u5b57"; cce.pipe_barrier(cce.PIPE_V)\n'
    text = f"# coding: gbk\nfrom commsim import cce\ndef one():\n{line}def two():\n{line}"
    (path := tmp_path / "kernels.py").write_text(text, "gbk")
    (tmp_path / "linked.py").symlink_to(path)
    job = "import kernels, linked\ndef main(rank):\n    rank.launch(kernels.one)\n    rank.launch(linked.two)\n"
    (tmp_path / "job.py").write_text(job)
    assert cli("needless", "job.py", "-n", 1, "--patch", "less.patch", cwd=tmp_path).returncode == 0
    git("apply", "less.patch", cwd=tmp_path)
    assert path.read_text("gbk") == text.replace("cce.pipe_barrier(cce.PIPE_V)", "pass")
