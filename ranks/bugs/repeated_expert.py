"""Padding tokens pick the same expert K times.

A padding token's scores are NaN, which is greater than nothing, so top-k returns expert 0 twice. The sort
writes one map entry for each expert, and combine takes the unwritten one for a row number. Zeroed memory would
hide it. The fix replaces such scores first.

Source: vllm-project/vllm, issue 39288 and pull request 39391.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import ROW, Params, deliver, expect, rows_of

EXPERTS, TOP_K = 4, 2


def top_k(scores: list[float]) -> list[int]:
    chosen: list[int] = []
    for _ in range(TOP_K):
        best, best_score = 0, -np.inf
        for expert, score in enumerate(scores):
            if score > best_score and expert not in chosen:
                best, best_score = expert, score
        chosen.append(best)
    return chosen


def sort_by_expert(gate: Pointer, row_of: Pointer, fixed: bool) -> None:
    scores = [gate[expert] for expert in range(EXPERTS)]
    if fixed:
        scores = [score if np.isfinite(score) else 0.0 for score in scores]
    ids = top_k(scores)
    for row, expert in enumerate(sorted(set(ids))):
        row_of[ids.index(expert)] = row


def combine(expert_rows: Pointer, row_of: Pointer, y: Pointer) -> None:
    rows = cce.alloc_ub(TOP_K * ROW, np.int32)
    for k in range(TOP_K):
        cce.copy_gm_to_ubuf(rows + k * ROW, expert_rows + row_of[k] * ROW, 0, 1, 8, 0, 0)
    deliver(y, rows, TOP_K)


def main(rank: Rank, params: Params) -> None:
    gate = rank.to_device(np.full(EXPERTS, np.nan, np.float32))
    expert_rows = rank.to_device(rows_of(0, TOP_K))
    row_of = rank.empty(TOP_K, np.int32)
    y = rank.empty((TOP_K, ROW), np.int32)
    rank.launch(sort_by_expert, gate, row_of, params.fixed)
    rank.launch(combine, expert_rows, row_of, y)
    expect(rank, "y", y, rows_of(0, TOP_K))
