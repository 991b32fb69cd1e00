"""A job that launched no kernel is not called `ok`, wherever its verdict is shown."""

import json

from kit import cli_here

import commsim

WORDS = "nothing checked: the job launched no kernel; no finding under "


def test_every_command_says_so_and_exits_with_0(tmp_path):
    (tmp_path / "job.py").write_text("def main(rank): rank.barrier()")
    for command in (["run", "job.py", "--out", "run"], ["explore", "job.py", "--schedules", 2], ["replay", "run"]):
        done = cli_here(*command, cwd=tmp_path)
        verdict = done.stdout.partition("\n\nreplay:")[0]
        assert (done.returncode, verdict.splitlines()[-1][: len(WORDS)]) == (0, WORDS)
    report = json.loads(cli_here("job.py", "--json", cwd=tmp_path).stdout)
    assert (report["ok"], report["statistics"]["launches"]) == (True, 0)
    cli_here("report", "run", cwd=tmp_path)
    page = (tmp_path / "run/report.html").read_text()
    assert ("the job launched no kernel" in page, "No finding" in page) == (True, False)


def test_a_result_says_so_and_is_ok():
    result = commsim.run(lambda rank: rank.id)
    assert (result.ok, str(result)) == (True, WORDS + "schedule early (seed 0)")
    assert f'<div class="card warning"><b>{WORDS}' in result._repr_html_()


def test_one_launch_on_one_rank_is_enough():
    result = commsim.run(lambda rank: rank.launch(lambda: None) if rank.id else None)
    assert str(result) == "ok: no finding under schedule early (seed 0)"


def test_a_failure_stays_a_failure():
    last = str(commsim.run(lambda rank: 1 / 0)).splitlines()[-1]
    assert last == "failed: 1 error under schedule early (seed 0); no kernel launch was logged"
