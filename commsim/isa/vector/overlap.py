"""How a vector instruction's destination may share bytes with its sources.

Within a repeat, the two must coincide lane for lane or be disjoint. A later repeat must not read what
an earlier one wrote, since repeats overlap in the pipe.
"""

from enum import Flag, auto
from functools import lru_cache

import numpy as np

from ...errors import Fault
from ...memory.pattern import Array
from .lanes import Layout


class Overlap(Flag):
    HARMLESS = 0
    ACROSS_LANES = auto()
    ACROSS_REPEATS = auto()


@lru_cache(maxsize=1024)
def overlap(target: Layout, source: Layout, distance: int) -> Overlap:
    """The source starts `distance` bytes after the target."""
    unit = min(target.itemsize, source.itemsize)
    written, writers = _cells(target, 0, unit)
    read, readers = _cells(source, distance, unit)
    found = Overlap.HARMLESS
    cells, first = np.unique(written, return_index=True)
    nearest = cells.searchsorted(read).clip(max=len(cells) - 1)
    if ((cells[nearest] == read) & (writers[first[nearest]] < readers)).any():
        found |= Overlap.ACROSS_REPEATS
    repeats = target.lanes.repeats
    shares = np.isin(read * repeats + readers, written * repeats + writers)
    if target.itemsize == source.itemsize and target.lanes == source.lanes:
        shares &= read != written
    elif target.itemsize < source.itemsize and not distance and target.block_pitch == source.block_pitch:
        return found  # narrowing in place, as the vendor's kernels do
    return found | Overlap.ACROSS_LANES if shares.any() else found


def _cells(layout: Layout, start: int, unit: int) -> tuple[Array, Array]:
    """The pieces of `unit` bytes that an operand touches, and the repeat that touches each."""
    pieces = layout.itemsize // unit
    cells = ((layout.offsets + start) // unit)[:, None] + np.arange(pieces)
    return cells.reshape(-1), layout.lanes.places[0].repeat(pieces)


def illegal(source: str, label: str, found: Overlap) -> Fault:
    if Overlap.ACROSS_REPEATS in found:
        return Fault("overlap-across-repeats", source=source, label=label)
    return Fault("overlap-in-repeat", label=label, source=source)
