"""torch_npu's two operators, against a model that goes row by row."""

import kit
import numpy as np
import pytest
from commsim.ranks.moe import npu_moe_distribute_combine_v2 as combine, npu_moe_distribute_dispatch_v2 as dispatch
from ml_dtypes import bfloat16

import commsim

F32 = np.float32
RANKS, EXPERTS, HIDDEN, TOP_K = 3, 4, 45, 3
BATCHES = (4, 0, 3)
SHARED = {"shared_expert_rank_num": 1, "global_bs": 12}
SPECIAL = {"zero_expert_num": 1, "copy_expert_num": 1, "const_expert_num": 2}


def inputs(rank, dtype=bfloat16):
    random = np.random.default_rng(rank)
    tokens = BATCHES[rank]
    x = random.standard_normal((tokens, HIDDEN)).astype(dtype)
    ids = random.random((tokens, EXPERTS + 5)).argsort()[:, :TOP_K].astype(np.int32) - 1
    mask = random.random(ids.shape) < 0.8
    mask[1:2] = False
    return x, ids, random.random(ids.shape, F32), mask


def arrivals(rank):
    """Rank 0 holds the shared expert, and the others two experts each."""
    for expert in [None] if rank == 0 else [2 * rank - 2, 2 * rank - 1]:
        for source in range(RANKS):
            _, ids, _, mask = inputs(source)
            for token in np.flatnonzero(mask.any(axis=1)):
                ks = [TOP_K] if expert is None else np.flatnonzero((ids[token] == expert) & mask[token])
                yield from ((expert, source, token, k) for k in ks)


def test_every_output_of_dispatch():
    smoothing = np.random.default_rng(9).uniform(0.5, 2, (1 + EXPERTS, HIDDEN)).astype(F32)

    def main(rank):
        x, ids, weights, mask = inputs(rank.id)
        call = (x, ids, rank.world, RANKS, rank.id, EXPERTS)
        options = {"x_active_mask": mask, **SHARED, **SPECIAL}
        plain = dispatch(*call, expert_scales=weights, **options)
        return plain, dispatch(*call, quant_mode=2, scales=smoothing, expert_token_nums_type=0, **options)

    result = commsim.run(main, RANKS)
    assert result.findings == []
    for rank, (plain, small) in enumerate(result.outputs):
        rows, local = list(arrivals(rank)), 2 if rank else 1
        counts = np.zeros((local, RANKS), int)
        for row, (expert, source, token, k) in enumerate(rows):
            x, _, weights, _ = inputs(source)
            counts[(expert or 0) % 2, source] += 1
            assert plain.expand_x[row].tobytes() == x[token].tobytes()
            assert plain.assist_info_for_combine[3 * row : 3 * row + 3].tolist() == [source, token, k]
            assert plain.expand_scales[row] == (1 if expert is None else weights[token, k])
            smoothed = x[token].astype(F32) * smoothing[0 if expert is None else 1 + expert]
            multiplier = F32(127) / np.abs(smoothed).max()
            assert small.expand_x[row].tolist() == np.rint(smoothed * multiplier).tolist()
            assert small.dynamic_scales[row] == 1 / multiplier
        assert rows
        assert plain.expand_x.shape == (12 * local, HIDDEN)
        assert plain.assist_info_for_combine.shape == (128 * 12 * local,)
        assert plain.ep_recv_counts.tolist() == counts.cumsum().tolist()
        assert plain.expert_token_nums.tolist() == counts.sum(axis=1).tolist()
        assert small.expert_token_nums.tolist() == counts.sum(axis=1).cumsum().tolist()
        assert (small.expand_x.dtype, plain.expert_token_nums.dtype) == (np.int8, np.int64)


@pytest.mark.parametrize("dtype", [bfloat16, np.float16])
def test_combine_with_every_kind_of_term(dtype):
    random = np.random.default_rng(5)
    alpha_1, alpha_2, v = (random.standard_normal(shape).astype(dtype) for shape in (2, (2, HIDDEN), (2, HIDDEN)))

    def main(rank):
        x, ids, weights, mask = inputs(rank.id, dtype)
        group, options = (rank.world, RANKS, rank.id, EXPERTS), {"x_active_mask": mask, **SHARED, **SPECIAL}
        extras = {"const_expert_alpha_1": alpha_1, "const_expert_alpha_2": alpha_2, "const_expert_v": v}
        outs = []
        for mode in (0, 2):
            rows, _, info, _, counts, _, _ = dispatch(x, ids, *group, **options)
            call = (rows * dtype(2**rank.id), ids, info, counts, weights, *group)
            outs.append(combine(*call, ori_x=x, shared_expert_x=-x, comm_quant_mode=mode, **extras, **options))
        return outs

    result = commsim.run(main, RANKS)
    assert result.findings == []
    for rank, (exact, rough) in enumerate(result.outputs):
        tokens, ids, weights, mask = inputs(rank, dtype)
        for token, x in enumerate(tokens.astype(F32)):
            if not mask[token].any():
                assert np.isnan(exact[token].astype(F32)).all()
                continue
            constants = [F32(alpha_1[c]) * x + alpha_2[c].astype(F32) * v[c].astype(F32) for c in (0, 1)]
            outputs = [2 * x, 2 * x, 4 * x, 4 * x, 0 * x, x, *constants, 0 * x]  # the last is id -1
            total = sum(outputs[e] * weights[token, k] for k, e in enumerate(ids[token]) if mask[token, k]) + x - x
            assert exact[token].tolist() == total.astype(dtype).tolist()
            assert np.abs(rough[token].astype(F32) - total).max() < 0.2
        assert not len(tokens) or rough.tobytes() != exact.tobytes()


def test_shapes_may_change_from_call_to_call_on_a_subgroup():
    def main(rank):
        if rank.id == 0:
            return True
        group, is_right = rank.group([2, 1]), True
        for tokens, hidden in (2, 16), (0, 16), (7, 300), (1, 5):
            x = np.arange(tokens * hidden).reshape(tokens, hidden).astype(np.float16) % 64 + rank.id
            ids, place = np.tile([3, 0], (tokens, 1)), (group, 2, group.rank_id, 4)
            sent = dispatch(x, ids, *place)
            weights = np.ones(ids.shape, F32)
            out = combine(sent.expand_x, ids, sent.assist_info_for_combine, sent.ep_recv_counts, weights, *place)
            is_right &= np.array_equal(out, 2 * x)
        return is_right

    result = commsim.explore(main, 3, schedules=2)
    assert (result.findings, result.outputs) == ([], [True] * 3)


def test_a_rank_that_skips_a_call_hangs_the_group():
    def main(rank):
        for _ in range(1 if rank.id == 2 else 2):
            dispatch(np.ones((1, 8), bfloat16), [[0]], rank.world, 3, rank.id, 3)

    result = commsim.run(main, 3)
    assert kit.kinds(result) == ["deadlock"]
    assert "rank 2" in result.findings[0].message + result.findings[0].why


def test_uneven_batches_without_global_bs_are_reported():
    def main(rank, *batches):
        for tokens in (batch[rank.id] for batch in batches):
            dispatch(np.ones((tokens, 8), bfloat16), np.zeros((tokens, 1), int), rank.world, 2, rank.id, 2)

    assert any("disagree on `global_bs`" in each.message for each in commsim.run(main, 2, args=[(1, 3)]).findings)
    with pytest.raises(commsim.InputError, match="global_bs"):
        commsim.run(main, 2, args=[(2, 2), (3, 1)])


def test_bad_arguments_are_named():
    x, ids = np.ones((2, 8), bfloat16), np.array([[0, 1], [1, 2]])
    bad_dispatches = {
        "`x` is of float32": {"x": np.ones((2, 8), F32)},
        "`x` has shape [3, 8]": {"x": np.ones((3, 8), bfloat16)},
        "`expert_ids`[1, 1] is 4": {"expert_ids": [[0, 1], [1, 4]]},
        "names expert 1 twice": {"expert_ids": [[0, 1], [1, 1]]},
        "`expert_ids` is no array": {"expert_ids": [[0, 1], [1]]},
        "`group_ep` is 'ep'": {"group_ep": "ep"},
        "`ep_world_size` is 2": {"ep_world_size": 2},
        "`global_bs` is 1": {"global_bs": 1},
        "HCCL_BUFFSIZE=": {"global_bs": 60_000},
        "`quant_mode` is 1": {"quant_mode": 1},
        "`scales` is given": {"scales": np.ones((4, 8), F32)},
        "`tp_world_size` is 2": {"tp_world_size": 2},
        "`elastic_info`": {"elastic_info": [0]},
        "`x_active_mask`[0]": {"x_active_mask": [False, True]},
    }
    bad_combines = {
        "`ori_x` is missing": {"copy_expert_num": 1},
        "`ep_send_counts` ends with 99": {"ep_send_counts": [0, 0, 0, 99]},
        "row 0 of `assist_info_for_combine`": {"assist_info_for_combine": np.full(64, 7)},
    }

    def refusal(operator, arguments):
        try:
            operator(**arguments)
        except commsim.InputError as error:
            return str(error)
        return ""

    def main(rank):
        both = {"expert_ids": ids, "group_ep": rank.world, "ep_world_size": 1, "ep_rank_id": 0, "moe_expert_num": 4}
        sent = dispatch(x, **both)
        back = both | {"expand_x": sent.expand_x, "assist_info_for_combine": sent.assist_info_for_combine}
        back |= {"ep_send_counts": sent.ep_recv_counts, "expert_scales": np.ones((2, 2), F32)}
        return {text: refusal(dispatch, both | {"x": x} | bad) for text, bad in bad_dispatches.items()} | {
            text: refusal(combine, back | bad) for text, bad in bad_combines.items()
        }

    (messages,) = commsim.run(main, 1).outputs
    assert {text: message for text, message in messages.items() if text not in message} == {}
