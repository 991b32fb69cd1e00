"""A program's summary, which may be any JSON data, as a table of one short line a figure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..diagnostics.text import Paint, Tone, printable

_WIDTH = 90
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def size_text(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.4g} {_UNITS[power]}"


def figure_lines(summary: Mapping[str, Any], paint: Paint) -> list[str]:
    rows = list(_rows(summary, ""))
    width = max((len(label) for label, _ in rows), default=0)
    return [f"  {paint(Tone.LABEL, printable(label.ljust(width)))}  {printable(text)}" for label, text in rows]


def _rows(figures: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in figures.items():
        label = prefix + (key if key.isupper() else key.replace("_", " "))
        if isinstance(value, Mapping):
            yield from _rows(value, f"{label} ")
        elif value is not None:
            yield label, _text(value, is_size="bytes" in label.split())


def _text(value: object, is_size: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return size_text(value) if is_size else f"{value:.4g}" if isinstance(value, float) else str(value)
    if isinstance(value, Mapping):
        return "(" + ", ".join(f"{label} {text}" for label, text in _rows(value, "")) + ")"
    if isinstance(value, list | tuple):
        return _list_text(value, is_size)
    return str(value)


def _list_text(values: Sequence[object], is_size: bool) -> str:
    """In full if it fits on a line. `--json` always has all of it."""
    leaves = list(_leaves(values))
    if len(leaves) <= _WIDTH:
        items = [f"[{_text(each, is_size)}]" if isinstance(each, list) else _text(each, is_size) for each in values]
        if len(whole := ", ".join(items)) <= _WIDTH:
            return whole or "none"
    numbers = [leaf for leaf in leaves if isinstance(leaf, int | float)]
    if not numbers or len(numbers) < len(leaves):
        return _text(values[0], is_size) + (f", and {len(values) - 1} more" if values[1:] else "")
    least, mean, most = (_text(each, is_size) for each in (min(numbers), sum(numbers) / len(numbers), max(numbers)))
    return f"{len(numbers):,} values from {least} to {most}, mean {mean}"


def _leaves(values: Sequence[object]) -> Iterator[object]:
    for value in values:
        yield from _leaves(value) if isinstance(value, list | tuple) else [value]
