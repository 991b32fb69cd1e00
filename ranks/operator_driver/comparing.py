"""Comparing an operator's results with the reference. Rows that only travel must be equal; sums may round otherwise.

int8 rows may differ by 1. Combine's sums may differ by the rounding of their type, and by one int8 step for each
quantisation.
"""

from collections.abc import Sequence

import numpy as np

from commsim import Rank

from ..moe import reference
from ..moe.judge import Judge
from ..moe.plan import Plan
from ..moe.shape import Array
from .exchange import NORM_EPSILON, Combined, Received

_INT8_STEP = 1 / 127
_EPSILONS = {"bf16": 2**-7, "fp16": 2**-10}


class Comparison:
    def __init__(self, rank: Rank, plans: Sequence[Plan], number: int, operator: str) -> None:
        """`plans` are the rank's own, and then its TP partner's. `operator` is the name of the one that is judged."""
        self._operator = operator
        self._rank, self._plans, self._number, self._me = rank, plans, number, rank.id // len(plans)

    def dispatched(self, received: Received) -> None:
        parts, counts = [], []
        for plan in self._plans:
            layer = plan.layers[self._number]
            info, by_source = layer.arrivals.at(self._me)
            parts.append(plan.tokens[layer.first_tokens[info[:, 0]] + info[:, 1]])
            counts.append(by_source)
        self._expect("expert_token_nums", received.expert_counts, np.sum(counts, axis=(0, 2)))
        if received.running_counts is not None:
            self._expect("ep_recv_count", received.running_counts, counts[0].cumsum())
        rows = np.concatenate(parts)
        if received.scales is None:
            self._expect("expand_x", received.rows, rows)
        else:
            rows, scales = reference.int8_rows(rows)
            self._expect("dynamic_scales", received.scales, scales, scales * 1e-5)
            self._expect("expand_x", received.rows, rows, 1)  # kernels narrow through fp16, and so round twice

    def combined(self, combined: Combined) -> None:
        """What an operator leaves in the rows of masked tokens is its own affair."""
        plan, layer, me = self._plans[0], self._plans[0].layers[self._number], self._me
        ids, _ = reference.masked(layer.expert_ids[me], layer.masks[me])
        x, weights, epsilon = plan.x(layer, me), layer.weights[me], _EPSILONS[plan.params.dtype_name]
        if not len(x):
            return
        total = Judge(self._rank, plan, self._number).sums(x, ids, weights)
        gains = (weights * plan.gains[ids.clip(0, plan.shape.experts - 1)]).sum(axis=1) + abs(plan.shared_gains).sum()
        sizes = abs(x.astype(np.float32)) * gains[:, None]  # of all terms together
        quantisations = bool(plan.params.quant_mode) + bool(plan.params.comm_quant_mode)
        tolerance = epsilon * (sizes + abs(total)) + 1e-6
        tolerance += quantisations * _INT8_STEP * sizes.max(axis=1, keepdims=True)
        tolerance[~(ids >= 0).any(axis=1)] = np.inf
        if combined.residual is not None:
            total += combined.residual.astype(np.float32)
            tolerance += epsilon * abs(total)
        self._expect("x", combined.x, total, tolerance)
        if combined.normed is not None and combined.gamma is not None:
            factors = combined.gamma.astype(np.float32) / np.sqrt((total**2).mean(axis=1, keepdims=True) + NORM_EPSILON)
            self._expect("y", combined.normed, total * factors, 2 * tolerance * factors)

    def _expect(self, name: str, actual: Array, expected: Array, tolerance: Array | float = 0) -> None:
        """`actual` may have more rows than are used."""
        where, actual = (
            f"after {self._operator} on rank {self._rank.id} in layer {self._number}",
            actual[: len(expected)],
        )
        if actual.shape != expected.shape:
            self._rank.mismatch(name, f"{where}, {name} has the shape {actual.shape}, not {expected.shape}")
            return
        with np.errstate(all="ignore"):
            is_right = (abs(actual.astype(np.float64) - expected.astype(np.float64)) <= tolerance) | np.isinf(tolerance)
        if not is_right.all():
            at = tuple(np.argwhere(~is_right)[0])
            self._rank.mismatch(name, f"{where}, {name}[{', '.join(map(str, at))}] is {actual[at]}, not {expected[at]}")
