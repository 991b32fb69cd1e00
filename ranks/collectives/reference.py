"""The collectives in NumPy, from every rank's input to every rank's output. They only judge results."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def all_gather(inputs: list[Array]) -> list[Array]:
    return [np.concatenate(inputs)] * len(inputs)


def all_reduce(inputs: list[Array]) -> list[Array]:
    dtype = inputs[0].dtype
    total = np.zeros(inputs[0].shape, dtype if dtype.kind == "i" else np.float32)
    for each in inputs:
        total += each.astype(total.dtype)
    return [total.astype(dtype)] * len(inputs)


def reduce_scatter(inputs: list[Array]) -> list[Array]:
    return np.split(all_reduce(inputs)[0], len(inputs))


def reduce_twice(inputs: list[Array]) -> list[Array]:
    once = all_reduce(inputs)[0]
    return all_reduce([once + once] * len(inputs))


def attention(batch: int, inputs: list[Array], lora_weights: list[Array], output_weights: list[Array]) -> list[Array]:
    heads, lora, _ = lora_weights[0].shape
    by_head = np.concatenate(inputs).reshape(batch, heads, -1, lora)
    projected = []
    for lora_weight, output_weight in zip(lora_weights, output_weights, strict=True):
        joined = _product(by_head, lora_weight).swapaxes(1, 2).reshape(-1, len(output_weight))
        projected.append(_product(joined, output_weight))
    return reduce_scatter(projected)


def _product(a: Array, b: Array) -> Array:
    result: Array = a.astype(np.float32) @ b.astype(np.float32)
    return result.astype(a.dtype)


COLLECTIVES = {
    "all-gather": all_gather,
    "reduce-scatter": reduce_scatter,
    "all-reduce": all_reduce,
    "all-reduce-two-shot": all_reduce,
}
