"""The words for what goes wrong within one core: races in local memory, and flags that do not pair up."""

from typing import NamedTuple

from msgspec.structs import replace

from ..pipes import core_identity
from .accesses import unit
from .advice import in_library_terms, insertion, local_edge
from .findings import Edit, Finding, Gap, Kind, Site
from .sources import is_cpp

_WAIT_FOR_EACH = "give every set its wait before the kernel ends"
_OTHER_ID, _NO_SET = "give that set another event id", "drop the set"
_MODES = {
    "mask": ("under the mask that an earlier kernel left", "set_vector_mask(-1, -1)"),
    "mask-mode": ("in the count mode that an earlier kernel left on", "set_mask_norm(); set_vector_mask(-1, -1)"),
    "atomic-type": ("in the atomic mode that an earlier kernel left on", "set_atomic_none()"),
    "atomic-op": ("with the atomic operation that an earlier kernel chose", "set_atomic_add()"),
}


class LocalAccess(NamedTuple):
    at: Site
    timeline: int
    is_write: bool
    buffer: str
    label: str
    space: str

    @property
    def site(self) -> Site:
        return replace(
            self.at, role="write" if self.is_write else "read", subject=f"{self.label} in {self.space.upper()}"
        )


def pipe_race(first: LocalAccess, second: LocalAccess, event_ids: list[int], library_fix: str) -> Finding:
    a, b, name = first.site, second.site, second.buffer
    advice = local_edge(a, first.timeline, b, second.timeline, event_ids=event_ids)
    one, other = f"an earlier {unit(a)} instruction" if a.pipe == b.pipe else unit(a), unit(b)
    if not second.is_write:
        message = f"{other} can read `{name}` before {one} has written it"
    elif first.is_write:
        message = f"{other} can write `{name}` before {one} has finished writing it"
    else:
        message = f"{other} can overwrite `{name}` while {one} is still reading it"
    if first.buffer != name:
        message += f" as `{first.buffer}`"
    return Finding(Kind.RACE, message, (a, b), **in_library_terms(advice, library_fix, a, b)._asdict())


def neighbour_race(first: LocalAccess, second: LocalAccess) -> Finding:
    one, other = ("write" if each.is_write else "read" for each in (first, second))
    return Finding(
        Kind.RACE,
        f"one core can {other} `{second.buffer}` in {second.space.upper()} during another core's {one} of it",
        (first.site, second.site),
        why="only a cross-core flag or a barrier of all cores orders the accesses of two cores to local memory",
        fix="set a cross-core flag on the pipe of the access that must come first, and wait for it before the other",
    )


def register_race(first: LocalAccess, second: LocalAccess) -> Finding:
    one, other = ("store" if each.is_write else "load" for each in (first, second))
    code = f"reg.LocalMemBar(reg.MemType.VEC_{one.upper()}, reg.MemType.VEC_{other.upper()})"
    why = "inside a vector function, accesses through different registers can finish in either order"
    message, sites = f"a register {other} can overtake an earlier {one} of `{second.buffer}`", (first.site, second.site)
    return Finding(Kind.RACE, message, sites, **insertion("", why, (code,), *sites)._asdict())


def scatter_race(store: LocalAccess, first_lane: int, second_lane: int) -> Finding:
    return Finding(
        Kind.RACE,
        f"lanes {first_lane} and {second_lane} of a Scatter write different values to one element of `{store.buffer}`",
        (store.site, store.site),
        why="which of them is kept is not defined",
        fix="give each enabled lane its own index",
    )


def set_twice(flag: str, first: Site, second: Site) -> Finding:
    return Finding(
        Kind.EVENT,
        f"flag {flag} is set twice with no wait in between",
        (replace(first, role="sets"), replace(second, role="again")),
        why="a flag is one bit, so the second set is lost and a later wait or barrier can hang",
        fix=f"add cce.wait_flag{flag} before the second set, or {_OTHER_ID}",
        edits=(Edit(second.file, second.line, (_wait_for(flag),), gap=Gap(first, second, otherwise=_OTHER_ID)),),
    )


def _wait_for(flag: str) -> str:
    return "cce.wait_flag" + flag.replace("PIPE_", "cce.PIPE_").replace("EVENT_", "cce.EVENT_")


def left_set(flag: str, site: Site) -> Finding:
    return Finding(
        Kind.EVENT,
        f"flag {flag} is still set when the kernel ends",
        (replace(site, role="sets"),),
        why="the flag outlives the kernel, so the next kernel's wait for it passes too early",
        fix=f"add cce.wait_flag{flag} before the kernel returns, or {_NO_SET}",
        edits=(Edit(site.file, site.line, (_wait_for(flag),), True, gap=Gap(site, None, otherwise=_NO_SET)),),
    )


def inherited_mode(setting: str, instruction: str, use: Site, origin: Site) -> Finding:
    how, calls = _MODES[setting]
    code = tuple(f"cce.{each}" for each in calls.split("; "))
    return Finding(
        Kind.INVALID,
        f"{instruction} runs {how}",
        (replace(use, role="uses"), replace(origin, role="sets")),
        why="a core keeps its mask and its atomic mode from one launch to the next",
        fix=f"call {calls if is_cpp(use.file) else '; '.join(code)} first",
        edits=(Edit(use.file, use.line, code, gap=Gap(None, use)),),
    )


def taken_by_sync_all(flag_id: int, sender: Site, barrier: Site) -> Finding:
    return Finding(
        Kind.EVENT,
        f"cross-core flag {flag_id} is still set at a SyncAll, which uses the same flag",
        (sender, replace(barrier, role="waits")),
        why="SyncAll takes the kernel's own set, and so can pass before all cores have arrived",
        fix="use an id from 0 to 10, or wait for the flag before the SyncAll",
    )


def unreceived(flag_id: int, receiver: int, site: Site) -> Finding:
    index, kind = core_identity(receiver)
    message = f"cross-core flag {flag_id} is set for {kind} core {index}, which never waits for it"
    return Finding(
        Kind.EVENT, message, (site,), why="the next kernel's wait for it passes too early", fix=_WAIT_FOR_EACH
    )


def incomplete(flag_id: int, sets: int, senders: int, site: Site) -> Finding:
    message = f"cross-core flag {flag_id} is set by only {sets} of {senders} cores"
    why = "the set outlives the kernel, and counts towards the next one's"
    return Finding(Kind.EVENT, message, (site,), why=why, fix=_WAIT_FOR_EACH)
