"""The summary of a program that has none of its own: a line on what each rank returned."""

import pickle
import reprlib
from contextlib import suppress
from typing import Any

from ..report.terminal_figures import size_text

_MOST_RANKS = 8
_MOST_BYTES = 1 << 20
_MOST_ELEMENTS = 8
_WIDTH = 100


class _Brief(reprlib.Repr):
    """Data is shown in part. Other objects are only named, since their text may hold an address."""

    def repr_ndarray(self, array: Any, level: int) -> str:
        first = [str(element) for element in array.flat[:_MOST_ELEMENTS]] if not array.dtype.hasobject else []
        shown = " ".join([*first, *(["..."] if array.size > len(first) else [])])
        return f"{array.dtype}{list(array.shape)} ({shown})"

    def repr_instance(self, x: Any, level: int) -> str:
        is_scalar = x is None or isinstance(x, bool | float | complex | bytes) or getattr(x, "shape", None) == ()
        return str(x)[:_WIDTH] if is_scalar else f"<{type(x).__name__}>"


def summarize_outputs(outputs: list[bytes]) -> dict[str, Any]:
    lines = {f"rank {rank} returned": _line(output) for rank, output in enumerate(outputs[:_MOST_RANKS])}
    return {} if set(lines.values()) == {"None"} else lines


def _line(output: bytes) -> str:
    if len(output) <= _MOST_BYTES:
        with suppress(Exception):  # unpickling runs the job's code, and a summary is not worth failing for
            text = _Brief().repr(pickle.loads(output))
            return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."
    return f"<{size_text(len(output))} of data>"
