"""Runs in format 1, saved once and for all. `format1/remake.py` made them."""

import json
import shutil
from pathlib import Path

import pytest
from kit import cli, kinds

import commsim

FIXTURE = Path(__file__).with_name("format1")


def test_format_1_can_be_read():
    run = commsim.SavedRun(FIXTURE / "run")
    assert (run.warnings, kinds(run)) == ([], ["race", "deadlock"])
    assert (run.settings.ranks, run.settings.seed, run.settings.faults) == (3, 11, ("drop:flag=ready,nth=1,to=2",))
    assert [None if each is None else each.tolist() for each in run.outputs] == [[2.0] * 64, [0.0] * 64, None]
    assert [(each.kind, each.value) for each in run.history("ready[0]", owner=0)[-2:]] == [
        ("store", (1,)),
        ("poll", (1,)),
    ]
    assert not run.why(*(site.record for site in run.findings[0].sites)).ordered
    assert run.debug_window(0, "float32").tolist() == [2.0] * 8


def test_format_1_keeps_what_threads_did():
    run = commsim.SavedRun(FIXTURE / "run-of-threads")
    assert (run.warnings, kinds(run), run.outputs[0].tolist()) == ([], ["race"], [7, 8])
    assert [(each.kind, each.subject) for each in run.records() if each.kind not in ("acquire", "release")] == [
        *[("store", "words[0]"), ("atomic", "flags[0]"), ("store", "words[64]"), ("store", "flags[64]")],
        *[("poll", "flags[0]"), ("load", "words[0]"), ("store", "seen[0]")],
        *[("poll", "flags[64]"), ("load", "words[64]"), ("store", "seen[1]")],
    ]


@pytest.mark.parametrize("name", ["run", "run-of-threads"])
def test_format_1_can_be_viewed_and_replayed_in_any_folder(tmp_path, name):
    run = shutil.copytree(FIXTURE, tmp_path / "elsewhere") / name
    assert [cli(command, run).returncode for command in ("report", "trace")] == [0, 0]
    comparison = json.loads(cli("replay", run, "--json").stdout)["replay"]
    assert (comparison["changed"], comparison["went"], comparison["came"]) == ([], [], [])
    assert comparison["same_outputs"]


def test_the_fixture_holds_no_absolute_path():
    for path in FIXTURE.glob("run*/*"):
        assert not any(start in path.read_bytes() for start in (b': "/', b"/tmp", b"/home", b"/commsim"))
