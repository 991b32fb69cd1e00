"""The words of a hang: what each stalled core waits for, and why that will not come."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from ..pipes import core_identity
from .findings import Finding, Kind, Site, WaitEdge, place
from .sources import is_cpp
from .text import ranges, times

OWN_WARP_WHY = "the threads of a warp are not scheduled apart, and the sides of a branch can run in either order"
OWN_WARP_FIX = "let the writer finish and the warp rejoin before the wait, or let only one thread of a warp take part"
_COMPARE = "compare the loop's condition with what is sent: the word, the value, and the number of signals"
_SIGNAL_FIRST = "if a signal comes after its sender's own wait, send it first; if not, check its rank, word and value"


class Blocked(NamedTuple):
    """One stalled core, in words."""

    site: Site
    wants: str
    """To follow `waits for`."""
    cause: str = ""
    """The finding's message, if this wait cannot end whatever the others do."""
    why: str = ""
    fix: str = ""
    evidence: tuple[Site, ...] = ()
    seen: int | float | None = None
    awaited: int | float | None = None
    arrived_from: tuple[int, ...] = ()

    def because(self, rest: str, why: str = "", fix: str = "") -> "Blocked":
        cause = f"{self.site.actor} waits for {self.wants}, {rest}"
        return self._replace(cause=cause, why=why or self.why, fix=fix or self.fix)

    def edge(self, waits_for: set[int], is_guess: bool) -> WaitEdge:
        """Without its cores."""
        ranks, on = tuple(sorted(waits_for)), self.wants.replace("`", "")
        known, suspects = ((), ranks) if is_guess else (ranks, ())
        return WaitEdge(self.site.rank, known, on, self.seen, self.awaited, self.arrived_from, suspects)


class Position(NamedTuple):
    """How far some ranks have come: to a line of host code, or into their n-th launch."""

    ranks: Collection[int]
    site: Site
    kernel: str
    launch: int

    def __str__(self) -> str:
        is_host = not self.site.has_pipes
        return f"at {place(self.site)}" if is_host else f"in `{self.kernel}` (launch {self.launch})"


def hang(first: Blocked, sites: list[Site], ranks: tuple[int, ...], others: int, guessed: int) -> Finding:
    """`others` ranks are known to merely wait for `ranks`, and `guessed` more may."""
    message = first.cause
    if others:
        message += f"; {others} other {'rank waits' if others == 1 else 'ranks wait'} for {ranges(ranks)}"
    if guessed and others:
        message += f", and {guessed} more may"
    elif guessed:
        message += f"; {guessed} other rank{'s' * (guessed > 1)} may be waiting for {ranges(ranks)}"
    shown = (*sites, *(first.evidence if len(sites) == 1 else ()))
    return Finding(Kind.DEADLOCK, message, shown, ranks=ranks, why=first.why, fix=first.fix)


def core_name(site: Site) -> str:
    return site.actor.removeprefix(f"rank {site.rank}").removeprefix("'s").strip()


def unanswered_wait(wait: Blocked, flag: str) -> Finding:
    return Finding(Kind.EVENT, f"a wait for flag {flag} has no set to answer it", (wait.site,), fix=wait.fix)


def waiting(site: Site, wants: str, subject: str = "") -> Blocked:
    return Blocked(replace(site, role="waits", subject=subject or wants), wants)


def polling(site: Site, word: str, saw: str, awaited: str = "") -> Blocked:
    return waiting(site, f"`{word}`", f"polls {word}, last saw {saw}" + (f", waits for {awaited}" if awaited else ""))


def looping(site: Site, cause: str, why: str, fix: str) -> Blocked:
    return waiting(site, "its loop to end", "loops")._replace(cause=f"{site.actor} {cause}", why=why, fix=fix)


def given_up(iterations: int) -> str:
    return f"; the loop was given up after {iterations} more iterations (--spin-turns)" if iterations else ""


def watchdog(trap: str) -> str:
    return f"; the loop's own time-out then stopped the kernel at {trap}" if trap else ""


def pipe_flag(site: Site, flag: str, *, is_set_issued: bool) -> Blocked:
    wait = waiting(site, f"flag {flag}")
    if is_set_issued:
        return wait._replace(fix="issue each set before the wait that holds up its pipe")
    why = "every earlier set of that flag has had its wait; a flag is named by both pipes and the id"
    return wait.because("which nothing sets", why, f"add cce.set_flag{flag} before it, on every path that leads here")


def unit_flag_name(result: str, *, wants_full: bool) -> str:
    return f"the unit flag that marks {result} {'full' if wants_full else 'empty'}"


def unit_flag(site: Site, flag: str) -> Blocked:
    fix = "give the last `mad` of each result, and the copy that takes it out of L0C, unit_flag 3"
    return waiting(site, flag).because("which nothing flips", fix=fix)


def other_cores(site: Site, flag: str | None) -> Blocked:
    """`flag` is a cross-core flag, or None for `sync_all`."""
    return waiting(site, "sync_all" if flag is None else f"cross-core flag {flag}")


def never_set(wait: Blocked) -> Blocked:
    return wait.because("which no core sets", fix="set that flag once for every wait, in a mode that reaches this core")


def sets_used_up(wait: Blocked, setters: Collection[int], last_set: Site, count: int, *, have_ended: bool) -> Blocked:
    """Each of `setters` has set the flag `count` times, and each set has had its wait."""
    is_one = len(setters) == 1
    sets = f"{_cores(setters)} {'' if is_one else 'each '}set it {times(count)} ({place(last_set)})"
    ended = f" and {'has' if is_one else 'have'} ended" if have_ended else ""
    fix = "wait as often as the flag is set"
    found = wait.because("but every set of it has had its wait", f"{sets}{ended}; this is wait {count + 1}", fix)
    return found._replace(evidence=(replace(last_set, role="sets"),))


def _cores(cores: Collection[int]) -> str:
    by_kind: dict[str, list[int]] = {}
    for index, kind in map(core_identity, cores):
        by_kind.setdefault("cube core" if kind == "cube" else "core", []).append(index)
    return " and ".join(ranges(indices, noun) for noun, indices in by_kind.items())


def absent_cores(wait: Blocked, cores: tuple[int, ...], *, is_barrier: bool, are_waiting: bool) -> Blocked:
    absent = _cores(cores)
    fix = f"let every core {'call sync_all' if is_barrier else 'set the flag'} equally often, even one with no work"
    if are_waiting:
        return wait.because(f"which {absent} awaits without setting", fix=fix)
    return wait.because(f"but {absent} ended without {'reaching' if is_barrier else 'setting'} it", fix=fix)


def host_barrier(site: Site) -> Blocked:
    if is_cpp(site.file):
        fix = "let every PE call aclshmem_malloc and aclshmem_free in the same order; each is a barrier"
        return waiting(site, "the other PEs")._replace(fix=fix)
    return waiting(site, "rank.barrier()")._replace(fix="let every rank of the job call rank.barrier() equally often")


def collective_name(task: str, group: str) -> str:
    return f"{task} of group `{group}`"


def collective(site: Site, task: str) -> Blocked:
    verb = "commit the same collectives" if site.has_pipes else "come to the same barriers"
    return waiting(site, f"the {task}")._replace(fix=f"let every member {verb} in the same order")


def polling_thread(site: Site, word: str, saw: str, awaited: float | None, iterations: int) -> Blocked:
    fix = "wait only for flags that are set on every path, also by a block with no work"
    wait = polling(site, word, saw, "" if awaited is None else str(awaited))
    return wait._replace(why=f"it last saw {saw}{given_up(iterations)}", fix=fix, awaited=awaited)


def masked_writer(wait: Blocked, thread: int, writes_at: str) -> Blocked:
    cause = f"{wait.site.actor} waits for thread {thread}, a masked lane of its own warp"
    why = f"that thread would write it at {writes_at}, but {OWN_WARP_WHY}"
    return wait._replace(cause=cause, why=why, fix=OWN_WARP_FIX)


def endless_loop(site: Site) -> Blocked:
    why = "its state repeats, and it loads nothing from GM that could change it"
    return looping(site, "is in a loop that never ends", why, "a wait must load its flag from GM in every iteration")


def instruction_limit(site: Site, count: int) -> Blocked:
    why = "a core may issue only so many in one launch, and a fifth as many without a new access to GM"
    why = why if site.has_pipes else "each launch, copy and wait of the host counts as 100"
    fix = "if it is honest work, raise --instruction-limit (instruction_limit= in Python)"
    return looping(site, f"was stopped after {count} instructions, in a loop that may never end", why, fix)


def no_free_core(wait: Blocked, kernel: str, kind: str, unstarted: range, chip: str, limit: int) -> Blocked:
    blocks = f"{ranges(unstarted, 'block')} of `{kernel}`"
    return wait._replace(
        cause=f"on rank {wait.site.rank}, waiting blocks hold every core, so {blocks} cannot start",
        why=f"{chip} runs {limit} {kind} blocks at a time, and never takes a core from a block that waits",
        fix=f"launch at most {limit} blocks, and loop over the work inside each",
    )


def senders_returned(wait: Blocked, senders: set[int], *, is_guess: bool, have_launched: bool) -> Blocked:
    returned = f"{ranges(senders)} {'has' if len(senders) == 1 else 'have'} returned from `main`"
    returned += "" if have_launched else " without a launch"
    link = ";" if is_guess else ", but"
    return wait._replace(cause=f"rank {wait.site.rank} waits for {wait.wants}{link} {returned}")


def no_running_writer(wait: Blocked) -> Blocked:
    has_stores = wait.evidence and all(each.role != "queued" for each in wait.evidence)
    return wait.because("and no core that could write it is still running", fix=_COMPARE if has_stores else "")


def unmet_condition(wait: Blocked) -> Blocked:
    why = f"{wait.why}; every core that could send another is waiting too, or has ended"
    return wait.because("and the signals that it has had do not end the wait", why, _COMPARE)


def cycle_within_rank(wait: Blocked, *, is_one_core: bool) -> Blocked:
    parts = f"pipes of {wait.site.actor}" if is_one_core else f"cores of rank {wait.site.rank}"
    return wait._replace(cause=f"the {parts} wait for each other")


def all_waiting(
    wait: Blocked, ranks: set[int], steps: list[tuple[tuple[int, ...], Site | None, frozenset[int]]], *, is_cycle: bool
) -> Blocked:
    """Each step has some ranks, where they wait unless all do at one line, and for whom they are known to."""
    whys = [
        f"{ranges(some)} {'waits' if len(some) == 1 else 'wait'}{f' at {place(at)}' if at else ''} for {ranges(whom)}"
        for some, at, whom in steps
    ]
    fix = _SIGNAL_FIRST
    if wait.arrived_from and all(at == wait.site or (at and not at.has_pipes) for _, at, _ in steps):
        fix = f"{_COMPARE}; if a signal is meant to follow the host's wait, send it before that"
    why = "; ".join(filter(None, [*whys, wait.why]))
    cause = "wait for each other" if is_cycle else "all wait, and no core that could signal them is still running"
    return wait._replace(cause=f"{ranges(ranks)} {cause}", why=why, fix=fix)


def out_of_step(wait: Blocked, odd: Position, rest: Position, *, is_known: bool) -> Blocked:
    """Unchanged if both have come equally far. Unless that `is_known` to be the cause, it only says where they are."""
    if str(odd) == str(rest):
        return wait
    verb, where = "is" if len(odd.ranks) == 1 else "are", f"waiting {odd} while {ranges(rest.ranks)} wait {rest}"
    if not is_known:
        return wait._replace(cause=f"{ranges(odd.ranks)} {verb} {where}")
    cause = f"{ranges(odd.ranks)} {verb} out of step, {where}"
    return wait._replace(cause=cause, fix="let every rank make the same calls in the same order, even one with no work")
