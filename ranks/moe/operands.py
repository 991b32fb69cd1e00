"""The tensors of one call, as the kernels of every protocol take them. All pointers are to private GM."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, Rank

from .shape import Array, Shape

INFO_WORDS = 3
"""Each received row is described by its source rank, its token there, and its position k in the top-k."""


@dataclass(frozen=True)
class Batch:
    """One rank's routing. Dispatch and combine are given the same."""

    shape: Shape
    rank: int
    """Within the group."""
    tokens: int
    expert_ids: Pointer
    """int32 [tokens, top_k]; -1 drops a route."""
    mask: Pointer | None = None
    """uint8 [tokens, top_k] if `masks_routes`, else [tokens]."""
    masks_routes: bool = False

    @staticmethod
    def upload(rank: Rank, shape: Shape, member: int, expert_ids: Array, mask: Array | None = None) -> "Batch":
        ids = rank.to_device(expert_ids.astype(np.int32), name="expert_ids")
        if mask is None:
            return Batch(shape, member, len(expert_ids), ids)
        active = rank.to_device(mask.astype(np.uint8), name="x_active_mask")
        return Batch(shape, member, len(expert_ids), ids, active, mask.ndim == 2)


@dataclass(frozen=True)
class Outbox:
    """What dispatch sends."""

    rows: Pointer
    """[tokens, hidden], or [tokens, fan_out, hidden] if `per_route`; int8 if there are `scales`."""
    per_route: bool = False
    scales: Pointer | None = None
    """fp32, one for each of `rows`."""
    weights: Pointer | None = None
    """fp32 [tokens, top_k], to be delivered with the rows."""


@dataclass(frozen=True)
class Inbox:
    """What dispatch delivers. Rows are packed in the order of local expert, source rank, token and k."""

    expand_x: Pointer
    info: Pointer
    expert_counts: Pointer
    """int64 rows of each local expert; their running sum if `is_cumulative`."""
    recv_counts: Pointer
    """int32 [1]: all rows."""
    running_counts: Pointer | None = None
    """int32 [local experts, ranks]: the rows up to and including those of that expert from that rank."""
    scales: Pointer | None = None
    weights: Pointer | None = None
    is_cumulative: bool = False


@dataclass(frozen=True)
class Constants:
    """Constant expert c turns a token x into `alpha_1[c] * x + alpha_2[c] * v[c]`. Each is [const_experts, hidden]."""

    alpha_1: Pointer
    alpha_2: Pointer
    v: Pointer


@dataclass(frozen=True)
class Results:
    """What combine is given, and where its sums go."""

    rows: Pointer
    """The experts' outputs, in the order of `Inbox.expand_x`."""
    info: Pointer
    recv_counts: Pointer
    weights: Pointer
    """fp32 [tokens, top_k]."""
    out: Pointer
    shared_x: Pointer | None = None
    """[tokens, hidden], added unscaled: the output of shared experts that ran on this rank."""
    ori_x: Pointer | None = None
    """The tokens as they were before dispatch, for copy and constant experts."""
    constants: Constants | None = None
    is_packed: bool = False
    """Whether `rows` are in the int8 form of `quantize.pack`."""
