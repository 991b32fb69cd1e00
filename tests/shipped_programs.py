"""Running a scenario's program with many sets of parameters in one job."""

from pathlib import Path

import commsim
from commsim.chips import find_chip


def plan_of(program, params, ranks=1, window_bytes=200 << 20):
    return program.prepare(params, commsim.Setup(ranks, find_chip("910B2"), window_bytes, Path()))


def run_all(program, cases, ranks, **options):
    """Each rank's output is a list, with an entry for each case."""
    plans = [plan_of(program, params, ranks) for params in cases]
    return commsim.run(lambda rank: [program.main(rank, plan) for plan in plans], ranks, **options)
