"""The words of a race in global memory. Of two accesses, `first` is the one that was meant to come first."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from .accesses import Access, who
from .advice import DSB, SYNC_ALL, Advice, insertion, with_barrier
from .call_sites import told_apart
from .findings import Finding, Kind, Severity, Site, place
from .text import ranges

_DCCI = "cce.dcci(None, cce.ENTIRE_DATA_CACHE)"
SHARED_CACHE_LINE = Advice(
    "cache",
    "a scalar store goes to GM with its whole 64-byte cache line, as the core fetched it, and no hardware keeps "
    "caches coherent",
    "give each 64-byte line a single writer, or write through UB and MTE3; cores that share one need dcci before "
    "and after",
)


class Shape(Enum):
    """What the log shows of the two accesses."""

    UNDIRECTED = auto()
    DIRECTED = auto()
    """It shows which was meant to come first."""
    MISSABLE = auto()
    """The first is a poll, and the second takes back its signal."""
    FIRST_CLEARS = auto()
    """The first stores zeros, and the second is a signal."""
    SECOND_CLEARS = auto()


class Signal(NamedTuple):
    sent: Site
    awaited: Site
    flag: str
    """The polled buffer; empty for a barrier or a cross-core flag."""


class EndedOn(Enum):
    """What let a wait end without the signal that it should have waited for."""

    INITIAL_VALUE = auto()
    EQUAL_STORE = auto()
    OTHER_SENDER = auto()
    SENDERS_EARLIER_SIGNAL = auto()
    LEFT_OVER_SIGNAL = auto()
    PART_OF_COUNT = auto()


def race(first: Access, second: Access, shape: Shape, advice: Advice) -> Finding:
    return Finding(Kind.RACE, _message(first, second, shape), (_cited(first), _cited(second)), **advice._asdict())


def left_over_flag(store: Access, poll: Access, advice: Advice) -> Finding:
    message = f"`{poll.buffer}` was left set when a launch ended, and misled a later launch"
    sites = (store.cited("sets"), poll.cited("waits"))
    why = "windows keep their contents from one launch to the next"
    return Finding(Kind.EVENT, message, sites, Severity.WARNING, why=why, fix=advice.fix)


def broken_path(signal: Signal | None, gaps: list[Advice], accesses: tuple[Site, ...]) -> Advice:
    """For a path of signals with gaps, between two `accesses`. `signal` is its last."""
    whys = list(dict.fromkeys(gap.why for gap in gaps))
    if signal is not None:
        waiter = who(signal.awaited, signal.sent)
        wait, sent = (place(told_apart(site, *accesses)) for site in (signal.awaited, signal.sent))
        polled = f"{waiter} waited for `{signal.flag}` ({wait}), stored at {sent}"
        whys.insert(0, polled if signal.flag else f"{waiter} waited at {wait} for the signal at {sent}")
    edits = tuple(edit for gap in gaps for edit in gap.edits)
    return Advice(gaps[0].rule, "; ".join(whys), ", and ".join(gap.fix for gap in gaps), edits)


def cached_store(first: Site, second: Site) -> Advice:
    why = "a scalar store stays in its core's data cache until `dcci` sends it and `dsb` has waited"
    return insertion("cache", why, (_DCCI, DSB), first, second)


def cached_load(first: Site, second: Site) -> Advice:
    why = "the scalar load is answered by a cache line that was fetched before that"
    return insertion("cache", why, (_DCCI,), first, second)


def unordered_cores(first: Site, second: Site, *, is_sender: bool) -> Advice:
    """For a gap between two cores of the rank that sends a signal, or of the rank that waits for it."""
    one, other = who(first, second), who(second, first)
    if is_sender:
        why, otherwise = f"{other} signals without waiting for {one}", "wait for a flag from each core"
    else:
        why, otherwise = f"only {one} waits for that, and {other} does not wait for {one}", "let each core wait"
    return insertion("", f"on rank {first.rank}, {why}", (SYNC_ALL,), first, second, otherwise, for_all=True)


def unchecked_block(wait: Site, chip: str, block: int) -> Advice:
    why = (
        f"the wait at {place(wait)} checks another part of this same write, and on {chip} a write arrives whole only "
        f"within each aligned {block}-byte block"
    )
    fix = f"check a word in every {block}-byte block of the data, or signal with a flag of its own after a pipe_barrier"
    return Advice("", why, fix)


def short_wait(
    poll: Access,
    signal: Site,
    ended_on: EndedOn,
    value: bytes | None,
    last: Site,
    senders: list[int],
    accesses: tuple[Site, ...],
    is_repeated: bool,
) -> Advice:
    """`last` is the last store that the poll saw. `senders` has the rank of each store that counts.

    The log does not say why a loop ended. If it `is_repeated` on one value, then likely not because of that value.
    """
    saw = f"it saw {poll.value_text(value, 'a value')}"
    sent, earlier = place(told_apart(signal, last, *accesses)), place(told_apart(last, signal, *accesses))
    earlier = "an earlier pass through that line" if earlier == sent else earlier
    match ended_on:
        case EndedOn.INITIAL_VALUE:
            why, fix = "it ended with the word still at its initial value", "wait for the value that the signal brings"
        case EndedOn.EQUAL_STORE:
            why = f"several unordered stores ({ranges(senders)}) write that same value"
            fix = "give each sender its own flag and wait for all of them, or count with atomic adds"
        case EndedOn.OTHER_SENDER:
            why = f"{saw}, but another sender's signal can arrive first and count in the place of that one"
            fix = "wait for all senders' signals, or use separate counters for each sender and for odd and even rounds"
        case EndedOn.SENDERS_EARLIER_SIGNAL:
            why = f"{saw}, which a signal before that one brought ({earlier})"
            fix = "make the wait ask for the later value, or send the earlier signal only after the access"
        case EndedOn.LEFT_OVER_SIGNAL:
            why = f"{saw}, left by an earlier signal ({earlier})"
            fix = "wait for a value that grows with every use, or take the signal back before the next can be sent"
        case EndedOn.PART_OF_COUNT:
            why = f"{saw}, from {len(senders)} of the signals of {ranges(senders)}"
            fix = "wait for the full count, and count apart any senders or rounds whose signals cannot be told apart"
    if is_repeated:
        why += "; it loaded that value several times before it went on"
        fix = f"if the loop can give up or end on another word, skip the access on that path; otherwise {fix}"
    wait = f"the wait for `{poll.elements}` ({place(told_apart(poll.site, *accesses))})"
    return Advice("", f"{wait} can end without {who(signal, poll.site)}'s signal ({sent}): {why}", fix)


def flag_before_data(poll: Access, signal: Site, access: Access, other: Site) -> Advice:
    sent, made = place(told_apart(signal, access.site, poll.site)), place(told_apart(access.site, signal, poll.site))
    why = (
        f"the wait for `{poll.elements}` ({place(told_apart(poll.site, access.site, other))}) ended on a signal "
        f"({sent}) that {who(signal, poll.site)} sends before its {access.role} ({made}), in every turn of its loop"
    )
    return Advice("", why, f"send the signal after the {access.role}, once that is complete")


def early_reset(wait: Site, reset: Site) -> Advice:
    waiter, resetter = who(wait, reset), who(reset, wait)
    why = f"nothing tells {resetter} that {waiter}'s wait has ended, and a wait that misses the signal never ends"
    own_flag = "give each waiter a flag of its own"
    across = f"put an acknowledgement from each waiter before {place(reset)}, or {own_flag}"
    return with_barrier(why, wait, reset, own_flag if wait.rank == reset.rank else across)


def no_signal(first: Access, second: Access, *, are_signals: bool) -> Advice:
    one, other = who(first.site, second.site), who(second.site, first.site)
    why = f"no flag or barrier leads from {one}'s {first.role} to {other}'s {second.role}, or back"
    if are_signals:
        why += "; these bytes are polled, so a signal can be lost"
        fix = (
            "finish clearing before anyone can signal again (with a barrier between the two), or never clear: count "
            "epochs, or subtract atomically; give each sender and each use its own word"
        )
    elif "read" not in (first.kind, second.kind):
        fix = "give each writer its own bytes, or let one wait for the other with a flag or a barrier"
    else:
        fix = "let the writer raise a flag after its write (and a pipe_barrier), and the reader wait for it"
        fix += "; or put a barrier between them" * (first.site.rank != second.site.rank)
    return with_barrier(why, first.site, second.site, fix)


def early_reuse(read: Site, write: Site) -> Advice:
    reader, writer = who(read, write), who(write, read)
    why = f"nothing tells {writer} that {reader} has finished reading what was there before"
    fix = f"let {reader} send an acknowledgement after its read and {writer} wait for it"
    return with_barrier(why, read, write, f"{fix}, or alternate between two buffers")


def same_bytes_other_flags(advice: Advice, launches: tuple[int, int]) -> Advice:
    why = f"launches {min(launches)} and {max(launches)} use different flags but the same bytes, and {advice.why}"
    fix = "if they should alternate between two buffers, check the offset; if not, let the reader acknowledge its read"
    return Advice("", why, fix)


def shared_by_kernels(advice: Advice, kernels: list[str]) -> Advice:
    names = " and ".join(f"`{kernel}`" for kernel in kernels)
    why = f"the kernels {names} each write and read these same window bytes; {advice.why}"
    return advice._replace(
        why=why, fix=f"give each kernel its own bytes of the window; if they must share, {advice.fix}"
    )


def _cited(access: Access) -> Site:
    site, line = access.cited(), "as it was fetched, along with the rest of this store's cache line"
    return replace(site, subject=f"{site.subject} {line}") if access.kind == "write-back" else site


def _message(first: Access, second: Access, shape: Shape) -> str:
    one, other, name = who(first.site, second.site), who(second.site, first.site), f"`{second.buffer}`"
    if "free" in (first.kind, second.kind):
        return f"{name} can be freed while {other if first.kind == 'free' else one} still uses it"
    if shape is Shape.FIRST_CLEARS:
        return f"{one}'s clear of `{first.buffer}` can erase {other}'s signal"
    if shape is Shape.SECOND_CLEARS:
        return f"{other}'s clear of {name} can erase {one}'s signal"
    if one == other:
        one = f"an earlier {one} instruction"
    if "write-back" in (first.kind, second.kind):
        cached, direct = (one, other) if first.kind == "write-back" else (other, one)
        return f"a scalar store by {cached} can undo what {direct} writes to the same cache line of {name}"
    if shape is Shape.MISSABLE:
        return f"{other} can take back the signal in {name} before {one} has seen it"
    if shape is Shape.UNDIRECTED:
        verbs = ["reads" if access.kind == "read" else "writes" for access in (first, second)]
        return f"{one} {verbs[0]} {name} and {other} {verbs[1]} it, in no fixed order"
    if second.kind == "read":
        return f"{other} can read {name} before {one}'s write has arrived"
    if first.kind == "read":
        return f"{other} can overwrite {name} while {one} is still reading it"
    return f"{other} can write {name} before {one}'s write has arrived, and be overwritten by it"
