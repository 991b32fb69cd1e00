"""The words of a poll that never ends."""

from typing import NamedTuple

from msgspec.structs import replace

from .accesses import Access, who
from .findings import Site, place
from .hang_text import Blocked, given_up, looping, polling
from .text import ranges


class Word(NamedTuple):
    """An access to a polled word, and what it loaded or left there, if the log says."""

    access: Access
    value: bytes | None


def unread_load(site: Site) -> Blocked:
    cause = "repeats a load, but its scalar unit never reads what arrives"
    return looping(site, cause, "", "test the loaded flag in the loop's condition")


def poll(site: Site, word: Word, last_store: Access | None = None) -> Blocked:
    wait = polling(site, word.access.subject, word.access.value_text(word.value))
    return wait._replace(evidence=(last_store.cited("sets"),) if last_store else ())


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


def unanswered(wait: Blocked, load: Access, writers: list[int], other: Word | None, iterations: int) -> Blocked:
    """`writers` has the rank of each change to the word. `other` is a word that the loop loads too."""
    why = f"nothing has changed `{load.elements}`"
    if writers:
        times = "once" if len(writers) == 1 else f"{len(writers)} times"
        why = f"`{load.elements}` was changed {times}, by {ranges(writers)}, last at {place(wait.evidence[0])}"
    if other is not None:
        saw = other.access.value_text(other.value)
        why += f"; the loop may instead be waiting for `{other.access.subject}`, where it last saw {saw}"
    fix = "wait only for signals that are sent on every path, also by a rank with no work"
    return wait._replace(why=why + given_up(iterations), fix=fix)


def cleared(wait: Blocked) -> Blocked:
    return wait._replace(
        why=f"{wait.why}, which cleared it; a signal that was meant for this wait may have been in it then",
        fix=f"{wait.fix}; take signals back by an atomic subtraction, not by storing 0",
    )


def overshot(wait: Blocked, missed: Word, *, on_another_core: bool) -> Blocked:
    value = missed.access.value_text(missed.value)
    return wait._replace(
        cause=f"rank {wait.site.rank} waits for {wait.wants}, which went past {value} while it was not looking",
        why=f"{wait.why}; {'on another core' if on_another_core else 'earlier,'} this wait ended on {value}",
        fix="wait for at least the expected count, and raise that count with every use or take signals back",
    )


def stray_signal(wait: Blocked, store: Access) -> Blocked:
    why = f"{wait.why}; rank {store.site.rank} has set `{store.elements}`, which no core has polled"
    return wait._replace(why=why, evidence=(store.cited("sets"),))
