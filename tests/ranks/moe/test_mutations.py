"""Every synchronising instruction of the MoE kernels is needed, and commsim says so when it is gone."""

import kit
import mutation
import numpy as np
import pytest
from commsim.ranks import moe
from commsim.ranks.moe import experts, flags, fused, moves, quantize, returns, slots, summing, symmetric, v2, vectors
from ml_dtypes import bfloat16

CALLS = ["sync", "complete", "shmem_wait_until", "wait", "lower"]
UNEVEN = {"tokens": [3, 0, 5], "hidden": 40, "experts": 6, "top_k": 2, "layers": 3}
LONG = {"tokens": 2, "hidden": 90_000, "experts": 2, "top_k": 2, "blocks": 1}
FEATURES = {"protocol": "v2", "quant_mode": 2, "comm_quant_mode": 2}


def smoothed(rank):
    x, ids = np.ones((2, 8200), bfloat16), np.array([[0, 1], [1, 0]], np.int32)
    scales = np.ones((2, 8200), np.float32)
    moe.npu_moe_distribute_dispatch_v2(x, ids, rank.world, 1, 0, 2, quant_mode=2, scales=scales)


def uneven(**params):
    return mutation.scenario(moe, 3, **UNEVEN | params)


def long_rows(**params):
    return mutation.scenario(moe, 1, **LONG | params)


def constants():
    return uneven(protocol="v2", const_experts=4)


JOBS = {
    fused: lambda: [uneven()],
    symmetric: lambda: [uneven(protocol="shmem")],
    v2: lambda: [uneven(protocol="v2")],
    moves: lambda: [uneven()],
    flags: lambda: [uneven()],
    slots: lambda: [uneven(), long_rows()],
    returns: lambda: [long_rows()],
    summing: lambda: [uneven(), constants(), long_rows()],
    experts: lambda: [long_rows()],
    vectors: lambda: [uneven(**FEATURES)],
    quantize: lambda: [uneven(**FEATURES), mutation.Job(smoothed, 1)],
}


def name(module):
    return module.__name__.rpartition(".")[2]


@pytest.mark.slow
@pytest.mark.parametrize("module", JOBS, ids=name)
def test_every_removal_is_reported(module):
    assert mutation.survivors([module], JOBS[module](), CALLS) == []


def test_the_manual_counts_every_removal():
    count = len(mutation.removals(JOBS, CALLS))
    assert f"| MoE | {count} | {count} |" in (kit.ROOT / "docs/concepts/evidence.md").read_text()


@pytest.mark.parametrize("protocol", [fused, symmetric, v2], ids=name)
def test_a_signal_that_can_overtake_its_row_is_a_race(protocol):
    (barrier,) = [each for each in mutation.removals([protocol], CALLS) if "may overtake its row" in each.source]
    assert mutation.reported(barrier, JOBS[protocol](), ["early"]) == ["race"]
