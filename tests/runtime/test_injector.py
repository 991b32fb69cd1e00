"""Injected faults, on a job whose rank 0 returns what its wait saw and what its counter held in the end."""

import pytest
from kit import cli, kinds

import commsim


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_a_dropped_signal_hangs_and_is_named(counter, schedule, tmp_path):
    result = commsim.run(counter, 3, schedule=schedule, faults=["drop:flag=count,rank=2,nth=2"], out=tmp_path)
    assert kinds(result) == ["deadlock"]
    assert "injected fault `drop:flag=count,nth=2,rank=2`" in result.findings[0].why
    assert result.findings[0].fix == ""
    history = commsim.SavedRun(tmp_path).history("count[0]")
    assert [each.rank for each in history if "injected" in each.note] == [2]
    assert history[-1].value == (5,)


def test_a_doubled_signal_counts_twice(counter):
    assert commsim.run(counter, faults="double:flag=count,nth=3").outputs[0][1] == 5


@pytest.mark.parametrize("schedule", ["early", "late"])
def test_a_delayed_signal_outlasts_a_time_out_and_then_lands(counter, schedule):
    def outputs(*faults):
        return commsim.run(counter, args=(50,), schedule=schedule, faults=faults).outputs[0]

    assert outputs("delay:flag=count,rank=1,nth=2") == (3, 4)
    assert outputs("delay:flag=count,rank=1,nth=2,rounds=2") == (4, 4)


def test_slow_ranks_and_cores_signal_last_and_break_nothing(counter, tmp_path):
    for slow in (1, 2):
        result = commsim.run(counter, 3, schedule="late", faults=[f"slow:rank={slow}"], out=tmp_path)
        assert (result.findings, result.outputs[0]) == ([], (6, 6))
        assert [each.rank for each in commsim.SavedRun(tmp_path).history("count", kind="atomic")[-2:]] == [slow, slow]
    for slow in (0, 1):
        assert commsim.run(counter, faults=[f"slow:rank=1,core={slow},rounds=7"], out=tmp_path).ok
        signals = commsim.SavedRun(tmp_path).records(rank=1, kind="atomic")
        assert [(each.core, each.round >= 7) for each in signals] == [(1 - slow, False), (slow, True)]


def test_a_rank_exits_at_the_given_launch(counter, tmp_path):
    result = commsim.run(counter, faults=["exit:rank=0,launch=2"], out=tmp_path)
    assert kinds(result) == ["crash"]
    assert "launch(wait" in result.findings[0].sites[0].source and "exit:rank=0,launch=2" in result.findings[0].why
    assert len(commsim.SavedRun(tmp_path).records(rank=0, kind="atomic")) == 2


@pytest.mark.slow
def test_the_seed_picks_the_rank_and_it_is_saved(counter, tmp_path):
    picked = []
    for seed in (0, 1, 2, 0):
        result = commsim.run(counter, 4, seed=seed, faults=["exit"], out=tmp_path)
        picked += result.findings[0].ranks
        assert commsim.SavedRun(tmp_path).settings.faults == (f"exit:rank={picked[-1]},launch=1",)
    assert picked[0] == picked[-1] and len(set(picked)) > 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("dorp:flag=count", "did you mean `drop`"),
        ("drop:flg=count", "did you mean `flag`"),
        ("drop", "needs the name of a flag"),
        ("drop:flag=count,nth=0", "nth"),
        ("slow:rank=two", "rank"),
        ("exit:rank=2", "ranks are 0 to 1"),
        ("drop:flag=cuont", "did you mean `count`"),
        ("drop:flag=count,nth=5", "never took effect"),
        ("exit:rank=1,launch=2", "never took effect"),
        ("slow:rank=1,core=2", "ran nothing on core 2"),
    ],
)
def test_a_fault_that_cannot_work_is_refused(counter, fault, words):
    with pytest.raises(commsim.InputError, match=words):
        commsim.run(counter, faults=[fault])


def test_a_scenario_names_its_bad_fault(tmp_path):
    (tmp_path / "case.toml").write_text("program = 'moe'\n[[faults]]\nkind = 'slow'\nrnak = 1\n")
    done = cli("case.toml", cwd=tmp_path)
    assert done.returncode == 2 and "case.toml" in done.stderr and "did you mean `rank`" in done.stderr
