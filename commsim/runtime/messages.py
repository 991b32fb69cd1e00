"""The control plane: all that the hub and a rank send each other over ZeroMQ, packed with msgpack.

In each round the hub sends a rank one `Resume`, and gets one `Report` back.

| What                    | To the hub, in `Report`              | Back, in `Resume`                       |
|-------------------------|--------------------------------------|-----------------------------------------|
| A flag atomic           | `stores`: a `Store` with an `Atomic` | `own_visible`; `fetched` for old values |
| A MoE signal            | `stores`: a `Store` with its bytes   | `wake`, to the rank that polls it       |
| A bulk copy             | `stores`: a `Store` with an address  | `own_visible`                           |
| A barrier or `sync_all` | `arrivals`: an `Arrival`             | `released`                              |
| A new group             | `group`: a `GroupRequest`            | `group`: a `GroupGrant`                 |
"""

from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, Protocol, cast

import msgpack
from msgspec import Struct
from msgspec.structs import astuple

from ..errors import InputError, InternalError, Refused, ShortageError
from ..log.records import Chunk
from ..log.saved.stream import decode_entry, encode_entry_into
from ..machine.device import Arrival
from ..memory.footprint import Bursts
from ..memory.stores import Fetched
from ..waits.rule import Answer
from .prompts import Prompt, Wish

_ERRORS = (ShortageError, Refused, InputError, InternalError)
_pack = partial(msgpack.packb, default=astuple, unicode_errors="surrogatepass")
_unpack = partial(msgpack.unpackb, unicode_errors="surrogatepass", use_list=False, strict_map_key=False)


class GroupRequest(NamedTuple):
    """Members mean the same group if they agree on all three fields, whatever the order of `members`."""

    members: tuple[int, ...]
    name: str
    nth: int


class GroupGrant(NamedTuple):
    first_slot: int  # negative if the job has no windows left
    members: tuple[int, ...]  # in the order that the first member to ask gave


class Resume(Struct):
    visible: int = 0  # how many stores of the whole job are visible
    own_visible: int = 0  # and how many of this rank's
    fetched: dict[int, Fetched] = {}  # the results of its atomics, by store
    wake: tuple[int, ...] = ()  # the sleeping cores whose watched bytes have changed
    push: tuple[int, ...] = ()  # nothing else can move, so these sleeping cores may run more turns of their loops
    is_held_back: bool = False  # what they wait for is only paused
    pushes_work: bool = False  # the loops that are no waits get more turns, before a paused core goes on
    unpause: tuple[int, ...] = ()  # by their places in the order's name
    goes_on: bool = False  # its host has given way to its streams, and nothing else can move
    released: tuple[int, ...] = ()  # the keys of the barriers at which all have arrived
    group: GroupGrant | None = None
    change: bytes = b""  # the first message of a replay: a pickled `Change`
    before_stores: dict[int, bytes] = {}  # by question, the bytes that its store replaced
    stop: bool = False
    typed: str | None = None  # the answer to a `prompt`

    def pack(self) -> bytes:
        return bytes(_pack(self))

    @classmethod
    def unpack(cls, data: bytes) -> "Resume":
        resume = cls(*_unpack(data))
        resume.fetched = {number: Fetched(*result) for number, result in resume.fetched.items()}
        resume.group = resume.group and GroupGrant(*resume.group)
        return resume


class Report(Struct):
    chunk: Chunk  # the rank's part of the log, which travels as the bytes that a saved log holds
    stores: bytes = b""  # packed, as `engine/memory/store.h` says
    arrivals: list[Arrival] = []
    group: GroupRequest | None = None
    sleepers: dict[int, list[Bursts]] = {}  # what each sleeping core watches
    can_run: bool = False
    can_be_pushed: tuple[int, ...] = ()  # the sleeping cores whose loops may end by themselves
    going_on: tuple[int, ...] = ()  # those of them that are about to end without a failure
    is_working: bool = False  # in a loop that repeats its loads but is no wait; known only in an order with pauses
    paused: dict[int, Bursts] = {}  # the accesses at which cores have paused in this round
    progress: int = 0  # grows while its cores do anything but repeat themselves
    needs: int = 0  # the first of its stores that a core must see before it can go on
    is_about_to_poll: bool = False
    """That core loads a window next. It may be waiting for a count that includes its own signal, so the schedules
    treat it as a spinning core: if all such ranks went on together, none would see the count short or overtaken."""
    is_draining: bool = False  # a launch waits only for its stores to become visible
    is_giving_way: bool = False  # its host, to its streams
    instructions: int = 0
    answers: dict[int, Answer] = {}  # in a replay, by question
    other_data: int = 0  # in a replay: a checksum, if the host would have been handed other data
    traces: bytes = b""  # in a replay's last report: its pickled `Traces`, if they were asked for
    stale_passes: bytes = b""  # likewise, its list of `StalePass`
    bytes_from_disk: int = 0  # in the first run's last report: the uploads that a replay reads from there
    process: int = 0  # in a last report, the id of the rank's standby; in a replay's first, of its own process
    prompt: Prompt | None = None  # the rank is in its debugger, and this is not yet the round's report
    has_exited: bool = False  # it has run its exit handlers and closed its files; this follows its last round
    error: InputError | InternalError | None = None  # which ends the job

    def pack(self) -> bytearray:
        """The chunk follows the rest, whose length comes first. It may be large, and so is not copied."""
        rest = _pack((*astuple(self)[1:-1], self.error and error_in_words(self.error)))
        data = bytearray(len(rest).to_bytes(8) + rest)
        encode_entry_into(self.chunk, data, -1)
        return data

    @classmethod
    def unpack(cls, data: bytes | bytearray) -> "Report":
        view, end = memoryview(data), 8 + int.from_bytes(data[:8])
        *fields, error = _unpack(view[8:end])
        report: Any = cls(cast(Chunk, decode_entry(view[end:])), *fields)  # still with tuples for its parts
        report.arrivals = [*starmap(Arrival, report.arrivals)]
        report.group = report.group and GroupRequest(*report.group)
        report.sleepers = {core: [*starmap(Bursts, watched)] for core, watched in report.sleepers.items()}
        report.paused = {number: Bursts(*footprint) for number, footprint in report.paused.items()}
        report.answers = {number: Answer(*answer) for number, answer in report.answers.items()}
        report.prompt = report.prompt and Prompt(Wish(report.prompt[0]), *report.prompt[1:])
        report.error = error and error_from_words(*error)
        return cast(Report, report)


class Connection(Protocol):
    """A rank's end. `output` is what its `main` returned, and goes with the report of its last round."""

    def send(self, report: Report, output: bytes | None = None) -> None: ...

    def receive(self) -> Resume: ...

    def close(self) -> None:
        """Once all has been sent. Its threads end with it."""


def error_in_words(error: InputError | InternalError) -> tuple[str, str]:
    return next(kind.__name__ for kind in _ERRORS if isinstance(error, kind)), str(error)


def error_from_words(name: str, message: str) -> InputError | InternalError:
    return next(kind(message) for kind in _ERRORS if kind.__name__ == name)
