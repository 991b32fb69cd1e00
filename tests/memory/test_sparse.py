"""Jobs under `ulimit -v`, as shared clusters set it."""

import os
import resource
import subprocess
import sys

import pytest
from kit import ROOT

import commsim

GIB = 1 << 30


def run(limit, *arguments, env=None):
    return subprocess.run(
        [sys.executable, str(ROOT / "launch.py"), "run", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=env,
        preexec_fn=limit and (lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))),
    )


def job(folder, *lines):
    (path := folder / "job.py").write_text("\n    ".join(["import numpy as np\ndef main(rank):", *lines]))
    return path


@pytest.mark.parametrize("options", [(), pytest.param(("-n", 16, "--window-bytes", 8 * GIB), marks=pytest.mark.slow)])
def test_the_limit_changes_nothing(options, tmp_path):
    for name, limit in (("free", None), ("limited", 16 * GIB)):
        done = run(limit, "moe-small", *options, "--out", tmp_path / name)
        assert done.returncode == 0, done.stderr
    for file in ("log.bin", "outputs.json"):
        assert (tmp_path / "free" / file).read_bytes() == (tmp_path / "limited" / file).read_bytes()


def test_a_cpp_kernel_may_touch_more_than_the_limit_holds(tmp_path):
    (tmp_path / "far.cpp").write_text(
        'extern "C" __global__ __aicore__ void far(__gm__ int* p)\n'
        "{\n    for (long i = 0; i < 1000; i++) p[i << 22] = i;\n}\n"
    )
    path = job(
        tmp_path,
        "from commsim import native",
        "words = rank.empty(1000 << 22, np.int32)",
        f"rank.launch(native.load({str(tmp_path / 'far.cpp')!r}).far, words)",
        "assert [rank.to_host(words + (i << 22), 1)[0] for i in range(1000)] == [*range(1000)]",
    )
    done = run(2 * GIB, path, env={**os.environ, "COMMSIM_CACHE": str(tmp_path / "cache")})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "rank.to_device(np.broadcast_to(np.uint8(1), 4 << 30))",
        "rank.to_host(rank.empty(4 << 30, np.uint8))",
        "np.zeros(4 << 30, np.uint8)",
    ],
)
def test_a_job_that_needs_more_is_told_the_limit(line, tmp_path):
    done = run(2 * GIB, job(tmp_path, line))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "`ulimit -v` gives each process 2048 MiB" in done.stderr


@pytest.mark.parametrize(
    "line", ["np.zeros(4 << 30, np.uint8)", "return type('Big', (), {'__reduce__': lambda _: (bytes, (4 << 30,))})()"]
)
def test_the_part_that_was_logged_before_memory_ran_out_is_kept(line, tmp_path):
    """In a rank, or in the hub as it unpickles an output."""
    path = job(tmp_path, "rank.barrier()", line)
    done = run(2 * GIB, path, "--out", tmp_path / "run")
    assert done.returncode == 2 and "too little memory" in done.stderr and "the part that was logged" in done.stderr
    assert len(commsim.SavedRun(tmp_path / "run" / "unfinished").records()) > 0
