"""Each entry of the gallery is reported as its kind, and its fixed version is quiet and right."""

import json
import tomllib
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
from kit import ROOT, cli_here

import commsim

UNDER_EARLY = {
    "alias-released-early": {"race"},
    "barrier-reused": {"race"},
    "clear-erases-signal": {"race"},
    "combine-counter-reused": {"race"},
    "dead-rank": {"deadlock"},
    "dispatch-flag-reused": {"race", "event"},
    "dropped-route": {"deadlock"},
    "duplicate-adamw": {"race"},
    "duplicate-import": {"race"},
    "empty-launch": {"deadlock"},
    "empty-rank-runs-ahead": {"race"},
    "export-overruns": {"out-of-bounds"},
    "fill-after-stream-wait": {"race"},
    "fill-overruns-scratch": {"out-of-bounds"},
    "flag-counter-overflow": {"event"},
    "late-credits": {"deadlock"},
    "loser-waits-in-warp": {"deadlock"},
    "missing-quiet": {"race"},
    "padding-copied-out": {"uninitialized"},
    "publication-without-fence": {"race"},
    "put-reads-stale-source": {"race"},
    "repeated-expert": {"uninitialized", "out-of-bounds"},
    "row-crosses-block": {"race"},
    "shared-cache-line": {"race"},
    "sibling-not-awaited": {"race"},
    "signal-overtakes-data": {"race"},
    "sparse-index-unchecked": {"out-of-bounds"},
    "stale-counter": {"race", "event"},
    "tokens-reused-across-streams": {"race"},
    "two-eviction-bits": {"out-of-bounds"},
    "uneven-layout": {"mismatch"},
    "wait-in-empty-loop": {"race"},
    "window-too-small": {"out-of-bounds"},
}
ENTRIES = [*UNDER_EARLY, "skipped-call"]
HANG_ONLY_UNDER_LATE = {"barrier-reused", "empty-rank-runs-ahead"}
RUN_TO_THE_END = [  # and so can share a job
    name
    for name, found in UNDER_EARLY.items()
    if "race" in found and name not in {*HANG_ONLY_UNDER_LATE, "combine-counter-reused"}
]


def machine(name):
    scenario = tomllib.loads((ROOT / "scenarios" / "bugs" / f"{name}.toml").read_text())
    return scenario["ranks"], scenario.get("chip", "910B2")


def explore(*names, fixed, schedules):
    """One after the other in one job, so they must be written for the same machine."""
    [(ranks, chip)] = set(map(machine, names))
    programs = [import_module(f"commsim.ranks.bugs.{name.replace('-', '_')}") for name in names]

    def main(rank):
        for program in programs:
            program.main(rank, program.Params(fixed))
            rank.barrier()

    if len(programs) == 1:  # a barrier after it would change a hang
        return commsim.explore(
            programs[0].main, ranks, args=[programs[0].Params(fixed)], schedules=schedules, chip=chip
        )
    return commsim.explore(main, ranks, schedules=schedules, chip=chip)


@cache
def faulty(*names):
    return explore(*names, fixed=False, schedules=2).findings


def files(finding):
    return {Path(site.file).stem.replace("_", "-") for site in finding.sites}


@pytest.mark.parametrize("name", UNDER_EARLY)
def test_the_fault_is_reported_at_its_own_lines(name):
    company = [each for each in RUN_TO_THE_END if machine(each) == machine(name)] if name in RUN_TO_THE_END else [name]
    assert all(files(finding) in [{each} for each in company] for finding in faulty(*company))
    findings = [finding for finding in faulty(*company) if files(finding) == {name}]
    early, late = ({str(f.kind) for f in findings if f.schedule == each} for each in ("early", "late"))
    assert early >= UNDER_EARLY[name]
    assert ("deadlock" in late) == (name in HANG_ONLY_UNDER_LATE)
    assert any(finding.severity == "error" for finding in findings) == (name != "padding-copied-out")


def test_a_skipped_call_is_traced_to_its_rank():
    (finding,) = explore("skipped-call", fixed=False, schedules=1).findings
    assert finding.kind == "deadlock"
    assert finding.message.startswith("rank 2")
    assert finding.sites[0].rank == 2


@pytest.mark.parametrize("shared", sorted(set(map(machine, ENTRIES))), ids=str)
def test_the_fixed_versions_are_quiet(shared):
    """Each program judges its own results, so a wrong one would be a finding too."""
    names = [name for name in ENTRIES if machine(name) == shared]
    assert explore(*names, fixed=True, schedules=2).findings == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ENTRIES)
def test_a_fixed_version_is_quiet_under_sixteen_schedules(name):
    assert explore(name, fixed=True, schedules=16).findings == []


def test_the_list_has_every_entry():
    listed = cli_here("list").stdout
    assert [name for name in ENTRIES if f"bugs/{name} " not in listed] == []


def test_an_entry_and_its_fixed_version_run_by_name():
    broken, fixed = (cli_here("run", "bugs/stale-counter", "--json", *more) for more in ([], ["--set", "fixed=true"]))
    assert (broken.returncode, fixed.returncode) == (1, 0)
    assert "race" in [finding["kind"] for finding in json.loads(broken.stdout)["findings"]]


def test_an_entry_with_fixed_parts_refuses_other_ranks():
    refused = cli_here("run", "bugs/dead-rank", "-n", 5)
    assert refused.returncode == 2
    assert "written for 3" in refused.stderr
