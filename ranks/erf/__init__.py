"""y = erf(x) on the vector cores, after the Erf operator of CANN's ops-math. Each rank works alone.

Up to 262,144 elements, each block loads, computes and stores one tile. Above that, each passes its share through two
input and two output buffers. Results are judged against `math.erf`, to an absolute error of 2.2e-5 in `fp32`, 2.7e-4 in
`fp16` and 2.0e-3 in `bf16`. That holds for commsim's correctly rounded `vexp`; the chip's may differ in the last bits.
The relative error is poor near zero.
"""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

import commsim

from .kernels import double_buffered, single_tile
from .tiling import REPEAT_BYTES, Tiling, UpstreamTiling, as_upstream_runs, round_up, safe_tiling, upstream_tiling

__all__ = ["Params", "UpstreamTiling", "main", "prepare", "summarize", "upstream_tiling"]

MOST_ELEMENTS = 1 << 24
_SHORT_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_TYPES = {each.name: each for each in map(np.dtype, (np.float32, np.float16, ml_dtypes.bfloat16))}
_TOLERANCES = {"float32": 2.2e-5, "float16": 2.7e-4, "bfloat16": 2.0e-3}
"""Absolute: the formula's own error, and half a unit in the last place of a result below 1."""
_EDGE_CASES = (0.0, -0.0, math.inf, -math.inf, math.nan, 1e-6, -1e-3, 6e4)


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    count: int = 300001
    """The elements on each rank, from 1 to 2^24."""
    dtype: str = "fp32"
    """Or `fp16` or `bf16`, which are widened first, and rounded to nearest even."""
    upstream: bool = False
    """Run the vendor's tiling and its choice of shares, which overrun the tensors at most sizes."""
    padded: bool = False
    """Allocate the tensors up to a multiple of 256 bytes, as the vendor's tiling takes for granted."""
    data_seed: int = 0
    """Selects the inputs: uniform in [-4, 4], with zeros, infinities and a NaN among them from 16 elements on."""

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_ELEMENTS:
            raise commsim.InputError(f"`count` is {self.count}; choose from 1 to {MOST_ELEMENTS} elements")
        if _SHORT_NAMES.get(self.dtype, self.dtype) not in _TYPES:
            raise commsim.InputError(f"`dtype` is `{self.dtype}`; choose from {', '.join(_SHORT_NAMES)}")
        if self.data_seed < 0:
            raise commsim.InputError(f"`data_seed` is {self.data_seed}; choose 0 or more")


@dataclass(frozen=True)
class Plan:
    params: Params
    dtype: np.dtype
    tiling: Tiling
    allocated: int
    """The elements of each tensor."""


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    dtype = _TYPES[_SHORT_NAMES.get(params.dtype, params.dtype)]
    problem = params.count, dtype.itemsize, setup.chip.vector_cores
    tiling = as_upstream_runs(upstream_tiling(*problem)) if params.upstream else safe_tiling(*problem)
    return Plan(params, dtype, tiling, round_up(params.count, REPEAT_BYTES // dtype.itemsize if params.padded else 1))


def main(rank: commsim.Rank, plan: Plan) -> float:
    """Returns the largest absolute error."""
    inputs, count = _inputs(plan, rank.id), plan.params.count
    x = rank.to_device(inputs)
    y = rank.empty(plan.allocated, plan.dtype)
    kernel = double_buffered if plan.tiling.is_double_buffered else single_tile
    rank.launch(kernel, x, y, plan.tiling, blocks=len(plan.tiling.shares))
    return _judge(rank, inputs[:count], rank.to_host(y, count))


def summarize(plan: Plan, outputs: list[float]) -> dict[str, Any]:
    return {
        "elements": plan.params.count,
        "dtype": plan.dtype.name,
        "kernel": "double-buffered" if plan.tiling.is_double_buffered else "single tile",
        "blocks": len(plan.tiling.shares),
        "largest_error": max(outputs),
        "tolerance": _TOLERANCES[plan.dtype.name],
    }


def _inputs(plan: Plan, rank_id: int) -> NDArray[Any]:
    """Mostly where erf is not yet 1, with the edge cases among them if there is room."""
    rng, count = np.random.default_rng([plan.params.data_seed, rank_id]), plan.params.count
    values = rng.uniform(-4, 4, plan.allocated)
    if count >= 2 * len(_EDGE_CASES):
        values[rng.choice(count, len(_EDGE_CASES), replace=False)] = _EDGE_CASES
    return values.astype(plan.dtype)


def _judge(rank: commsim.Rank, x: NDArray[Any], y: NDArray[Any]) -> float:
    found, tolerance = y.astype(np.float64), _TOLERANCES[y.dtype.name]
    expected = np.fromiter(map(math.erf, x.astype(np.float64)), np.float64, len(x))
    errors = np.abs(found - expected)
    is_close = (errors <= tolerance) & ((expected != 0) | (np.signbit(found) == np.signbit(expected)))
    wrong = np.flatnonzero(~np.where(np.isnan(expected), np.isnan(found), is_close))
    if wrong.size:
        at = wrong[0]
        rank.mismatch(
            "y",
            f"{wrong.size} of {len(x)} results are off by more than {tolerance}: "
            f"y[{at}] is {found[at]}, but erf({x[at]}) is {expected[at]}",
        )
    return float(np.nan_to_num(errors).max())
