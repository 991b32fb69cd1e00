"""HCCL's servers: one for each group of a rank, which carries out the tasks that the kernel's cores hand to it.

A server is a core of its own, so its copies are unordered with everything that the kernel does between handing a task
over and waiting for it. It takes its tasks one after another, and exists only while it has some.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from ..diagnostics.hang_text import collective_name
from ..log.records import RecordKind, Stall, Sync, Wait
from ..memory.space import Windows
from .core import Core, current_actor
from .pipeline import CorePlacement
from .queues import WaitCondition

_MEETINGS = 1 << 32  # keys of one group. Those of the host's barriers come before the first group's


class _Task(NamedTuple):
    handle: int
    work: Callable[[], None]
    key: int
    site: int
    stores: int
    """How many the rank had issued when the task was handed over."""


class Server:
    def __init__(self, group: Windows, start: Callable[[CorePlacement, Callable[[], None]], None]) -> None:
        self.group = group
        self._start = start
        self._tasks: deque[_Task] = deque()
        self._finished: defaultdict[int, list[int]] = defaultdict(list)  # the keys of each handle's tasks
        self._last_key: int | None = None

    def submit(self, client: Core, handle: int, work: Callable[[], None]) -> None:
        """The task follows what the client's scalar unit has waited for, and nothing else."""
        device, site = client.device, client.locate()
        self._tasks.append(_Task(handle, work, _release(client, device.new_number(), site), site, device.outbox.issued))
        if len(self._tasks) == 1:
            self._start(CorePlacement("vector", serves=self.group.number), self._serve)

    def wait(self, client: Core, handle: int, count: int) -> None:
        keys, stall = self._finished[handle], Stall(Wait.HCCL, client.locate(), client.number)
        client.block(WaitCondition(lambda: len(keys) >= count, lambda: stall))
        _acquire(client, keys[count - 1], stall.site)

    def wait_for_all(self, client: Core) -> None:
        stall = Stall(Wait.HCCL, client.locate(), client.number)
        client.block(WaitCondition(lambda: not self._tasks, lambda: stall))
        if self._last_key is not None:
            _acquire(client, self._last_key, stall.site)

    def meet(self, task: str) -> None:
        """Called by the server: a barrier with the servers of the group's other members."""
        core, group, released = current_actor(), self.group, list[bool]()
        group.meetings += 1
        key, site = -(1 + group.first_slot) * _MEETINGS - group.meetings, core.locate()
        _complete(core)
        _release(core, key, site)
        core.device.arrive(key, len(group.members), lambda: released.append(True))
        stall = Stall(
            Wait.COLLECTIVE, site, core.number, subject=collective_name(task, group.name), missing=group.members
        )
        core.block(WaitCondition(lambda: released, lambda: stall))
        _acquire(core, key, site)

    def _serve(self) -> None:
        core = current_actor()
        while self._tasks:
            task = self._tasks[0]
            core.locate = lambda site=task.site: site  # type: ignore[misc]
            core.port.horizon = task.stores
            _acquire(core, task.key, task.site)
            task.work()
            _complete(core)
            self._last_key = _release(core, core.device.new_number(), task.site)
            self._finished[task.handle].append(self._last_key)
            self._tasks.popleft()


class Servers(dict[int, Server]):
    """Those of one launch, by the number of their group."""

    def __init__(self, groups: list[Windows], start: Callable[[CorePlacement, Callable[[], None]], None]) -> None:
        super().__init__({group.number: Server(group, start) for group in groups})


def _complete(core: Core) -> None:
    core.drain()
    core.port.await_delivery(core.device.outbox.issued)


def _release(core: Core, key: int, site: int) -> int:
    core.recorder.sync(RecordKind.RELEASE, Sync.HCCL, core.number, core.order.scalar_load(site), key)
    return key


def _acquire(core: Core, key: int, site: int) -> None:
    core.recorder.sync(RecordKind.ACQUIRE, Sync.HCCL, core.number, core.order.scalar_load(site), key)
    core.waits.passed_barrier()
