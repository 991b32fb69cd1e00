"""Combine's arithmetic: a token's output is the weighted sum of the rows that came back for it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .moves import BLOCK, Scalars, align, load, pieces, share, store, sync
from .operands import Batch, Results
from .quantize import Unpacker
from .returns import RETURN_TILE_BYTES
from .routes import Token, active_tokens, rows_due
from .vectors import BINARY, UNARY, Rounding, lanes, narrow_down, widen

_PIECE = 8192  # elements
_CROWDED_PIECE = 4096  # where unpacking or constant experts need buffers too

Fetch = Callable[[int, range, Pointer, int, int], object]
"""Given a token, some k, a place in UB, an offset and a size: load those bytes of each returned row, on MTE2.

In UB each row starts a new block.
"""


def sum_tokens(
    scalars: Scalars,
    tile: Pointer,
    fetch: Fetch,
    batch: Batch,
    results: Results,
    rounding: Rounding,
    wait: Callable[[Token], None],
) -> range:
    """For each of this core's tokens, `wait` for its rows and sum them. Returns the core's share of the batch."""
    run, top_k = share(batch.tokens), batch.shape.top_k
    weights = scalars.read_floats(results.weights + run.start * top_k, len(run) * top_k)
    adder = _Adder(tile, fetch, batch, results, rounding)
    for token in active_tokens(scalars, batch, run):
        wait(token)
        first = (token.number - run.start) * top_k
        adder.sum(token, weights[first : first + top_k])
    return run


class _Adder:
    """In fp32 from zero: for k ascending multiply, then add; then the shared experts' rows, unscaled."""

    def __init__(self, tile: Pointer, fetch: Fetch, batch: Batch, results: Results, rounding: Rounding) -> None:
        shape, is_crowded = batch.shape, results.is_packed or results.constants is not None
        self._fetch_bytes, self._results, self._rounding = fetch, results, rounding
        self._batch, self._shape, self._tile = batch, shape, tile.view(shape.dtype)
        self._held = range(0)  # the k whose rows are in the tile
        self._piece = piece = min(align(shape.hidden, 64), _CROWDED_PIECE if is_crowded else _PIECE)
        self._term = cce.alloc_ub(piece, np.float32, name="term")
        self._total = cce.alloc_ub(piece, np.float32, name="total")
        self._result = cce.alloc_ub(piece, shape.dtype, name="result")
        self._factor = cce.alloc_ub(piece if is_crowded else 0, np.float32, name="factor")
        self._offset = cce.alloc_ub(piece if results.constants else 0, np.float32, name="offset")
        self._unpacker = Unpacker(shape, piece) if results.is_packed else None

    def sum(self, token: Token, weights: Sequence[np.float32]) -> None:
        shape, results = self._shape, self._results
        for part in pieces(range(shape.hidden), self._piece):
            at, self._held = token.number * shape.hidden + part.start, range(0)
            lanes(len(part))
            cce.vector_dup(self._total, 0, *UNARY)
            for k, expert in enumerate(token.expert_ids):
                if self._fetch_term(token, k, expert, part):
                    self._add(weights[k])
            for k in range(shape.top_k, shape.fan_out):
                self._fetch_returned(token, k, part)
                self._add()
            if results.shared_x is not None:
                self._fetch(self._term, results.shared_x + at, part)
                self._add()
            cce.pipe_barrier(PIPE_V)
            narrow_down(self._result, self._total, self._rounding)
            sync(PIPE_V, PIPE_MTE3)
            store(results.out + at, self._result, len(part) * shape.dtype.itemsize)
            sync(PIPE_MTE3, PIPE_V)  # `result` and `total` are free again

    def _add(self, weight: np.float32 | None = None) -> None:
        if weight is not None:
            cce.pipe_barrier(PIPE_V)
            cce.vmuls(self._term, self._term, float(weight), *UNARY)
        cce.pipe_barrier(PIPE_V)
        cce.vadd(self._total, self._total, self._term, *BINARY)

    def _fetch_term(self, token: Token, k: int, expert: int, part: range) -> bool:
        """Bring an expert's output into `term`. A dropped route and a zero expert have none."""
        shape, ori_x = self._shape, self._results.ori_x
        first_copy = shape.experts + shape.zero_experts
        if 0 <= expert < shape.experts:
            self._fetch_returned(token, k, part)
        elif expert >= first_copy and ori_x is not None:
            self._fetch(self._term, ori_x + token.number * shape.hidden + part.start, part)
            if (constant := expert - first_copy - shape.copy_experts) >= 0:
                self._blend(constant * shape.hidden + part.start, part)
        else:
            return False
        return True

    def _fetch_returned(self, token: Token, k: int, part: range) -> None:
        """One copy also brings the rows that follow, as far as they are due and fit in the tile."""
        if self._unpacker is not None:
            read = partial(self._fetch_bytes, token.number, range(k, k + 1))
            self._unpacker.fetch(self._term, self._factor, read, part)
            return
        size = self._shape.dtype.itemsize
        step = align(len(part) * size, BLOCK)
        if k not in self._held:
            ahead = rows_due(self._batch, token)[k : k + RETURN_TILE_BYTES // step]
            self._held = ks = range(k, k + sum(takewhile(bool, ahead)))
            self._bring(lambda: self._fetch_bytes(token.number, ks, self._tile, part.start * size, len(part) * size))
        cce.pipe_barrier(PIPE_V)  # the last term has been added
        widen(self._term, self._tile + (k - self._held.start) * step // size)

    def _blend(self, at: int, part: range) -> None:
        """Turn the token in `term` into `alpha_1 * x + alpha_2 * v`."""
        constants, term, factor, offset = self._results.constants, self._term, self._factor, self._offset
        assert constants is not None
        self._fetch(offset, constants.v + at, part)
        for product, alpha in ((term, constants.alpha_1), (offset, constants.alpha_2)):
            self._fetch(factor, alpha + at, part)
            cce.pipe_barrier(PIPE_V)
            cce.vmul(product, product, factor, *BINARY)
        cce.pipe_barrier(PIPE_V)
        cce.vadd(term, term, offset, *BINARY)

    def _fetch(self, wide: Pointer, source: Pointer, part: range) -> None:
        self._bring(lambda: load(self._tile, source, len(part) * source.dtype.itemsize))
        widen(wide, self._tile)

    def _bring(self, load_tile: Callable[[], object]) -> None:
        sync(PIPE_V, PIPE_MTE2)  # the vector unit has finished with the tile, and with all else
        load_tile()
        sync(PIPE_MTE2, PIPE_V)
