"""Each synchronising step of the collectives is needed, and commsim notices when it is gone."""

import mutation
import pytest
from commsim.ranks import collectives
from commsim.ranks.collectives import compute, protocols

LIBRARY_CALLS = ["complete", "shmem_barrier_all", "shmem_signal", "shmem_wait_until"]


def job(operation, **params):
    return mutation.scenario(collectives, 2, operation=operation, **{"rows": 4, "columns": 40, "blocks": 1, **params})


@pytest.mark.slow
def test_every_removal_from_the_protocols_is_reported():
    jobs = [job(operation, repeats=3) for operation in ("all-reduce-two-shot", "all-gather")]
    assert len(mutation.removals([protocols], LIBRARY_CALLS)) == 8
    assert mutation.survivors([protocols], jobs, LIBRARY_CALLS) == []


@pytest.mark.slow
def test_every_removal_from_the_arithmetic_is_reported():
    jobs = [job("attention", batch=2, heads=2, lora=130), job("all-reduce-add-all-reduce", columns=9000)]
    assert len(mutation.removals([compute], ["_follow"])) == 9
    assert mutation.survivors([compute], jobs, ["_follow"]) == []
