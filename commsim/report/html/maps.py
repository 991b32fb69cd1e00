"""The report's heat map of traffic between ranks, and its map of each window. Both have a bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...diagnostics.findings import place
from ...diagnostics.text import ranges
from ...log.records import BufferEntry
from ...log.stacks import frames
from ...memory.arena import STATUS_BYTES
from ...memory.pattern import Array
from ...query.index import Index
from ...query.traffic import rank_traffic

SHADES = 8
MOST_WINDOWS = 12
_MOST_BANDS = 64
_MOST_ALLOCATIONS = 40
_WINDOW_BANDS, _WINDOW_BINS = 16, 120
_WINDOW_WIDTH, _LETTER_WIDTH = 1080, 7.5


class Cell(NamedTuple):
    row: int
    column: int
    shade: int
    """From 1 to `SHADES`."""
    size: int


@dataclass(frozen=True)
class Grid:
    rows: list[str]
    """Each row's ranks."""
    columns: int
    cells: list[Cell]
    least: int
    most: int


class Allocation(NamedTuple):
    entry: BufferEntry
    line: str
    is_flag: bool
    label_left: float
    label_row: int
    """Counted upwards from the bar."""


@dataclass(frozen=True)
class WindowMap:
    title: str
    capacity: int
    extent: int
    """How far it is allocated or touched."""
    allocations: list[Allocation]
    left_out: int
    writes: Grid
    width: int = _WINDOW_WIDTH


def heat_map(index: Index) -> Grid:
    band = -(-index.log.ranks // _MOST_BANDS)
    return _grid(rank_traffic(index, band), list(range(index.log.ranks)), band)


def window_maps(index: Index) -> Iterator[WindowMap]:
    buffers = index.log.buffers
    for group, window in sorted({(each.group, each.window) for each in buffers if each.window}):
        numbers = [n for n, each in enumerate(buffers) if (each.group, each.window) == (group, window)]
        yield _window_map(index, numbers)


def _window_map(index: Index, numbers: list[int]) -> WindowMap:
    log, first = index.log, index.log.buffers[numbers[0]]
    entries = {(each.offset, each.name): each for each in (log.buffers[n] for n in numbers) if each.site >= 0}
    largest = sorted(entries.values(), key=lambda each: (each.name not in index.flags, -each.nbytes))
    shown = sorted(largest[:_MOST_ALLOCATIONS], key=lambda each: each.offset)
    rows = index.rows[np.isin(index.buffer, numbers) & index.is_store]
    low = rows["offset"] + np.array([each.offset for each in log.buffers])[rows["buffer"]]
    high = low + (rows["number"] - 1) * rows["pitch"] + rows["length"]
    extent = max([1, int(high.max(initial=0)), *(each.offset + each.nbytes for each in entries.values())])
    group = log.groups.get(first.group)
    members = sorted({*(group.members if group else ()), *np.unique(rows["owner"]).tolist()}) or [0]
    band = -(-len(members) // _WINDOW_BANDS)
    bands = np.searchsorted(members, rows["owner"]) // band
    writes = _spread(bands, low / extent, high / extent, rows["length"] * rows["number"], -(-len(members) // band))
    return WindowMap(
        f"{first.window} window of {f'group {group.name}' if group and first.group else 'the world'}",
        STATUS_BYTES if first.window == "status" else index.files.manifest.settings.window_bytes,
        extent,
        [
            Allocation(each, place(frames(log.sites, each.site)[0]), each.name in index.flags, *label)
            for each, label in zip(shown, _labels(shown, extent), strict=True)
        ],
        len(entries) - len(shown),
        _grid(writes, members, band),
    )


def _labels(entries: list[BufferEntry], extent: int) -> Iterator[tuple[float, int]]:
    """Each name starts over its allocation, in the lowest row that has room."""
    ends: list[float] = []
    for entry in entries:
        width = _LETTER_WIDTH * len(entry.name)
        left = max(min(_WINDOW_WIDTH * entry.offset / extent, _WINDOW_WIDTH - width), 0)
        row = next((row for row, end in enumerate(ends) if end < left), len(ends))
        ends[row : row + 1] = [left + width + _LETTER_WIDTH]
        yield left, row


def _spread(rows: Array, low: Array, high: Array, sizes: Array, height: int) -> Array:
    """Each bin gets the share of each store that lies in it. `low` and `high` run from 0 to 1."""
    density, width = sizes / ((high - low) * _WINDOW_BINS), _WINDOW_BINS + 2
    steps = np.zeros(height * width)
    for edge, change in ((low, density), (high, -density)):
        part, column = np.modf(np.clip(edge, 0, 1) * _WINDOW_BINS)
        cell = rows * width + column.astype(np.int64)
        steps += np.bincount(cell, change * (1 - part), len(steps)) + np.bincount(cell + 1, change * part, len(steps))
    return np.rint(np.cumsum(steps.reshape(height, width), axis=1)[:, :_WINDOW_BINS]).astype(np.int64)


def _grid(sizes: Array, ranks: list[int], band: int) -> Grid:
    """The shades run from the least size that is not 0 to the most, so that near sizes can be told apart."""
    most = int(sizes.max(initial=0))
    least = int(sizes[sizes > 0].min(initial=most))
    shades = SHADES - (SHADES - 1) * (most - sizes) // max(most - least, 1)
    cells = [
        Cell(row, column, int(shades[row, column]), int(sizes[row, column]))
        for row, column in np.argwhere(sizes > 0).tolist()
    ]
    labels = [ranges(ranks[low : low + band]).partition(" ")[2] for low in range(0, len(ranks), band)]
    return Grid(labels, sizes.shape[1], cells, least, most)
