"""Streams and events as the host holds them, and what the host knows to be complete.

That knowledge is a vector clock over the streams. It follows from the host's calls alone, so a replay needs none of it.
"""

from collections import Counter
from collections.abc import Callable

from ..errors import Fault, InputError
from ..pipes import MOST_STREAMS
from .host_steps import HostSteps
from .stream_queues import Mark, Work

_FRUITLESS_STEP = 1000  # in the host's instruction limit, so that it polls a hung kernel for a short time only


class Event:
    """The work that a stream had been given when `stream.record()` was called."""

    def __init__(self, streams: "HostStreams", mark: Mark, follows: Counter[int]) -> None:
        self._streams = streams
        self._mark = mark
        self._follows = follows

    def synchronize(self) -> None:
        """Wait for that work. It precedes all that the host does afterwards."""
        self._streams.join(self, "event.synchronize")

    def query(self) -> bool:
        """Whether that work is complete. True orders as `synchronize` does; False means that it waits for the host."""
        return self._streams.query(self)


class Stream:
    """A queue of launches and copies, which run in order, and at the same time as the host and other streams."""

    def __init__(self, streams: "HostStreams", number: int) -> None:
        self.number = number
        """As findings name it."""
        self._streams = streams
        self._follows: Counter[int] = Counter()  # how many tasks of each stream precede its next one

    def record(self) -> Event:
        """An event for all the work that it has been given so far."""
        return Event(self._streams, Mark(self.number, self._follows[self.number]), self._follows.copy())

    def wait(self, event: Event) -> None:
        """Its later work follows the event's. The host does not wait."""
        self._streams.add_wait(self, event)

    def synchronize(self) -> None:
        """Wait for all of its work."""
        self._streams.join(self.record(), "stream.synchronize")


class HostStreams:
    def __init__(self, steps: HostSteps) -> None:
        self._steps = steps
        self._streams = {0: Stream(self, 0)}
        self._unused: set[int] = set()
        self._known: Counter[int] = Counter()
        self._kernels: dict[Mark, object] = {}  # with their arguments, until the host knows that they have run
        steps.pending_values = self._kernels.values

    @property
    def default(self) -> Stream:
        """That of a C++ program. A Python job's launches with no stream are the host's own."""
        return self._streams[0]

    @property
    def are_joined(self) -> bool:
        """Whether all work on streams precedes the host's next step."""
        return all(self._known[number] >= each._follows[number] for number, each in self._streams.items())

    def create(self) -> Stream:
        number = min(self._unused, default=len(self._streams))
        if number > MOST_STREAMS:
            raise InputError(f"commsim has at most {MOST_STREAMS} streams on a rank; use them again")
        self._unused.discard(number)
        return self._streams.setdefault(number, Stream(self, number))

    def destroy(self, stream: Stream) -> None:
        stream.synchronize()
        self._unused.add(stream.number)

    def submit(self, stream: Stream, work: Work, values: object = None) -> None:
        """`values` are the Python values that the work will read when it runs."""
        if not isinstance(stream, Stream):
            raise Fault("not-a-stream", name="stream", type=type(stream).__name__, maker="rank.stream()")
        steps, call = self._steps, self._steps.host.issuing.name
        stream._follows |= self._known
        stream._follows[stream.number] += 1
        if values is not None:
            self._kernels[Mark(stream.number, stream._follows[stream.number])] = values
        steps.do(lambda: steps.scheduler.streams.submit(stream.number, call, work))

    def add_wait(self, stream: Stream, event: Event) -> None:
        self._steps.count("stream.wait")
        if not isinstance(event, Event):
            raise Fault("not-a-stream", name="event", type=type(event).__name__, maker="stream.record()")
        stream._follows |= event._follows
        self.submit(stream, lambda actor: self._steps.scheduler.streams.wait(actor, event._mark))

    def join(self, event: Event, call: str) -> None:
        self._steps.count(call)
        if not self.is_known(event):
            self._steps.do_waiting(lambda: self._steps.scheduler.streams.wait(self._steps.host, event._mark))
            self._known |= event._follows
            for mark in [each for each in self._kernels if each.tasks <= self._known[each.stream]]:
                del self._kernels[mark]

    def join_all(self, call: str) -> None:
        for stream in self._streams.values():
            self.join(stream.record(), call)

    def is_known(self, event: Event) -> bool:
        return self._known[event._mark.stream] >= event._mark.tasks

    def is_finished(self, event: Event) -> bool:
        """In this run. The host cannot know that."""
        return self._steps.scheduler.streams.is_finished(event._mark)

    def query(self, event: Event) -> bool:
        """A replay then waits where the first run found the work complete, as a slower host would."""
        self._steps.count("event.query")
        if not self.is_finished(event):
            self.give_way()
        if self.is_finished(event):
            self.join(event, "event.query")
        return self.is_known(event)

    def give_way(self) -> None:
        steps = self._steps

        def step() -> None:
            steps.scheduler.streams.give_way()
            steps.host.instructions += _FRUITLESS_STEP * steps.scheduler.streams.are_busy

        if not self.are_joined:
            steps.do_waiting(step)
            steps.check_limit()

    def carry_out(self, stream: Stream | None, work: Callable[..., object]) -> None:
        """A copy, on a stream or by the host. It is told whether anything could race with it in private memory."""
        if stream is not None:
            self.submit(stream, lambda actor: work(actor, is_alone=False))
        else:
            self.give_way()
            is_alone = self.are_joined
            self._steps.do_waiting(lambda: work(self._steps.host, is_alone=is_alone))
