"""Comparing one rank's results with the reference, bit for bit."""

import numpy as np

from commsim import Pointer, Rank

from . import reference
from .operands import Inbox
from .plan import Layer, Plan
from .shape import Array

_CHUNK_BYTES = 1 << 19  # compared at a time, so that the rows stay in the CPU's cache
_UNWRITTEN = 0xFFFF  # as `rank.empty` leaves 16 bits


class Judge:
    def __init__(self, rank: Rank, plan: Plan, number: int) -> None:
        self._rank, self._plan, self._number = rank, plan, number
        self._layer: Layer = plan.layers[number]

    def dispatched(self, inbox: Inbox) -> None:
        plan, layer = self._plan, self._layer
        info, counts = layer.arrivals.at(self._rank.id)
        self._expect("recv_counts", inbox.recv_counts, np.array([len(info)]))
        self._expect("expert_token_nums", inbox.expert_counts, counts.sum(axis=1))
        if inbox.running_counts is not None:
            self._expect("ep_recv_counts", inbox.running_counts, counts.cumsum())
        self._expect("combine_info", inbox.info, info)
        sources = layer.first_tokens[info[:, 0]] + info[:, 1]
        step = max(1, _CHUNK_BYTES // plan.shape.row_bytes)
        for first in range(0, len(sources), step):
            rows = plan.tokens[sources[first : first + step]]
            if plan.params.quant_mode and inbox.scales is not None:
                rows, scales = reference.int8_rows(rows)
                self._expect("dynamic_scales", inbox.scales, scales, first)
            self._expect("expand_x", inbox.expand_x, rows, first)

    def combined(self, out: Pointer) -> None:
        plan, layer, me = self._plan, self._layer, self._rank.id
        ids, is_active = reference.masked(layer.expert_ids[me], layer.masks[me])
        x = plan.x(layer, me)
        step = max(1, _CHUNK_BYTES // (plan.shape.row_bytes * plan.shape.fan_out * 2))
        for first in range(0, len(x), step):
            some = slice(first, first + step)
            total = self.sums(x[some], ids[some], layer.weights[me][some])
            rows = reference.narrowed(total, plan.shape.dtype, ties_away=plan.params.protocol == "fused")
            rows.view(np.uint16)[~is_active[some]] = _UNWRITTEN
            self._expect("out", out, rows, first)

    def sums(self, x: Array, ids: Array, weights: Array) -> Array:
        """What combine must give for these tokens, before it is rounded."""
        plan, shape = self._plan, self._plan.shape
        is_routed = (ids >= 0) & (ids < shape.experts)
        terms = self._returned(x, plan.gains[np.where(is_routed, ids, 0)]).astype(np.float32)
        for token, k in zip(*np.nonzero(~is_routed), strict=True):
            terms[token, k] = self._special(x[token].astype(np.float32), ids[token, k])
        total = reference.weighted_sum(terms, weights)
        for gain in plan.shared_gains[: shape.shared_experts]:
            total += self._returned(x, np.full((len(x), 1), gain))[:, 0].astype(np.float32)
        if plan.local_gain is not None:
            total += (x.astype(np.float32) * plan.local_gain).astype(shape.dtype).astype(np.float32)
        return total

    def _returned(self, x: Array, gains: Array) -> Array:
        """[tokens, k, hidden]: each token after the trip to an expert with each of its `gains`."""
        params, sent = self._plan.params, x
        if params.quant_mode:
            sent, scales = reference.int8_rows(x)
            gains = scales[:, None] * gains
        rows: Array = (sent.astype(np.float32)[:, None] * gains[..., None]).astype(x.dtype)
        if params.comm_quant_mode:
            return reference.through_int8(rows.reshape(-1, x.shape[1])).reshape(rows.shape)
        return rows

    def _special(self, x: Array, expert: int) -> Array:
        shape = self._plan.shape
        constant = expert - shape.ids + shape.const_experts
        if constant >= 0:
            alpha_1, alpha_2, v = self._plan.constants[:, constant].astype(np.float32)
            blended: Array = alpha_1 * x + alpha_2 * v
            return blended
        return x if constant >= -shape.copy_experts else np.zeros_like(x)

    def _expect(self, name: str, tensor: Pointer, expected: Array, first_row: int = 0) -> None:
        """Only the rows in question are read back."""
        expected = np.ascontiguousarray(expected, tensor.dtype)
        offset = first_row * (expected.size // max(len(expected), 1))
        actual = self._rank.to_host(tensor + offset, expected.size).reshape(expected.shape)
        bits = f"u{expected.itemsize}"
        is_wrong = actual.view(bits) != expected.view(bits)
        if is_wrong.any():
            row, *rest = at = tuple(np.argwhere(is_wrong)[0])
            index = ", ".join(map(str, [first_row + row, *rest]))
            where = f"on rank {self._rank.id} in layer {self._number}"
            self._rank.mismatch(name, f"{where}, {name}[{index}] is {actual[at]}, not {expected[at]}")
