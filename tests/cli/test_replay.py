"""`commsim replay`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from kit import cli
from ml_dtypes import bfloat16

import commsim


def replay(*arguments, cwd=None, status):
    done = cli("replay", *arguments, "--json", cwd=cwd)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_a_replay_prints_what_the_run_did(racy):
    printed, again = json.loads((racy / "printed.json").read_text()), replay(racy / "runs/job", status=1)
    comparison = again.pop("replay")
    assert again == {**printed, "saved": []}
    assert [(site["line"]) for site in again["findings"][0]["sites"]] == [14, 26]
    assert comparison["identical"] and comparison["changed"] == []


def test_a_project_that_moved_is_replayed_from_its_own_files(copy, jobs):
    (copy / "job.py").write_text(jobs.ROW)
    comparison = replay(copy / "runs/job", status=0)["replay"]
    assert comparison["changed"] == [str(copy / "job.py")]
    assert ([each["kind"] for each in comparison["went"]], comparison["came"]) == (["race"], [])
    assert (comparison["same_outputs"], comparison["same_log"]) == (True, False)


def test_a_path_in_an_output_moves_with_the_project(tmp_path):
    (first := tmp_path / "first").mkdir()
    (first / "job.py").write_text("import os\ndef main(rank):\n    return [os.path.abspath('kernel.cpp')]\n")
    cli("job.py", "-n", 1, "--out", "run", cwd=first)
    assert replay("run", cwd=first.rename(tmp_path / "moved"), status=0)["replay"]["same_outputs"] is True


@pytest.mark.slow
def test_findings_are_matched_across_an_edit(copy, jobs):
    """Lines move, a cited line is reworded, and a new race comes."""
    edited = "# one\n# two\n" + jobs.RACY_ROW.replace("peer), row, 0, 1, 8, 0, 0)", "peer), row, 0, 1, 8, 0, 0)  # put")
    (copy / "job.py").write_text(edited.replace("    sync(PIPE_S, PIPE_MTE3)\n", ""))
    comparison = replay("runs/job", cwd=copy, status=1)["replay"]
    assert (comparison["went"], comparison["stayed"]) == ([], 1)
    assert {each["rule"] for each in comparison["came"]} == {"R4"}


@pytest.mark.slow
def test_of_two_findings_with_the_same_text_the_right_one_goes(tmp_path):
    check = "    rank.mismatch('y', 'wrong')\n"
    (tmp_path / "job.py").write_text(f"def main(rank):\n    a = 1\n{check}    b = 2\n{check}")
    cli("job.py", "-n", 1, "--out", "run", cwd=tmp_path)
    (tmp_path / "job.py").write_text(f"def main(rank):\n    a = 1\n    b = 2\n{check}")
    comparison = replay("run", cwd=tmp_path, status=1)["replay"]
    assert ([each["sites"][0]["line"] for each in comparison["went"]], comparison["came"]) == ([3], [])


@pytest.mark.slow
def test_a_run_without_its_job_names_the_file_and_takes_a_copy(tmp_path, jobs):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/job.py").write_text("open('ran', 'w')\n" + jobs.RACY_ROW)
    cli("job.py", "--out", "../run", cwd=tmp_path / "theirs")
    shutil.move(tmp_path / "theirs/job.py", tmp_path / "mine.py")
    shutil.rmtree(tmp_path / "theirs")
    refused = cli("replay", "run", cwd=tmp_path)
    assert refused.returncode == 2 and "job.py is missing" in refused.stderr
    comparison = replay("run", "--job", "mine.py", cwd=tmp_path, status=1)["replay"]
    assert comparison["identical"]


def test_changed_inputs_are_named(tmp_path):
    files = {
        "job.py": "import helper\ndef main(rank, bias):\n    return helper.K * int(open('x.txt').read()) + bias\n",
        "helper.py": "K = 2\n",
        "x.txt": "3",
        "case.toml": "program = 'job.py'\nseed = 5\n[params]\nbias = 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cli("case.toml", "--out", "run", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "__pycache__").exists()  # a quick edit of the same length would be replayed from it
    for name, old, new in (("helper.py", "2", "20"), ("x.txt", "3", "4"), ("case.toml", "5", "6")):
        (tmp_path / name).write_text(files[name].replace(old, new))
    again = replay(tmp_path / "run", status=0)
    assert again["replay"]["changed"] == [str(tmp_path / name) for name in ("case.toml", "helper.py", "x.txt")]
    assert again["replay"]["differing_ranks"] == [0, 1]
    assert again["schedules"] == [{"schedule": "early", "seed": 5}]


def test_a_job_that_changes_its_folder_is_saved_where_the_user_said(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/job.py").write_text("import os\nos.chdir('jobs')\ndef main(rank):\n    return rank.id\n")
    assert cli("jobs/job.py", "--out", "run", cwd=tmp_path).returncode == 0
    assert replay(tmp_path / "run", status=0)["replay"]["identical"]


@pytest.mark.slow
def test_a_job_that_is_not_deterministic_is_shown_to_be(tmp_path):
    (tmp_path / "job.py").write_text("import os\ndef main(rank):\n    return os.urandom(16)\n")
    cli("job.py", "--out", "run", cwd=tmp_path)
    assert "it differs, although its files are as they were" in cli("replay", "run", cwd=tmp_path).stdout


def test_a_script_that_saves_its_own_run_is_replayed_with_its_arguments_and_faults(tmp_path, jobs):
    call = "import commsim\ncommsim.run(main, 3, args=(np.int32(0), 'n'), faults=['drop:flag=n'], out='run')\n1 / 0\n"
    (tmp_path / "script.py").write_text(jobs.COUNTER + call)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, check=False)
    written = (tmp_path / "run/run.json").stat().st_mtime_ns
    again = replay(tmp_path / "run", status=1)
    assert again["replay"]["identical"] and again["replay"]["changed"] == []
    assert "drop:flag=n" in again["findings"][0]["why"]
    assert (tmp_path / "run/run.json").stat().st_mtime_ns == written


def test_types_of_numbers_are_plain_data(tmp_path):
    kinds = (np.float16, np.dtype(np.int8), bfloat16)
    commsim.run(module_level, 1, args=(kinds,), out=tmp_path)
    assert list(map(repr, commsim.SavedRun(tmp_path).outputs[0])) == list(map(repr, kinds))
    assert replay(tmp_path, status=0)["replay"]["identical"]


def test_outputs_that_cannot_be_read_are_not_called_the_same(copy):
    (copy / "runs/job/outputs.npz").write_bytes(b"PK")
    comparison = replay(copy / "runs/job", status=1)["replay"]
    assert [comparison[each] for each in ("identical", "same_outputs", "same_findings")] == [False, None, True]


def module_level(rank, anything):
    return anything


@pytest.mark.parametrize(
    ("main", "args", "words"),
    [
        (eval("lambda rank: 0", {}), (), "has no source file"),
        (lambda rank: 0, (), "not at the top level"),
        (module_level, (range(3),), "hold a range"),
    ],
)
def test_a_main_that_cannot_be_found_again_is_refused(tmp_path, main, args, words):
    commsim.run(main, 1, args=args, out=tmp_path)
    done = cli("replay", tmp_path)
    assert done.returncode == 2 and words in done.stderr


def test_given_a_scenario_it_is_run(copy):
    (copy / "case.toml").write_text("program = 'job.py'\n")
    again = replay("-n", 3, "case.toml", cwd=copy, status=1)
    assert again["ranks"] == 3 and "replay" not in again


def test_it_never_saves_over_the_run_that_it_replays(copy):
    assert cli("replay", "runs/job", "--out", "runs/job", cwd=copy).returncode == 2
