"""What is saved, where, and what becomes of a run that is cut short or damaged."""

import dataclasses
import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from kit import ROOT, cli, kinds
from ml_dtypes import bfloat16

import commsim


def test_outputs_come_back_as_arrays_and_plain_data(tmp_path):
    @dataclasses.dataclass
    class Score:
        hits: int

    def main(rank):
        if rank.id:
            return np.arange(6, dtype=np.float32).reshape(2, 3).T.astype(bfloat16)
        odd = {"$": (1, b"\x80\x04"), 2: {3}, "nan": float("nan"), "big": 2**70, "scalar": np.int16(7)}
        return [odd, Score(3), np.array([None, "text"], object), np.array([(1, 2.5)], "i4,f8")]

    result = commsim.run(main, out=tmp_path / "deep" / "run")
    (odd, score, objects, record), array = commsim.SavedRun(tmp_path / "deep" / "run").outputs
    assert np.isnan(odd.pop("nan"))
    assert odd == {"$": (1, b"\x80\x04"), 2: {3}, "big": 2**70, "scalar": 7}
    assert odd["scalar"].dtype == np.int16
    assert (score, objects, record.tolist()) == ({"hits": 3}, [None, "text"], [(1, 2.5)])
    assert array.dtype == bfloat16
    assert np.array_equal(array, result.outputs[1])
    with np.load(tmp_path / "deep" / "run" / "outputs.npz", allow_pickle=False) as arrays:
        assert not any(arrays[name].dtype.hasobject for name in arrays)


def test_the_saved_findings_are_those_that_were_printed(racy):
    printed = json.loads((racy / "printed.json").read_text())
    assert json.loads((racy / "runs/job/result.json").read_text())["findings"] == printed["findings"]
    assert printed["saved"] == ["runs/job"]


@pytest.mark.slow
def test_a_failing_run_prints_a_command_that_saves_it(copy):
    command = cli("job.py", "-n", 3, cwd=copy).stderr.partition(": commsim ")[2].split()
    assert cli(*command, cwd=copy).returncode == 1
    assert commsim.SavedRun(copy / command[-1]).settings.ranks == 3


@pytest.mark.parametrize("stranger", ["runs/job/notes.txt", "runs/job/more/log.bin", "other/run.json", "other/log.bin"])
def test_a_folder_with_anything_else_is_left_alone(copy, stranger):
    path, folder = copy / stranger, copy / ("other" if "other" in stranger else "runs/job")
    path.parent.mkdir(exist_ok=True)
    path.write_text("{}")
    before = {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}
    with pytest.raises(commsim.InputError, match="will not overwrite"):
        commsim.run(lambda rank: 0, out=folder)
    assert before == {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


@pytest.mark.slow
def test_an_earlier_run_is_replaced_only_by_a_job_that_loads(copy, jobs):
    (copy / "runs/job/report.html").write_text("of the earlier run")
    (copy / "job.py").write_text("def main(:")
    assert cli("job.py", "--out", "runs/job", cwd=copy).returncode == 2
    assert kinds(commsim.SavedRun(copy / "runs/job")) == ["race"]
    (copy / "job.py").write_text(jobs.ROW)
    assert cli("job.py", "--out", "runs/job", cwd=copy).returncode == 0
    assert commsim.SavedRun(copy / "runs/job").findings == []
    assert not (copy / "runs/job/report.html").exists()


def test_explore_saves_the_run_that_first_showed_each_finding(tmp_path, counter):
    def main(rank):
        counter(rank)
        if rank.id == 1:
            rank.mismatch("late" if os.path.exists(tmp_path / "seen") else "early", "wrong")
            (tmp_path / "seen").touch()

    result = commsim.explore(main, schedules=3, out=tmp_path / "run")
    assert [each.schedule for each in result.findings] == ["early", "late"]
    assert commsim.SavedRun(tmp_path / "run").settings.schedule == "early"
    assert [each.name for each in (tmp_path / "run").glob("also-*")] == ["also-late-0"]
    assert commsim.SavedRun(tmp_path / "run/also-late-0").settings.schedule == "late"
    commsim.run(counter, out=tmp_path / "run")
    assert not (tmp_path / "run/also-late-0").exists()


def test_a_killed_run_opens_up_to_its_last_whole_entry(tmp_path, jobs):
    ending = "    rank.barrier()\n    open('reached', 'w').close()\n    __import__('time').sleep(200)"
    (tmp_path / "job.py").write_text(jobs.ROW.replace("    return rank.to_host(y)", ending))
    process = subprocess.Popen([sys.executable, ROOT / "launch.py", "job.py", "--out", "run"], cwd=tmp_path)
    try:
        while not (tmp_path / "reached").exists():
            assert process.poll() is None
            time.sleep(0.05)
        with pytest.raises(commsim.InputError, match="another job is saving"):
            commsim.run(lambda rank: 0, out=tmp_path / "run")
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
    done = cli("log", tmp_path / "run", "--buffer", "inbox", "--kind", "store", "--json")
    assert [each["rank"] for each in json.loads(done.stdout)["records"]] == [0, 1]
    assert "did not finish" in done.stderr
    (tmp_path / "job.py").write_text(jobs.ROW.replace("    return rank.to_host(y)", "    rank.barrier()"))
    assert "the same as far as the saved run can be read" in cli("replay", tmp_path / "run").stdout


def test_a_full_disk_ends_the_run_with_one_message(tmp_path, counter):
    def main(rank):
        resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (2000, 2000))  # the hub's writes now fail
        counter(rank)

    with pytest.raises(commsim.InputError, match=r"^cannot write .*log\.bin: [^\n]*$"):
        commsim.run(main, out=tmp_path)
    assert "cut short" in commsim.SavedRun(tmp_path).warnings[-1]


def test_every_prefix_of_a_log_and_every_spoilt_byte_gives_the_readable_part(copy):
    path = copy / "runs/job/log.bin"
    whole, all_records = path.read_bytes(), commsim.SavedRun(path.parent).records()[:]
    for at in range(14, len(whole), 397):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            run = commsim.SavedRun(path.parent)
            assert str(path) in run.warnings[0]
            found = [(each.number, each.rank, each.subject) for each in run.records()]
            assert found == [(each.number, each.rank, each.subject) for each in all_records[: len(found)]]
            assert run.buffers() is not None and run.around(run.findings[0]) is not None


@pytest.mark.parametrize("size", [14, 6000])
def test_views_of_a_truncated_log_warn(copy, size):
    os.truncate(copy / "runs/job/log.bin", size)
    for command in ("report", "trace"):
        done = cli(command, "runs/job", cwd=copy)
        assert (done.returncode, "log.bin is cut short" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("run.json", None, "holds no saved run"),
        ("run.json", lambda data: data[:40], "is damaged"),
        ("run.json", lambda data: data.replace(b'"format":1', b'"format":2'), "newer"),
        ("run.json", lambda data: data.replace(b'"ranks":4', b'"ranks":-4'), "is damaged"),
        ("run.json", lambda data: data.replace(b"910B2", b"910Z"), "is damaged"),
        ("log.bin", None, "cannot read"),
        ("log.bin", lambda data: b"", "is damaged"),
        ("result.json", lambda data: b"[]", "is damaged"),
        ("outputs.json", lambda data: b"\xff", "is damaged"),
        ("outputs.json", lambda data: b"[]", "is damaged"),
        ("outputs.npz", lambda data: data.replace(b"PK\1\2-\3-\0\0\0\0", b"PK\1\2-\3-\0\0\0\7"), "is damaged"),
        ("outputs.npz", None, "is missing"),
        ("outputs.npz", lambda data: data[:100], "is damaged"),
    ],
)
def test_a_damaged_file_is_named(copy, name, spoil, words):
    path = copy / "runs/job" / name
    path.unlink() if spoil is None else path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(commsim.InputError, match=words) as refusal:
        _ = commsim.SavedRun(path.parent).outputs
    assert str(path) in str(refusal.value)
    if name.startswith("outputs"):
        assert commsim.SavedRun(path.parent).warnings == [str(refusal.value)]


@pytest.mark.parametrize("command", ["log", "report", "trace", "replay"])
def test_a_missing_run_is_bad_input(tmp_path, command):
    done = cli(command, "nowhere", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "nowhere does not exist" in done.stderr
