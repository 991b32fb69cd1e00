"""The three protocols on awkward shapes and routings. Every run judges itself against NumPy."""

import dataclasses

import kit
import mutation
import numpy as np
import pytest
from commsim.ranks import moe
from commsim.ranks.moe.program import Worker

import commsim

PROTOCOLS = ["fused", "shmem", "v2"]
UNEVEN = {"tokens": [3, 0, 7, 1], "hidden": 192, "experts": 12, "top_k": 3, "layers": 4}
TROUBLE = {
    "uneven batches": {},
    "a silent rank and an idle one": {"tokens": 3, "routing": "empty-ranks"},
    "one hot expert": {"routing": "hot-expert"},
    "dropped routes": {"routing": "uniform:drop=0.5"},
    "over 15 experts a rank": {"experts": 68},
}
SHAPES = [
    {"tokens": 0},
    {"tokens": [0, 5], "hidden": 1, "dtype": "fp16", "layers": 3},
    {"tokens": 3, "hidden": 77, "experts": 2, "top_k": 2, "blocks": 1},
    {"tokens": [2, 1], "hidden": 100_001, "experts": 2, "top_k": 1, "dtype": "fp16"},
    {"tokens": [1, 0], "hidden": 9, "experts": 600, "top_k": 300},
    {"tokens": 4, "hidden": 33, "blocks": 7, "shared_experts": 2, "routing": "uniform:drop=0.6", "layers": 2},
    {"tokens": [2, 3], "shared_experts": 1, "shared_ranks": 1, "layers": 2},
]


def plan_of(ranks, **params):
    return mutation.scenario(moe, ranks, **params).args[0]


def one_after_another(rank, plans):
    for plan in plans:
        moe.main(rank, plan)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_uneven_layers_verify_under_each_schedule(protocol):
    result = commsim.explore(moe.main, 4, args=[plan_of(4, protocol=protocol, **UNEVEN)], schedules=3)
    assert result.findings == []
    assert sum(tally.by_expert.sum() for tally in result.outputs) == 11 * 3 * 4


@pytest.mark.slow
@pytest.mark.parametrize("trouble", TROUBLE)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_finding_under_16_schedules(protocol, trouble):
    plan = plan_of(4, protocol=protocol, **UNEVEN | TROUBLE[trouble])
    assert commsim.explore(moe.main, 4, args=[plan], schedules=16).findings == []


@pytest.mark.parametrize("protocol", ["fused", "shmem"])
def test_awkward_shapes(protocol):
    plans = [plan_of(2, protocol=protocol, **shape) for shape in SHAPES]
    assert commsim.run(one_after_another, 2, args=[plans]).findings == []


@pytest.mark.parametrize("shape", SHAPES[:1] + SHAPES[3:6])
def test_awkward_shapes_under_v2(shape):
    assert mutation.scenario(moe, 2, protocol="v2", **shape).run().findings == []


@pytest.mark.parametrize(
    ("ranks", "chip", "params"),
    [
        (1, "950", {"tokens": 3, "blocks": 100}),
        (5, "A3", {"protocol": "fused", "tokens": 2, "experts": 3, "shared_experts": 1, "shared_ranks": 2}),
        (6, "A3", {"protocol": "v2", "tokens": 2, "shared_experts": 2, "shared_ranks": 4, "blocks": 5, "layers": 2}),
        (2, "910B2", {"protocol": "v2", "tokens": 5, "hidden": 8205, "quant_mode": 2, "comm_quant_mode": 2}),
        (2, "910B2", {"protocol": "v2", "active_mask": "tokens", "shared_experts": 1, "shared_ranks": 1}),
        (2, "950", {"protocol": "v2", "active_mask": "routes", "experts": 2, "copy_experts": 1, "const_experts": 2}),
    ],
)
def test_features_and_chips(ranks, chip, params):
    assert mutation.scenario(moe, ranks, chip=chip, **params).run().findings == []


@pytest.mark.slow
def test_v2_with_more_flags_than_the_status_window_holds():
    job = mutation.scenario(
        moe, 1, protocol="v2", tokens=800, hidden=4, experts=2100, top_k=16, blocks=1, window_bytes=2 << 30
    )
    assert job.run().findings == []


def test_one_routing_file_gives_the_same_rows_and_output_under_all_protocols(tmp_path):
    ids = np.random.default_rng(3).random((9, 6)).argsort()[:, :3]
    ids[2, 1] = ids[4] = -1
    np.savetxt(tmp_path / "ids.csv", ids, fmt="%d", delimiter=",")
    shape = {"routing": str(tmp_path / "ids.csv"), "experts": 6, "top_k": 3, "hidden": 64}
    plans = [plan_of(3, protocol=protocol, **shape) for protocol in PROTOCOLS]

    def main(rank, plans):
        workers = [Worker(rank, plan) for plan in plans]
        return [(rank.to_host(worker.run_layer(0)), worker.tally.by_expert.sum()) for worker in workers]

    results = [commsim.run(main, 3, args=[some]) for some in (plans[:2], plans[2:])]
    assert [result.findings for result in results] == [[], []]
    for rank, (first, last) in enumerate(zip(*(result.outputs for result in results), strict=True)):
        (fused, shmem, v2), received = zip(*first, *last, strict=True)
        assert received == (np.count_nonzero(ids // 2 == rank),) * 3
        assert shmem.tobytes() == v2.tobytes()
        assert np.abs(fused.view(np.int16) - v2.view(np.int16)).max() <= 1


def test_the_judge_notices_rows_that_differ_from_the_reference():
    plan = plan_of(2)
    layer = plan.layers[0]
    swapped = dataclasses.replace(layer, expert_ids=[ids[:, ::-1] for ids in layer.expert_ids])
    other_gains = dataclasses.replace(plan, gains=plan.gains[::-1])

    def main(rank):
        moe.main(rank, dataclasses.replace(plan, layers=[swapped]))
        moe.main(rank, other_gains if rank.id else plan)

    result = commsim.run(main, 2)
    assert set(kit.kinds(result)) == {"mismatch"}
    assert {finding.sites[0].subject for finding in result.findings} == {"combine_info", "out"}
