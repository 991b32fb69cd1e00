"""sparse_tensor_dense_mat_mul of hicann/ops-nn on the 950's SIMT unit. Each rank multiplies matrices of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from commsim import Rank

from .kernel import Operands, kernel
from .params import Params, Plan, prepare

__all__ = ["Params", "main", "prepare", "summarize"]

Array = NDArray[Any]


def main(rank: Rank, plan: Plan) -> Array:
    """Returns y."""
    params = plan.params
    indices, values, dense = _inputs(plan, rank.id)
    y = rank.empty((params.m, params.p), plan.dtype)
    sums = rank.empty((params.m, params.p), np.float32, name="sums") if plan.dtype == np.float16 else y
    given = {"indices": indices, "values": values, "dense": dense}
    operands = Operands(y=y, sums=sums, **{name: rank.to_device(each, name=name) for name, each in given.items()})
    rank.launch(kernel, operands, plan, blocks=plan.blocks)
    found = rank.to_host(y)
    expected, slack = _reference(plan, indices, values, dense)
    if len(wrong := np.argwhere(~(np.abs(found - expected) <= slack))):
        at = tuple(wrong[0].tolist())
        rank.mismatch(
            "y", f"{len(wrong)} of {found.size} sums are wrong: y{list(at)} is {found[at]}, not {expected[at]}"
        )
    return found


def summarize(plan: Plan, outputs: list[Array]) -> dict[str, Any]:
    return {"nnz": plan.nnz, "atomic_adds": plan.nnz * plan.params.p, "blocks": plan.blocks}


def _inputs(plan: Plan, rank: int) -> tuple[Array, Array, Array]:
    params, random = plan.params, np.random.default_rng([plan.params.data_seed, rank])
    drawn = params.indices if params.indices is not None else (random.random((plan.nnz, 2)) * plan.sparse_shape)
    shape = (params.p, params.n) if params.adjoint_b else (params.n, params.p)
    values, dense = (
        random.integers(-99, 100, size) if plan.dtype == np.int32 else random.standard_normal(size)
        for size in ((plan.nnz,), shape)
    )
    indices = np.asarray(drawn).astype(params.index_dtype).reshape(-1, 2)
    return indices, values.astype(plan.dtype), dense.astype(plan.dtype)


def _reference(plan: Plan, indices: Array, values: Array, dense: Array) -> tuple[Array, Array | float]:
    """The exact product, and how far float32 sums in any order and the last rounding can stray from it."""
    params = plan.params
    rows, columns = indices.T[::-1] if params.adjoint_a else indices.T
    terms = values.astype(np.float64)[:, None] * (dense.T if params.adjoint_b else dense)[columns]
    exact, magnitude = np.zeros((2, params.m, params.p))
    np.add.at(exact, rows, terms)
    if plan.dtype == np.int32:
        return exact.astype(np.int64).astype(np.int32).astype(np.int64), 0.0
    np.add.at(magnitude, rows, np.abs(terms))
    steps, last = np.bincount(rows, minlength=params.m)[:, None] + 1, np.finfo(plan.dtype)
    return exact, steps * 2.0**-23 * magnitude + float(last.eps) / 2 * np.abs(exact) + float(last.smallest_subnormal)
