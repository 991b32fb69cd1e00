"""A rank's streams. Each is an actor like the host, which takes its tasks one after another.

A task follows all that the host did before submitting it. Whoever waits for a task follows it, and so all earlier
tasks of its stream. These are releases and acquires in the log, and nothing else orders a stream with anything.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..errors import Fault
from ..log.records import RecordKind, Stall, Sync, Wait
from ..machine.core import Core
from ..machine.pipeline import CorePlacement, Issuing
from ..machine.queues import WaitCondition
from .launches import Spawn

Work = Callable[[Core], object]
"""It is given the actor that carries it out."""


class Mark(NamedTuple):
    """The first `tasks` tasks of a stream."""

    stream: int
    tasks: int


class _Task(NamedTuple):
    work: Work
    call: str
    site: int
    key: int


class StreamQueues:
    def __init__(self, host: Core, spawn: Spawn) -> None:
        self.is_host_giving_way = False
        """Until the hub finds that nothing else in the job can move."""
        self._host = host
        self._spawn = spawn
        self._tasks: dict[int, deque[_Task]] = {}  # of the streams that have some; the first one is running
        self._finished: defaultdict[int, list[int]] = defaultdict(list)  # the key of each task's release

    @property
    def are_busy(self) -> bool:
        return bool(self._tasks)

    def is_finished(self, mark: Mark) -> bool:
        return len(self._finished[mark.stream]) >= mark.tasks

    def submit(self, stream: int, call: str, work: Work) -> None:
        task = _Task(work, call, self._host.locate(), _release(self._host))
        if stream not in self._tasks:
            self._spawn(CorePlacement("stream", stream=stream), 0, self._serve)
        self._tasks.setdefault(stream, deque()).append(task)

    def wait(self, actor: Core, mark: Mark) -> None:
        """Tasks wait only for earlier ones, so in a hang it is always a kernel that has a stall to show."""
        if mark.tasks:
            never = Stall(Wait.DELIVERY, actor.locate())
            actor.block(WaitCondition(lambda: self.is_finished(mark), lambda: never))
            _acquire(actor, self._finished[mark.stream][mark.tasks - 1])

    def give_way(self) -> None:
        """Let the streams get as far as they can without the host. It orders nothing.

        A host that touches memory too early then has the right data, so that the race is the only finding.
        """
        never, self.is_host_giving_way = Stall(Wait.DELIVERY, self._host.locate()), True
        self._host.block(WaitCondition(lambda: not self._tasks or not self.is_host_giving_way, lambda: never))
        self.is_host_giving_way = False

    def _serve(self, actor: Core) -> None:
        stream = actor.placement.stream
        tasks = self._tasks[stream]
        while tasks:
            task = tasks[0]
            actor.locate, actor.issuing = partial(int, task.site), Issuing(task.call)
            _acquire(actor, task.key)
            try:
                task.work(actor)
            except Fault as fault:
                fault.site = task.site
                raise
            self._finished[stream].append(_release(actor))
            tasks.popleft()
        del self._tasks[stream]


def _release(actor: Core, what: Sync = Sync.STREAM, key: int = 0) -> int:
    key = key or actor.device.new_number()
    actor.recorder.sync(RecordKind.RELEASE, what, actor.number, actor.order.scalar_load(actor.locate()), key)
    return key


def _acquire(actor: Core, key: int, what: Sync = Sync.STREAM) -> None:
    actor.recorder.sync(RecordKind.ACQUIRE, what, actor.number, actor.order.scalar_load(actor.locate()), key)


def meet(actor: Core, key: int, parties: int, stall: Stall) -> None:
    """A barrier of hosts or streams, on several ranks. Its key is negative."""
    released = list[bool]()
    _release(actor, Sync.HOST_BARRIER, key)
    actor.device.arrive(key, parties, lambda: released.append(True))
    actor.block(WaitCondition(lambda: released, lambda: stall))
    _acquire(actor, key, Sync.HOST_BARRIER)
