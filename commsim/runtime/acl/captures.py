"""ACL Graph: tasks that a program captures from streams once, and then runs as often as it likes.

- A captured task has its arguments of that moment, and findings give the line that captured it.
- Another stream joins a capture by waiting for one of its events, and the first stream must wait for it in turn.
  When the graph runs, those tasks are on a stream of the graph's own, which findings give the next free number.
- While it captures, a program may not wait for those streams and events, or for the device. Unless the mode is
  `RELAXED`, it may not make synchronous copies either. A captured copy needs memory from `aclrtMallocHost`.
"""

import ctypes
import json
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...machine import operand_errors
from ..host import Rank
from ..host_streams import Event, Stream
from . import process_memory
from .handles import Handles

Work = Callable[[Stream], object]
_GLOBAL, _THREAD_LOCAL, _RELAXED = range(3)
_INVALID_FILE = 100003


class _Task(NamedTuple):
    call: str
    site: int
    stream: int
    """Its place among the graph's streams."""
    work: Work


@dataclass(eq=False)
class _Graph:
    mode: int
    follows: dict[int, Counter[int]]
    """For each stream's handle, how many tasks of each precede its next one. The stream that began is the first."""
    tasks: list[_Task] = field(default_factory=list)
    handle: int = 0


@dataclass(eq=False)
class _CapturedEvent:
    graph: _Graph
    follows: Counter[int]
    latest: Event | None = None
    """As the graph's last run has recorded it."""

    def record(self, stream: Stream) -> None:
        self.latest = stream.record()

    def hold(self, stream: Stream) -> None:
        assert self.latest is not None
        stream.wait(self.latest)


class Captures(ABC):
    """A part of `AclCalls`."""

    _rank: Rank

    def __init__(self) -> None:
        self._graphs = Handles[_Graph]("modelRI")
        self._capturing: dict[int, _Graph] = {}  # by the handles of their streams
        self._captured_events: dict[int, _CapturedEvent] = {}
        self._thread_mode = _GLOBAL
        self._branches: dict[tuple[int, int], Stream] = {}  # a graph's other streams, by the one that runs it

    @abstractmethod
    def stream(self, handle: int) -> Stream: ...

    def aclmdlRICaptureBegin(self, stream: int, mode: int) -> None:
        self.stream(stream)
        if not stream or stream in self._capturing:
            raise Fault("acl-capture.twice" if stream else "acl-capture.default")
        graph = self._capturing[stream] = _Graph(operand_errors.field("mode", mode, _RELAXED), {stream: Counter()})
        graph.handle = self._graphs.add(graph)

    def aclmdlRICaptureEnd(self, stream: int, result: int) -> None:
        if (graph := self._capturing.get(stream)) is None or next(iter(graph.follows)) != stream:
            raise Fault("acl-capture.not_begun")
        for handle, follows in graph.follows.items():
            if graph.follows[stream][handle] < follows[handle]:
                raise Fault("acl-capture.unjoined", stream=self.stream(handle).number)
            del self._capturing[handle]
        self._captured_events = {key: each for key, each in self._captured_events.items() if each.graph is not graph}
        process_memory.write("modelRI", result, np.uint64(graph.handle))

    def aclmdlRICaptureGetInfo(self, stream: int, status: int, result: int) -> None:
        self.stream(stream)
        process_memory.write("status", status, np.int32(stream in self._capturing))
        if stream in self._capturing and result:
            process_memory.write("modelRI", result, np.uint64(self._capturing[stream].handle))

    def aclmdlRICaptureThreadExchangeMode(self, mode: int) -> None:
        wanted = int(process_memory.read("mode", mode, 4).view(np.int32)[0])
        process_memory.write("mode", mode, np.int32(self._thread_mode))
        self._thread_mode = operand_errors.field("mode", wanted, _RELAXED)

    def aclmdlRIExecuteAsync(self, handle: int, stream: int) -> None:
        graph, first, host = self._graphs[handle], self.stream(stream), self._rank._host
        if stream in self._capturing or graph in self._capturing.values():
            raise Fault("acl-capture.unfinished")
        locate = host.locate
        for task in graph.tasks:
            if task.stream and (first.number, task.stream) not in self._branches:
                self._branches[first.number, task.stream] = self._rank.stream()
            host.locate = partial(int, task.site)
            task.work(self._branches[first.number, task.stream] if task.stream else first)
        host.locate = locate

    def aclmdlRIDestroy(self, handle: int) -> None:
        self._graphs.take(handle)

    def aclmdlRIDebugJsonPrint(self, handle: int, path: int) -> int:
        """The tasks in the order of their capture, as a trace that Perfetto opens."""
        events = [
            {"name": task.call, "ph": "X", "pid": 0, "tid": task.stream, "ts": number, "dur": 1}
            for number, task in enumerate(self._graphs[handle].tasks)
        ]
        process_memory.read("path", path, 1 if path else 0)  # a bad address is a finding
        try:
            Path(os.fsdecode(ctypes.string_at(path) if path else b"")).write_text(json.dumps(events))
        except OSError:
            return _INVALID_FILE
        return 0

    def is_capturing(self, stream: int | None) -> bool:
        return stream in self._capturing

    def submit(self, stream: int, work: Work) -> None:
        """Give a stream some work now, or keep that for the runs of its graph."""
        if stream in self._capturing:
            self._keep(stream, work)
            self._capturing[stream].follows[stream][stream] += 1
        else:
            work(self.stream(stream))

    def captures_record(self, event: int, stream: int) -> bool:
        self._captured_events.pop(event, None)
        if graph := self._capturing.get(stream):
            self._captured_events[event] = _CapturedEvent(graph, graph.follows[stream].copy())
            self._keep(stream, self._captured_events[event].record)
        return graph is not None

    def captures_wait(self, stream: int, event: int) -> bool:
        if (awaited := self._captured_events.get(event)) is None:
            return False
        if not stream or self._capturing.setdefault(stream, awaited.graph) is not awaited.graph:
            raise Fault("acl-capture.twice" if stream else "acl-capture.default")
        awaited.graph.follows[stream] = awaited.graph.follows.get(stream, Counter()) | awaited.follows
        self._keep(stream, awaited.hold)
        return True

    def check_wait(self, handle: int | None = None) -> None:
        """The host asks about a stream or an event, or else about the device."""
        if self._capturing if handle is None else handle in self._capturing or handle in self._captured_events:
            raise Fault("acl-capture.wait")

    def check_synchronous_copy(self) -> None:
        if self._thread_mode != _RELAXED and any(each.mode != _RELAXED for each in self._capturing.values()):
            raise Fault("acl-capture.copy")

    def _keep(self, stream: int, work: Work) -> None:
        graph, host = self._capturing[stream], self._rank._host
        graph.tasks.append(_Task(host.issuing.name, host.locate(), [*graph.follows].index(stream), work))
