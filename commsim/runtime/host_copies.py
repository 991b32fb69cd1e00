"""Copies between the host's arrays and global memory."""

import numpy as np

from ..machine.core import Core
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.poison import FRESH, POISON_BYTE

_PIECE = 1 << 18  # tags take four bytes for one, so a large buffer is read piece by piece


def write_new(host: Core, buffer: Buffer, data: Array | None) -> None:
    """Initialise a private buffer that has just been allocated: with `data`, or else with zeros."""
    arena = host.device.arena
    if buffer.end > buffer.start:
        arena.shadow.mark_written(buffer.start, buffer.end)
        if data is not None:
            np.ndarray(data.shape, data.dtype, arena.span(buffer.start, buffer.end))[...] = data


def write(host: Core, buffer: Buffer, start: int, data: Array) -> None:
    """Into a private buffer."""
    arena = host.device.arena
    for low in range(0, data.size, _PIECE):
        piece = data[low : low + _PIECE]
        arena.write(Bursts(start + low, piece.size), piece.data)
        arena.shadow.write(Bursts(start + low, piece.size), None)


def read(host: Core, buffer: Buffer, start: int, size: int) -> Array:
    """The bytes as the host sees them. Uninitialised data that a kernel wrote is noted; unwritten bytes are not."""
    arena, site = host.device.arena, host.locate()
    if buffer.in_window and size:  # other ranks may be writing it, so this is a load like a core's
        data, tags, loaded = host.port.load(buffer, Bursts(start, size), host.order.scalar_load(site))
        loaded.tell(host.recorder, True, 0, size)
        host.scalar_reads += 1
        _note_uninitialised(host, buffer, start, tags, site)
        return data.flatten()
    result = np.empty(size, np.uint8)
    for low in range(start, start + size, _PIECE):
        high = min(low + _PIECE, start + size)
        piece = result[low - start : high - start]
        if arena.shadow.is_fresh(low, high):
            piece[:] = POISON_BYTE
            continue
        piece[:] = arena.view(Bursts(low, high - low))[0]
        if (tags := arena.shadow.read(Bursts(low, high - low))) is not None:
            piece[tags[0] == FRESH] = POISON_BYTE
            _note_uninitialised(host, buffer, low, tags, site)
    return result


def _note_uninitialised(host: Core, buffer: Buffer, start: int, tags: Array | None, site: int) -> None:
    if tags is None:
        return
    places = np.flatnonzero(tags[0] > FRESH)
    found, firsts = np.unique(tags[0, places], return_index=True)
    for tag, first in zip(found.tolist(), places[firsts].tolist(), strict=True):
        length = int(np.argmin(np.append(tags[0, first:] == tag, False)))
        host.recorder.uninit_use(tag, site, host.number, buffer.label(start + first, start + first + length))
