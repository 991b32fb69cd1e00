"""A built kernel library, loaded into this process, and the sites of its call stacks."""

import ctypes
import os
from collections.abc import Collection
from contextlib import suppress
from typing import Self

import numpy as np

from ..._engine import LookedUp
from ...errors import InputError
from ...log.stacks import Stacks
from .build_recipe import contents
from .builds import Build
from .lines import Place, look_up
from .wire import MAILBOX_WORDS, MOST_COMPARED


class _Frame(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("caller", "return_offset", "next_in_bucket", "follower"))


class Library:
    def __init__(self, build: Build, path: str) -> None:
        self._build = build
        self.has_hidden_state = build.has_hidden_state
        self.root = build.root
        for source in build.sources:  # a saved run's inputs are the files that its job has read
            with suppress(OSError):
                os.close(os.open(source, os.O_RDONLY | os.O_NONBLOCK))
        try:
            self._handle = handle = ctypes.PyDLL(path)  # a callback may switch greenlets, so the GIL stays
        except OSError as error:
            raise InputError(
                f"cannot load the compiled kernels: {error}; COMMSIM_CACHE chooses another folder"
            ) from None
        handle.commsim_mailbox.restype = ctypes.POINTER(ctypes.c_int64 * MAILBOX_WORDS)
        handle.commsim_compared.restype = ctypes.POINTER(ctypes.c_int64)
        handle.commsim_frames.restype = ctypes.POINTER(_Frame)
        self.mailbox = memoryview(handle.commsim_mailbox().contents).cast("B").cast("q")
        self.frames = handle.commsim_frames()
        self.mailbox_address = ctypes.addressof(handle.commsim_mailbox().contents)
        self.entry = ctypes.cast(handle.commsim_run, ctypes.c_void_p).value or 0
        self.resume_threads = handle.commsim_resume_threads
        self.resume_threads.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
        self.resume_threads.restype = ctypes.c_bool
        self._sites: dict[tuple[Stacks, int], Sites] = {}

    def sites(self, stacks: Stacks, root: int) -> "Sites":
        """`root` is the site of the Python code that calls the kernel, if any does."""
        if (stacks, root) not in self._sites:
            self._sites[stacks, root] = Sites(self, stacks, root)
        return self._sites[stacks, root]

    def compared(self) -> list[int]:
        """The operands of the last comparisons that its code has made, the latest first."""
        count, *ring = self._handle.commsim_compared()[: 1 + MOST_COMPARED]
        return [ring[(count - back) % MOST_COMPARED] for back in range(1, MOST_COMPARED + 1)]

    def calls_met(self, near: Collection[int]) -> list[tuple[int, int]]:
        """The return offsets of each frame's caller and its own, in all call stacks that have occurred in this process.

        One of the two is in `near`.
        """
        frames = ctypes.string_at(self.frames, self._handle.commsim_frame_count() * ctypes.sizeof(_Frame))
        callers, offsets, *_ = np.frombuffer(frames, np.uint32).astype(np.int64).reshape(-1, len(_Frame._fields_)).T
        is_near = np.fromiter(map(near.__contains__, offsets.tolist()), bool, len(offsets))
        pairs = (offsets[callers] << 32 | offsets)[is_near | is_near[callers]]
        return [divmod(each, 1 << 32) for each in {*pairs.tolist()}]

    def places(self, return_offset: int) -> tuple[Place, ...]:
        """The lines of a call, from the function that holds it to the innermost one that is inlined there."""
        build = self._build
        if return_offset not in build.lines:
            build.lines.update(look_up(build.path, [return_offset], build.sources))
        return build.lines[return_offset]


class Sites(dict[int, int]):
    """By the runtime's number for a frame."""

    def __init__(self, library: Library, stacks: Stacks, root: int) -> None:
        super().__init__({0: root})
        self._library = library
        self._stacks = stacks
        self._launch: object = None
        self._looked_up = LookedUp()

    def looked_up_in(self, launch: object) -> LookedUp:
        if launch is not self._launch:
            self._launch, self._looked_up = launch, LookedUp()
        return self._looked_up

    def __missing__(self, number: int) -> int:
        frame = self._library.frames[number]
        site = self[frame.caller]
        for place in self._library.places(frame.return_offset):
            file = place.file.removeprefix(self._library.root)
            site = self._stacks.intern(site, file, place.line, place.function, place.in_library)
        self[number] = site
        return site


class SignalWatch:
    """Each library has its own signal handlers. The process's are back whenever no core is inside a kernel."""

    def __init__(self) -> None:
        self.library: Library | None = None
        self._cores = 0

    def hand_to(self, library: Library | None) -> None:
        if self.library is not None:
            self.library._handle.commsim_watch_signals(False)
        if library is not None:
            library._handle.commsim_watch_signals(True)
        self.library = library

    def in_kernel(self, library: Library) -> Self:
        """For a `with` statement."""
        if self.library is not library:
            self.hand_to(library)
        return self

    def __enter__(self) -> None:
        self._cores += 1

    def __exit__(self, *_: object) -> None:
        self._cores -= 1
        if not self._cores:
            self.hand_to(None)


signal_watch = SignalWatch()
_opened: dict[Build, tuple[int, Library]] = {}
"""Each with the process that opened it."""
edited_builds: dict[Build, Build] = {}
"""In a replay, those that take another's place."""


def opened_builds() -> list[Build]:
    return [*_opened]


def is_at_hand(build: Build) -> bool:
    return (build in _opened and _opened[build][0] == os.getpid()) or os.path.exists(build.path)


def open_library(build: Build) -> Library:
    """A replay is forked from a rank that has run, so it loads a copy, whose variables are as they were at first."""
    if build not in _opened:
        _opened[build] = os.getpid(), Library(build, build.path)
    elif _opened[build][0] != os.getpid():
        copy = os.memfd_create("kernels")
        os.write(copy, contents(build.path))
        _opened[build] = os.getpid(), Library(build, f"/proc/self/fd/{copy}")
    return _opened[build][1]
