"""Call stacks: captured cheaply as small numbers, and turned into sites when a finding needs them."""

import dis
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from types import CodeType, FrameType, TracebackType

from msgspec.structs import asdict, replace

from .._engine import FrameWalker
from ..diagnostics.findings import Edit, Frame, Gap, Site
from ..diagnostics.sources import is_cpp, source_lines
from ..pipes import Timeline, core_identity, stream_of
from .names import assigned_name
from .records import StackEntry

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PROGRAMS = ("ranks", "scenarios")
_LIBRARIES = ("tileop", "shmem")
NO_SITE = -1


def _part_of_commsim(file: str) -> str:
    """The top-level module of commsim that a file belongs to, or an empty string."""
    if not file.startswith(_PACKAGE):
        return ""
    return file[len(_PACKAGE) :].split(os.sep)[0].removesuffix(".py")


class _IsEngine(dict[str, bool]):
    """Engine frames are in no stack. Library frames are, since one call may hold a poll and a payload."""

    def __missing__(self, file: str) -> bool:
        self[file] = _part_of_commsim(file) not in ("", *_PROGRAMS, *_LIBRARIES)
        return self[file]


is_engine = _IsEngine()


class Stacks(FrameWalker):
    """One rank's call stacks. Two are the same site if they have the same source lines, however deep a recursion is.

    Calling it gives the site of the running greenlet.
    """

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[StackEntry] = []
        self._by_line: dict[tuple[int, str, int, bool], int] = {}

    def on_top_of(self, caller: int, frame: FrameType) -> int:
        code, fix = frame.f_code, str(frame.f_globals.get("__ordering_fix__", ""))
        if is_engine[code.co_filename]:
            return caller
        return self.intern(caller, code.co_filename, frame.f_lineno, code.co_name, _hides(frame), fix)

    def raised_at(self, traceback: TracebackType | None) -> int:
        site = NO_SITE
        while traceback is not None:
            code = traceback.tb_frame.f_code
            if not is_engine[code.co_filename]:
                site = self.intern(
                    site, code.co_filename, traceback.tb_lineno, code.co_name, _hides(traceback.tb_frame)
                )
            traceback = traceback.tb_next
        return site

    def intern(self, caller: int, file: str, line: int, function: str, in_library: bool = False, fix: str = "") -> int:
        """The site of one more frame on top of `caller`."""
        key = caller, file, line, function == "<lambda>"
        if key not in self._by_line:
            self._by_line[key] = self._turn_before(caller, file, line, function)
        if (site := self._by_line[key]) == len(self.entries):
            in_library = in_library or _is_library(file)
            source = "".join(source_lines(file)[line - 1 : line]).strip()
            self.entries.append(StackEntry(caller, file, line, function, in_library, source, fix))
        return site

    def _turn_before(self, caller: int, file: str, line: int, function: str) -> int:
        """A recursion is a loop: calls that repeat those just below them have their site. Otherwise it is a new one."""
        entries, sites, is_repeated = self.entries, [len(self.entries)], False
        while caller != NO_SITE:
            sites.append(caller)
            is_repeated |= entries[caller].line == line
            caller = entries[caller].caller
        if not is_repeated:
            return sites[0]
        below = [entries[site] for site in sites[1:]]
        calls = [(file, line, function.partition("<")[0])]
        calls += [(each.file, each.line, each.function.partition("<")[0]) for each in below]
        turns = (n for n in range(1, len(calls)) if calls[n] == calls[0] and calls[:n] == calls[n : 2 * n])
        return sites[next(turns, 0)]

    def name_assigned_at(self, site: int, otherwise: str) -> str:
        return otherwise if site == NO_SITE else assigned_name(self.entries[site], otherwise)


def read_ahead(file: str) -> None:
    """Learn now what sites in this file will need, so that forks of this process need not."""
    if not is_engine[file]:
        _is_library(file)
        source_lines(file)


def is_result_dropped() -> bool:
    """Whether the user's Python is calling the engine by name, and that call is a statement of its own."""
    frame, entered = sys._getframe(), set[str]()
    while is_engine[frame.f_code.co_filename] and frame.f_back is not None:
        entered.add(frame.f_code.co_name)
        frame = frame.f_back
    return _dropped_call(frame.f_code, frame.f_lasti) in entered


@cache
def _dropped_call(code: CodeType, at: int) -> object:
    """The name of the function that is called there, if its result is dropped. It may be one that calls others."""
    all_steps = [each for each in dis.get_instructions(code) if each.opname != "PRECALL"]  # that can make the call too
    is_before_call = code.co_code[at] == dis.opmap.get("PRECALL")
    *before, call = all_steps[: sum(each.offset <= at for each in all_steps) + is_before_call]
    if all_steps[len(before) + 1].opname != "POP_TOP" or call.positions is None:
        return None
    begin_with_it = [each for each in before if each.positions and each.positions[::2] == call.positions[::2]]
    return next((each.argval for each in reversed(begin_with_it) if each.opname.startswith("LOAD_")), None)


def _hides(frame: FrameType) -> bool:
    """As in pytest, a module that sets `__tracebackhide__ = True` is a library: findings show its callers."""
    return frame.f_globals.get("__tracebackhide__") is True


@cache
def _is_library(file: str) -> bool:
    return _part_of_commsim(file) in _LIBRARIES or _is_standard(file)


def _is_standard(file: str) -> bool:
    return os.path.dirname(file) == os.path.dirname(os.__file__) or file.startswith("<frozen")


def frames(
    entries: Sequence[StackEntry], site: int, is_hidden: Callable[[StackEntry], bool] = attrgetter("in_library")
) -> list[Frame]:
    """The user's frames of a stack, innermost first; the library's, if the user has none on it."""
    stack = []
    while site != NO_SITE:
        stack.append(entries[site])
        site = entries[site].caller
    shown = [entry for entry in stack if not is_hidden(entry)] or stack
    return [Frame(e.file, e.line, e.function, e.source) for e in shown] or [Frame("<unknown>", 0)]


def library_fix(entries: Sequence[StackEntry], site: int) -> str:
    """That of the library function which the user's innermost line calls, if any."""
    fix = ""
    while site != NO_SITE and entries[site].in_library:
        fix, site = entries[site].fix or fix, entries[site].caller
    return fix


def into_library(edits: tuple[Edit, ...], entries: Sequence[StackEntry], *sites: int) -> tuple[Edit, ...]:
    """If both operations are within one call of a library that is the user's own, a fix may have to go in there."""
    if (
        not edits
        or (gap := edits[0].gap) is None
        or gap.first is None
        or gap.second is None
        or gap.plain_code
        or gap.otherwise
    ):
        return edits
    if len({tuple(frames(entries, site)) for site in sites}) > 1:
        return edits
    ends = []
    for site, end in zip(sites, (gap.first, gap.second), strict=True):
        inner, *callers = frames(entries, site, _is_not_users)
        ends.append(replace(end, **asdict(inner), callers=tuple(callers)))
    return (replace(edits[0], gap=Gap(ends[0], ends[1])),)


def _is_not_users(entry: StackEntry) -> bool:
    is_hidden_by_user = not (is_cpp(entry.file) or _part_of_commsim(entry.file) or _is_standard(entry.file))
    return entry.in_library and not is_hidden_by_user


def make_site(
    entries: Sequence[StackEntry],
    site: int,
    rank: int,
    core: int,
    timeline: int,
    role: str = "",
    subject: str = "",
    record: int | None = None,
) -> Site:
    inner, *callers = frames(entries, site)
    index, core_kind = core_identity(core)
    pipe = Timeline(timeline).pipe.name
    where = (inner.file, inner.line, rank, index, core_kind, pipe)
    return Site(*where, inner.function, inner.source, tuple(callers), role, subject, record, stream=stream_of(core))
