"""How much sooner a test of a flag could have passed.

Threads write UB and private GM at once, so a wait for `flag >= 2` often sees 5. It may rely only on what the write
of 2 published, since the hardware may show it that one. Where a value is only compared, the comparison is
therefore tried on the word's earlier values too. What a window shows is left to the schedule.
"""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...log.threads import ThreadStep
from ...memory.pattern import Array
from ...memory.scatter import bits
from ..device import Device
from ..local import LocalBuffer
from .context import Context
from .reach import Reach

_MOST_WRITERS = 8  # in an instruction whose words may be flags, unless it is to one word
_MOST_CHANGES = 64
_MOST_WORDS = 4096


class _Change(NamedTuple):
    old: int
    new: int
    writer: tuple[int, int]
    """Its core's serial number and its thread."""


class _Look(NamedTuple):
    result: Any
    reach: Reach
    step: ThreadStep


@cache
def _changes(device: Device) -> dict[tuple[int, int], deque[_Change]]:
    """By the core whose UB it is, or 0, and the address."""
    return {}


class Leeway:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._changes = _changes(context.core.device)
        self._look: _Look | None = None

    def wrote(self, reach: Reach, old: Array, changed: Array) -> None:
        """`reach` is in the order in which the threads took effect."""
        is_one_word = reach.high - reach.low == reach.dtype.itemsize
        if len(reach.threads) > (_MOST_CHANGES if is_one_word else _MOST_WRITERS):
            return
        scope, serial = self._scope(reach), self._context.core.serial
        addresses, olds = reach.addresses[changed].tolist(), bits(old[changed]).tolist()
        held = dict(zip(reach.addresses.tolist(), bits(reach.held(self._context)).tolist(), strict=True))
        news = []
        for address, before in zip(addresses[::-1], olds[::-1], strict=True):
            news.append(held[address])
            held[address] = before
        for address, before, after, thread in zip(
            addresses, olds, news[::-1], reach.threads[changed].tolist(), strict=True
        ):
            changes = self._changes.pop((scope, address), None) or deque(maxlen=_MOST_CHANGES)
            changes.append(_Change(before, after, (serial, thread)))
            self._changes[scope, address] = changes
        while len(self._changes) > _MOST_WORDS:
            del self._changes[next(iter(self._changes))]

    def looked(self, result: Any, reach: Reach, step: ThreadStep) -> None:
        """After a read past the cache that has changed nothing."""
        self._look = _Look(result, reach, step)

    def test(self, comparison: Callable[..., Any], *operands: Any) -> Any:
        """What a comparison means in a thread, if some of its operands may have come from memory."""
        outcome, look = comparison(*operands), self._look
        if look is not None and self._changes and sum(each is look.result for each in operands) == 1:
            self._look = None
            self._try_earlier(
                look, outcome, lambda other: comparison(*(other if each is look.result else each for each in operands))
            )
        return outcome

    def _try_earlier(self, look: _Look, outcome: Any, compare: Callable[[Array], Any]) -> None:
        reach, serial = look.reach, self._context.core.serial
        scope, threads = self._scope(reach), reach.threads.tolist()
        pasts = {
            lane: reversed(self._changes[scope, address])
            for lane, address in enumerate(reach.addresses.tolist())
            if (scope, address) in self._changes
        }
        if not pasts:
            return
        values, leeway = np.array(np.broadcast_to(look.result, self._context.size)), bytearray(len(threads))
        raw, mask = bits(values), self._context.mask
        while pasts:
            for lane, past in list(pasts.items()):
                change, thread = next(past, None), threads[lane]
                if change is None or change.new != raw[thread] or change.writer == (serial, thread):
                    del pasts[lane]
                else:
                    raw[thread] = change.old
            try:
                is_same = np.broadcast_to(compare(values) == outcome, len(values))
            except ZeroDivisionError:  # by a value that no thread has read
                self._context.activate(mask)
                break
            pasts = {lane: past for lane, past in pasts.items() if is_same[threads[lane]]}
            for lane in pasts:
                leeway[lane] += 1
        if any(leeway):
            look.step.leeway = bytes(leeway)

    def _scope(self, reach: Reach) -> int:
        return self._context.core.serial if type(reach.buffer) is LocalBuffer else 0
