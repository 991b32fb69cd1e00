"""`explore --dask` on a real cluster, on loopback."""

import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from kit import ROOT, cli, cli_here

distributed = pytest.importorskip("distributed")

# The third hub to load the job says which worker started it, and stays until that worker is killed.
TRAP = """
import os, pathlib, time
marks = pathlib.Path("marks")  # in the command's working folder, which is not the workers'
if marks.is_dir():
    (marks / str(os.getpid())).touch()
    if len(os.listdir(marks)) >= 3 and not os.path.lexists(marks / "victim"):
        try:
            (marks / "victim").symlink_to(str(os.getppid()))
            time.sleep(120)
        except FileExistsError:
            pass
"""


def test_findings_equal_a_serial_runs_although_a_worker_is_killed(tmp_path):
    job, victim = tmp_path / "job.py", tmp_path / "marks/victim"
    job.write_text((ROOT / "examples/ring.py").read_text().replace("cce.pipe_barrier(PIPE_MTE3)", "pass") + TRAP)
    command = ["explore", job, "--schedules", 6, "--json"]
    serial = cli(*command, cwd=tmp_path)
    victim.parent.mkdir()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path / "dask"),
    )
    with cluster, ThreadPoolExecutor() as threads:
        workers = [nanny.pid for nanny in cluster.workers.values()]
        spread = threads.submit(cli, *command, "--dask", cluster.scheduler_address, cwd=tmp_path)
        while not victim.is_symlink() and not spread.done():
            time.sleep(0.05)
        worker = int(os.readlink(victim))
        assert worker in workers
        os.kill(worker, signal.SIGKILL)
        done = spread.result()
    assert (done.returncode, done.stdout) == (1, serial.stdout)
    assert [finding["kind"] for finding in json.loads(done.stdout)["findings"]] == ["race"]


def test_a_scheduler_that_goes_away_is_named(tmp_path):
    (tmp_path / "job.py").write_text("import os, time\nos.mkdir('started')\ntime.sleep(2)\ndef main(rank): pass")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with ThreadPoolExecutor() as threads, distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        command = ["explore", "job.py", "--schedules", 1, "--dask", cluster.scheduler_address]
        spread = threads.submit(cli, *command, cwd=tmp_path)
        while not (tmp_path / "started").exists() and not spread.done():
            time.sleep(0.05)
        cluster.close()
        done = spread.result()
    assert (done.returncode, "went away" in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_a_malformed_address_is_refused():
    done = cli_here("explore", ROOT / "examples/ring.py", "--dask", "tcp://127.0.0.1:port")
    assert (done.returncode, "tcp://HOST:PORT" in done.stderr) == (2, True)


def test_an_address_with_no_scheduler_is_refused():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        done = cli("explore", ROOT / "examples/ring.py", "--dask", address)
    assert (done.returncode, address in done.stderr, "Traceback" in done.stderr) == (2, True, False)
