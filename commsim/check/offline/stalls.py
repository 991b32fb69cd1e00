"""What each stalled core is waiting for, and whether the log shows why that will never come."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from ...diagnostics.advice import ranges
from ...diagnostics.findings import Site
from ...log.records import Stall, Wait
from ...log.stacks import frames, make_site
from ...log.tables import Log
from ...log.thread_steps import OWN_WARP_FIX, OWN_WARP_WHY
from ...pipes import HOST, core_identity


@dataclass
class Waiter:
    rank: int
    stall: Stall
    site: Site
    wants: str
    """What it waits for, to follow `waits for`."""
    waits_for: set[int] = field(default_factory=set)
    """The ranks that the log points to. Its own rank stands for its other cores."""
    is_guess: bool = False
    """Whether `waits_for` is only who could send, since no pattern of signals shows one to be missing."""
    cause: str = ""
    """The finding's message, if this wait cannot end whatever the others do."""
    why: str = ""
    fix: str = ""
    evidence: tuple[Site, ...] = ()


def waiter(log: Log, rank: int, stall: Stall, wants: str, subject: str = "") -> Waiter:
    site = make_site(log.sites, stall.site, rank, stall.core, stall.lane, "waits", subject or wants)
    if stall.core != HOST:  # which of the job's launches it is stuck in matters as much as the kernel's line
        site = replace(site, callers=(*site.callers, *frames(log.sites, log.launches[rank][-1].site)))
    return Waiter(rank, stall, site, wants)


def by_line(waiters: list[Waiter]) -> list[list[Waiter]]:
    groups: dict[object, list[Waiter]] = {}
    for each in waiters:
        groups.setdefault((each.site.file, each.site.line, each.site.callers, each.fix), []).append(each)
    return list(groups.values())


def ranks_of(waiters: list[Waiter]) -> tuple[int, ...]:
    return tuple(sorted({each.rank for each in waiters}))


def at_pipe_flag(log: Log, rank: int, stall: Stall) -> Waiter:
    found = waiter(log, rank, stall, f"flag {stall.subject}")
    if stall.missing:  # its set has been issued, behind another wait
        found.waits_for = {rank}
        found.fix = "issue each set before the wait that holds up its pipe"
        return found
    found.cause = f"{found.site.actor} waits for flag {stall.subject}, which nothing sets"
    found.why = "every earlier set of that flag has had its wait; a flag is named by both pipes and the id"
    found.fix = f"add cce.set_flag{stall.subject} before it, on every path that leads here"
    return found


def at_unit_flag(log: Log, rank: int, stall: Stall) -> Waiter:
    found = waiter(log, rank, stall, stall.subject)
    found.cause = f"{found.site.actor} waits for {stall.subject}, which nothing flips"
    found.fix = "give the last `mad` of each result, and the copy that takes it out of L0C, unit_flag 3"
    return found


def at_signal(log: Log, rank: int, stall: Stall) -> Waiter:
    is_barrier = stall.wait is Wait.SYNC_ALL
    found = waiter(log, rank, stall, "sync_all" if is_barrier else f"cross-core flag {stall.subject}")
    others = [each for each in log.endings[rank].stalls if (each.wait, each.subject) != (stall.wait, stall.subject)]
    stalled = {each.core for each in others}
    if stalled & set(stall.missing) or (stalled and not stall.missing):
        found.waits_for = {rank}
    elif not stall.missing:
        found.cause = f"{found.site.actor} waits for {found.wants}, which no core sets"
        found.fix = "set that flag once for every wait, in a mode that reaches this core"
    elif not log.endings[rank].unstarted_blocks:
        verb = "reaching it" if is_barrier else "setting it"
        found.cause = f"{found.site.actor} waits for {found.wants}, but {cores(stall.missing)} ended without {verb}"
        if set(stall.missing) <= {each.core for each in log.endings[rank].stalls}:
            found.cause = (
                f"{found.site.actor} waits for {found.wants}, which {cores(stall.missing)} awaits without setting"
            )
        found.fix = (
            f"let every core {'call sync_all' if is_barrier else 'set the flag'} equally often, even one with no work"
        )
    return found


def at_host_barrier(log: Log, rank: int, stall: Stall) -> Waiter:
    found = waiter(log, rank, stall, "rank.barrier()")
    arrived = {r for r, ending in log.endings.items() if any(s.wait is Wait.HOST_BARRIER for s in ending.stalls)}
    found.waits_for = set(range(log.ranks)) - arrived
    found.fix = "let every rank of the job call rank.barrier() equally often"
    return found


def in_threads(log: Log, rank: int, stall: Stall) -> Waiter:
    assert stall.threads is not None
    threads = stall.threads
    found = waiter(log, rank, stall, f"`{stall.subject}`", f"polls {stall.subject}, last saw {threads.saw}")
    found.site, found.waits_for = replace(found.site, thread=threads.thread), {threads.owner} - {rank}
    if threads.masked_writer >= 0:
        found.cause = f"{found.site.actor} waits for thread {threads.masked_writer}, a masked lane of its own warp"
        found.why, found.fix = f"that thread would write it at {threads.writes_at}, but {OWN_WARP_WHY}", OWN_WARP_FIX
    else:
        found.why = f"it last saw {threads.saw}"
        found.why += f"; the loop was given up after {stall.turns} more turns (--spin-turns)" if stall.turns else ""
        found.fix = "wait only for flags that are set on every path, also by a block with no work"
    return found


def at_limit(log: Log, rank: int, stall: Stall) -> Waiter:
    found = waiter(log, rank, stall, "its loop to end", "loops")
    if stall.wait is Wait.ENDLESS:
        found.cause = f"{found.site.actor} is in a loop that never ends"
        found.why = "its state repeats, and it loads nothing from GM that could change it"
        found.fix = "a wait must load its flag from GM again in every turn"
    else:
        found.cause = f"{found.site.actor} was stopped after {stall.turns} instructions, in a loop that may never end"
        found.why = "a core may issue only so many in one launch, and a fifth as many without a new access to GM"
        found.fix = "if it is honest work, raise --instruction-limit (instruction_limit= in Python)"
    return found


def holds_every_core(log: Log, found: Waiter) -> None:
    """Blocks beyond the chip's cores start only when another has ended."""
    ending, launch = log.endings[found.rank], log.launches[found.rank][-1]
    running = launch.blocks - ending.unstarted_blocks
    found.cause = (
        f"on rank {found.rank}, waiting blocks hold every core, so {ranges(range(running, launch.blocks), 'block')} of "
        f"`{launch.kernel}` cannot start"
    )
    limit = log.chip.vector_cores if launch.kind == "vector" else log.chip.cube_cores
    found.why = (
        f"{log.chip.name} runs {limit} {launch.kind} blocks at a time, and never takes a core from a block that waits"
    )
    found.fix = f"launch at most {limit} blocks, and loop over the work inside each"


def cores(numbers: tuple[int, ...]) -> str:
    by_kind: dict[str, list[int]] = {}
    for index, kind in map(core_identity, numbers):
        by_kind.setdefault("cube core" if kind == "cube" else "core", []).append(index)
    return " and ".join(ranges(indices, noun) for noun, indices in by_kind.items())
