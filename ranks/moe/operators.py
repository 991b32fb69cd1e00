"""Protocol `v2` for a job's `main`: torch_npu's two operators, by their names and arguments, on NumPy arrays."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import commsim
from commsim import Group, Pointer, Rank

from .arguments import FLOATS, INTEGERS, check_info, tensor
from .call import Arguments
from .operands import INFO_WORDS, Batch, Constants, Inbox, Outbox, Results
from .shape import DTYPES, Array, Shape
from .v2 import packed, quantized

_ASSIST_WORDS = 128  # for each row of `expand_x`, though the triples are packed from the start
_TOKEN_TYPES = tuple(DTYPES.values())


class Dispatched(NamedTuple):
    """Only the first `ep_recv_counts[-1]` rows are valid. The rest are zero here, and arbitrary on an NPU."""

    expand_x: Array
    dynamic_scales: Array
    assist_info_for_combine: Array
    expert_token_nums: Array
    ep_recv_counts: Array
    tp_recv_counts: Array
    """One zero."""
    expand_scales: Array
    """Each row's entry of `expert_scales`, if that is given to dispatch."""


def npu_moe_distribute_dispatch_v2(
    x: ArrayLike,
    expert_ids: ArrayLike,
    group_ep: Group,
    ep_world_size: int,
    ep_rank_id: int,
    moe_expert_num: int,
    *,
    scales: ArrayLike | None = None,
    x_active_mask: ArrayLike | None = None,
    expert_scales: ArrayLike | None = None,
    elastic_info: None = None,
    performance_info: None = None,
    group_tp: str = "",
    tp_world_size: int = 0,
    tp_rank_id: int = 0,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    quant_mode: int = 0,
    global_bs: int = 0,
    expert_token_nums_type: int = 1,
    comm_alg: str = "",
    zero_expert_num: int = 0,
    copy_expert_num: int = 0,
    const_expert_num: int = 0,
) -> Dispatched:
    """Send each token to its experts' ranks. Every member of `group_ep` calls it, even one with no tokens.

    - `group_ep` is a `Group`, and not a name. The operators take its windows whole, so allocate nothing else in it.
    - With uneven batches, `global_bs` is the group's size times the largest.
    - `expert_ids` are distinct within a token, and -1 drops a route. Masked ids are not looked at.
    - `x_active_mask` is `[B]`, with the trues first, or `[B, K]`.
    - With `quant_mode=2`, `scales` is `[shared + routed experts, H]`. A row of zeros becomes zeros with scale 0.
    - Tensor parallelism, `elastic_info`, `performance_info` and any `comm_alg` but the full mesh are refused.
    """
    arguments = Arguments(dict(locals()))
    tokens = tensor("x", x, _TOKEN_TYPES, (None, None))
    protocol, batch = arguments.bind(tokens)
    rank, shape = protocol.rank, batch.shape
    outbox = Outbox(_upload_tokens(rank, "x", tokens, batch))
    if quant_mode:
        table = (shape.shared_experts + shape.experts, shape.hidden)
        smoothing = None if scales is None else _upload_floats(rank, "scales", scales, table)
        outbox = quantized(protocol, batch, outbox.rows, smoothing)
    elif scales is not None:
        raise commsim.InputError("`scales` is given, but `quant_mode` is 0; make that 2, or leave `scales` out")
    if expert_scales is not None:
        weights = _upload_floats(rank, "expert_scales", expert_scales, (batch.tokens, shape.top_k))
        outbox = replace(outbox, weights=weights)
    inbox = replace(protocol.inbox(shape, outbox.rows.dtype), is_cumulative=expert_token_nums_type == 0)
    protocol.dispatch(batch, outbox, inbox)
    return _download(rank, batch, inbox)


def npu_moe_distribute_combine_v2(
    expand_x: ArrayLike,
    expert_ids: ArrayLike,
    assist_info_for_combine: ArrayLike,
    ep_send_counts: ArrayLike,
    expert_scales: ArrayLike,
    group_ep: Group,
    ep_world_size: int,
    ep_rank_id: int,
    moe_expert_num: int,
    *,
    tp_send_counts: ArrayLike | None = None,
    x_active_mask: ArrayLike | None = None,
    expand_scales: ArrayLike | None = None,
    shared_expert_x: ArrayLike | None = None,
    elastic_info: None = None,
    ori_x: ArrayLike | None = None,
    const_expert_alpha_1: ArrayLike | None = None,
    const_expert_alpha_2: ArrayLike | None = None,
    const_expert_v: ArrayLike | None = None,
    performance_info: None = None,
    group_tp: str = "",
    tp_world_size: int = 0,
    tp_rank_id: int = 0,
    expert_shard_type: int = 0,
    shared_expert_num: int = 1,
    shared_expert_rank_num: int = 0,
    global_bs: int = 0,
    comm_quant_mode: int = 0,
    comm_alg: str = "",
    zero_expert_num: int = 0,
    copy_expert_num: int = 0,
    const_expert_num: int = 0,
) -> Array:
    """Return the experts' outputs to their tokens, and give each token's weighted sum.

    Rows of inactive tokens are not written, and read as NaN. `tp_send_counts` and `expand_scales` are unused.

    `const_expert_alpha_1`, `_alpha_2` and `_v` are in the tokens' type: one number for each constant expert, or a row.
    """
    arguments = Arguments(dict(locals()))
    rows = tensor("expand_x", expand_x, _TOKEN_TYPES, (None, None))
    protocol, batch = arguments.bind(rows)
    rank, shape = protocol.rank, batch.shape
    info = _valid_info(batch, len(rows), assist_info_for_combine, ep_send_counts)
    constants = (const_expert_alpha_1, const_expert_alpha_2, const_expert_v)
    results = Results(
        rank.to_device(rows[: len(info)], name="expand_x"),
        rank.to_device(info.astype(np.int32), name="assist_info_for_combine"),
        rank.to_device(np.array([len(info)], np.int32), name="ep_send_counts"),
        _upload_floats(rank, "expert_scales", expert_scales, (batch.tokens, shape.top_k)),
        rank.empty((batch.tokens, shape.hidden), shape.dtype, name="out"),
        None if shared_expert_x is None else _upload_tokens(rank, "shared_expert_x", shared_expert_x, batch),
        _upload_tokens(rank, "ori_x", ori_x, batch) if shape.copy_experts or shape.const_experts else None,
        _upload_constants(rank, shape, *constants) if shape.const_experts else None,
    )
    protocol.combine(batch, packed(protocol, shape, results, len(info)) if comm_quant_mode else results)
    return rank.to_host(results.out)


def _upload_tokens(rank: Rank, name: str, value: ArrayLike | None, batch: Batch) -> Pointer:
    return rank.to_device(tensor(name, value, (batch.shape.dtype,), (batch.tokens, batch.shape.hidden)), name=name)


def _upload_floats(rank: Rank, name: str, value: ArrayLike, extent: tuple[int, int]) -> Pointer:
    return rank.to_device(tensor(name, value, FLOATS, extent).astype(np.float32), name=name)


def _upload_constants(rank: Rank, shape: Shape, *values: ArrayLike | None) -> Constants:
    """Each may give one number for an expert, or one for each element."""
    extent, pointers = (shape.const_experts, shape.hidden), []
    for field, value in zip(("alpha_1", "alpha_2", "v"), values, strict=True):
        name = f"const_expert_{field}"
        array = tensor(name, value, (shape.dtype,), extent, extent[:1])
        pointers.append(rank.to_device(np.broadcast_to(array.reshape(len(array), -1), extent), name=name))
    return Constants(*pointers)


def _valid_info(batch: Batch, rows: int, assist_info: ArrayLike, send_counts: ArrayLike) -> Array:
    blocks = len(batch.shape.targets_of(batch.rank)) * batch.shape.ranks
    valid = int(tensor("ep_send_counts", send_counts, INTEGERS, (blocks,))[-1])
    words = tensor("assist_info_for_combine", assist_info, INTEGERS, (None,))
    if not 0 <= valid <= min(rows, len(words) // INFO_WORDS):
        raise commsim.InputError(
            f"`ep_send_counts` ends with {valid}, but `expand_x` has {rows} rows and `assist_info_for_combine` "
            f"{len(words)} words; pass what dispatch gave"
        )
    info = words[: valid * INFO_WORDS].reshape(valid, INFO_WORDS)
    check_info("assist_info_for_combine", info, batch.shape)
    return info


def _download(rank: Rank, batch: Batch, inbox: Inbox) -> Dispatched:
    assert inbox.running_counts and inbox.scales and inbox.weights
    shape, running = batch.shape, rank.to_host(inbox.running_counts)
    rows, valid = shape.most_received(batch.rank), int(running[-1])
    if batch.rank < shape.shared_ranks:  # the sources take turns among the copies of a shared expert
        rows = shape.batch * -(-shape.ranks * shape.shared_experts // shape.shared_ranks)
    info = rank.to_host(inbox.info, valid * INFO_WORDS)
    _check_sources(batch, info.reshape(valid, INFO_WORDS), running)
    return Dispatched(
        _padded(rank.to_host(inbox.expand_x, valid * shape.hidden), rows * shape.hidden).reshape(rows, shape.hidden),
        _padded(rank.to_host(inbox.scales, valid), rows),
        _padded(info, rows * _ASSIST_WORDS),
        rank.to_host(inbox.expert_counts),
        running,
        np.zeros(1, np.int32),
        _padded(rank.to_host(inbox.weights, valid), rows),
    )


def _check_sources(batch: Batch, info: Array, running: Array) -> None:
    """A sender with another layout has written elsewhere, so its slots do not bear its name."""
    sources = np.repeat(np.arange(len(running)) % batch.shape.ranks, np.diff(running, prepend=0))
    if (strangers := sources[info[:, 0] != sources]).size:
        raise commsim.InputError(
            f"rank {batch.rank} does not find rank {strangers[0]}'s rows where it looks for them; all ranks must "
            "agree on the shape, and with uneven batches `global_bs` must be the group's size times the largest"
        )


def _padded(valid: Array, size: int) -> Array:
    whole = np.zeros(size, valid.dtype)
    whole[: len(valid)] = valid
    return whole
