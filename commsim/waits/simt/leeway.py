"""How much sooner a test of a flag could have passed.

Threads write UB and private GM at once, so a wait for `flag >= 2` often sees 5. It may rely only on what the write
of 2 published, since the hardware may show it that one. So the last value read is followed to its one use, and if
that is a test, the test is tried on the word's earlier values too. What a window shows is left to the schedule.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from ...log.thread_steps import ThreadStep
from ...machine.device import Device
from ...machine.local_memory import LocalBuffer
from ...machine.simt.operations import Kind, Operation
from ...machine.simt.reach import Reach
from ...machine.simt.thread_context import Context
from ...machine.simt.thread_values import TYPED, converted
from ...memory.pattern import Array
from ...memory.scatter import bits

_MOST_WRITERS = 8  # in an instruction whose words may be flags, unless it is to one word
_MOST_CHANGES = 64
_MOST_WORDS = 4096


class _Change(NamedTuple):
    old: int
    new: int
    writer: tuple[int, int]
    """Its core's serial number and its thread."""


@dataclass(slots=True)
class Look:
    """A read whose value has not been used yet."""

    read: Any
    reach: Reach
    step: ThreadStep
    changes: dict[int, tuple[_Change, ...]]
    """By address, those that came before it."""
    result: Any
    """What stands for the value now."""
    types: tuple[np.dtype, ...] = ()
    """One for each assignment and return on its way there, any of which may have converted it."""


_Changes = dict[tuple[int, int], deque[_Change]]
"""By a word's size and address."""


@lru_cache(maxsize=1)
def _changes_in_gm(device: Device, launch: int) -> _Changes:
    return {}


class Leeway:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._in_ub: _Changes = {}
        self._in_gm = _changes_in_gm(context.core.device, context.core.recorder.launch)
        self.look: Look | None = None

    def wrote(self, reach: Reach, old: Array, changed: Array) -> None:
        """`reach` is in the order in which the threads took effect."""
        is_one_word = reach.high - reach.low == reach.dtype.itemsize
        if len(reach.threads) > (_MOST_CHANGES if is_one_word else _MOST_WRITERS):
            return
        known, size, serial = self._changes(reach), reach.dtype.itemsize, self._context.core.serial
        addresses, olds = reach.addresses[changed].tolist(), bits(old[changed]).tolist()
        held = dict(zip(reach.addresses.tolist(), bits(reach.held(self._context)).tolist(), strict=True))
        news = []
        for address, before in zip(addresses[::-1], olds[::-1], strict=True):
            news.append(held[address])
            held[address] = before
        for address, before, after, thread in zip(
            addresses, olds, news[::-1], reach.threads[changed].tolist(), strict=True
        ):
            changes = known.pop((size, address), None) or deque(maxlen=_MOST_CHANGES)
            changes.append(_Change(before, after, (serial, thread)))
            known[size, address] = changes
        while len(known) > _MOST_WORDS:
            del known[next(iter(known))]

    def looked(self, result: Any, reach: Reach, step: ThreadStep) -> None:
        """After a read past the cache that has changed nothing."""
        if not (known := self._changes(reach)):
            return
        size, reader = reach.dtype.itemsize, (self._context.core.serial, int(reach.threads[0]))
        changes = {
            address: tuple(known[size, address])
            for address in set(reach.addresses.tolist())
            if (size, address) in known
        }
        if any(len(reach.threads) > 1 or each[-1].writer != reader for each in changes.values()):
            self.look = Look(result, reach, step, changes, result)

    def follows(self, operation: Operation, variables: dict[str, Any], value: Any) -> bool:
        """An operation has given `value`. Returns whether that only hands the look on; any other use ends it."""
        look = self.look
        assert look is not None
        is_same = value is look.result
        if look.types and not is_same and not any(variables.get(name) is look.result for name in operation.reads):
            return False
        is_converted = operation.converts and (".load" in operation.reads) != bool(look.types)
        if not ((is_same or is_converted) and (operation.has_one_use or operation.kind is Kind.RETURN)):
            self.look = None
        return self.look is not None

    def moved(self, result: Any) -> None:
        """The value that `follows` was given has been assigned, and other threads' values may have joined it."""
        if self.look is not None and isinstance(result, TYPED):
            self.look.result = result
            self.look.types += (result.dtype,)
        else:
            self.look = None

    def test(self, comparison: Callable[..., Any], *operands: Any) -> Any:
        """What a comparison or a `not` means in a thread, if some of its operands may have come from memory."""
        outcome, look = comparison(*operands), self.look
        if look is not None and sum(each is look.result for each in operands) == 1:
            self.look = None

            def compare(values: Array) -> Any:
                other = reduce(converted, look.types, values)
                return comparison(*(other if each is look.result else each for each in operands))

            self._try_earlier(look, outcome, compare)
        return outcome

    def _try_earlier(self, look: Look, outcome: Any, compare: Callable[[Array], Any]) -> None:
        reach, serial, mask = look.reach, self._context.core.serial, self._context.mask
        threads = reach.threads.tolist()
        pasts = {
            lane: reversed(look.changes[address])
            for lane, address in enumerate(reach.addresses.tolist())
            if address in look.changes and mask[threads[lane]]
        }
        values, leeway = np.array(np.broadcast_to(look.read, self._context.size)), bytearray(len(threads))
        raw = bits(values)
        while pasts:
            for lane, past in list(pasts.items()):
                change, thread = next(past, None), threads[lane]
                if change is None or change.new != raw[thread] or change.writer == (serial, thread):
                    del pasts[lane]
                else:
                    raw[thread] = change.old
            try:
                is_same = np.broadcast_to(compare(values) == outcome, len(values))
            except (ArithmeticError, ValueError):  # from a value that no thread has read
                self._context.activate(mask)
                break
            pasts = {lane: past for lane, past in pasts.items() if is_same[threads[lane]]}
            for lane in pasts:
                leeway[lane] += 1
        if any(leeway):
            look.step.leeway = bytes(leeway)

    def _changes(self, reach: Reach) -> _Changes:
        return self._in_ub if type(reach.buffer) is LocalBuffer else self._in_gm
