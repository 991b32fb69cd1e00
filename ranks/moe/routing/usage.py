"""What a run took from a routing file and what it skipped, in figures and in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MOST_LISTED = 6


@dataclass(frozen=True)
class Usage:
    """What ran of a routing file. In JSON it is `summary.routing_file`, which is null for a generator."""

    used: str
    """The tokens and layers that ran, in words. Layers have the file's numbers."""
    skipped: str
    """Everything else, each with its reason and the option that would use it, or `nothing`."""
    tokens_used: int | None
    """This and the next are summed over the layers, and are None for a file of counts."""
    tokens_skipped: int | None
    layers_used: int
    layers_skipped: int
    unused_experts: int
    """Those that the whole file never chooses. The part that ran may leave more of them idle."""
    note: str | None
    """What the file leaves in doubt."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(noun: str, names: Iterable[object]) -> str:
    """As in `layer 3` or `layers 0-2, 5`."""
    texts = list(map(str, names))
    spans: list[list[str]] = []
    for text in texts:
        if spans and spans[-1][-1].isdecimal() and text == str(int(spans[-1][-1]) + 1):
            spans[-1].append(text)
        else:
            spans.append([text])
    shown = ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else span[0] for span in spans[:_MOST_LISTED])
    more = sum(map(len, spans[_MOST_LISTED:]))
    return f"{noun}{'s' * (len(texts) != 1)} {shown}" + (f" and {more:,} more" if more else "")


def layers_used(names: Sequence[str], replays: int) -> str:
    return listed("layer", names) + (f", repeated to make {replays} layers" if replays > len(names) else "")


def layers_left(names: Sequence[str], total: int) -> list[str]:
    """The reason for skipping the layers that follow the last one used, if there are any."""
    return [f"{listed('layer', names)} (`--set layers={total}` uses all)"] if names else []


def files_used(files: int, how: str) -> str:
    return f", from {files:,} files, {how}" if files > 1 else ""
