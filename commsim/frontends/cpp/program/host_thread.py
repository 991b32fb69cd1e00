"""A program's `main`, running in this process. host_runtime.cpp is the other end."""

import ctypes
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ....diagnostics.sources import source_lines
from ....errors import InputError
from ....log.stacks import NO_SITE, Stacks
from .. import scratch
from ..lines import look_up
from .host_library import HostLibrary

STEPS_PER_INSTRUCTION = 1000
SECONDS_PER_INSTRUCTION = 6e-6
"""How long host code may compute, and how long it may sleep, between two calls, by the limit of instructions."""
_CHECK_MILLISECONDS = 50
_EMPTY_LOOP_SECONDS = 0.2


class _Mailbox(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("count", ctypes.c_int64),
        ("words", ctypes.c_int64 * 16),
        ("result", ctypes.c_int64),
        ("depth", ctypes.c_int64),
        ("return_offsets", ctypes.c_int64 * 64),
        ("is_other_thread", ctypes.c_int64),
        ("thread_id", ctypes.c_int64),
        ("steps", ctypes.c_uint64),
        ("most_steps", ctypes.c_uint64),
        ("watched", ctypes.c_uint64 * 4),
        ("reports_step", ctypes.c_int64),
        ("is_stopping", ctypes.c_int64),
    )


class HostCall(NamedTuple):
    name: str
    words: list[int]
    site: int
    function: str
    """The one that the user's line calls."""
    is_other_thread: bool


class HostThread:
    def __init__(self, library: HostLibrary, arguments: Sequence[str], stacks: Stacks, instructions: int) -> None:
        for source in library.sources:  # a saved run's inputs are the files that its job has read
            source_lines(source)
        try:
            self._handle = handle = ctypes.CDLL(library.path)
        except OSError as error:
            raise InputError(f"cannot load the compiled program: {error}") from None
        handle.commsim_mailbox.restype = ctypes.POINTER(_Mailbox)
        handle.commsim_await_call.restype = handle.commsim_block_at.restype = ctypes.c_bool
        handle.commsim_bytes_held.restype = ctypes.c_size_t
        self._library, self._stacks, self._has_started = library, stacks, False
        self._mailbox = handle.commsim_mailbox().contents
        self._mailbox.most_steps = instructions * STEPS_PER_INSTRUCTION
        self._most_idle_checks = max(instructions * SECONDS_PER_INSTRUCTION, 1) * 1000 / _CHECK_MILLISECONDS
        self._strings = [ctypes.create_string_buffer(os.fsencode(each)) for each in arguments]
        self._arguments = (ctypes.c_void_p * (len(arguments) + 1))(*map(ctypes.addressof, self._strings))

    def resume(self, answer: int, watched: tuple[range, range], is_one_step: bool = False) -> HostCall:
        """Let the program run until its next call. A library's use of `watched` addresses is one."""
        mailbox = self._mailbox
        mailbox.watched[:] = [bound for each in watched for bound in (each.start, each.stop)]
        mailbox.reports_step = is_one_step
        with scratch.hidden():
            if self._has_started:
                mailbox.result = answer
                self._handle.commsim_answer()
            elif error := self._handle.commsim_start(self._arguments):
                raise InputError(f"cannot start a thread for the program's `main`: {os.strerror(error)}")
            self._has_started = True
            self._await_call()
        site, function = self._site(mailbox.return_offsets[: mailbox.depth])
        return HostCall(
            mailbox.name.decode(), mailbox.words[: mailbox.count], site, function, bool(mailbox.is_other_thread)
        )

    def unwind(self) -> None:
        """From a call of the program's own: leave `main` as an exception would, so that its files are written."""
        self._mailbox.is_stopping = True
        self.resume(0, (range(0), range(0)))

    def block_at(self, address: int) -> range | None:
        """The block from `malloc` or `new` that has this address, or ends just before it."""
        found = (ctypes.c_size_t * 2)()
        is_found = self._handle.commsim_block_at(ctypes.c_size_t(address), found)
        return range(found[0], found[0] + found[1]) if is_found else None

    def bytes_held(self) -> int:
        """In such blocks and in global variables."""
        return int(self._handle.commsim_bytes_held())

    def _await_call(self) -> None:
        """Idle time is counted in checks, so that none passes while the job is suspended or the machine is busy."""
        steps, stepped_at, checked_at, idle_checks = -1, 0.0, time.process_time(), 0
        while not self._handle.commsim_await_call(_CHECK_MILLISECONDS):
            now, is_asleep = time.process_time(), self._is_asleep()
            idle_checks += is_asleep and now - checked_at < _CHECK_MILLISECONDS / 10_000
            if self._mailbox.steps != steps or is_asleep:
                steps, stepped_at = self._mailbox.steps, now
            if idle_checks > self._most_idle_checks or now - stepped_at > _EMPTY_LOOP_SECONDS:
                self._handle.commsim_look(idle_checks > self._most_idle_checks)
                stepped_at = now
            checked_at = now

    def _is_asleep(self) -> bool:
        try:
            return Path(f"/proc/self/task/{self._mailbox.thread_id}/stat").read_bytes().rpartition(b") ")[2][:1] == b"S"
        except OSError:
            return False

    def _site(self, return_offsets: list[int]) -> tuple[int, str]:
        library, site, function = self._library, NO_SITE, ""
        if unknown := [each for each in return_offsets if each not in library.lines]:
            library.lines.update(look_up(library.path, unknown, library.sources))
        for offset in reversed(return_offsets):
            for place in library.lines[offset]:
                if place.in_library:
                    function = function or place.function
                else:
                    site, function = self._stacks.intern(site, place.file, place.line, place.function), ""
        return site, function
