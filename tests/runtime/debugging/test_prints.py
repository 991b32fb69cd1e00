"""Where the ranks' prints go."""

import io
import os
import pty
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress

from kit import ROOT, cli

import commsim

JOB = """\
import ctypes, os, sys

def main(rank):
    print("first", end=" ", flush=True)
    rank.barrier()
    print("line of", rank.id)
    os.write(2, b"raw\\n")
    ctypes.CDLL(None).printf(b"from C, with no end")
"""
LINES = [f"[rank {rank}] {text}" for rank in (0, 1) for text in (f"first line of {rank}", "from C, with no end", "raw")]


def test_a_terminal_gets_whole_lines_with_their_rank_and_a_pipe_gets_the_bytes(tmp_path):
    (job := tmp_path / "job.py").write_text(JOB)
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, ROOT / "launch.py", job], stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while data := reader.read(4096):
            shown += data
    assert sorted(line for line in shown.decode().splitlines() if "[rank" in line) == LINES
    assert "[rank" not in cli(job).stdout


def test_a_notebook_gets_them_in_its_cell():
    exec(JOB, variables := {})
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        commsim.run(variables["main"])
    assert sorted(out.getvalue().splitlines()) == [each for each in LINES if not each.endswith("raw")]
    assert sorted(err.getvalue().splitlines()) == ["[rank 0] raw", "[rank 1] raw"]
