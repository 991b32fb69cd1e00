"""The ring example with one synchronising line taken out at a time."""

import runpy

import pytest
from kit import ROOT
from steps import apply_edits, only

import commsim

LINES = (ROOT / "examples" / "ring.py").read_text().splitlines()
SYNCS = [n for n, line in enumerate(LINES, 1) if line.strip().startswith(("order(", "cce.pipe_barrier"))]


def line_of(text):
    return next(n for n, line in enumerate(LINES, 1) if text in line)


def without(line, folder):
    path = folder / "ring.py"
    path.write_text("\n".join("" if n == line else text for n, text in enumerate(LINES, 1)))
    return lambda: commsim.run(runpy.run_path(str(path))["main"], 4)


def test_the_unchanged_example_is_clean(tmp_path):
    result = without(None, tmp_path)()
    assert (result.findings, [set(row) for row in result.outputs]) == ([], [{3}, {0}, {1}, {2}])


def test_without_the_barrier_the_row_races_though_it_arrives(tmp_path):
    result = without(line_of("pipe_barrier"), tmp_path)()
    race = only(result, "race")
    assert [site.line for site in race.sites] == [line_of("to_gm(mailbox"), line_of("(tile, mailbox")]
    assert (race.count, race.ranks, race.rule) == (4, (0, 1, 2, 3), "R8")
    assert [row[0] for row in result.outputs] == [3, 0, 1, 2]


@pytest.mark.parametrize("line", SYNCS)
def test_each_missing_line_is_a_race_that_the_suggested_fix_removes(line, tmp_path):
    run = without(line, tmp_path)
    findings = run().findings
    assert {finding.kind for finding in findings} == {"race"}
    apply_edits(findings)
    assert run().findings == []
