"""How findings speak of log records."""

import numpy as np

from ...diagnostics.advice import place
from ...log.records import Op
from ...log.tables import Log

_SHOWN_VALUES = 8


def at(log: Log, record: int) -> str:
    return place(log.site(record))


def owner(log: Log, record: int) -> int:
    return int(log.records["owner"][record])


def subject(log: Log, record: int, low: int | None = None, high: int | None = None) -> str:
    """Such as `inbox[0:64] on rank 1`; the rank is left out where it is the accessor's own."""
    is_remote = owner(log, record) != log.rank[record]
    return log.label(record, low, high) + (f" on rank {owner(log, record)}" if is_remote else "")


def who(log: Log, record: int, other: int) -> str:
    """The least that tells one record's actor from another's."""
    site, rest = log.site(record), log.site(other)
    if site.rank != rest.rank:
        return f"rank {site.rank}"
    if site.actor != rest.actor:
        return site.actor.removeprefix(f"rank {site.rank} ")
    return "the scalar unit" if site.pipe == "S" else site.pipe


def role(log: Log, record: int) -> str:
    return {Op.LOAD: "read", Op.ATOMIC: "atomic"}.get(Op(log.records["op"][record]), "write")


def numbers(log: Log, record: int, data: bytes) -> str:
    """Bytes of a record's buffer, in its type. A buffer of plain bytes is taken to hold 32-bit flags."""
    dtype = np.dtype(log.buffer(record).dtype)
    if dtype.itemsize == 1 or len(data) % dtype.itemsize:
        dtype = np.dtype(np.uint8 if len(data) % 4 else np.int32)
    values = np.frombuffer(data, dtype).tolist()
    if len(values) == 1:
        return f"{values[0]:g}" if isinstance(values[0], float) else str(values[0])
    if len(values) > _SHOWN_VALUES and len(set(values)) == 1:
        return f"{values[0]} throughout"
    return "[" + ", ".join(map(str, values[:_SHOWN_VALUES])) + (", ...]" if len(values) > _SHOWN_VALUES else "]")
