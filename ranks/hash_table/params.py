"""The scenario's parameters, and the batches that it makes of them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from commsim import InputError, Setup

from .adamw import AdamW
from .lookup import Filter
from .shards import window_bytes

MOST_KEYS, MOST_VALUES = 1 << 21, 1 << 26
_SAME_HASH = (582234356987038, 817757478762301)
_INT64 = (-(1 << 63), (1 << 63) - 1)


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    keys: int = 1024
    """How many each rank looks up at a time."""
    bucket_size: int | None = None
    """The buckets of each rank's shard; by default about twice `keys`."""
    embedding_dim: int = 16
    initializer_mode: Literal["random", "constant"] = "random"
    """Or `constant`, with `constant_value`."""
    constant_value: float = 0.0
    filter_key_flag: bool = False
    """Upstream's filter: `filter_key` gives `default_value`, or with `default_key_or_value` stands for `default_key`.
    """
    filter_key: int = -1
    default_key_or_value: bool = False
    default_key: int = 0
    default_value: float = 0.0
    threads: int = 2048
    """In a block of the lookup. Upstream has 512."""
    export_mode: Literal["all", "new"] = "new"
    """That of the export in each step. The last export is always of all keys."""
    dtype: Literal["fp32", "fp16", "float32", "float16"] = "fp32"
    """That of the gradients and the optimizer's state."""
    amsgrad: bool = False
    maximize: bool = False
    steps: int = 1
    data_seed: int = 0

    def __post_init__(self) -> None:
        limits = {
            "keys": (0, MOST_KEYS),
            "bucket_size": (1, 4 * MOST_KEYS),
            "embedding_dim": (1, 4096),
            "threads": (1, 2048),
            "steps": (1, 100),
            "data_seed": (0, _INT64[1]),
            "filter_key": _INT64,
            "default_key": _INT64,
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(f"`{name}` is {value}, but must be from {least} to {most}")


@dataclass(frozen=True)
class Batch:
    """What all ranks pass to the operators in one step. Rank r has the entries `r::ranks`."""

    looked_up: NDArray[np.int64]
    imported: NDArray[np.int64]
    counters: NDArray[np.uint64]
    rows: NDArray[np.float32]
    trained: NDArray[np.int64]
    grads: NDArray[Any]


@dataclass(frozen=True)
class Plan:
    params: Params
    ranks: int
    bucket_size: int
    dtype: type[np.floating[Any]]
    rule: Filter | None
    optimizer: AdamW
    pool: NDArray[np.int64]
    """All keys that occur. The first are awkward: the filtered one, the empty bucket's, and two with one hash."""

    def sampled(self, rank: int) -> NDArray[np.float32]:
        """The rows that init leaves in a rank's buckets."""
        shape = (self.bucket_size, self.params.embedding_dim)
        if self.params.initializer_mode == "constant":
            return np.full(shape, self.params.constant_value, np.float32)
        return np.random.default_rng([self.params.data_seed, 1, rank]).standard_normal(shape, np.float32)

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([self.params.data_seed, 2, step])
        count, dim = len(self.pool), self.params.embedding_dim
        looked_up = random.choice(self.pool, count)
        looked_up[:4] = self.pool[:4]
        imported, trained = random.permutation(self.pool)[: count // 4], random.permutation(self.pool)[: count // 2]
        counters = random.integers(0, 1 << 40, len(imported), np.uint64)
        rows, grads = (random.standard_normal((len(each), dim), np.float32) for each in (imported, trained))
        return Batch(looked_up, imported, counters, rows, trained, grads.astype(self.dtype))


def prepare(params: Params, setup: Setup) -> Plan:
    ranks, dim = setup.ranks, params.embedding_dim
    count, bucket_size = ranks * params.keys, params.bucket_size or 2 * params.keys + 16
    if count > MOST_KEYS or ranks * max(params.keys, bucket_size) * dim > MOST_VALUES:
        raise InputError(
            f"{ranks} ranks with `keys` = {params.keys}, `bucket_size` = {bucket_size} and `embedding_dim` = {dim} are "
            f"too much: the limits are {MOST_KEYS} keys and {MOST_VALUES} values in all"
        )
    if ranks > 1 and (needed := window_bytes(ranks, params.keys, dim)) > setup.window_bytes:
        raise InputError(f"the window has {setup.window_bytes} bytes; run with --window-bytes {needed} or more")
    drawn = np.random.default_rng([params.data_seed, 0]).integers(*_INT64, count).tolist()
    pool = np.array(list(dict.fromkeys([params.filter_key, -1, *_SAME_HASH, *drawn]))[:count], np.int64)
    default_key = params.default_key if params.default_key_or_value else None
    rule = Filter(params.filter_key, default_key, params.default_value) if params.filter_key_flag else None
    # The usual 1e-8 is 0 in float16, and a small gradient's square too.
    dtype, epsilon = (np.float16, 1e-4) if params.dtype.endswith("16") else (np.float32, 1e-8)
    optimizer = AdamW(epsilon=epsilon, amsgrad=params.amsgrad, maximize=params.maximize)
    return Plan(params, ranks, bucket_size, dtype, rule, optimizer, pool)
