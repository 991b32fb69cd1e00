"""The findings of a run itself: ranks that crash or die, injected faults, and wrong results."""

import signal
from collections.abc import Iterable

from msgspec.structs import replace

from .findings import Finding, Kind, Severity, Site
from .text import printable

_PAST_TENSE = {"delay": "delayed", "drop": "dropped", "double": "doubled"}


def raised(rank: int, error: BaseException, site: Site | None, traceback: str, in_thread: bool = False) -> Finding:
    if isinstance(error, SystemExit):
        message = _exited_early(rank, error.code or 0)
    else:
        text = str(error).strip().partition("\n")[0]
        message = f"rank {rank} raised {type(error).__name__}" + (f": {printable(text)}" if text else "")
    message = f"a thread of {message}" if in_thread else message
    return Finding(Kind.CRASH, message, (site,) if site else (), ranks=(rank,), traceback=traceback)


def died(rank: int, code: int) -> Finding:
    """`code` is the exit status of its process, or minus the signal that killed it."""
    if code >= 0:
        return Finding(Kind.CRASH, _exited_early(rank, code), ranks=(rank,))
    name = next((each.name for each in signal.Signals if each == -code), "a signal")
    why = "if nobody sent it, the machine may have run out of memory" if -code == signal.SIGKILL else ""
    return Finding(Kind.CRASH, f"rank {rank} was killed by {name} (exit status {code})", ranks=(rank,), why=why)


def _exited_early(rank: int, status: object) -> str:
    return f"rank {rank} exited with status {status} before `main` returned"


def did_not_exit(rank: int, seconds: int) -> Finding:
    return Finding(
        Kind.CRASH,
        f"rank {rank} did not exit within {seconds} s of its end, and was killed",
        severity=Severity.WARNING,
        ranks=(rank,),
        fix="let its threads and `atexit` handlers end, or wait for them in `main`",
    )


def lost_file(rank: int, file_and_reason: str) -> Finding:
    return Finding(Kind.CRASH, f"rank {rank} cannot write {printable(file_and_reason)}", ranks=(rank,))


def injected_exit(rank: int, launch: int | None) -> str:
    return f"rank {rank} exited at its launch {launch}"


def injected_slowness(rank: int, core: int | None) -> str:
    return f"rank {rank} was slow" if core is None else f"core {core} of rank {rank} was slow"


def injected_signal(kind: str, nth: int | None, flag: str | None, sender: int, to: int, is_atomic: bool) -> str:
    effect = f"signal {nth} to `{flag}`, from rank {sender} to rank {to}, was {_PAST_TENSE[kind]}"
    return f"{effect}, which a plain store does not show" if kind == "double" and not is_atomic else effect


def after_faults(finding: Finding, faults: Iterable[tuple[str, str]]) -> Finding:
    """The finding, with the spelling and the effect of each injected fault that came before it."""
    notes = [f"injected fault `{fault}`: {effect}" for fault, effect in faults]
    return replace(finding, why="\n".join(filter(None, [*notes, finding.why])))
