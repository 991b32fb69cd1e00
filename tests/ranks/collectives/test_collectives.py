"""The collectives give the reference's results at any shape, and repeat on the same windows with no finding."""

import json
from pathlib import Path

import pytest
from commsim.ranks import collectives
from commsim.ranks.collectives import Params
from kit import cli_here

import commsim
from commsim.chips import find_chip

SINGLE = ["all-gather", "reduce-scatter", "all-reduce", "all-reduce-two-shot"]
OPERATIONS = [*SINGLE, "all-reduce-add-all-reduce", "attention"]


def plans(ranks, *cases):
    return [collectives.prepare(case, commsim.Setup(ranks, find_chip("A2"), 200 << 20, Path())) for case in cases]


def run_each(rank, plans):
    for plan in plans:
        collectives.main(rank, plan)


@pytest.mark.parametrize("ranks", [1, 3, pytest.param(8, marks=pytest.mark.slow)])
def test_odd_shapes_tiles_and_types(ranks):
    cases = [
        *(Params(operation, 2 * ranks, 21, (1, 16), "fp16", blocks=3) for operation in SINGLE),
        Params("all-reduce-two-shot", ranks + 1, 5, None, "bf16"),
        Params("all-reduce-two-shot", 1, 1, None, "int32"),
        Params("all-reduce", 3, 33_000, None, "fp32", blocks=1),
        Params("all-reduce-add-all-reduce", 3, 12_001, (9, 7000), "bf16"),
        Params("all-reduce-add-all-reduce", 3, 5, None, "int32"),
    ]
    assert commsim.run(run_each, ranks, args=[plans(ranks, *cases)]).findings == []


@pytest.mark.parametrize("chip", ["A2", "950"])
def test_attention_at_odd_sizes(chip):
    cases = [
        Params("attention", dtype="bf16", batch=2, seq=3, heads=2, lora=130, value=7, hidden=131),
        Params("attention", dtype="fp32", batch=132, seq=2, heads=1, lora=5, value=19, hidden=3),
        Params("attention", dtype="fp16", batch=2, seq=1, heads=3, lora=1, value=1, hidden=1),
    ]
    assert commsim.run(run_each, 2, args=[plans(2, *cases)], chip=chip).findings == []


@pytest.mark.slow
def test_attention_with_rows_too_far_apart_for_one_load():
    case = Params("attention", batch=2, seq=1, heads=33, lora=2000, value=1, hidden=1)
    assert commsim.run(collectives.main, args=plans(2, case)).findings == []


def test_a_wrong_sum_is_a_mismatch():
    (plan,) = plans(2, Params("reduce-scatter", 4, 8))
    plan.inputs[0][0]["input"][3, 5] += 64
    (finding,) = commsim.run(collectives.main, args=[plan]).findings
    assert finding.kind == "mismatch"
    assert "output[1, 5]" in finding.message


@pytest.mark.parametrize(
    ("operations", "ranks", "blocks", "schedules"),
    [(SINGLE, 2, 1, 3), pytest.param(OPERATIONS, 4, 2, 16, marks=pytest.mark.slow)],
)
def test_four_repeats_have_no_finding(operations, ranks, blocks, schedules):
    cases = [Params(each, 8, 40, repeats=4, blocks=blocks, batch=4, heads=1, lora=16) for each in operations]
    assert commsim.explore(run_each, ranks, args=[plans(ranks, *cases)], schedules=schedules).findings == []


def test_a_shipped_scenario_sums_up():
    done = cli_here("run", "all-reduce-two-shot", "-n", 3, "--set", "tile=[4, 32]", "--json")
    assert done.returncode == 0
    summary = json.loads(done.stdout)["summary"]
    assert (summary["tile"], summary["window_bytes_needed"]) == ([4, 32], 22 * 256 * 4)


def test_a_small_window_is_refused_with_the_size_needed():
    refused = cli_here("run", "all-gather", "--window-bytes", 4096)
    assert refused.returncode == 2
    assert "--window-bytes 32768" in refused.stderr


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"operation": "reduce-scatter", "rows": 10}, "multiple of 4"),
        ({"operation": "attention", "dtype": "int32"}, "multiplies floats"),
        ({"rows": 10**9}, "the limit is"),
        ({"tile": (0, 8)}, "`tile` is"),
        ({"dtype": "int8"}, "`dtype` is `int8`"),
        ({"blocks": 49}, "has 48 cores"),
    ],
)
def test_bad_parameters_are_refused(params, message):
    with pytest.raises(commsim.InputError, match=message):
        plans(4, Params(**params))
