"""The threads of a block as threads.h keeps them: a row for each, with its request and the copy of its stack."""

import ctypes
from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np

from ....machine.simt.thread_context import Context
from ....memory.pattern import Array
from ....waits.simt.warp_waits import WarpWaits
from ....waits.variables import Number, Numbers
from ..wire import Request

_COLUMNS = 11


class ThreadTable:
    """It also shows `waits` the threads' variables."""

    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self._context, self._waits = context, waits
        self._rows = np.zeros((context.size, _COLUMNS), np.int64)
        self.address = self._rows.ctypes.data
        self.requests, self.frames, self.names, self.types, *self.operands = self._rows.T[:7]
        self._stacks, self._stack_bytes = self._rows.T[7:9]
        self.requests[~context.exists] = Request.END

    def state(self) -> Hashable:
        return self._rows[:, :2].tobytes(), *map(ctypes.string_at, self._stacks.tolist(), self._stack_bytes.tolist())

    def numbers(self) -> Numbers:
        """Each is that of the first thread which has it. A change is for all threads of the loop."""
        looping = self._context.mask if self._waits.looping is None else self._waits.looping
        threads, found = np.flatnonzero(looping & (self._stacks != 0)), self._waits.heartbeats()
        if len(threads):
            alike = threads[self._stack_bytes[threads] == self._stack_bytes[threads[0]]]
            for place, value in enumerate(self._words(alike[0]).tolist()[::-1], 1):
                found[-place] = Number(value, partial(self._add, alike, -place), 32)
        return found

    def constants(self) -> Iterable[object]:
        """Those of compiled code are known from its comparisons."""
        return ()

    def _words(self, thread: int) -> Array:
        count = int(self._stack_bytes[thread]) // 4
        return np.ctypeslib.as_array((ctypes.c_uint32 * count).from_address(int(self._stacks[thread])))

    def _add(self, threads: Array, place: int, amount: int) -> None:
        for words in map(self._words, threads):
            words[place] = (int(words[place]) + amount) % (1 << 32)
