"""The summary of a program that has none of its own: a line on what each rank returned."""

import reprlib
from typing import Any

_MOST_RANKS = 8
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


def glimpse(outputs: list[Any]) -> dict[str, Any]:
    if all(output is None for output in outputs):
        return {}
    texts = [_Brief().repr(output) for output in outputs[:_MOST_RANKS]]
    lines = [text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..." for text in texts]
    return {f"rank {rank} returned": line for rank, line in enumerate(lines)}
