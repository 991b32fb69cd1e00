"""The words of a poll that never ends."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from .accesses import Access, who
from .findings import Site, place
from .hang_text import Blocked, given_up, looping, polling
from .text import ranges, times


class Word(NamedTuple):
    """An access to a polled word, and what it loaded or left there, if the log says."""

    access: Access
    value: bytes | None


class Clue(Enum):
    """What points to the ranks that owe a signal."""

    ONLY_SENDER = auto()
    """No other rank has written the word, or no other rank could."""
    PATTERN = auto()
    BEHIND = auto()
    GUESS = auto()


class Wish(NamedTuple):
    """The value with which a loop ended when it was tried, and in how many words at once."""

    value: bytes | None = None
    words: int = 1


def unread_load(site: Site) -> Blocked:
    cause = "repeats a load, but its scalar unit never reads what arrives"
    return looping(site, cause, "", "test the loaded flag in the loop's condition")


def poll(site: Site, word: Word, wish: Wish, signals: list[int], last_store: Access | None) -> Blocked:
    """`signals` has the rank of each signal that the word holds."""
    load = word.access
    awaited = "" if wish.value is None else load.value_text(wish.value)
    if wish.value is not None and wish.words > 1:
        awaited += f" in {wish.words} such words"
    return polling(site, load.subject, load.value_text(word.value), awaited)._replace(
        evidence=(last_store.cited("sets"),) if last_store else (),
        seen=load.number(word.value),
        awaited=load.number(wish.value),
        arrived_from=tuple(sorted(set(signals))),
    )


def stale_copy(wait: Blocked, held: Word) -> Blocked:
    value = held.access.value_text(held.value)
    return wait._replace(
        cause=f"rank {wait.site.rank} polls a stale copy of {wait.wants} in its data cache",
        why=f"GM holds {value}, but a scalar load is answered by the cache until `dcci` drops the line",
        fix="add cce.dcci(pointer, cce.SINGLE_CACHE_LINE) to the loop, before the load",
    )


def unflushed(wait: Blocked, store: Site) -> Blocked:
    return wait._replace(
        cause=f"rank {wait.site.rank} waits for {wait.wants}, whose signal is still in the data cache of {store.actor}",
        why="a scalar store reaches GM only at `dcci`, or when its kernel ends",
        fix="add cce.dcci(pointer, cce.SINGLE_CACHE_LINE) after the store",
        evidence=(replace(store, role="sets"),),
    )


def erased(wait: Blocked, load: Access, signal: Word, eraser: Word, *, are_ordered: bool) -> Blocked:
    sets, erases = signal.access.cited("sets"), eraser.access.cited("erases")
    sender, other = (f"rank {s.rank}" if s.actor == load.site.actor else who(s, load.site) for s in (sets, erases))
    is_zero = eraser.value is not None and not any(eraser.value)
    deed = "cleared it" if is_zero else f"overwrote it with {load.value_text(eraser.value)}"
    return wait._replace(
        cause=f"rank {wait.site.rank} waits for a flag that was {'erased' if is_zero else 'replaced'}",
        why=f"{sender} set it to {load.value_text(signal.value)} ({place(sets)}), then {other} {deed} "
        f"({place(erases)}); {'no poll ran in between' if are_ordered else 'nothing orders the two'}",
        fix="clear a flag only after it has been seen and before it can be sent again, or count epochs and wait for "
        "at least the expected one",
        evidence=(sets, erases),
    )


def unanswered(wait: Blocked, load: Access, signals: list[int], iterations: int) -> Blocked:
    """`signals` has the rank of each signal that the word holds."""
    why, counts = f"nothing has changed `{load.elements}`", Counter(signals)
    if signals:
        by_count = {n: [rank for rank in counts if counts[rank] == n] for n in sorted(set(counts.values()))}
        senders = " and ".join(f"{ranges(of)} ({times(n)}{' each' * (len(of) > 1)})" for n, of in by_count.items())
        why = f"`{load.elements}` has had signals from {senders}, the last at {place(wait.evidence[0])}"
    elif wait.evidence:
        last = wait.evidence[0]
        why = f"no signal has arrived in `{load.elements}` since rank {last.rank} cleared it at {place(last)}"
    fix = "wait only for signals that are sent on every path, also by a rank with no work"
    return wait._replace(why=why + given_up(iterations), fix=fix)


def other_word(wait: Blocked, other: Word, wish: Wish) -> Blocked:
    """The loop loads that word too."""
    name, saw = f"`{other.access.subject}`", other.access.value_text(other.value)
    if wish.value is None:
        return wait._replace(why=f"{wait.why}; the loop may instead be waiting for {name}, where it last saw {saw}")
    ends = f"the loop also ends if {name} goes from {saw} to {other.access.value_text(wish.value)}"
    return wait._replace(why=f"{wait.why}; {ends}")


def owed(wait: Blocked, senders: set[int], clue: Clue) -> Blocked:
    ranks, is_one = ranges(senders), len(senders) == 1
    reason = {
        Clue.PATTERN: f"by the pattern on the other ranks, a signal from {ranks} is missing",
        Clue.BEHIND: f"only {ranks} {'has' if is_one else 'have'} not come this far",
        Clue.GUESS: f"the log does not show who owes the signal (a guess: {'' if is_one else 'one of '}{ranks})",
    }.get(clue)
    return wait._replace(why=f"{wait.why}; {reason}") if reason else wait


def dropped(wait: Blocked, signal: Access) -> Blocked:
    cause = f"rank {wait.site.rank} waits for {wait.wants}, but a signal of rank {signal.site.rank} to it was dropped"
    return wait._replace(cause=cause, evidence=(signal.cited("sets"),))


def rejected(wait: Blocked, load: Word, before: bytes, store: Access) -> Blocked:
    old, new = load.access.value_text(before), load.access.value_text(load.value)
    change = f"rank {store.site.rank} changed `{load.access.elements}` from {old} to {new} ({place(store.site)})"
    fix = "compare the bits, since 0.0 and -0.0 are equal as floats"
    return wait.because("but every store to it has arrived, and the loop rejects what it sees", change, fix)


def cleared(wait: Blocked) -> Blocked:
    return wait._replace(
        why=f"{wait.why}; a signal that was meant for this wait may have been in it before that clear",
        fix=f"{wait.fix}; take signals back by an atomic subtraction, not by storing 0",
    )


def overshot(wait: Blocked, missed: Word, ended: str = "") -> Blocked:
    """`ended` is `here` or `elsewhere`, if the value is known only from a wait that it has ended."""
    value = missed.access.value_text(missed.value)
    known = f"; {'on another core' if ended == 'elsewhere' else 'earlier,'} this wait ended on {value}" if ended else ""
    return wait._replace(
        cause=f"rank {wait.site.rank} waits for {wait.wants}, which went past {value} while it was not looking",
        why=wait.why + known,
        fix="wait for at least the expected count, and raise that count with every use or take signals back",
    )


def stray_signal(wait: Blocked, store: Access) -> Blocked:
    why = f"{wait.why}; rank {store.site.rank} has set `{store.elements}`, which no core has polled"
    return wait._replace(why=why, evidence=(store.cited("sets"),))
