"""What each rank runs: for every layer dispatch, the experts and combine, on the same windows."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from commsim import Rank, cann

from ..moe.plan import Plan
from .barrier import run_barriers
from .comparing import Comparison
from .exchange import Exchange, Received, Tokens
from .normal import NormalExchange
from .setting import Setting


def main(rank: Rank, setting: Setting) -> Any:
    """Returns each operator's coverage."""
    plan = setting.plan
    if plan is None:
        run_barriers(rank, setting.operators[0], setting.params.layers or 1)
    else:
        exchange = (NormalExchange if setting.params.family == "moe-normal" else Exchange)(rank, setting, plan)
        for number in range(len(plan.layers)):
            tokens, comparison = Tokens.of(plan, number, rank.id), Comparison(rank, plan, number)
            received = exchange.dispatch(tokens)
            comparison.dispatched(received)
            comparison.combined(exchange.combine(tokens, _run_experts(plan, rank.id, number, received)))
    return msgspec.to_builtins([each.coverage() for each in setting.operators])


def _run_experts(plan: Plan, rank: int, number: int, received: Received) -> Any:
    """On the host. Each multiplies its rows by a gain of its own, so that a mixed-up row shows."""
    counts = plan.layers[number].arrivals.at(rank).counts.sum(axis=1)
    gains = plan.gains_on(rank).repeat(counts)[: len(received.rows)]
    if received.scales is not None:
        gains = gains * received.scales[: len(gains)]
    rows = np.zeros(received.rows.shape, plan.shape.dtype)
    with np.errstate(all="ignore"):  # a faulty dispatch may have left anything
        rows[: len(gains)] = received.rows[: len(gains)].astype(np.float32) * gains[:, None]
    return rows


def summarize(setting: Setting, outputs: Sequence[Any]) -> dict[str, Any]:
    by_operator = zip(*msgspec.convert(outputs, list[list[cann.Coverage]]), strict=True)
    merged = map(cann.Coverage.union, by_operator)
    return {"coverage": msgspec.to_builtins(dict(zip((each.name for each in setting.operators), merged, strict=True)))}
