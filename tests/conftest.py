"""Saved runs that several tests read. None may change them; `copy` gives one that can be changed."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from kit import cli

import commsim

JOBS = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("saved_jobs.py"))))


@pytest.fixture(scope="session", autouse=True)
def _warm_start():
    with commsim.warm_start():
        yield


@pytest.fixture(scope="session")
def jobs():
    return JOBS


@pytest.fixture(scope="session")
def racy(tmp_path_factory):
    """A folder with `job.py`, which lacks a barrier, its run in `runs/job`, and what the run printed."""
    folder = tmp_path_factory.mktemp("racy")
    (folder / "job.py").write_text(JOBS.RACY_ROW)
    done = cli("-n", 4, "job.py", "--schedule", "random", "--seed", 11, "--out", "runs/job", "--json", cwd=folder)
    assert done.returncode == 1, done.stderr
    (folder / "printed.json").write_text(done.stdout)
    return folder


@pytest.fixture
def copy(racy, tmp_path):
    return Path(shutil.copytree(racy, tmp_path / "copy"))


@pytest.fixture(scope="session")
def counter(tmp_path_factory):
    """The `main` of a job in which each rank's two cores add to a counter on rank 0."""
    path = tmp_path_factory.mktemp("counter") / "counter.py"
    path.write_text(JOBS.COUNTER)
    return runpy.run_path(str(path))["main"]
