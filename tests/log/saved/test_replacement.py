"""A saved run gives way only to a whole new one, and no file of the user's is lost."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import pytest
from kit import ROOT, cli, cli_here

import commsim

NEW_RUN = ["log.bin", "outputs.json", "result.json", "run.json"]


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def old_part(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(("unfinished", ".commsim"))}


@pytest.fixture
def old(copy):
    """The folder of a run of 4 ranks, with a report and a further run."""
    folder = copy / "runs/job"
    shutil.move(shutil.copytree(folder, copy / "further"), folder / "also-late-0")
    (folder / "report.html").write_text("of the earlier run")
    return folder


@contextmanager
def stuck(folder, jobs, *arguments):
    """A command whose job has passed its rows on and then waits; and its hub's process id."""
    ending = "    rank.barrier()\n    print('reached', flush=True)\n    __import__('time').sleep(200)"
    (folder / "stuck.py").write_text(jobs.ROW.replace("    return rank.to_host(y)", ending))

    def with_default_signals():  # a background job ignores some
        for each in (signal.SIGINT, signal.SIGHUP):
            signal.signal(each, signal.SIG_DFL)

    command = [sys.executable, ROOT / "launch.py", "stuck.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, preexec_fn=with_default_signals, **pipes) as process:
        try:
            assert process.stdout.readline().startswith("reached")
            with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
                yield process, int(children.read())
        finally:
            process.kill()


@pytest.mark.parametrize(
    "command",
    [
        ["run", "job.py", "--fault", "drop:flag=raedy"],
        ["explore", "job.py", "--schedules", 2, "--fault", "drop:flag=raedy"],
        ["run", "native.py"],
        ["replay", "other", "--job", "native.py"],
    ],
    ids=["run", "explore", "C++ path", "replay"],
)
def test_a_refusal_changes_nothing(copy, old, command):
    (copy / "native.py").write_text("from commsim import native\ndef main(rank): native.load('absent.cpp')")
    shutil.copytree(old, copy / "other")
    before = contents(copy / "runs")
    for out in ("runs/job", "runs/new/deep"):
        done = cli_here(*command, "--out", out, cwd=copy)
        assert (done.returncode, contents(copy / "runs")) == (2, before), done.stderr


def test_a_refusal_while_the_second_of_several_runs_is_saved_changes_nothing(old, tmp_path):
    def main(rank):
        with open(tmp_path / "calls", "a") as calls:
            number = calls.tell()
            calls.write(".")
        if number == 3:
            raise commsim.InputError("the last call")
        rank.mismatch(f"result {number}", "wrong")

    before = contents(old)
    with pytest.raises(commsim.InputError, match="the last call"):
        commsim.explore(main, 1, schedules=2, out=old)
    assert contents(old) == before


@pytest.mark.parametrize(
    ("victim", "blow", "status"),
    [
        ("command", signal.SIGINT, 130),
        ("command", signal.SIGTERM, -signal.SIGTERM),
        ("command", signal.SIGHUP, -signal.SIGHUP),
        ("command", signal.SIGKILL, -signal.SIGKILL),
        ("hub", signal.SIGKILL, 3),
    ],
)
def test_a_kill_leaves_the_old_run_and_the_logged_part(copy, old, jobs, victim, blow, status):
    before = contents(old)
    with stuck(copy, jobs, "--out", "runs/job") as (process, hub):
        assert "another job is saving" in cli_here("job.py", "--out", old, cwd=copy).stderr
        os.kill(hub if victim == "hub" else process.pid, blow)
        told = process.communicate(timeout=60)[1]
    assert (process.returncode, old_part(old)) == (status, before)
    assert ("commsim log runs/job/unfinished" in told) == (status != -signal.SIGKILL)
    assert "commsim log runs/job/unfinished" in cli_here("log", "runs/job", cwd=copy).stderr
    assert [each.rank for each in commsim.SavedRun(old / "unfinished").records(buffer="inbox", kind="store")] == [0, 1]
    done = cli_here("job.py", "--out", "runs/job", cwd=copy)
    assert (done.returncode, "removing runs/job/unfinished" in done.stderr) == (1, True)
    assert sorted(contents(old)) == sorted([*NEW_RUN, "outputs.npz"])


KILLED_AT_A_STEP = """
import os, signal, sys, commsim
step, blow = map(int, sys.argv[1:])
def count(event, _):
    global step
    if event in ("os.mkdir", "os.rename", "os.remove", "os.link", "os.rmdir"):
        step -= 1
        if step == 0:
            os.kill(os.getpid(), blow)
signal.signal(signal.SIGINT, signal.default_int_handler)
run, sys.dont_write_bytecode = commsim.run, True
sys.addaudithook(count)
run(lambda rank: "new", 1, out="run")
"""


@pytest.mark.parametrize(
    ("blow", "stride"),
    [
        (signal.SIGKILL, 6),
        (signal.SIGTERM, 11),
        *(pytest.param(each, 1, marks=pytest.mark.slow) for each in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)),
    ],
)
def test_a_kill_at_any_step_leaves_one_whole_run(old, tmp_path, blow, stride):
    folder, before, seen = tmp_path / "run", contents(old), set()
    for step in count(2, stride):
        shutil.copytree(old, folder)
        command = [sys.executable, "-c", KILLED_AT_A_STEP, str(step), str(int(blow))]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode == 0:
            break
        run = commsim.SavedRun(folder)
        seen.add(run.settings.ranks)
        assert (done.returncode, run.warnings) == (-blow, [])
        if run.settings.ranks == 4:
            assert old_part(folder) == before
        else:
            assert run.outputs == ["new"]
            assert blow == signal.SIGKILL or (sorted(old_part(folder)), "is saved" in done.stderr) == (NEW_RUN, True)
        commsim.run(lambda rank: "next", 1, out=folder)
        assert (sorted(contents(folder)), commsim.SavedRun(folder).outputs) == (NEW_RUN, ["next"])
        shutil.rmtree(folder)
    assert seen == {4, 1}


def test_the_folder_stays_the_same_folder(copy, old):
    """So it may be the working folder, a link's target or a mount point, and its parent may be read-only."""
    (copy / "link").symlink_to(old)
    identity = old.stat().st_ino, old.parent.stat().st_mtime_ns
    for ranks, cwd, out in ((2, old, "."), (3, copy, "link")):
        assert json.loads(cli_here(copy / "job.py", "-n", ranks, "--out", out, "--json", cwd=cwd).stdout)["saved"] == [
            out
        ]
        assert commsim.SavedRun(old).settings.ranks == ranks
    assert (old.stat().st_ino, old.parent.stat().st_mtime_ns, (copy / "link").is_symlink()) == (*identity, True)


def test_a_job_may_read_the_old_run_and_write_beside_it(old):
    names = ["notes.txt", "result.json", "trace.json", "also-late-0/notes.txt", "unfinished/more.txt"]

    def main(rank):
        ranks = commsim.SavedRun(old).settings.ranks
        for name in names:
            (old / name).write_text(name)
        return ranks

    assert commsim.run(main, 1, out=old).outputs == commsim.SavedRun(old).outputs == [4]
    now = ["notes.txt", "kept-result.json", "kept-trace.json", "also-late-0/notes.txt", "kept-more.txt"]
    assert [(old / name).read_text() for name in now] == names
    assert sorted(contents(old)) == sorted([*NEW_RUN, *now, "also-late-0"])


def test_a_refused_jobs_file_is_not_later_taken_for_a_view(old):
    def main(rank):
        (old / "trace.json").write_text("a profiler's")

    with pytest.raises(commsim.InputError, match="names no buffer"):
        commsim.run(main, 1, faults=["drop:flag=absent"], out=old)
    with pytest.raises(commsim.InputError, match=r"will not overwrite .*\(trace.json\)"):
        commsim.run(lambda rank: 0, out=old)
    assert (old / "trace.json").read_text() == "a profiler's"


def test_views_that_are_made_meanwhile_go_with_the_old_run(old):
    def main(rank):
        return [cli(view, old).returncode for view in ("report", "trace")]

    assert commsim.run(main, 1, out=old).outputs == [[0, 0]]
    assert sorted(contents(old)) == NEW_RUN


def test_a_users_own_folder_named_unfinished_is_left_alone(old):
    commsim.run(lambda rank: 0, out=old / "unfinished")
    before = contents(old)
    with pytest.raises(commsim.InputError, match=r"will not overwrite .*\(unfinished\)"):
        commsim.run(lambda rank: 0, out=old)
    assert contents(old) == before


def test_a_file_or_a_link_to_itself_is_refused(copy):
    (copy / "loop").symlink_to("loop")
    for name in ("job.py", "loop"):
        with pytest.raises(commsim.InputError, match="it is no folder"):
            commsim.run(lambda rank: 0, out=copy / name)
