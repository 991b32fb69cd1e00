"""The 950's mutexes, by which the pipes of one core take turns in the order of the program."""

from collections import defaultdict
from dataclasses import dataclass

from .._engine import timeline_of
from ..errors import Fault
from ..log.records import Stall, Wait
from ..machine.core import Core
from ..machine.operand_errors import field
from ..machine.queues import WaitCondition
from ..pipes import Pipe, Timeline
from .definition import instruction

_LAST_ID = 31


@dataclass(slots=True)
class _Release:
    clock: int | None = None
    """None until its pipe has reached it."""


class _Mutexes:
    def __init__(self) -> None:
        self.holders: dict[int, tuple[int, bool]] = {}
        """By id: the pipe and the mode of a `get_buf` that has no `rls_buf` yet."""
        self.releases: defaultdict[int, dict[int, _Release]] = defaultdict(dict)
        """By id: each pipe's last one."""


@instruction(chips="950")
def get_buf(core: Core, pipe: Pipe, mutex_id: int, mode: bool = False) -> None:
    """Hold `pipe` until other pipes have passed every earlier `rls_buf` of this mutex. With `mode`, it holds nothing.

    It does not order the work of one pipe. Each needs its `rls_buf`, before the next `get_buf` of that id.
    """
    timeline, mutexes = timeline_of(core, pipe), core.unit(_Mutexes)
    if field("mutex_id", mutex_id, _LAST_ID) in mutexes.holders:
        raise Fault("mutex-held", mutex_id=mutex_id, pipe=Timeline(mutexes.holders[mutex_id][0]).name)
    mutexes.holders[mutex_id] = timeline, bool(mode)
    awaited = [each for other, each in mutexes.releases[mutex_id].items() if other != timeline and not mode]
    site = core.locate()
    condition = WaitCondition(
        lambda: all(each.clock is not None for each in awaited),
        lambda: Stall(Wait.PIPE_FLAG, site, core.number, timeline, f"of mutex {mutex_id}", missing=(core.number,)),
    )
    core.wait_in(timeline, condition, _acquire, core, timeline, awaited)


@instruction(chips="950")
def rls_buf(core: Core, pipe: Pipe, mutex_id: int, mode: bool = False) -> None:
    """Give up a mutex once `pipe` has finished its earlier work. The operands are those of its `get_buf`."""
    timeline, mutexes = timeline_of(core, pipe), core.unit(_Mutexes)
    if mutexes.holders.pop(field("mutex_id", mutex_id, _LAST_ID), None) != (timeline, bool(mode)):
        raise Fault("mutex-not-held", mutex_id=mutex_id, pipe=Timeline(timeline).name)
    release = mutexes.releases[mutex_id][timeline] = _Release()
    core.queues.submit(timeline, _release, core, timeline, core.order.at_issue, release)


def _acquire(core: Core, timeline: int, releases: list[_Release]) -> None:
    for each in releases:
        core.order.acquire(timeline, each.clock or 0)


def _release(core: Core, timeline: int, issued: int, release: _Release) -> None:
    release.clock = core.order.release(timeline, issued)
