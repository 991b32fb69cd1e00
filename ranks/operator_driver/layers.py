"""What each rank runs: for every layer dispatch, the experts and combine, on the same windows."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from commsim import Rank, cann

from ..moe.plan import Plan
from ..moe.shape import Array
from .barrier import run_barriers
from .comparing import Comparison
from .exchange import Exchange, Received, Tokens
from .normal import NormalExchange
from .setting import Setting

_BARRIERS = 3


def main(rank: Rank, setting: Setting) -> Any:
    """Returns each operator's coverage."""
    if setting.plans:
        _run_layers(rank, setting)
    else:
        run_barriers(rank, setting.operators[0], setting.params.layers or _BARRIERS)
    return msgspec.to_builtins([each.coverage() for each in setting.operators])


def _run_layers(rank: Rank, setting: Setting) -> None:
    plans, me = setting.plans_of(rank.id), rank.id // len(setting.plans)
    exchange = (NormalExchange if setting.params.family == "moe-normal" else Exchange)(rank, setting, plans[0])
    *_, dispatch, combine = setting.operators
    for number in range(len(plans[0].layers)):
        tokens = Tokens.of(plans[0], number, me)
        received = exchange.dispatch(tokens)
        if setting.params.only_builds:
            exchange.combine(tokens, np.zeros(received.rows.shape, plans[0].shape.dtype))
            return
        Comparison(rank, plans, number, dispatch.name).dispatched(received)
        combined = exchange.combine(tokens, _run_experts(plans, me, number, received))
        Comparison(rank, plans, number, combine.name).combined(combined)


def _run_experts(plans: Sequence[Plan], rank: int, number: int, received: Received) -> Array:
    """On the host. Each multiplies its rows by a gain of its own, so that a mixed-up row shows.

    Combine adds the rows of a TP group, so each of its ranks gives its share.
    """
    plan, counts = plans[0], sum(each.layers[number].arrivals.at(rank).counts.sum(axis=1) for each in plans)
    gains = plan.gains_on(rank).repeat(counts)[: len(received.rows)] / len(plans)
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
