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

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import msgpack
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
_pack = partial(msgpack.packb, unicode_errors="surrogatepass")
_unpack = partial(msgpack.unpackb, unicode_errors="surrogatepass", use_list=False, strict_map_key=False)


class GroupRequest(NamedTuple):
    """Members mean the same group if they agree on all three fields, whatever the order of `members`."""

    members: tuple[int, ...]
    name: str
    nth: int


class GroupGrant(NamedTuple):
    first_slot: int  # negative if the job has no windows left
    members: tuple[int, ...]  # in the order that the first member to ask gave


@dataclass
class Resume:
    visible: int = 0  # how many stores of the whole job are visible
    own_visible: int = 0  # and how many of this rank's
    fetched: dict[int, Fetched] = field(default_factory=dict)  # the results of its atomics, by store
    wake: tuple[int, ...] = ()  # the sleeping cores whose watched bytes have changed
    push: tuple[int, ...] = ()  # nothing else can move, so these sleeping cores may run more turns of their loops
    is_held_back: bool = False  # what they wait for is only paused
    pushes_work: bool = False  # the loops that are no waits get more turns, before a paused core goes on
    unpause: tuple[int, ...] = ()  # by their places in the order's name
    goes_on: bool = False  # its host has given way to its streams, and nothing else can move
    released: tuple[int, ...] = ()  # the keys of the barriers at which all have arrived
    group: GroupGrant | None = None
    change: bytes = b""  # the first message of a replay: a pickled `Change`
    before_stores: dict[int, bytes] = field(default_factory=dict)  # by question, the bytes that its store replaced
    stop: bool = False
    typed: str | None = None  # the answer to a `prompt`

    def pack(self) -> bytes:
        return bytes(_pack(vars(self)))

    @classmethod
    def unpack(cls, data: bytes) -> "Resume":
        resume = cls(**_unpack(data))
        resume.fetched = {number: Fetched(*result) for number, result in resume.fetched.items()}
        resume.group = resume.group and GroupGrant(*resume.group)
        return resume


@dataclass
class Report:
    chunk: Chunk  # the rank's part of the log, which travels as the bytes that a saved log holds
    stores: bytes = b""  # packed, as `engine/memory/store.h` says
    arrivals: list[Arrival] = field(default_factory=list)
    group: GroupRequest | None = None
    sleepers: dict[int, list[Bursts]] = field(default_factory=dict)  # what each sleeping core watches
    can_run: bool = False
    can_be_pushed: tuple[int, ...] = ()  # the sleeping cores whose loops may end by themselves
    going_on: tuple[int, ...] = ()  # those of them that are about to end without a failure
    is_working: bool = False  # in a loop that repeats its loads but is no wait; known only in an order with pauses
    paused: dict[int, Bursts] = field(default_factory=dict)  # the accesses at which cores have paused in this round
    progress: int = 0  # grows while its cores do anything but repeat themselves
    needs: int = 0  # the first of its stores that a core must see before it can go on
    is_about_to_poll: bool = False
    """That core loads a window next. It may be waiting for a count that includes its own signal, so the schedules
    treat it as a spinning core: if all such ranks went on together, none would see the count short or overtaken."""
    is_draining: bool = False  # a launch waits only for its stores to become visible
    is_giving_way: bool = False  # its host, to its streams
    instructions: int = 0
    answers: dict[int, Answer] = field(default_factory=dict)  # in a replay, by question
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
        arrivals = [(arrival.key, arrival.parties) for arrival in self.arrivals]
        error = self.error and error_in_words(self.error)
        answers = {number: astuple(each) for number, each in self.answers.items()}
        rest = _pack(vars(self) | {"chunk": None, "arrivals": arrivals, "error": error, "answers": answers})
        data = bytearray(len(rest).to_bytes(8) + rest)
        encode_entry_into(self.chunk, data, -1)
        return data

    @classmethod
    def unpack(cls, data: bytes | bytearray) -> "Report":
        view, end = memoryview(data), 8 + int.from_bytes(data[:8])
        fields = _unpack(view[8:end])
        fields.update(
            chunk=decode_entry(view[end:]),
            arrivals=[Arrival(*arrival) for arrival in fields["arrivals"]],
            group=fields["group"] and GroupRequest(*fields["group"]),
            sleepers={core: [*map(Bursts._make, watched)] for core, watched in fields["sleepers"].items()},
            paused={number: Bursts._make(footprint) for number, footprint in fields["paused"].items()},
            answers={number: Answer(*answer) for number, answer in fields["answers"].items()},
            prompt=fields["prompt"] and Prompt(Wish(fields["prompt"][0]), *fields["prompt"][1:]),
            error=fields["error"] and error_from_words(*fields["error"]),
        )
        return cls(**fields)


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
