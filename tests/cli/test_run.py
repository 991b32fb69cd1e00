"""`commsim run` and `explore` on job files: what is printed where, and how the process ends."""

import contextlib
import json
import os
import pty
import re
import runpy
import shlex
import signal
import subprocess
import sys
from functools import partial

import pytest
from kit import ROOT, cli, cli_here

import commsim

LAUNCH = [sys.executable, "-m", "commsim"]
RING = (ROOT / "examples/ring.py").read_text()
RACY = RING.replace("cce.pipe_barrier(PIPE_MTE3)", "pass")
WRITE_LINE = RING.splitlines().index("    cce.copy_ubuf_to_gm(mailbox, tile, 0, 1, BLOCKS, 0, 0)") + 1


@pytest.fixture
def job(tmp_path):
    def write(source, name="job.py"):
        (tmp_path / name).write_text(source)
        return tmp_path / name

    return write


def test_run_is_the_default_and_shows_what_the_ranks_returned():
    done = cli("-n", 4, "examples/ring.py", cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")
    assert "rank 0 returned  float32[128] (3.0 3.0" in done.stdout
    assert done.stdout.endswith("ok: no finding under schedule early (seed 0) and 2 other orders\n")


def test_json_is_alone_on_standard_output_and_the_same_twice(job):
    path = job(RACY + "\nprint('at import')\nring_main = main\ndef main(rank):\n print('in a rank'); ring_main(rank)")
    first, second = (cli("run", path, "-n", 4, "--schedule", "random", "--seed", 11, "--json") for _ in range(2))
    assert (first.returncode, first.stdout) == (1, second.stdout)
    assert (first.stderr.count("at import"), first.stderr.count("in a rank")) == (1, 4)
    report = json.loads(first.stdout)
    assert (report["format"], report["ok"], report["schedules"]) == (1, False, [{"schedule": "random", "seed": 11}])
    [finding] = report["findings"]
    assert (finding["kind"], finding["severity"], finding["count"]) == ("race", "error", 4)
    expected = {"file": str(path), "line": WRITE_LINE, "core": 0, "core_kind": "vector", "pipe": "MTE3"}
    assert expected.items() <= finding["sites"][0].items()


def test_the_terminal_and_python_tell_a_finding_alike(job):
    path = job(RACY)
    result = commsim.run(runpy.run_path(str(path))["main"])
    [finding] = result.findings
    text = str(finding)
    assert cli(path).stdout.startswith(text[: text.index("  again")])
    assert text.startswith(f"error[race]: {finding.message}   (2 times, ranks 0-1)\n  write  ")
    for part in [f"job.py:{WRITE_LINE}   cce.copy_ubuf_to_gm(mailbox", "called from ring (job.py:", "R8", finding.fix]:
        assert part in text
    assert str(result) == f"{text}\n\nfailed: 1 error under schedule early (seed 0)"


def test_explore_gives_the_command_that_shows_a_finding_again(job, tmp_path):
    job(RACY.replace("def main(rank):", "def main(rank, note):"), "it's a $job.py")
    options = ["-n", 3, "--chip", "A3", "--window-bytes", "1MiB", "--set", "note=a b", "--json"]
    done = cli("explore", "it's a $job.py", "--schedules", 3, "--seed", 5, *options, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert [tuple(each.values()) for each in report["schedules"]] == [("early", 5), ("late", 5), ("random", 5)]
    again = cli(*shlex.split(report["findings"][0]["again"])[1:], "--json", cwd=tmp_path)
    assert (done.returncode, again.returncode) == (1, 1)
    assert json.loads(again.stdout)["findings"][0] == report["findings"][0]


def test_explore_can_keep_to_one_kind_of_schedule():
    done = cli_here("explore", ROOT / "examples/ring.py", "--schedules", 2, "--schedule", "random")
    assert "\nok: no finding under 2 schedules: random (seeds 0-1); as the schedule was named" in done.stdout


def test_an_accepted_finding_does_not_hide_what_was_left_out(job):
    done = cli_here(job(RACY), f"--accept=race:job.py:{WRITE_LINE}:known", "--schedule", "late")
    assert "ok: 1 accepted finding under schedule late (seed 0); as the schedule was named" in done.stdout


def test_an_accepted_finding_is_counted_but_does_not_fail(job):
    path = job(RACY)
    spellings = ["job.py", path, f"../{path.parent.name}/job.py"]
    accepted = [f"--accept=race:{each}:{WRITE_LINE}:known: see the board" for each in spellings]
    done = cli_here(path, *accepted, "--out", "saved", cwd=path.parent)
    assert (done.returncode, "to accept" in done.stderr) == (0, False)
    assert "accepted[race]" in cli_here("log", path.parent / "saved").stdout
    assert done.stdout.startswith("accepted[race]")
    assert "reason known: see the board" in done.stdout
    assert "ok: 1 accepted finding under" in done.stdout
    misses = [f"race:ob.py:{WRITE_LINE}:x", f"event:{WRITE_LINE}:x", f"race:job.py:{WRITE_LINE + 1}:x"]
    done = cli_here(path, *(f"--accept={each}" for each in misses))
    assert (done.returncode, done.stderr.count("to accept")) == (1, 3)


def test_a_job_file_is_loaded_like_a_script_but_not_as_main(job):
    job("VALUE = 7", "sibling.py")
    source = """
from dataclasses import dataclass
import random
import sibling

@dataclass
class Box:
    value: "int"

def main(rank):
    return [sibling.VALUE, random.Random(0).choice([8]), Box(1)]

if __name__ == "__main__":
    raise SystemExit("not under commsim")
"""
    assert "rank 1 returned  [7, 8, <Box>]" in cli_here(job(source, "random.py")).stdout


def test_an_output_that_cannot_be_shown_fails_nothing(job):
    source = "class Odd:\n def __reduce__(self): return int, ('x',)\n"
    source += "def main(rank): return [Odd(), bytes(2 << 20)][rank.id]"
    done = cli_here(job(source))
    assert (done.returncode, "rank 1 returned  <2 MiB of data>" in done.stdout) == (0, True)


def test_a_jobs_text_cannot_steer_the_terminal(job):
    done = cli(job("def main(rank):\n    raise ValueError('[red]x\\x1b[2J\\udc80')"), "-n", 1)
    assert done.returncode == 1
    assert "raised ValueError: [red]x\\x1b[2J\\udc80" in done.stdout
    assert "Traceback" in done.stdout


def test_the_limits_reach_the_cores(job):
    path = job("from commsim import cce\ndef main(rank):\n rank.launch(lambda: [cce.dsb(0) for _ in range(100_000)])")
    assert cli_here(path, "-n", 1).returncode == 0
    assert cli_here(path, "-n", 1, "--instruction-limit", 2000).returncode == 1


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("x = 1", [], ["job.py", "`main`"]),
        ("def main(): pass", [], ["job.py", "def main(rank)"]),
        ("def main(rank, size): pass", [], ["job.py", "size", "--set"]),
        ("async def main(rank): pass", [], ["job.py", "async"]),
        ("x = 1\ndef main(rank:\n", [], ["SyntaxError", "job.py:2"]),
        ("import json\njson.loads('{')", [], ["JSONDecodeError", "job.py:2"]),
        ("import sys; sys.exit(0)", [], ["SystemExit", "job.py:1"]),
        ("def main(rank, size=1): pass", ["--set", "sise=2"], ["`sise`", "`size`"]),
        (None, [], ["job.py", "No such file"]),
        (RING, ["-n", "0"], ["ranks", "768"]),
        (RING, ["--schedule", "erly"], ["`early`"]),
        (RING, ["--chip", "H100"], ["H100"]),
        (RING, ["--window-bytes", "lots"], ["--window-bytes", "lots", "512MiB"]),
        (RING, ["--spin-turns", "0"], ["spin_turns"]),
        (RING, ["--set", "size"], ["KEY=VALUE"]),
        (RING, ["--golden", "."], ["--golden"]),
        (RING, ["--accept", "race:job.py:14"], ["REASON"]),
        (RING, ["--rnaks", "2"], ["--ranks"]),
    ],
    ids=lambda value: value[0] if value and isinstance(value, list) else "",
)
def test_bad_input_is_refused_on_standard_error(job, tmp_path, source, options, words):
    done = cli_here(tmp_path / "job.py" if source is None else job(source), "--json", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert [word for word in words if word not in done.stderr] == []
    assert "Traceback" not in done.stderr


def test_a_misspelt_command_is_not_taken_for_a_target():
    done = cli_here("explor", "job.py")
    assert (done.returncode, "No such command" in done.stderr) == (2, True)


def test_commsims_own_failure_is_no_verdict(job):
    done = cli(job("import os\nos._exit(9)"))
    assert (done.returncode, done.stdout) == (3, "")
    assert "commsim itself failed" in done.stderr


def test_ctrl_c_ends_the_run_with_one_word(job):
    path = job("import time\ndef main(rank):\n print('started'); time.sleep(60)")
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it ignored
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*LAUNCH, path], **pipes, text=True, preexec_fn=heed) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("interrupted\n", 130)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_no_finding(job, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([*LAUNCH, job("def main(rank): print('hi')")], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("script", "status", "told"),
    [
        ('"$@" job.py --json <&- 2>&-', 0, '{"format":1,"ok":true'),
        ('"$@" job.py >&- 2>&-', 0, ""),
        ('"$@" missing.py 2>/dev/full', 2, ""),
        ('"$@" --rnaks 2>/dev/full', 2, ""),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" moe-small 2>&1', 2, "error: the working folder has been removed"),
        ('PYTHONOPTIMIZE=2 "$@" help 2>&1', 2, "see `commsim list`"),
    ],
)
def test_odd_surroundings_do_not_change_the_exit_status(job, script, status, told):
    folder = job("def main(rank): print('hi')").parent
    done = subprocess.run(["sh", "-c", script, "sh", *LAUNCH], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, told in done.stdout, done.stderr) == (status, True, ""), done.stdout


def test_a_terminal_gets_progress_and_colour(job):
    ours, theirs = pty.openpty()
    path = job("import time\ndef main(rank): time.sleep(2)")
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*LAUNCH, path], stdout=theirs, stderr=theirs, env=environment), open(ours, "rb") as screen:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that the other side has closed
            while chunk := screen.read1():
                shown += chunk
    assert b"/2 ranks ended" in shown
    assert re.search(rb"\r {40,}\r", shown.rpartition(b"ranks ended")[2])  # which erases the line
    assert b"\x1b[33m\x1b[1mnothing checked" in shown


def test_neither_process_imports_what_only_the_other_needs(job):
    path = job("import sys\ndef main(rank): return sorted({'click', 'jinja2'} & set(sys.modules))")
    done = subprocess.run([sys.executable, "-X", "importtime", *LAUNCH[1:], path], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "zmq", "jinja2", "tqdm", "click"} == {"click"}
    assert "rank 0 returned  []" in done.stdout
