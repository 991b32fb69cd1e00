"""Making a `FinishedBlock` in the first run, and letting it stand for its block in a replay."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._engine import Operand, ThreadPort
from ...machine.simt.journal import Journal
from ...machine.simt.thread_context import Context
from ...memory.pattern import indexed
from ..finished_blocks import Counts, FinishedBlock
from ..spin import Spin, spin_of

_LEAST_ACCESSES = 16  # of a block that is worth keeping


class BlockRecorder:
    def __init__(self, context: Context, port: ThreadPort, journal: Journal, random_bytes: Callable[[], int]) -> None:
        self._context, self._journal, self._random_bytes = context, journal, random_bytes
        self._spin, self._block = spin_of(context.core), FinishedBlock()
        self._others = self._other_effects()
        port.written, context.end_slice = self._block.written, self._end_slice
        self._note()

    def keep(self, key: tuple[int, int]) -> None:
        """The block has ended."""
        block, blocks = self._block, self._spin.rank.blocks
        self._note()
        if self._context.has_other_effects or block.counts[-1].accesses - block.counts[0].accesses < _LEAST_ACCESSES:
            blocks.room -= block.written.size  # it shares its memory with those that are kept
            return
        block.in_ub, block.signals_in_gm = self._journal.in_ub, self._journal.signals_in_gm
        for buffer in (buffer for buffer, _, _, is_write in block.in_ub if is_write):
            if buffer.end - buffer.start > len(block.ub.get(buffer.start, ())):
                block.ub[buffer.start] = buffer.memory.bytes(buffer.start, buffer.end).copy()
        blocks.kept[key], blocks.room = block, blocks.room - block.size

    def _end_slice(self) -> None:
        self._note()
        before, now = self._block.counts[-2:]
        is_idle = now.time == before.time  # then its state is compared with earlier ones
        self._context.has_other_effects |= is_idle or self._block.size > self._spin.rank.blocks.room
        self._spin.end_slice()
        self._others = self._other_effects()

    def _note(self) -> None:
        spin, core = self._spin, self._spin.core
        self._context.has_other_effects |= self._others != self._other_effects()
        own = core.instructions, spin.time, spin.effects, spin.last_new, spin.rank.thread_accesses[core.number]
        self._block.counts.append(Counts(*own, self._random_bytes(), self._block.written.count))

    def _other_effects(self) -> tuple[object, ...]:
        return self._spin.clock.reads, self._spin.rank.copies, self._spin.given_up


def can_stand_in(block: FinishedBlock, spin: Spin) -> bool:
    """Whether the replay is in step, and asks neither about the block's reads nor about a word that it writes."""
    trials, core, first = spin.rank.trials, spin.core, block.counts[0]
    if trials is None or spin.is_copy:
        return False
    if (core.instructions, spin.rank.thread_accesses[core.number]) != (first.instructions, first.accesses):
        return False
    words, numbers = trials.histories.addresses(), range(first.accesses, block.counts[-1].accesses)
    is_in_ub = any(((start <= words) & (words < start + len(data))).any() for start, data in block.ub.items())
    return not (is_in_ub or trials.asks_threads(core.number, numbers) or block.written.has_any_of(words))


def stand_in(block: FinishedBlock, spin: Spin, journal: Journal) -> None:
    core, memory = spin.core, spin.core.memory("ub")
    for before, after in pairwise(block.counts):
        block.written.write_again(core.device.arena, before.writes, after.writes)
        core.device.random.randbytes(after.random_bytes - before.random_bytes)
        if after.last_new != before.last_new:
            spin.progressed()
        core.instructions, spin.time, spin.effects, spin.last_new = after[:4]
        spin.rank.thread_accesses[core.number] = after.accesses
        if after is not block.counts[-1]:
            spin.end_slice()
    journal.signals_in_gm = block.signals_in_gm
    for (first, site, size, is_write), touched in block.in_ub.items():
        buffer, elements = replace(first, memory=memory, owner=core.serial), np.flatnonzero(touched)
        journal.in_ub[buffer, site, size, is_write] = touched
        if is_write:
            is_own, kept = touched.repeat(size), block.ub[buffer.start]
            np.copyto(memory.bytes(buffer.start, buffer.start + len(is_own)), kept[: len(is_own)], where=is_own)
            Operand(buffer, buffer.start + size * int(elements[0]), indexed(size, elements - elements[0])).mark(None)
