"""Copies that the host or a stream makes, to and from global memory.

`is_alone` says that all work on streams precedes the copy. Nothing can then race with it in private memory, so it needs
no place in the log.
"""

from collections.abc import Iterator

import numpy as np

from .._engine import GmWrite, Loaded
from ..log.records import FREES, RecordKind, UninitUse
from ..machine.core import Core
from ..machine.operand_errors import out_of_bounds
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.poison import FRESH, POISON_BYTE
from .kept_arrays import Kept

_PIECE = 1 << 18  # tags take four bytes for one, so a large buffer is read piece by piece
_STORED_PIECE = 1 << 22


def write_new(host: Core, buffer: Buffer, data: Array | None) -> None:
    """Initialise a private buffer that has just been allocated: with `data`, or else with zeros."""
    arena = host.device.arena
    if buffer.end > buffer.start:
        arena.shadow.mark_written(buffer.start, buffer.end)
        if data is not None:
            arena.prepare(buffer.start, buffer.end)
            np.ndarray(data.shape, data.dtype, arena.span(buffer.start, buffer.end))[...] = data


def write(actor: Core, buffer: Buffer, start: int, kept: Kept, is_alone: bool) -> None:
    """Where an earlier store may be in the log, so is this one, or a hang's story of that word would be wrong."""
    arena, data = actor.device.arena, kept()
    is_first = is_alone and data.size and arena.shadow.is_fresh(start, start + data.size)
    if is_first:
        arena.prepare(start, start + data.size)
    for piece in _pieces(start, data.size):
        part = data[piece.start - start :][: piece.length]
        if is_first:
            arena.view(piece)[0] = part
            arena.shadow.write(piece, None)
        else:
            _store(actor, buffer, piece, part, None)
    if not is_first:
        _complete(actor)


def move(actor: Core, buffer: Buffer, start: int, source: Buffer, source_start: int, size: int, is_alone: bool) -> None:
    """Within GM. Uninitialised bytes stay so."""
    for piece in _pieces(source_start, size):
        _load(actor, source, piece).tell(actor.recorder, False, 0, piece.length)
        _store(actor, buffer, piece._replace(start=piece.start - source_start + start), *actor.port.fetch(piece))
    _complete(actor)


def free(host: Core, buffer: Buffer, is_alone: bool) -> None:
    site = host.locate()
    if not is_alone and buffer.end > buffer.start:
        host.port.await_delivery(host.device.outbox.issued)
        whole = Bursts(buffer.start, buffer.end - buffer.start)
        host.recorder.access(RecordKind.STORE, FREES, host.number, host.order.scalar_load(site), buffer, whole, 0)
    space = host.device.space
    (space.free_window if buffer.in_window else space.free_private)(buffer, site)


def read(host: Core, buffer: Buffer, start: int, size: int, is_alone: bool) -> Array:
    """The bytes as the host sees them. Uninitialised data that a kernel wrote is noted; unwritten bytes are not."""
    arena, site = host.device.arena, host.locate()
    if size and (buffer.in_window or not is_alone):  # others may be writing it, so this is a load like a core's
        _load(host, buffer, Bursts(start, size)).tell(host.recorder, True, 0, size)
        host.scalar_reads += 1
    result, unwritten = np.empty(size, np.uint8), 0 if buffer.starts_as_zeros else POISON_BYTE
    for low in range(start, start + size, _PIECE):
        high = min(low + _PIECE, start + size)
        piece = result[low - start : high - start]
        if arena.shadow.is_fresh(low, high):
            piece[:] = unwritten
            continue
        piece[:] = arena.view(Bursts(low, high - low))[0]
        if (tags := arena.shadow.read(Bursts(low, high - low))) is not None:
            piece[tags[0] == FRESH] = unwritten
            _note_uninitialised(host, buffer, low, tags, site)
    return result


def _pieces(start: int, size: int) -> Iterator[Bursts]:
    return (Bursts(low, min(_STORED_PIECE, start + size - low)) for low in range(start, start + size, _STORED_PIECE))


def _load(actor: Core, buffer: Buffer, footprint: Bursts) -> Loaded:
    _check_alive("src", buffer, footprint)
    return actor.port.load(buffer, footprint, actor.order.scalar_load(actor.locate()))[2]


def _store(actor: Core, buffer: Buffer, footprint: Bursts, data: Array, tags: Array | None) -> None:
    _check_alive("dst", buffer, footprint)
    actor.port.store(GmWrite(buffer, footprint, 0, 0), actor.order.scalar_load(actor.locate()), data.copy(), tags)


def _complete(actor: Core) -> None:
    actor.port.await_delivery(actor.device.outbox.issued)


def _check_alive(name: str, buffer: Buffer, footprint: Bursts) -> None:
    if buffer.freed_at is not None:
        raise out_of_bounds(name, buffer, footprint.start, footprint.end)


def _note_uninitialised(host: Core, buffer: Buffer, start: int, tags: Array | None, site: int) -> None:
    if tags is None:
        return
    places = np.flatnonzero(tags[0] > FRESH)
    found, firsts = np.unique(tags[0, places], return_index=True)
    for tag, first in zip(found.tolist(), places[firsts].tolist(), strict=True):
        length = int(np.argmin(np.append(tags[0, first:] == tag, False)))
        label = buffer.label(start + first, start + first + length)
        host.recorder.uninit_use(UninitUse(tag, site, host.number, label))
