"""What dispatch and combine must give, in NumPy. It only judges, and shares no code with the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .shape import Array, Shape

_F32 = np.float32


class Arrived(NamedTuple):
    info: Array
    """Each row's source rank, token and k."""
    counts: Array
    """[local experts, ranks]"""


class Arrivals:
    """All rows of one layer, sorted once by where they go. Each rank then looks up its own."""

    def __init__(
        self, shape: Shape, ids: Sequence[Array], masks: Sequence[Array | None], *, takes_turns: bool = False
    ) -> None:
        """With `takes_turns`, sources take a shared expert's copies in turn; otherwise in runs, as pypto's do."""
        self._shape = shape
        rows = []
        for source, (chosen, mask) in enumerate(zip(ids, masks, strict=True)):
            chosen, is_active = masked(chosen, mask)
            routed = np.where((chosen >= 0) & (chosen < shape.experts), chosen + shape.shared_ranks, -1)
            shared = np.where(is_active[:, None], _shared_ranks_of(shape, source, takes_turns), -1)
            targets = np.hstack([routed, shared])
            token, k = np.nonzero(targets >= 0)
            rows.append(np.column_stack([targets[token, k], np.full_like(k, source), token, k]).astype(np.int32))
        table = np.concatenate(rows)
        self._table = table[np.argsort(table[:, 0], kind="stable")]
        self._firsts = np.searchsorted(self._table[:, 0], np.arange(shape.shared_ranks + shape.experts + 1))

    def at(self, rank: int) -> Arrived:
        targets, ranks = self._shape.targets_of(rank), self._shape.ranks
        rows = self._table[self._firsts[targets.start] : self._firsts[targets.stop]]
        counts = np.bincount((rows[:, 0] - targets.start) * ranks + rows[:, 1], minlength=len(targets) * ranks)
        return Arrived(rows[:, 1:], counts.reshape(-1, ranks))


def masked(ids: Array, mask: Array | None) -> tuple[Array, Array]:
    """The ids with -1 wherever the mask is false, and which tokens take part."""
    live = np.ones(ids.shape, bool)
    if mask is not None:
        live &= mask if mask.ndim == 2 else mask[:, None]
    return np.where(live, ids, -1), live.max(axis=1)


def _shared_ranks_of(shape: Shape, source: int, takes_turns: bool) -> Array:
    shared = shape.shared_ranks
    if not shared:
        return np.empty(0, int)
    if takes_turns:
        by_expert = np.arange(shared).reshape(shape.shared_experts, -1)
        return by_expert[:, source % by_expert.shape[1]]
    return np.array([source if source < shared else (source - shared) * shared // (shape.ranks - shared)])


def int8_rows(rows: Array) -> tuple[Array, Array]:
    """Dynamic quantisation: the int8 rows, and the scale of each."""
    wide = rows.astype(_F32)
    with np.errstate(all="ignore"):
        multipliers = _F32(127) / np.abs(wide).max(axis=-1, keepdims=True)
        return _int8(wide * multipliers), (1 / multipliers)[..., 0]


def through_int8(rows: Array) -> Array:
    """Rows as they are after combine has sent them as int8, with a scale for every eight elements."""
    count, hidden = rows.shape
    groups = np.pad(rows.astype(_F32), ((0, 0), (0, -hidden % 8))).reshape(count, -(-hidden // 8), 8)
    scales = np.abs(groups).max(axis=-1, keepdims=True) * (1 / _F32(127))
    with np.errstate(all="ignore"):
        restored: Array = _int8(groups / scales) * scales.astype(rows.dtype).astype(_F32)
    return restored.reshape(count, hidden + -hidden % 8)[:, :hidden].astype(rows.dtype)


def weighted_sum(terms: Array, weights: Array) -> Array:
    """[..., k, hidden] by [..., k] in fp32, from zero and with k ascending."""
    total = np.zeros(terms.shape[:-2] + terms.shape[-1:], _F32)
    for k in range(terms.shape[-2]):
        total += terms[..., k, :].astype(_F32, copy=False) * weights[..., k, None]
    return total


def narrowed(values: Array, dtype: np.dtype, *, ties_away: bool) -> Array:
    """At a tie, the neighbour on the other side of the value is representable too."""
    even = values.astype(dtype)
    if not ties_away:
        return even
    with np.errstate(all="ignore"):
        nearest = even.astype(_F32)
        mirrored = 2 * values - nearest
        other = mirrored.astype(dtype)
        is_outward_tie = (other.astype(_F32) == mirrored) & (np.abs(mirrored) > np.abs(nearest))
    even[is_outward_tie] = other[is_outward_tie]
    return even


def _int8(values: Array) -> Array:
    result: Array = np.clip(np.rint(np.nan_to_num(values)), -128, 127).astype(np.int8)
    return result
