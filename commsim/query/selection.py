"""Choosing records: by who made them, where in the source, and which bytes they touch."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np

from ..errors import InputError, suggest
from ..log.records import BufferEntry, RecordKind
from ..memory.pattern import Array
from ..pipes import HOST, STREAM_PITCH, Timeline, core_number
from .answers import Access, Record
from .index import Index

_INDEXED = re.compile(r"(.+)\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\]", re.DOTALL)
_CORE = re.compile(r"(vector|cube)?[\s:]*(\d{1,6})")
_LINE = re.compile(r"(?:(.*):)?(\d+)")


class Records(Sequence[Record]):
    """A sequence that describes a record only when it is asked for, so a million of them cost nothing."""

    def __init__(self, count: int, describe: Callable[[int], Record]) -> None:
        self._places = range(count)
        self._describe = describe

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, place: int) -> Record: ...
    @overload
    def __getitem__(self, place: slice) -> list[Record]: ...
    def __getitem__(self, place: int | slice) -> Record | list[Record]:
        if isinstance(place, slice):
            return [self._describe(each) for each in self._places[place]]
        return self._describe(self._places[place])

    def __repr__(self) -> str:
        return f"<{len(self)} records>"


@dataclass(frozen=True)
class Filter:
    rank: int | None = None
    core: int | str | None = None
    """A vector core's index, or `cube 3`, or `host`."""
    pipe: str | None = None
    buffer: str | None = None
    """A name, which may end in an index or a slice of elements."""
    bytes: tuple[int, int] | None = None
    """Half-open, within the buffer."""
    line: int | str | None = None
    """A number, or `file:number`. Any frame of the call stack may match."""
    kind: str | None = None
    owner: int | None = None


class Touches(NamedTuple):
    """Records in the order of the log, each with the physical addresses that were asked about."""

    numbers: Array
    low: Array
    high: Array

    def where(self, keep: Array) -> "Touches":
        return Touches(self.numbers[keep], self.low[keep], self.high[keep])


def select(index: Index, wanted: Filter) -> Touches:
    if wanted.buffer is None:
        base = index.rows["start"] - index.rows["offset"]
        low, high = wanted.bytes or (0, 1 << 61)
        found = Touches(np.arange(len(base)), base + low, base + high)
        found = found if wanted.bytes is None else _touching(index, found)
    else:
        found = _touching(index, _in_buffer(index, wanted.buffer, wanted.bytes))
    for mask in _masks(index, wanted):
        found = found.where(mask[found.numbers])
    if wanted.kind is not None and wanted.kind.lower() == Access.CLEAR:
        found = found.where(np.array([index.kind(each) is Access.CLEAR for each in found.numbers.tolist()], bool))
    return found


def overlap(rows: Array, low: Array | int, high: Array | int) -> Array:
    """`Bursts.touches` for many records at once."""
    start, length, pitch = rows["start"], rows["length"], np.maximum(rows["pitch"], 1)
    first = np.where(rows["number"] > 1, np.maximum(0, (low - start - length) // pitch + 1), 0)
    start = start + first * pitch
    found: Array = (first < rows["number"]) & (start < high) & (low < start + length)
    return found


def check_rank(index: Index, rank: int) -> int:
    if rank not in range(index.log.ranks):
        raise InputError(f"the run has no rank {rank}; its ranks are 0 to {index.log.ranks - 1}")
    return rank


def _touching(index: Index, found: Touches) -> Touches:
    return found.where(overlap(index.rows[found.numbers], found.low, found.high))


def _in_buffer(index: Index, text: str, span: tuple[int, int] | None) -> Touches:
    """Accesses through a pointer to a whole window count for the allocations that they fall in, and back."""
    buffers = index.log.buffers
    name, elements = _split(text, {each.name for each in buffers})
    named = {number: each for number, each in enumerate(buffers) if each.name == name}
    spans = {number: _span(each, elements, span) for number, each in named.items()}
    if all(low >= max(named[number].nbytes, 1) for number, (low, _) in spans.items()):
        size = max(each.nbytes for each in named.values())
        raise InputError(f"`{text}`{f', byte {span[0]},' if span else ''} lies beyond the buffer's {size} bytes")
    parts = [_relative(index, spans)]
    for number, each in {each.offset: (n, each) for n, each in named.items() if each.window}.values():
        aliases = {
            other: (spans[number][0] + each.offset - alias.offset, spans[number][1] + each.offset - alias.offset)
            for other, alias in enumerate(buffers)
            if (alias.group, alias.window) == (each.group, each.window)
            and alias.name != name
            and min(alias.site, each.site) < 0
        }
        parts += [_relative(index, aliases)] if aliases else []
    found = Touches(*map(np.concatenate, zip(*parts, strict=True)))
    return found.where(np.argsort(found.numbers, kind="stable"))


def _relative(index: Index, spans: dict[int, tuple[int, int]]) -> Touches:
    """All records of some buffers, with each buffer's span."""
    table = np.zeros((len(index.log.buffers), 2), np.int64)
    table[list(spans)] = list(spans.values())
    numbers = np.flatnonzero(np.isin(index.buffer, list(spans)))
    base, own = index.rows["start"][numbers] - index.rows["offset"][numbers], table[index.buffer[numbers]]
    return Touches(numbers, base + own[:, 0], base + own[:, 1])


def _split(text: str, names: set[str]) -> tuple[str, tuple[int, int] | None]:
    match = None if text in names else _INDEXED.fullmatch(text)
    name = match[1] if match else text
    if name not in names:
        raise InputError(f"the run has no buffer `{name}`; {suggest(name, sorted(names))}")
    return name, (int(match[2]), int(match[3] or int(match[2]) + 1)) if match else None


def _span(buffer: BufferEntry, elements: tuple[int, int] | None, span: tuple[int, int] | None) -> tuple[int, int]:
    if elements is not None and span is not None:
        raise InputError("give either an index after the buffer's name or a range of bytes, not both")
    low, high = span or (0, buffer.nbytes)
    if elements is not None:
        low, high = elements[0] * buffer.itemsize, elements[1] * buffer.itemsize
    if (span or elements) and not 0 <= low < high:
        raise InputError(f"bytes {low} to {high} of `{buffer.name}` are no range; its end is just past the last one")
    return min(low, buffer.nbytes), min(high, buffer.nbytes)


def _masks(index: Index, wanted: Filter) -> Iterator[Array]:
    if wanted.rank is not None:
        yield index.log.rank == check_rank(index, wanted.rank)
    if wanted.owner is not None:
        yield (index.rows["owner"] == check_rank(index, wanted.owner)) & (index.buffer >= 0)
    if wanted.core is not None:
        yield np.isin(np.fmod(index.rows["core"], STREAM_PITCH), _cores(str(wanted.core).strip().lower()))
    if wanted.pipe is not None:
        yield np.isin(index.rows["lane"], _timelines(wanted.pipe.upper().removeprefix("PIPE_")))
    if wanted.line is not None:
        yield np.isin(index.rows["site"], _sites(index, str(wanted.line)))
    if wanted.kind is not None:
        yield _of_kind(index, wanted.kind.lower())


def _cores(text: str) -> list[int]:
    if text == "host":
        return [HOST]
    if (match := _CORE.fullmatch(text)) is None:
        raise InputError(f"`{text}` names no core; write an index such as 3, or vector3, cube3 or host")
    return [core_number(int(match[2]), is_cube) for is_cube in (False, True) if match[1] != ("cube", "vector")[is_cube]]


def _timelines(pipe: str) -> list[int]:
    timelines = [int(timeline) for timeline in Timeline if timeline.pipe.name == pipe]
    if not timelines:
        raise InputError(
            f"there is no pipe `{pipe}`; {suggest(pipe, dict.fromkeys(timeline.pipe.name for timeline in Timeline))}"
        )
    return timelines


def _sites(index: Index, text: str) -> list[int]:
    if (match := _LINE.fullmatch(text.strip())) is None:
        raise InputError(f"`{text}` names no source line; write a number such as 14, or job.py:14")
    ending, entries = os.sep + os.path.normpath(match[1] or "").lstrip(os.sep), index.log.sites
    in_file = [not match[1] or (os.sep + entry.file).endswith(ending) for entry in entries]
    if match[1] and not any(in_file):
        files = sorted({os.path.basename(entry.file) for entry in entries})
        raise InputError(f"the log cites no file `{match[1]}`; {suggest(match[1], files)}")
    found: set[int] = set()
    for number, entry in enumerate(entries):  # a caller always precedes its callees
        is_here = entry.line == int(match[2]) and in_file[number] and (match[1] or not entry.in_library)
        if is_here or entry.caller in found:
            found.add(number)
    return list(found)


def _of_kind(index: Index, kind: str) -> Array:
    if kind not in list(Access):
        raise InputError(f"there is no kind of record `{kind}`; {suggest(kind, Access)}")
    if kind == Access.POLL:
        return index.is_poll
    found: Array = index.op == RecordKind["STORE" if kind == Access.CLEAR else Access(kind).name]
    return found & index.on_flag if kind == Access.CLEAR else found
