"""The words of races and hangs that come from streams, in the language of the host's code."""

from msgspec.structs import replace

from .advice import Advice
from .call_sites import told_apart
from .findings import Site, place, stream_name
from .hang_text import Blocked
from .sources import is_cpp


def missing_synchronize(stream: int, submitted: Site, step: Site) -> Advice:
    given, before = _places(submitted, step)
    why = f"the host gave that work to {_name(stream)} at {given}, and has not waited for it at {before}"
    return Advice("", why, f"call {_synchronize(step)} for {_name(stream)} before {before}")


def barrier_without_wait(stream: int, submitted: Site, barrier: Site) -> Advice:
    given, before = _places(submitted, barrier)
    why = (
        f"rank {submitted.rank} gave that work to {_name(stream)} at {given}, and a barrier of the hosts ({before}) "
        "does not wait for streams"
    )
    return Advice("", why, f"call {_synchronize(barrier)} for {_name(stream)} before {before}")


def missing_event(first: int, submitted: Site, second: int, later: Site) -> Advice:
    after, before = _places(submitted, later)
    record, wait = ("aclrtRecordEvent", "aclrtStreamWaitEvent") if is_cpp(later.file) else ("record()", "wait(event)")
    why = f"no event makes {_name(second)} ({before}) wait for the work that {_name(first)} was given at {after}"
    fix = f"call {record} on {_name(first)} after {after}, and {wait} on {_name(second)} before {before}"
    return Advice("", why, fix)


def no_free_core(wait: Blocked, kernel: str, other: str, chip: str) -> Blocked:
    return wait._replace(
        cause=f"on rank {wait.site.rank}, waiting blocks of `{kernel}` hold the cores that `{other}` needs to start",
        why=f"all streams share the cores of {chip}, and a block that waits never gives its core up",
        fix="launch fewer blocks, so that both kernels fit at once, or order the two with an event on every rank",
    )


def held_back(wait: Blocked, kernel: str, launch: Site) -> Blocked:
    note = f"`{kernel}` has not started, because its stream must first finish or wait for earlier work"
    fix = f"if `{kernel}` is to end this wait, launch it on another stream, with no event between the two"
    return wait._replace(
        why="; ".join(filter(None, [wait.why, note])),
        fix=fix,
        evidence=(*wait.evidence, replace(launch, role="queued", subject=f"`{kernel}`")),
    )


def _places(first: Site, second: Site) -> tuple[str, str]:
    return place(told_apart(first, second)), place(told_apart(second, first))


def _name(stream: int) -> str:
    return stream_name(stream) if stream else f"the {stream_name(stream)}"


def _synchronize(site: Site) -> str:
    return "aclrtSynchronizeStream" if is_cpp(site.file) else "synchronize()"
