"""Combine's arithmetic: a token's output is the weighted sum of the rows that came back for it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .moves import Scalars, align, load, pieces, share, store, sync
from .operands import Batch, Results
from .quantize import Unpacker
from .routes import Token, active_tokens
from .vectors import BINARY, UNARY, Rounding, lanes, narrow_down, widen

_PIECE = 8192  # elements
_CROWDED_PIECE = 4096  # where unpacking or constant experts need buffers too

Fetch = Callable[[int, int, Pointer, int, int], object]
"""Given a token, k, a place in UB, an offset and a size: load those bytes of the returned row, on MTE2."""


def sum_tokens(
    scalars: Scalars, fetch: Fetch, batch: Batch, results: Results, rounding: Rounding, wait: Callable[[Token], None]
) -> range:
    """For each of this core's tokens, `wait` for its rows and sum them. Returns the core's share of the batch."""
    run, top_k = share(batch.tokens), batch.shape.top_k
    weights = scalars.read_floats(results.weights + run.start * top_k, len(run) * top_k)
    adder = _Adder(fetch, batch, results, rounding)
    for token in active_tokens(scalars, batch, run):
        wait(token)
        first = (token.number - run.start) * top_k
        adder.sum(token, weights[first : first + top_k])
    return run


class _Adder:
    """In fp32 from zero: for k ascending multiply, then add; then the shared experts' rows, unscaled."""

    def __init__(self, fetch: Fetch, batch: Batch, results: Results, rounding: Rounding) -> None:
        shape, is_crowded = batch.shape, results.is_packed or results.constants is not None
        self._fetch_bytes, self._shape, self._results, self._rounding = fetch, shape, results, rounding
        self._piece = piece = min(align(shape.hidden, 64), _CROWDED_PIECE if is_crowded else _PIECE)
        self._row = cce.alloc_ub(piece, shape.dtype, name="row")
        self._term = cce.alloc_ub(piece, np.float32, name="term")
        self._total = cce.alloc_ub(piece, np.float32, name="total")
        self._result = cce.alloc_ub(piece, shape.dtype, name="result")
        self._factor = cce.alloc_ub(piece if is_crowded else 0, np.float32, name="factor")
        self._offset = cce.alloc_ub(piece if results.constants else 0, np.float32, name="offset")
        self._unpacker = Unpacker(shape, piece) if results.is_packed else None

    def sum(self, token: Token, weights: Sequence[np.float32]) -> None:
        shape, results = self._shape, self._results
        for part in pieces(range(shape.hidden), self._piece):
            at = token.number * shape.hidden + part.start
            lanes(len(part))
            cce.vector_dup(self._total, 0, *UNARY)
            for k, expert in enumerate(token.expert_ids):
                if self._fetch_term(token.number, k, expert, part):
                    self._add(weights[k])
            for k in range(shape.top_k, shape.fan_out):
                self._fetch_returned(token.number, k, part)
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

    def _fetch_term(self, token: int, k: int, expert: int, part: range) -> bool:
        """Bring an expert's output into `term`. A dropped route and a zero expert have none."""
        shape, ori_x = self._shape, self._results.ori_x
        first_copy = shape.experts + shape.zero_experts
        if 0 <= expert < shape.experts:
            self._fetch_returned(token, k, part)
        elif expert >= first_copy and ori_x is not None:
            self._fetch(self._term, ori_x + token * shape.hidden + part.start, part)
            if (constant := expert - first_copy - shape.copy_experts) >= 0:
                self._blend(constant * shape.hidden + part.start, part)
        else:
            return False
        return True

    def _fetch_returned(self, token: int, k: int, part: range) -> None:
        read, size = partial(self._fetch_bytes, token, k), self._shape.dtype.itemsize
        if self._unpacker is None:
            self._bring(self._term, lambda: read(self._row, part.start * size, len(part) * size))
        else:
            self._unpacker.fetch(self._term, self._factor, read, part)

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
        self._bring(wide, lambda: load(self._row, source, len(part) * source.dtype.itemsize))

    def _bring(self, wide: Pointer, load_row: Callable[[], object]) -> None:
        sync(PIPE_V, PIPE_MTE2)  # the vector unit has finished with `row`, and with `wide`
        load_row()
        sync(PIPE_MTE2, PIPE_V)
        widen(wide, self._row)
