"""The answer of `commsim needless`, for the terminal."""

from collections.abc import Iterator

from ..diagnostics.findings import place
from ..diagnostics.needless import Needless, Savings
from ..diagnostics.text import Paint, Tone, printable, times
from .terminal_figures import counted

_WHY_NOT = "the job's launches could not be repeated without its host code"


def needless_text(savings: Savings, paint: Paint) -> str:
    if savings.shortfall:
        return f"{paint(Tone.DOUBTFUL, 'no advice')}: {_WHY_NOT}"
    ran = f"{counted(len(savings.examined), 'synchronising line')} that ran"
    if not savings.advice:
        return f"{paint(Tone.GOOD, 'nothing is needless')}: of {ran}, none can go or be narrowed"
    removed = sum(len(each.lines) for each in savings.advice if not each.narrow_to)
    narrowed = sum(bool(each.narrow_to) for each in savings.advice)
    parts = [f"{removed} can go"] * bool(removed) + [f"{narrowed} can wait for one pipe"] * bool(narrowed)
    return "\n".join(
        [
            *(line for each in savings.advice for line in _lines(each, paint)),
            "",
            f"{paint(Tone.STRONG, 'needless')}: of {ran}, {' and '.join(parts)}",
            "tried: with all these edits together, no finding appears and the host gets the same data",
            "This holds only for the inputs that ran. Other sizes, routes or options may need these lines.",
        ]
    )


def _lines(needless: Needless, paint: Paint) -> Iterator[str]:
    verb, rest = ("narrow", f" to {needless.narrow_to}") if needless.narrow_to else ("remove", "")
    yield f"{paint(Tone.LABEL, verb)} the {needless.kind}{rest}   {paint(Tone.FAINT, f'(ran {times(needless.count)})')}"
    for frame in needless.lines:
        yield printable(f"  {place(frame)}   {frame.source}")
