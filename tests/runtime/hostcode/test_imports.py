"""Libraries may be installed anywhere, and are still not taken for the job's own code."""

import os
import subprocess
import sys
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


def with_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT / "tests")))}


def test_launches_are_repeated_when_libraries_lie_in_a_folder_of_any_name(tmp_path):
    for library in (np, greenlet):
        (tmp_path / library.__name__).symlink_to(Path(library.__file__).parent)
    (tmp_path / "job.py").write_text(JOB)
    done = cli("run", tmp_path / "job.py", "-n", 2, env=with_path(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "other order" in done.stdout
    assert "could not be repeated" not in done.stdout


def test_an_installed_library_is_imported_in_the_job_and_not_copied_to_it(tmp_path):
    (tmp_path / "tally.py").write_text("COUNT = 0\n\ndef count(): return COUNT")
    (tmp_path / "tally-1.0.dist-info").mkdir()
    (tmp_path / "tally-1.0.dist-info/RECORD").write_text("tally.py,,\ntally-1.0.dist-info/RECORD,,\n")
    script = f"import commsim, sys; sys.path.append('{tmp_path.name}/'); import tally; tally.COUNT = 5; "
    script += "print(commsim.run(lambda rank: tally.count(), 1).outputs)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path.parent, capture_output=True, text=True)
    assert done.stdout == "[0]\n", done.stderr
