"""The host side of aclshmem, under a program that brings its own headers."""

import json
from pathlib import Path

import pytest
from kit import cli_here

HERE = Path(__file__).parent


def run(case, ranks, pes="{ranks}"):
    return cli_here(
        HERE / "symmetric_heap.asc", "-I", HERE / "aclshmem", "-n", ranks, "--json", "--", case, "{rank}", pes
    )


def findings(case):
    found = json.loads(run(case, 2).stdout)["findings"]
    return {each["kind"]: each | {"marks": [s["source"].partition("// ")[2] for s in each["sites"]]} for each in found}


def test_the_heap_teams_barriers_copies_and_signals():
    done = run("none", 4)
    assert json.loads(done.stdout)["findings"] == []
    assert json.loads(done.stdout)["statistics"]["orders"] > 0


def test_a_barrier_does_not_wait_for_the_programs_streams_and_freed_memory_is_gone():
    found = findings("several")
    assert found.keys() == {"race", "out-of-bounds"}
    assert (found["race"]["marks"], "does not wait for streams" in found["race"]["why"]) == (["store", "load"], True)
    assert "`box` has been freed" in found["out-of-bounds"]["message"]


def test_an_overrun_within_the_heap_is_reported_and_runs_on():
    found = findings("overrun")
    assert (found.keys(), found["out-of-bounds"]["marks"]) == ({"out-of-bounds"}, ["store"])
    assert "`box` has 256" in found["out-of-bounds"]["message"]


def test_an_allocation_on_one_pe_alone_hangs():
    assert "alone" in findings("alone")["deadlock"]["marks"]


def test_a_call_before_the_start_is_invalid():
    assert "aclshmem_malloc is called while aclshmem is not initialised" in findings("early")["invalid"]["message"]


@pytest.mark.parametrize(
    ("case", "pes", "words"), [("rdma", 1, "lacks aclshmem's RDMA transport"), ("none", 4, "-n 4")]
)
def test_what_cannot_be_run_is_refused(case, pes, words):
    done = run(case, 1, pes)
    assert (done.returncode, "symmetric_heap.asc:77: " in done.stderr, words in done.stderr) == (2, True, True), (
        done.stderr
    )
