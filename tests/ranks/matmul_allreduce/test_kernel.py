"""The fused kernel gives every rank the exact sum."""

import json

import numpy as np
import pytest
from commsim.ranks import matmul_allreduce
from commsim.ranks.matmul_allreduce import Params
from kit import cli
from shipped_programs import plan_of, run_all

import commsim

CASES = [Params(255, 400, 70), Params(1, 1, 1, blocks=4), Params(40, 40, 2100, blocks=1), Params(3, 700, 9, blocks=3)]


@pytest.mark.parametrize(
    ("schedule", "ranks", "chip"), [("early", 3, "A2"), ("late", 2, "A3"), ("random", 4, "950"), ("early", 1, "A2")]
)
def test_sums(schedule, ranks, chip):
    result = run_all(matmul_allreduce, CASES, ranks, schedule=schedule, chip=chip)
    assert result.findings == []
    for index, params in enumerate(CASES):
        a, b = zip(*(matmul_allreduce.factors(params, rank) for rank in range(ranks)), strict=True)
        for output in result.outputs:
            np.testing.assert_array_equal(output[index], np.hstack(a) @ np.vstack(b))


@pytest.mark.parametrize(
    ("values", "words"),
    [({"k": 4097}, "`k` is 4097.*4096"), ({"blocks": 0}, "`blocks` is 0"), ({}, "`window_bytes` is 4096.*262144")],
)
def test_refusal(values, words):
    with pytest.raises(commsim.InputError, match=words):
        plan_of(matmul_allreduce, Params(**values), window_bytes=4096)


def test_the_scenario():
    done = cli("run", "matmul-allreduce", "--json", "-n", 2)
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"], report["summary"]["tiles"]) == (0, [], 16)
