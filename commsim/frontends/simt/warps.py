"""Shuffles, votes and reductions. Only a warp's active lanes take part, and none of these orders memory."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...errors import Fault
from ...log.thread_steps import WARP_SIZE
from ...machine.simt import thread_values
from ...memory.pattern import Array
from ...memory.poison import POISON_BYTE
from .block import running_block

_WIDTHS = (1, 2, 4, 8, 16, 32)
_LANE_BITS = np.uint32(1) << np.arange(WARP_SIZE, dtype=np.uint32)


@cache
def _lanes(size: int, width: int) -> tuple[Array, Array]:
    """Each lane, and the first lane of its group."""
    return np.arange(size), np.arange(size) & -width


def _shuffle(name: str, value: Any, width: int, source: Callable[[Array, Array], Array]) -> Any:
    """`source` maps each lane, and the first lane of its group, to the lane that it reads."""
    context = running_block(name).context
    if not isinstance(width, int | np.integer) or width not in _WIDTHS:
        code = "shuffle-width.varies" if isinstance(width, np.ndarray) else "shuffle-width"
        raise Fault(code, instruction=name, width=width, choices=", ".join(map(str, _WIDTHS)))
    read, value = source(*_lanes(context.size, int(width))), thread_values.typed(value)
    result = (value if thread_values.differs(value) else np.broadcast_to(value, context.size)).take(read)
    if context.active < context.size:
        result.view(np.uint8).reshape(context.size, -1)[~context.mask[read]] = POISON_BYTE
    return result


def asc_shfl(value: Any, src_lane: Any, width: int = WARP_SIZE) -> Any:
    """The value of lane `src_lane % width` in the caller's group of `width`. An inactive lane gives 0xFF bytes."""
    return _shuffle("asc_shfl", value, width, lambda own, first: first + thread_values.offsets(src_lane) % width)


def asc_shfl_down(value: Any, delta: Any, width: int = WARP_SIZE) -> Any:
    """The value of the lane `delta` above, or the caller's own if that is outside its group."""
    return _shuffle("asc_shfl_down", value, width, _within(lambda own: own + thread_values.offsets(delta), width))


def asc_shfl_up(value: Any, delta: Any, width: int = WARP_SIZE) -> Any:
    """The value of the lane `delta` below, or (it is assumed) the caller's own if that is outside its group."""
    return _shuffle("asc_shfl_up", value, width, _within(lambda own: own - thread_values.offsets(delta), width))


def asc_shfl_xor(value: Any, lane_mask: Any, width: int = WARP_SIZE) -> Any:
    """The value of lane `own ^ lane_mask`, or the caller's own if that is in a later group."""

    def source(own: Array, first: Array) -> Array:
        other = own ^ thread_values.offsets(lane_mask) % WARP_SIZE
        return np.where(other < first + width, other, own)

    return _shuffle("asc_shfl_xor", value, width, source)


def _within(move: Callable[[Array], Array], width: int) -> Callable[[Array, Array], Array]:
    return lambda own, first: np.where(((other := move(own)) >= first) & (other < first + width), other, own)


def _ballot(name: str, predicate: Any) -> Array:
    votes = running_block(name).context.mask & thread_values.truth(predicate)
    return np.asarray((votes.reshape(-1, WARP_SIZE) * _LANE_BITS).sum(axis=1, dtype=np.uint32)).repeat(WARP_SIZE)


def asc_ballot(predicate: Any) -> Any:
    """A uint32 whose bit k says whether lane k is active and its predicate true."""
    return _ballot("asc_ballot", predicate)


def asc_activemask() -> Any:
    """A uint32 whose bit k says whether lane k is active."""
    return _ballot("asc_activemask", True)


def asc_all(predicate: Any) -> Any:
    """Whether the predicate is true in all active lanes."""
    return _ballot("asc_all", predicate) == _ballot("asc_all", True)


def asc_any(predicate: Any) -> Any:
    """Whether the predicate is true in any active lane."""
    return _ballot("asc_any", predicate) != 0


def _reduce(name: str, value: Any, combine: np.ufunc) -> Array:
    context = running_block(name).context
    values = np.broadcast_to(thread_values.typed(value), context.size)
    values, present = values.astype(np.int32) if values.dtype == np.bool_ else values, context.mask
    for _ in _WIDTHS[1:]:
        left, right = present[::2], present[1::2]
        both = combine(values[::2], values[1::2])
        values, present = np.where(left & right, both, np.where(left, values[::2], values[1::2])), left | right
    return values.repeat(WARP_SIZE)


def asc_reduce_add(value: Any) -> Any:
    """The sum over the active lanes. Floats are assumed to be added in a balanced tree."""
    return _reduce("asc_reduce_add", value, np.add)


def asc_reduce_max(value: Any) -> Any:
    """The maximum over the active lanes."""
    return _reduce("asc_reduce_max", value, np.fmax)


def asc_reduce_min(value: Any) -> Any:
    """The minimum over the active lanes."""
    return _reduce("asc_reduce_min", value, np.fmin)
