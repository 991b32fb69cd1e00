"""Why and fix for a missing edge between two operations of one core, in the language of the kernel."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..pipes import Pipe, Timeline
from .call_sites import stack_of, told_apart
from .findings import Edit, Finding, Gap, Kind, Site, place
from .sources import is_ascend_c, is_cpp, uses_tpipe

COUNTER_LIMIT = 15
SYNC_ALL = "cce.sync_all()"
DSB = "cce.dsb(cce.DSB_DDR)"
_PYTHON_MODULE = re.compile(r"(?<![\w./-])(cce|reg|simt)\.(?=\w+\(|[A-Z])")
_LIBRARY_CALL = re.compile(r"call ([\w.]+\(\))")
_PIPE = r"(?:cce\.)?PIPE_(\w+)"
_RESERVED_IDS = (6, 7)  # by Ascend C
_FETCHED = "FETCHED_ID"  # where a TPipe hands out the ids, the vendor forbids choosing one
_ASCEND_C = (
    (rf"pipe_barrier\({_PIPE}\)", r"PipeBarrier<PIPE_\1>()"),
    (rf"set_flag\({_PIPE}, {_PIPE}, ", r"SetFlag<HardEvent::\1_\2>("),
    (rf"wait_flag\({_PIPE}, {_PIPE}, ", r"WaitFlag<HardEvent::\1_\2>("),
    (r"sync_all\(\)", "SyncAll()"),
)
_DIRECT = {frozenset((Pipe.M, Pipe.MTE3)): Pipe.MTE2}  # no flag joins these two; go through a third


class Advice(NamedTuple):
    rule: str
    why: str
    fix: str
    edits: tuple[Edit, ...] = ()


def between(first: Site, second: Site) -> str:
    first, second = told_apart(first, second), told_apart(second, first)
    if (first.file, first.function) == (second.file, second.function) and first.line < second.line:
        return f"between lines {first.line} and {second.line}"
    return f"before {place(second)}"


def local_edge(
    first: Site,
    first_timeline: int,
    second: Site,
    second_timeline: int,
    in_gm: bool = False,
    event_ids: Sequence[int] = range(7, -1, -1),
) -> Advice:
    """How to make `second` wait for `first`, which the same core issued before it. The best event id comes first."""
    source, target = Timeline(first_timeline).pipe, Timeline(second_timeline).pipe
    if first_timeline == Timeline.WRITE_BACK:
        why = "a scalar store is in GM only once `dcci` has sent its line and `dsb` has waited"
        return insertion("cache", why, (DSB,), first, second)
    if source is target:
        return insertion(*_same_pipe(source), (f"cce.pipe_barrier(cce.PIPE_{source.name})",), first, second)
    file, (rule, why) = told_apart(second, first).file, _two_pipes(source, target, in_gm)
    number = next(each for each in event_ids if each not in _RESERVED_IDS or not is_ascend_c(file))
    numbered = _flag_pair(source, target, f"cce.EVENT_ID{number}")
    if not uses_tpipe(file):
        return insertion(rule, why, numbered, first, second)
    advice = insertion(rule, why, _flag_pair(source, target, _FETCHED), first, second)
    return advice._replace(edits=(replace(advice.edits[0], gap=Gap(first, second, plain_code=numbered)),))


def _flag_pair(source: Pipe, target: Pipe, event_id: str) -> tuple[str, ...]:
    via = _DIRECT.get(frozenset((source, target)))
    return tuple(
        f"cce.{call}(cce.PIPE_{a.name}, cce.PIPE_{b.name}, {event_id})"
        for a, b in ([(source, target)] if via is None else [(source, via), (via, target)])
        for call in ("set_flag", "wait_flag")
    )


def insertion(
    rule: str, why: str, code: tuple[str, ...], first: Site, second: Site, otherwise: str = "", for_all: bool = False
) -> Advice:
    """The sentence has `code` in the file's language, and with the constants bare."""
    calls = "; ".join(code).replace("(cce.", "(").replace(", cce.", ", ")
    at = told_apart(second, first)
    fix = f"add {in_cpp(calls, is_ascend_c(at.file)) if is_cpp(at.file) else calls} {between(first, second)}"
    edit = Edit(at.file, at.line, code, gap=Gap(first, second, for_all, otherwise=otherwise))
    return Advice(rule, why, f"{fix}, or {otherwise}" if otherwise else fix, (edit,))


def with_barrier(why: str, first: Site, second: Site, otherwise: str) -> Advice:
    """Two cores of one kernel can meet at a `sync_all`. It goes between the two as the source has them."""
    stacks = [[(each.file, each.line) for each in stack_of(site)] for site in (first, second)]
    functions = {stack_of(site)[0].function for site in (first, second)}
    are_cores = {first.core_kind, second.core_kind} <= {"vector", "cube"}
    if (
        (first.rank, first.stream) != (second.rank, second.stream)
        or not are_cores
        or len(functions) > 1
        or stacks[0] == stacks[1]
    ):
        return Advice("", why, otherwise)
    first, second = (first, second) if stacks[0] < stacks[1] else (second, first)
    return insertion("", why, (SYNC_ALL,), first, second, otherwise, for_all=True)


def in_library_terms(advice: Advice, library_fix: str, first: Site, second: Site) -> Advice:
    """Where the first access is a library's, its own way to wait for it comes before the raw instructions."""
    if not library_fix:
        return advice
    (edit,), own = advice.edits, f"{library_fix} {between(first, second)}"
    if call := _LIBRARY_CALL.fullmatch(library_fix):
        edit = replace(edit, insert=(call[1],), gap=Gap(first, second, plain_code=edit.insert))
        return advice._replace(fix=own, edits=(edit,))
    edit = replace(edit, gap=Gap(first, second, otherwise=own))
    return advice._replace(fix=f"{own}, or {advice.fix}", edits=(edit,))


def counter_overflow(flag_id: int, sets: Site) -> Finding:
    return Finding(
        Kind.EVENT,
        f"cross-core flag {flag_id} can be set {COUNTER_LIMIT + 1} times before it is waited for",
        (replace(sets, role="sets"),),
        why=f"its counter holds {COUNTER_LIMIT}; on overflow the hardware traps or hangs",
        fix=f"take another flag id after every {COUNTER_LIMIT} sets, or let the sender wait for the receiver",
    )


def in_own_language(finding: Finding) -> Finding:
    """Fixes are written in Python, which a finding that lies wholly in C++ cannot use."""
    is_all_cpp = finding.sites and all(is_cpp(site.file) for site in finding.sites)
    if not is_all_cpp:
        return finding
    return replace(finding, fix=in_cpp(finding.fix, all(is_ascend_c(site.file) for site in finding.sites)))


def in_cpp(text: str, in_ascend_c: bool) -> str:
    for call, spelling in _ASCEND_C if in_ascend_c else ():
        text = re.sub(rf"\bcce\.{call}", spelling, text)
    text = re.sub(rf"(<(HardEvent::\w+)>\(){_FETCHED}", r"\1GetTPipePtr()->FetchEventID(\2)", text)
    text = text.replace("simt.volatile", "a volatile pointer")
    return _PYTHON_MODULE.sub("", text).replace("(None,", "(nullptr,").replace("map_virtual_addr", "MapVirtualAddr")


def _same_pipe(pipe: Pipe) -> tuple[str, str]:
    if pipe is Pipe.V:
        return "R7", "vector instructions start in order but overlap on this chip"
    verb = "stores can become visible" if pipe in (Pipe.MTE3, Pipe.FIX) else "instructions can finish"
    return "R8", f"two {pipe.name} {verb} in either order"


def _two_pipes(source: Pipe, target: Pipe, in_gm: bool) -> tuple[str, str]:
    if source is Pipe.S:
        return "R4", f"issuing a {target.name} instruction does not wait for earlier scalar stores"
    if target is Pipe.S:
        return "R3", f"the scalar unit runs ahead of {source.name} unless it waits for a flag from it"
    if in_gm:
        return "R12", f"{source.name} and {target.name} run independently, in GM as in local memory"
    return "R1", f"no flag leads from {source.name} to {target.name} between the two"
