"""Kills, signals and shortages, on real processes. Each ends soon with one message, and leaves nothing behind."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from kit import ROOT, cli

import commsim

ENDLESS = """
import os
import numpy as np

def main(rank):
    flag = rank.zeros(8, np.int32)
    rank.launch(lambda: flag.__setitem__(0, 1))
    rank.barrier()
    os.write(1, b"%d %d %d\\n" % (rank.id, os.getpid(), os.getppid()))
    while rank.id == 0:
        pass
    rank.barrier()
"""
RING = ROOT / "examples" / "ring.py"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def limited(kind, value, *arguments):
    command = [sys.executable, str(ROOT / "launch.py"), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, preexec_fn=lambda: resource.setrlimit(kind, value)
    )


@pytest.mark.parametrize(
    ("victim", "blow", "status", "told"),
    [
        ("launcher", signal.SIGKILL, -signal.SIGKILL, ""),
        ("launcher", signal.SIGINT, 130, "interrupted"),
        ("hub", signal.SIGKILL, 3, "killed"),
        ("hub", signal.SIGINT, 3, "ended unexpectedly"),
        ("busy rank", signal.SIGKILL, 1, "error[crash]: rank 0 was killed by SIGKILL"),
        ("waiting rank", signal.SIGKILL, 1, "error[crash]: rank 2 was killed by SIGKILL"),
    ],
)
def test_a_kill_leaves_nothing_behind_and_the_log_opens(victim, blow, status, told, tmp_path):
    (tmp_path / "job.py").write_text(ENDLESS)
    (temporary := tmp_path / "tmp").mkdir()
    command = [sys.executable, str(ROOT / "launch.py"), "-n", "3", "job.py", "--out", "saved"]
    options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(temporary)}, "text": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as launcher:
        try:
            lines = sorted(tuple(map(int, launcher.stdout.readline().split())) for _ in range(3))
            ranks, hub = [pid for _, pid, _ in lines], lines[0][2]
            assert not any("/dev/shm" in Path(f"/proc/{pid}/maps").read_text() for pid in [hub, *ranks])
            assert not tcp_sockets([launcher.pid, hub, *ranks])
            assert list(temporary.iterdir()) == []  # the socket has no name by which another user could reach it
            os.kill(
                {"launcher": launcher.pid, "hub": hub, "busy rank": ranks[0], "waiting rank": ranks[2]}[victim], blow
            )
            output = launcher.communicate(timeout=30)[0]  # the pipe closes only when every process has gone
        finally:
            launcher.kill()
    assert (launcher.returncode, told in output, "Traceback" in output) == (status, True, False), output
    deadline = time.monotonic() + 10
    while any(map(is_running, [hub, *ranks])):
        assert time.monotonic() < deadline
    assert list(temporary.iterdir()) == []
    assert "flag" in cli("log", tmp_path / "saved").stdout


def tcp_sockets(pids):
    tables = [table for table in Path("/proc/net").iterdir() if table.name in ("tcp", "tcp6", "udp", "udp6")]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    held = {os.readlink(link) for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()}
    return held & {f"socket:[{row[9]}]" for row in rows}


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY, reason="a hard stack limit")
def test_an_unlimited_stack_leaves_cpp_kernels_their_addresses():
    done = limited(resource.RLIMIT_STACK, (resource.RLIM_INFINITY,) * 2, ROOT / "examples/cpp/job.py", "--no-fixes")
    assert (done.returncode, "error[race]" in done.stdout) == (1, True), done.stderr


def test_a_low_descriptor_limit_is_raised_or_named():
    assert limited(resource.RLIMIT_NOFILE, (32, 1024), "-n", 16, RING).returncode == 0
    refused = limited(resource.RLIMIT_NOFILE, (32, 32), "-n", 16, RING)
    assert (refused.returncode, "ulimit -n" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("error", "told"),
    [
        ("BlockingIOError(11, 'Try again')", "error: cannot start more than 2 of 3 ranks: Try again; "),
        ("MemoryError", "error: there is too little memory "),
    ],
)
def test_a_shortage_while_the_ranks_start_is_named(error, told, tmp_path):
    """The job makes the third fork fail, since `ulimit -u` does not bind root."""
    (tmp_path / "job.py").write_text(
        f"import os\nfrom unittest.mock import Mock\nforks = [os.fork, os.fork, Mock(side_effect={error})]\n"
        "os.fork = lambda: forks.pop(0)()\ndef main(rank): pass"
    )
    done = cli("-n", 3, tmp_path / "job.py")  # which returns only when every process has closed its output
    assert (done.returncode, done.stderr.startswith(told), done.stderr.count("\n")) == (2, True, 1), done.stderr


def test_a_long_temporary_path(tmp_path):
    (folder := tmp_path / ("x" * 200)).mkdir()
    assert cli(RING, env={**os.environ, "TMPDIR": str(folder)}).returncode == 0


def test_ten_jobs_at_once():
    command = [sys.executable, str(ROOT / "launch.py"), "-n", "3", str(RING), "--json"]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(10)]
    assert len({job.communicate()[0] for job in jobs}) == 1
    assert {job.returncode for job in jobs} == {0}


@pytest.mark.parametrize("runs", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_runs_in_one_interpreter_leak_nothing(runs):
    def held():
        children = "".join(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
        return len(os.listdir("/proc/self/fd")), children, len(os.listdir("/proc/self/task"))

    commsim.run(lambda rank: None)
    before = held()
    for _ in range(runs):
        commsim.run(lambda rank: rank.barrier())
    assert held() == before


def test_a_hundred_runs_in_one_hub_leak_nothing(tmp_path):
    def main(rank):
        hub = Path(f"/proc/{os.getppid()}")
        with (tmp_path / "held").open("a") as file:
            maps = (hub / "maps").read_text().splitlines()
            rank.to_device([0])  # only what is used is mapped
            maps += Path("/proc/self/maps").read_text().splitlines()
            inodes = {line.split()[4] for line in maps if "memfd:commsim" in line}
            print(len(os.listdir(hub / "fd")), len(inodes), file=file)

    assert commsim.explore(main, 1, schedules=100).ok
    descriptors, arenas = zip(
        *(map(int, line.split()) for line in (tmp_path / "held").read_text().splitlines()), strict=True
    )
    assert max(descriptors) < 40 and max(arenas) == 1


def states(pids):
    return {Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] for pid in pids}


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_z_stops_the_whole_job_and_fg_resumes_it(blow, tmp_path):
    writing = "    own = open(f'{rank.id}.txt', 'w')\n    own.write('kept')\n    os.write("
    (tmp_path / "job.py").write_text(ENDLESS.replace("    os.write(", writing))

    def as_a_shell_would():
        os.setpgrp()
        for number in (signal.SIGINT, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)

    command = [sys.executable, str(ROOT / "launch.py"), "job.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path, preexec_fn=as_a_shell_would) as launcher:
        try:
            job = {int(pid) for _ in range(2) for pid in launcher.stdout.readline().split()[1:]}
            launcher.send_signal(signal.SIGTSTP)
            eventually(lambda: states([launcher.pid, *job]) == {"T"})
            if blow == signal.SIGINT:
                launcher.send_signal(signal.SIGCONT)
                eventually(lambda: "T" not in states([launcher.pid, *job]))
            launcher.send_signal(blow)
            launcher.communicate(timeout=30)
        finally:
            launcher.kill()
    eventually(lambda: not any(map(is_running, job)))
    if blow == signal.SIGINT:
        assert [(tmp_path / f"{rank}.txt").read_text() for rank in (0, 1)] == ["kept"] * 2


def test_a_caller_may_ignore_sigchld(tmp_path):
    (tmp_path / "bad.cpp").write_text("this is no C++")
    script = """if True:
        import os, signal, commsim, commsim.native
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        print(commsim.run(lambda rank: rank.id).outputs)
        print(commsim.run(lambda rank: os._exit(5), 1).findings[0].message)
        try:
            commsim.native.load("bad.cpp")
        except commsim.InputError as error:
            print(error)
    """
    environment = {**os.environ, "COMMSIM_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.startswith("[0, 1]\nrank 0 exited with status 5"), done.stderr
    assert "bad.cpp:1" in done.stdout


def test_a_warm_start_gives_each_job_the_callers_present_state_and_leaves_nothing(tmp_path):
    script = """if True:
        import os, pathlib, signal, sys, commsim
        def children():
            return pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        def main(rank):
            print("printed")
            os.environ["LEFT"] = os.environ.get("LEFT", "") + "x"
            hubs_parent = int(pathlib.Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
            return os.environ["LEFT"], os.environ["TOLD"], os.getcwd()[-1], sys.flags.optimize, hubs_parent != caller
        caller = os.getpid()
        with commsim.warm_start():
            for name in "ab":
                os.makedirs(name)
                os.chdir(name)
                os.environ["TOLD"] = name
                print(*commsim.run(main, 1).outputs[0], flush=True)
            try:
                commsim.run(lambda rank: os.kill(os.getppid(), signal.SIGKILL), 1)
            except commsim.InternalError as error:
                print("killed" in str(error), flush=True)
            os.environ["PYTHONOPTIMIZE"] = "1"
            print(*commsim.run(main, 1).outputs[0], flush=True)
            del os.environ["PYTHONOPTIMIZE"]
            os.kill(int(*children()), signal.SIGKILL)
            print(*commsim.run(main, 1).outputs[0], flush=True)
        print(children())
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split("printed\n") == [
        *("", "x a a 0 True\n", "x b b 0 True\nTrue\n"),
        *("x b b 1 False\n", "x b b 0 False\n[]\n"),
    ], done.stderr


def test_ranks_that_wait_for_each_other_outside_the_job_all_get_to_run(tmp_path):
    """The hub runs only some ranks of a large job at a time."""

    def main(rank):
        rank.barrier()
        (tmp_path / str(rank.id)).touch()
        while len(os.listdir(tmp_path)) < rank.world.size:
            time.sleep(0.02)
        return rank.id

    assert commsim.run(main, 24, schedule="late").outputs == list(range(24))


def test_a_job_needs_no_thread_for_wiping_its_memory(tmp_path):
    refusal = 'threading.Thread.start = Mock(side_effect=RuntimeError("can\'t start new thread"))'
    (tmp_path / "job.py").write_text(f"{RING.read_text()}\nimport threading\nfrom unittest.mock import Mock\n{refusal}")
    done = cli(tmp_path / "job.py")
    assert (done.returncode, "other order" in done.stdout, done.stderr) == (0, True, "")
