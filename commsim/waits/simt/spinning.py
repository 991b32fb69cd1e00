"""A loop in which some warps only repeat their accesses, and what is said of it if the job stops there."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._engine import Load, Reach, ThreadAccess
from ...log.records import Stall, Wait
from ...log.thread_steps import WARP_SIZE, ThreadStall
from ...machine.core import Core
from ...machine.scalar import codec
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...memory.scatter import bits
from ...pipes import Timeline
from ..look_ahead import Body
from ..loops import Loop


def _load_of(access: ThreadAccess, thread: int) -> Load:
    assert access.values is not None
    reach, lane = access.reach, (access.reach.threads == thread).argmax()
    footprint = Bursts(int(reach.addresses[lane]), reach.dtype.itemsize)
    return Load(access.site, footprint, access.values[lane].tobytes(), reach.dtype.name)


class Rescue(NamedTuple):
    """A masked thread would write a word that its own warp waits for."""

    read: int
    """Its place among the loop's reads."""
    waiter: int
    writer: int
    writes_at: str


@dataclass(eq=False)
class Spinning:
    anchor: ThreadAccess
    """The read at which turns are counted, as it was last made."""
    warps: Array
    members: Array
    """All threads of the block, if the loop has a barrier."""
    began: int
    accesses: list[ThreadAccess] = field(default_factory=list)
    is_held: bool = False
    rescue: Rescue | None = None
    loop: Loop = field(init=False)

    @property
    def reads(self) -> list[ThreadAccess]:
        return [each for each in self.accesses if each.values is not None]

    def watched(self) -> set[Bursts]:
        reaches = [each.reach for each in self.reads]
        return {Bursts(address, each.dtype.itemsize) for each in reaches for address in each.addresses.tolist()}

    def body(self) -> Body:
        """As one thread sees it. The least value is most likely that of a missing signal."""
        assert self.anchor.values is not None
        thread = int(self.anchor.reach.threads[bits(self.anchor.values).argmin()])
        if self.rescue is not None and self.rescue.waiter in self.anchor.reach.threads:
            thread = self.rescue.waiter
        loads = {each.key: _load_of(each, thread) for each in self.reads if thread in each.reach.threads}
        stores = {each.site for each in self.accesses if each.values is None}
        return Body(loads[self.anchor.key], [*loads.values()], stores, thread)

    def rescued_by(self, write: Reach, where: str) -> Rescue | None:
        for place, read in enumerate(each.reach for each in self.reads):
            is_same_warp = write.threads[:, None] // WARP_SIZE == read.threads // WARP_SIZE
            for writer, waiter in np.argwhere(is_same_warp & (write.addresses[:, None] == read.addresses)):
                return Rescue(place, int(read.threads[waiter]), int(write.threads[writer]), where)
        return None

    def stall(self, core: Core) -> Stall:
        """It names the word that a masked thread would write, or else one with which the loop has been seen to end."""
        rescue, wish = self.rescue, self.loop.wish
        thread = rescue.waiter if rescue else self.body().thread
        ways = {(way.words[0].load.site, way.words[0].load.footprint): way for way in (wish.ways if wish else ())}
        reads = [self.reads[rescue.read]] if rescue else [self.anchor, *self.reads]
        loads = {(each.site, _load_of(each, thread).footprint): each for each in reads if thread in each.reach.threads}
        chosen = next((each for each in ways if each in loads), next(iter(loads)))
        read, way = loads[chosen], ways.get(chosen)
        assert read.values is not None
        reach, decode = read.reach, codec(read.reach.dtype).decode
        lane, owner = int(np.argmax(reach.threads == thread)), reach.buffer.owner
        threads = ThreadStall(
            thread,
            str(read.values[lane]),
            owner if reach.buffer.in_window else core.device.rank,
            *(rescue[2:] if rescue else (-1, "")),
            seen=decode(read.values[lane].tobytes()),
            awaited=way and decode(way.data),
        )
        where = read.site, core.number, int(Timeline.V), reach.label(lane)
        return Stall(Wait.THREADS, *where, turns=self.loop.iterations, threads=threads)
