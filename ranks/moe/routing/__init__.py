"""Where a MoE workload's routing comes from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import commsim

__all__ = ["route"]


def route(
    source: str,
    *,
    ranks: int,
    tokens: int | Sequence[int] | None,
    experts: int,
    top_k: int,
    layers: int | None,
    seed: int,
    folder: Path,
    special_ids: int = 0,
) -> list[list[NDArray[np.int32]]]:
    """Expert ids by layer, then by rank, each `[tokens, top_k]`. -1 is a dropped route.

    `source` names a generator, or a file relative to `folder`. Ids below `experts + special_ids` are legal.
    """
    if source != "uniform":
        raise commsim.InputError(f"unknown routing `{source}`; choose from uniform")
    if tokens is None:
        raise commsim.InputError("generated routing needs `tokens`: a number, or one for each rank")
    counts = [tokens] * ranks if isinstance(tokens, int) else tokens
    random = np.random.default_rng(seed)
    return [
        [random.random((count, experts)).argsort()[:, :top_k].astype(np.int32) for count in counts]
        for _ in range(layers or 1)
    ]
