"""The figures of a run: where the rows went, how evenly, and how large a window that takes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from .params import PROTOCOLS
from .plan import Plan
from .program import Tally
from .protocol import buffsize
from .quantize import packed_bytes
from .shape import Array, Shape


def summarize(plan: Plan, tallies: Sequence[Tally]) -> dict[str, Any]:
    """Rows and bytes are summed over the layers, and come from what the kernels delivered.

    - `routing`, `routing_file`: whether the routing was recorded or generated, and what was used of a file.
    - `received_rows`, by rank, and `expert_load`, by routed expert; also `hottest_expert`, and the number of
      `idle_experts`.
    - `rank_imbalance`, `expert_imbalance`: the largest load over the mean.
    - `bytes_between_ranks`: of the rows that leave their rank, in both directions, without labels and flags.
      `bytes_sent` gives them by sender, and `bytes_on_busiest_link` for the busiest pair.
    - `window_bytes`, `HCCL_BUFFSIZE`: the data window that this protocol needs for this workload, in bytes and in MiB.
      A smaller one is refused before any rank starts.
    - `outside_A3_limits`: under `v2`, the parameters outside the production operator's documented range. They still
      run.
    """
    params, shape = plan.params, plan.shape
    traffic = np.stack([tally.by_source for tally in tallies])  # [receiver, source]
    received = traffic.sum(axis=1)
    load = np.concatenate([tally.by_expert for tally in tallies[shape.shared_ranks :]])
    np.fill_diagonal(traffic, 0)
    outward = shape.hidden if params.quant_mode else shape.row_bytes
    back = packed_bytes(shape) if params.comm_quant_mode else shape.row_bytes
    sent = traffic.T * outward + traffic * back  # [sender, receiver]
    window_bytes = PROTOCOLS[params.protocol].window_bytes(shape)
    return {
        "workload": (
            f"{params.protocol}, {params.dtype_name}, hidden {shape.hidden}, top-{shape.top_k} of {shape.experts} "
            f"experts, {len(plan.layers)} layer{'s' * (len(plan.layers) != 1)}"
        ),
        "routing": plan.routing,
        "routing_file": plan.routing_usage and asdict(plan.routing_usage),
        "received_rows": received.tolist(),
        "rank_imbalance": _imbalance(received),
        "expert_load": load.tolist(),
        "expert_imbalance": _imbalance(load),
        "hottest_expert": int(load.argmax()) if load.any() else None,
        "idle_experts": int(np.count_nonzero(load == 0)),
        "bytes_between_ranks": int(sent.sum()),
        "bytes_sent": sent.sum(axis=1).tolist(),
        "bytes_on_busiest_link": int(sent.max()),
        "window_bytes": window_bytes,
        "HCCL_BUFFSIZE": buffsize(window_bytes),
        "outside_A3_limits": (_outside_limits(shape) or None) if params.protocol == "v2" else None,
    }


def _imbalance(rows: Array) -> float | None:
    """The largest load over the mean; 1 is even."""
    return round(float(rows.max() / rows.mean()), 3) if rows.any() else None


def _outside_limits(shape: Shape) -> list[str]:
    """What the production operator documents as unsupported on Atlas A3, although it runs here."""
    limits = {
        "ranks": (shape.ranks, 2, 768),
        "experts": (shape.experts, 1, 1024),
        "hidden": (shape.hidden, 1024, 8192),
        "tokens": (shape.batch, 1, 512),
        "top_k": (shape.top_k, 1, 16),
        "shared_experts": (shape.shared_experts, 0, 4),
    }
    return [f"{key} ({low} to {high})" for key, (value, low, high) in limits.items() if not low <= value <= high]
