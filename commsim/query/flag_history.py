"""The values that flag words took, store by store."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..memory.buffer import label
from .answers import Number
from .index import Index, numbers_of

_BLOCK = 32
_MOST_BYTES = 4096


class Change(NamedTuple):
    record: int
    owner: int
    word: str
    value: Number


def flag_changes(index: Index) -> Iterator[Change]:
    """In the order of delivery. A block that has only ever held one value throughout counts as its first word."""
    log = index.log
    stores = np.flatnonzero(index.on_flag & index.is_store & (log.delivery_number >= 0))
    stores = stores[np.argsort(log.delivery_number[stores])]
    held: dict[int, Number] = {}
    uneven: set[int] = set()
    columns = (index.rows[name][stores].tolist() for name in ("owner", "offset", "start", "length", "pitch"))
    for record, owner, offset, start, length, pitch in zip(stores.tolist(), *columns, strict=True):
        payload, dtype, name = index.left_by(record), index.dtype(record), log.buffer(record).name
        if payload is None or len(payload) > _MOST_BYTES or length % dtype.itemsize:
            continue
        for at in (burst + part for burst in range(0, len(payload), length) for part in range(0, length, _BLOCK)):
            address = start + at // length * pitch + at % length
            values = numbers_of(payload[at : at + min(_BLOCK, length - at % length)], dtype)
            if len(set(values)) > 1:
                uneven.add(address)
            for step, value in enumerate(values if address in uneven else values[:1]):
                word = address + step * dtype.itemsize
                if held.get(word, 0) != value:
                    held[word], low = value, offset + word - start
                    place = label(name, log.buffer(record).itemsize, low, low + dtype.itemsize)
                    yield Change(record, owner, place, value)
