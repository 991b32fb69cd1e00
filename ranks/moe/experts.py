"""A stand-in for the experts. Each multiplies its rows by a gain of its own, so that a mixed-up row shows."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .moves import Scalars, load, pieces, share, store, sync
from .vectors import UNARY, count_mode, lanes, narrow_down, widen, widen_int8

_PIECE = 24576  # elements


@dataclass(frozen=True)
class Experts:
    count: int
    gains: Pointer
    row_counts: Pointer
    """How many of the packed rows each expert has."""


@count_mode()
def run_experts(experts: Experts, hidden: int, rows: Pointer, scales: Pointer | None, out: Pointer) -> None:
    """`out` may be `rows`. With `scales`, the rows are int8 and each has its own."""
    spans = _spans(experts, scales)
    piece = min(_PIECE, hidden * max((len(span) for span, _ in spans), default=0))
    narrow, wide = cce.alloc_ub(piece, out.dtype, name="narrow"), cce.alloc_ub(piece, np.float32, name="wide")
    loaded = narrow if scales is None else cce.alloc_ub(piece, np.int8, name="small")
    for span, factor in spans:
        for part in pieces(range(span.start * hidden, span.stop * hidden), _PIECE):
            load(loaded, rows + part.start, len(part) * rows.dtype.itemsize)
            sync(PIPE_MTE2, PIPE_V)
            lanes(len(part))
            if scales is None:
                widen(wide, narrow)
            else:
                widen_int8(wide, narrow, loaded)
            cce.pipe_barrier(PIPE_V)
            cce.vmuls(wide, wide, float(factor), *UNARY)
            cce.pipe_barrier(PIPE_V)
            narrow_down(narrow, wide)
            sync(PIPE_V, PIPE_MTE3)
            store(out + part.start, narrow, len(part) * out.dtype.itemsize)
            sync(PIPE_MTE3, PIPE_MTE2)  # all buffers are free again


def _spans(experts: Experts, scales: Pointer | None) -> list[tuple[range, np.float32]]:
    """This core's share of the rows, in runs that are multiplied by one factor."""
    scalars = Scalars()
    counts = scalars.read(experts.row_counts, experts.count)
    mine, first, spans = share(sum(counts)), 0, []
    for count, gain in zip(counts, scalars.read_floats(experts.gains, experts.count), strict=True):
        span = range(max(first, mine.start), min(first + count, mine.stop))
        first += count
        if scales is None:
            spans.append((span, gain))
        else:
            own = scalars.read_floats(scales + span.start, len(span))
            spans += [(range(row, row + 1), scale * gain) for row, scale in zip(span, own, strict=True)]
    return spans
