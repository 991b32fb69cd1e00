"""Libraries may be installed anywhere, and are still not taken for the job's own code."""

import os
from pathlib import Path

import greenlet
import numpy as np
from kit import ROOT, cli

JOB = """
import numpy as np
from greenlet import greenlet
from steps import World, on, put, wait


def kernel(w):
    assert greenlet.__name__ and np.integer.__name__
    put(on(w.flags, w.right), 1)
    wait(on(w.flags, w.me))


def main(rank):
    rank.launch(kernel, World(rank))
"""


def test_launches_are_repeated_when_libraries_lie_in_a_folder_of_any_name(tmp_path):
    for library in (np, greenlet):
        (tmp_path / library.__name__).symlink_to(Path(library.__file__).parent)
    (tmp_path / "job.py").write_text(JOB)
    path = os.pathsep.join(map(str, (tmp_path, ROOT / "tests")))
    done = cli("run", tmp_path / "job.py", "-n", 2, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "other order" in done.stdout
    assert "could not be repeated" not in done.stdout
