"""How much was moved: for each named buffer, and between each pair of ranks."""

import numpy as np

from ..log.records import BufferEntry, RecordKind
from ..memory.pattern import Array
from .answers import Traffic
from .index import Index


def buffer_traffic(index: Index) -> list[Traffic]:
    """Flags first, then the other window buffers, then private ones; each in the order of allocation."""
    buffers = index.log.buffers
    largest: dict[tuple[str, str], BufferEntry] = {}
    for each in buffers:
        key = (each.name, each.window)
        largest[key] = max(largest.get(key, each), each, key=lambda entry: entry.nbytes)
    places = {key: place for place, key in enumerate(largest)}
    place_of = np.array([*(places[each.name, each.window] for each in buffers), len(places)])[index.buffer]
    repeats, is_load, is_atomic = index.rows["repeats"], index.op == RecordKind.LOAD, index.op == RecordKind.ATOMIC
    weights = (
        repeats * (is_load & ~index.is_poll),
        repeats * index.is_poll,
        repeats * (index.op == RecordKind.STORE),
        repeats * is_atomic,
        index.size * is_load,
        index.size * index.is_store,
        index.size * (index.rows["owner"] != index.log.rank),
    )
    totals = np.array([np.bincount(place_of, weight, len(places) + 1) for weight in weights], np.int64).T.tolist()
    found = [
        Traffic(each.name, where(each), each.dtype, each.shape, total[1] > 0, *total)
        for each, total in zip(largest.values(), totals, strict=False)
    ]
    return sorted(found, key=lambda each: (not each.is_flag, each.where == "private"))


def where(buffer: BufferEntry) -> str:
    return f"{buffer.window} window" if buffer.window else "private"


def rank_traffic(index: Index, band: int) -> Array:
    """Bytes that went from one band of ranks (the row) to another through windows. A rank's own do not count."""
    in_window = np.array([*(bool(each.window) for each in index.log.buffers), False])[index.buffer]
    actor, owner, side = index.log.rank // band, index.rows["owner"] // band, -(-index.log.ranks // band)
    cell = np.where(index.is_store, actor * side + owner, owner * side + actor)
    counts = in_window & (index.rows["owner"] != index.log.rank)
    return np.bincount(cell, index.size * counts, side * side).astype(np.int64).reshape(side, side)
