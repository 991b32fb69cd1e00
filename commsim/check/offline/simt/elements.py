"""The single accesses that can conflict, sorted by key and time, and the write that each read saw."""

from copy import copy

import numpy as np

from ...._engine import shared_pieces
from ....log.thread_steps import DROPPED, MOST_THREADS, Act, Purpose
from ....memory.pattern import Array
from .. import spans
from .steps import Runs, Steps


def each_thread(runs: Runs, chosen: Array) -> tuple[Array, Array]:
    """For every thread of the chosen runs: its run, and its place in that."""
    rows, place = spans.expand(np.zeros(len(chosen), np.int64), runs.length[chosen].astype(np.int64))
    return chosen[rows], place


class Elements:
    """Where accesses of different sizes overlap, all are cut into pieces of the smallest."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        own = self._of_threads(*self._shared_runs())
        columns = [np.append(a, b) for a, b in zip(own, self._of_records(own[0], own[1]), strict=True)]
        order = spans.sorting(columns[0], steps.time[columns[2]])
        self.key, self.width, self.step, self.thread, self.changed, self.value, self.has_value, leeway = (
            column[order] for column in columns
        )
        self.act: Array = steps.act[self.step].astype(np.int8)
        self.function: Array = steps.function[self.step]
        self.actor: Array = self.function * MOST_THREADS + self.thread
        self.source: Array = self.previous((self.act >= Act.STORE) & self.changed)
        """The last earlier write that changed its bytes. One that changed nothing cannot be told from its absence."""
        self.writes: Array = np.flatnonzero((self.act >= Act.STORE) & self.changed)
        self.chain: Array = np.full(len(self.key), -1)
        """For each of `writes`, a number that it shares with its source if it is an atomic."""
        self.chain[self.writes] = np.cumsum(((self.source < 0) | (self.act != Act.ATOMIC))[self.writes])
        self.is_dropped: Array = leeway == DROPPED
        self.is_used: Array = (self.act != Act.STORE) & (steps.purpose[self.step] != Purpose.DISCARDED)
        """Whether it reads a value that its thread may use."""
        self._do_without(self._spares(np.where(self.is_dropped, 0, leeway)))
        is_strong = (self.act == Act.VOLATILE_LOAD) | (self.act == Act.ATOMIC)
        reads = np.flatnonzero(is_strong & (self.source >= 0) & self.is_used & ~self.is_dropped)
        source = self.source[reads]
        self.acquires: Array = reads[(self.actor[source] != self.actor[reads]) | (self.act[source] == Act.ATOMIC)]
        """Each sees its source and, if that is an atomic, the atomics before it up to a plain store."""

    def previous(self, wanted: Array) -> Array:
        """For each element, the nearest earlier one with its key that is wanted; -1 if there is none."""
        found = np.full(len(wanted), -1)
        found[1:] = np.maximum.accumulate(np.where(wanted, np.arange(len(wanted)), -1))[:-1]
        return np.where(self.key[found] == self.key, found, -1)

    def following(self, wanted: Array) -> Array:
        found = np.full(len(wanted), len(wanted))
        found[:-1] = np.minimum.accumulate(np.where(wanted, np.arange(len(wanted)), len(wanted))[::-1])[::-1][1:]
        found[found == len(wanted)] = -1
        return np.where(self.key[found] == self.key, found, -1)

    def with_equal_stores(self) -> "Elements | None":
        """As if each read had seen, in place of its source, the last store of the same value by another thread.

        Either could have set the flag, so the reader may rely only on what both publish. None if there are no such
        stores. One from a function that reads the flag is left out, since it may depend on the flag's being set.
        """
        equal_stores = np.flatnonzero((self.act == Act.STORE) & ~self.changed & (self.source >= 0))
        if not len(equal_stores):
            return None
        first, count = self.source[equal_stores], len(self.steps.begin)
        readers = self.source[self.acquires] * count + self.function[self.acquires]
        keep = (self.act[first] == Act.STORE) & (self.actor[first] != self.actor[equal_stores])
        keep &= np.isin(first, readers // count) & ~np.isin(first * count + self.function[equal_stores], readers)
        if not keep.any():
            return None
        other, replaced = copy(self), np.arange(len(self.key))
        replaced[first[keep]] = equal_stores[keep]
        other.source = np.where(self.source < 0, -1, replaced[self.source])
        return other

    def signals(self) -> dict[int, list[int]]:
        """What was complete before a function began precedes what follows a function that has read its flag."""
        steps, reads, writes, chain = self.steps, self.acquires, self.writes, self.chain
        count = len(steps.begin)
        # Of one function, only its first write to a chain and its last read from it matter.
        firsts = writes[np.unique(chain[writes] * count + self.function[writes], return_index=True)[1]]
        firsts.sort()
        reads = reads[::-1][np.unique((chain[self.source[reads]] * count + self.function[reads])[::-1], True)[1]]
        source = self.source[reads]
        rows, seen = spans.expand(
            np.searchsorted(chain[firsts], chain[source]), np.searchsorted(firsts, source, "right")
        )
        readers, writers = np.divmod(
            spans.distinct(self.function[reads[rows]] * count + self.function[firsts[seen]]), count
        )
        is_record = steps.begin == steps.end
        keep = (readers != writers) & (steps.end[readers] >= 0) & ~(is_record[readers] & is_record[writers])
        found: dict[int, list[int]] = {}
        for point, origin in zip(steps.end[readers[keep]].tolist(), steps.begin[writers[keep]].tolist(), strict=True):
            found.setdefault(point, []).append(origin)
        return found

    def _spares(self, leeway: Array) -> Array:
        """For each element, without how many of its word's last changes its wait would have ended too."""
        steps, log, found = self.steps, self.steps.log, leeway.astype(np.int64)
        spares = {(step, thread): count for step, thread, count in log.spares}
        for record, offset, count in log.poll_spares:
            for place in np.flatnonzero(steps.records == record).tolist():
                spares[len(steps.entries) + place, int(steps.record_keys[place]) + offset] = count
        for each in np.flatnonzero(np.isin(self.step, [step for step, _ in spares])).tolist() if spares else ():
            step = int(self.step[each])
            found[each] = spares.get((step, int((self.key if steps.is_record(step) else self.thread)[each])), 0)
        return found

    def _do_without(self, spares: Array) -> None:
        """A test of a flag counts as having seen the first write that gives it the same outcome."""
        reads = np.flatnonzero((spares > 0) & (self.source >= 0))
        place = np.searchsorted(self.writes, self.source[reads]) - spares[reads]
        earlier = self.writes[np.maximum(place, 0)]
        self.source[reads] = np.where((place >= 0) & (self.key[earlier] == self.key[reads]), earlier, -1)

    def _shared_runs(self) -> tuple[Array, Array]:
        """The runs that overlap another access, of which one writes, in the log's order; and their pieces' sizes."""
        steps, runs = self.steps, self.steps.runs
        step, low, high = steps.spans
        if len(steps.record_spans.low):
            step, low, high = (np.append(a, b) for a, b in zip(steps.spans, steps.record_spans, strict=True))
        sizes = np.zeros(len(steps.act), np.int64)
        sizes[: len(steps.size)] = steps.size & -steps.size
        meets_itself = (steps.stride == 0)[runs.step] & (runs.length > 1)
        pieces = shared_pieces(spans.sorting(low), low, high, step, steps.act >= Act.STORE, sizes, meets_itself)
        chosen = np.flatnonzero(pieces)
        return chosen, pieces[chosen].astype(np.int64)

    def _of_threads(self, chosen: Array, pieces: Array) -> tuple[Array, ...]:
        steps, runs = self.steps, self.steps.runs
        run, place = each_thread(runs, chosen)
        width = pieces.repeat(runs.length[chosen])
        rows, part = spans.expand(np.zeros_like(run), steps.size[runs.step[run]] // width)
        run, place, width = run[rows], place[rows], width[rows]
        step, index = runs.step[run], runs.index_in_step[run] + place
        key = steps.spans.low[run] + place * steps.stride[step] + part * width
        value, has_value = _pick(steps.joined("values", np.uint64), steps.column("values") // 8, step, index)
        unused = (64 - 8 * width).astype(np.uint64)
        value = value >> (8 * width * part).astype(np.uint64) << unused
        bitmaps = [
            (each.changed if delivery < 0 else steps.log.deliveries[delivery].changed) or b""
            for each, delivery in zip(steps.entries, steps.delivery.tolist(), strict=False)
        ]
        byte, has_bitmap = _pick(
            np.frombuffer(b"".join(bitmaps), np.uint8), np.fromiter(map(len, bitmaps), np.int64), step, index >> 3
        )
        changed = ~has_bitmap | (byte >> (index & 7) & 1 == 1)
        thread, leeway = (runs.thread[run] + place).astype(np.int16), np.zeros(len(step), np.uint8)
        if (lengths := steps.column("leeway")).any():
            found, has_leeway = _pick(steps.joined("leeway", np.uint8), lengths, step, index)
            leeway[has_leeway] = found[has_leeway]
        return key, width.astype(np.int8), step, thread, changed, value, has_value, leeway

    def _of_records(self, keys: Array, widths: Array) -> tuple[Array, ...]:
        """A record has an element wherever a thread has one."""
        steps, found = self.steps, self.steps.record_spans
        cells, firsts = np.unique(keys if len(found.low) else keys[:0], return_index=True)
        ends = cells + widths[firsts]
        rows, cell = spans.expand(np.searchsorted(ends, found.low, "right"), np.searchsorted(cells, found.high))
        step, zeros = found.record[rows], np.zeros(len(rows), np.int16)
        bitmaps = [steps.log.deliveries[n].changed if n >= 0 else None for n in steps.delivery[len(steps.entries) :]]
        changed = np.array([each is None or any(each) for each in bitmaps], np.bool_)[step - len(steps.entries)]
        value, leeway = zeros.astype(np.uint64), zeros.astype(np.uint8)
        return cells[cell], widths[firsts][cell], step, zeros, changed, value, zeros != 0, leeway


def _pick(lists: Array, lengths: Array, which: Array, place: Array) -> tuple[Array, Array]:
    """Entry `place` of list `which`, where a list of one serves for every place; and whether the list has any."""
    joined = np.append(lists, np.zeros(1, lists.dtype))
    length = lengths[which]
    return joined[(np.cumsum(lengths) - lengths)[which] + np.where(length > 1, place, 0)], length > 0
