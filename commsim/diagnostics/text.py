"""What all text for people needs: tones, safe printing, and lists of numbers."""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Tone(Enum):
    BAD = auto()
    DOUBTFUL = auto()
    GOOD = auto()
    STRONG = auto()
    LABEL = auto()
    FAINT = auto()


Paint = Callable[[Tone, str], str]


def unpainted(tone: Tone, text: str) -> str:
    return text


def printable(text: str) -> str:
    """Names and messages come from the job, and must not be able to steer a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def ranges(numbers: Iterable[int], noun: str = "rank") -> str:
    """Such as `rank 2` or `ranks 0-3, 7`."""
    ordered = sorted(set(numbers))
    runs: list[list[int]] = []
    for number in ordered:
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return f"{noun}{'s' if len(ordered) > 1 else ''} {listed}"
