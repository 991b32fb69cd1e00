"""`commsim check`, on a renamed and edited copy of the example operators, and on a barrier."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from kit import ROOT, cli_here

MEET = Path(__file__).with_name("meet")
SCALE = ROOT / "tests/frontends/cpp/host/repository/scale"
EXTRA_LINES = """
        if (sizes.tokens == 1) PipeBarrier<PIPE_V>();
        if (windows.Rows(0) == nullptr) DataCopy(x, row, 16);
        if (sizes.tokens > 99) Sync<HardEvent::V_S>(); /* SyncAll();
        */
#ifdef NEVER
        SyncAll();
#endif
"""
WRONG, STOPS = 48, 64  # the `hidden` at which the fork's sums are wrong, and that at which its dispatch stops
SMALL = ("-n", 2, "--set", "hidden=32")
ONE_ORDER = ("--schedule", "early")  # a clean run tries several; the manual's example covers that


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fork")
    for source in filter(Path.is_file, (ROOT / "examples/moe_operators").glob("*/**/*")):
        text, name = source.read_bytes(), str(source.relative_to(ROOT / "examples/moe_operators"))
        for old, new in [
            ("TinyDispatch", "Go"),
            ("tiny_dispatch", "go"),
            ("TinyCombine", "Back"),
            ("tiny_combine", "back"),
        ]:
            text, name = text.replace(old.encode(), new.encode()), name.replace(old, new)
        wait = b"windows.WaitForFlag(source);"
        (folder / "ops" / name).parent.mkdir(parents=True, exist_ok=True)
        text = text.replace(b"sum, 0.0f,", b"sum, sizes.hidden == %d ? 9.0f : 0.0f," % WRONG)
        text = text.replace(b"    dispatch.Send(", b"    assert(sizes.hidden != %d);\n    dispatch.Send(" % STOPS)
        (folder / "ops" / name).write_bytes(text.replace(wait, wait + EXTRA_LINES.encode()))
    return folder


@pytest.fixture(scope="module", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMMSIM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def check(*arguments, cwd=None, status=0):
    done = cli_here("check", *arguments, "--json", cwd=cwd)
    assert done.returncode == status, done.stdout + done.stderr
    verdict = json.loads(done.stdout)
    assert verdict["ok"] == (status == 0)
    return verdict, {case["name"]: case for case in verdict["cases"]}


def shapes(operator, status):
    return [shape["name"] for shape in operator["shapes"] if shape["status"] == status]


def test_a_race_is_shown_again_by_its_command_and_by_replay(fork):
    options = ("--case", "uneven", "--out", "racy", "--sarif", "racy.sarif")
    verdict, operators = check("ops", *SMALL, *options, cwd=fork, status=1)
    [race] = verdict["findings"]
    assert race["kind"] == "race" and "back.cpp" in race["fix"]
    assert {name: each["status"] for name, each in operators.items()} == {"Go": "passed", "Back": "failed"}
    assert operators["Back"]["coverage"] is None
    assert "a partner's error ended the search for other orders" in operators["Go"]["detail"]
    assert len(json.loads((fork / "racy.sarif").read_text())["runs"][0]["results"]) == 1
    again, _ = check(*shlex.split(race["again"])[2:], cwd=fork, status=1)
    assert again["findings"][0]["sites"] == race["sites"]
    replayed = cli_here("replay", fork / "racy")
    assert replayed.returncode == 1 and race["message"] in replayed.stdout
    inputs = (fork / "racy/result.json").read_text()
    assert "back_host.cpp" in inputs and os.environ["COMMSIM_CACHE"] not in inputs  # a cleared cache changes nothing

    site = race["sites"][1]
    options = ("--case", "one-token", "--accept", f"race:{site['line']}:known")
    accepted, _ = check("ops", *SMALL, *ONE_ORDER, *options, cwd=fork)
    assert accepted["findings"][0]["accepted"] == "known"


def test_a_dispatch_alone_finds_its_combine_and_the_sweep_says_what_it_missed(fork):
    fixed = ("dtype=bf16", "quant_mode=0", "comm_quant_mode=0", "active_mask=''", "layers=1")
    options = [word for each in fixed for word in ("--set", each)]
    _, operators = check("ops/go", "-DFIXED", *SMALL, *ONE_ORDER, *options, "--out", "clean", cwd=fork)
    back = operators["Back"]
    assert shapes(back, "passed") == ["plain", "one-token", "uneven", "empty-rank", "idle-rank", "hot-expert"]
    assert shapes(back, "skipped") == ["shared-expert", "tp-group"]
    assert "has no `group_tp`" in back["shapes"][-1]["detail"]
    missed = [line for line in back["coverage"]["not_run"] if line["file"].endswith("back.cpp")]
    assert [(line["kind"], line["source"][:23], line["is_compiled"]) for line in missed] == [
        ("copy", "if (windows.Rows(0) == ", True),
        ("sync", "if (sizes.tokens > 99) ", True),
        ("sync", "SyncAll();", False),
    ]
    lines = (fork / "ops/back/op_kernel/back.cpp").read_text().splitlines()
    assert [lines[line["line"] - 1].strip() for line in missed] == [line["source"] for line in missed]
    assert back["coverage"]["shares"] == {
        "copy": {"ran": 8, "compiled": 9, "total": 9},
        "sync": {"ran": 15, "compiled": 16, "total": 17},
    }
    assert operators["Go"]["coverage"]["not_run"] == [] and back["coverage"]["tiling_keys"] == [0]

    assert cli_here("report", "clean", cwd=fork).returncode == 0
    listed = (fork / "clean/report.html").read_text().partition("What was not reached")[2].partition("<h2")[0]
    assert "Sync&lt;HardEvent::V_S&gt;" in listed and "PIPE_V" not in listed  # one-token reached it; plain is saved
    assert "15 of 16 synchronising lines (93%)" in listed and "1 of all 17 synchronising lines were not" in listed


def test_a_combine_that_never_ran_has_passed_no_shape(fork):
    _, operators = check("ops", "-n", 2, "--set", f"hidden={STOPS}", "--case", "plain", cwd=fork, status=1)
    assert (operators["Go"]["status"], operators["Back"]["status"]) == ("failed", "skipped")
    assert shapes(operators["Back"], "skipped") == ["plain"]


def test_a_wrong_sum_is_a_mismatch_that_names_its_operator(fork):
    options = ("-n", 2, "--set", f"hidden={WRONG}", "--set", "layers=1", "--case", "plain")
    verdict, _ = check("ops", "-DFIXED", *options, cwd=fork, status=1)
    [wrong] = verdict["findings"]
    assert (wrong["kind"], wrong["sites"][0]["subject"]) == ("mismatch", "x") and "after Back" in wrong["message"]


def test_a_preset_and_a_routing_file_give_the_workload(fork):
    np.save(fork / "routes.npy", np.tile([0, 5], (6, 2, 1)))
    options = ("--preset", "mixtral-8x7b", "--set", "routing=routes.npy", "--set", "tokens=", "--set", "layers=")
    verdict, operators = check("ops", "-DFIXED", *SMALL, *ONE_ORDER, *options, "--set", "dtype=bf16", cwd=fork)
    assert shapes(operators["Go"], "passed") == ["plain"]
    assert verdict["statistics"]["launches"] == 2 * 2 * 2


def test_a_barrier_runs_at_the_sizes_that_its_tiling_accepts():
    verdict, operators = check(MEET, "-DFUSSY", "--set", "layers=1", *ONE_ORDER)
    assert (verdict["ranks"], verdict["chip"], operators["Meet"]["coverage"]["tiling_keys"]) == (8, "910B2", [8])


def test_each_barrier_that_lets_a_rank_through_has_its_own_race_at_its_own_kernel(tmp_path):
    for name in ("a one", "b"):
        shutil.copytree(MEET, tmp_path / name)
    verdict, _ = check(".", "-n", 2, "-D", "LEAKY=1", "--sarif", "found.sarif", cwd=tmp_path, status=1)
    results = json.loads((tmp_path / "found.sarif").read_text())["runs"][0]["results"]
    races = [
        (finding["again"].partition("--case ")[2].split()[0], result["locations"][0]["physicalLocation"])
        for finding, result in zip(verdict["findings"], results, strict=True)
        if finding["kind"] == "race" and "written_before_barrier" in finding["message"]
    ]
    assert [(case, place["artifactLocation"]["uri"]) for case, place in races] == [
        ("Meet/plain", "a%20one/op_kernel/meet.cpp"),
        ("Meet@2/plain", "b/op_kernel/meet.cpp"),
    ]
    assert [each["detail"].partition(":")[0] for each in verdict["cases"]] == ["in a one", "in b"]
    assert "left call 0 of Meet before" in verdict["findings"][-1]["message"]


def test_an_unknown_operator_gets_a_job_that_runs(tmp_path):
    _, operators = check(SCALE, cwd=tmp_path, status=2)
    assert operators["Scale"]["signature"].startswith("Scale(x, unused=None, factor=2.5")
    (tmp_path / "job.py").write_text(operators["Scale"]["job"])
    assert cli_here("run", "-n", 1, "job.py", cwd=tmp_path).stdout.splitlines()[-1].startswith("ok")


def test_an_operator_that_does_not_compile_is_named_and_the_rest_run(tmp_path):
    shutil.copytree(MEET, tmp_path / "meet")
    (tmp_path / "bad/op_host").mkdir(parents=True)
    (tmp_path / "bad/op_host/bad.cpp").write_text('#include "absent.h"\nOP_ADD(Bad);\n')
    (tmp_path / "bad/op_host/other.cpp").write_text('#include "absent.h"\nInput("a");\nOP_ADD(Other);\n')
    _, operators = check(tmp_path, "-n", 2, *ONE_ORDER, "--sarif", tmp_path / "a.sarif", status=2)
    assert not json.loads((tmp_path / "a.sarif").read_text())["runs"][0]["invocations"][0]["executionSuccessful"]
    assert operators["Other"]["status"] == "skipped"  # it has no driver anyway
    assert (operators["Meet"]["status"], operators["Bad"]["status"]) == ("passed", "broken")
    assert "absent.h" in operators["Bad"]["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ops/common", "there is no operator under"),
        ("nowhere", "does not exist"),
        ("ops --chip 950", "run with --chip A2 or A3"),
        ("ops --case Bak", "did you mean `Back`?"),
        ("ops --case one-tokn", "did you mean `one-token`?"),
        ("ops --case Go+Bak/plain", "did you mean `Go+Back`?"),
        ("''", "PATH is empty"),
        ("ops --case Go/hot", "there is no shape `hot`"),
        ("ops --preset deepseek", "did you mean `deepseek-v3`?"),
        ("ops --set token=1", "did you mean `tokens`?"),
        ("ops --set blocks=1", "the operators decide"),
        ("ops --set comm_alg=hierarchy", "does not drive the hierarchical path"),
        ("ops -I nowhere", "no folder"),
        ("ops -n 0", "ranks"),
        ("ops -n 2 --set hidden=24 --case plain", "hidden is 24, but must be a multiple of 16"),
    ],
)
def test_bad_input(fork, arguments, message):
    done = cli_here("check", *shlex.split(arguments), cwd=fork)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr, done.stderr
