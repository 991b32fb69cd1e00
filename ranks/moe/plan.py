"""The workload: its checks, its routing and its data, made once before the ranks exist."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import commsim

from . import routing
from .params import MOST_LAYERS, PROTOCOLS, Params
from .reference import Arrivals
from .routing.usage import Usage
from .shape import DTYPES, Array, Shape, within

MOST_ROUTES = 1 << 24
"""Over all ranks and layers."""
MOST_LAYER_BYTES = 4 << 30
"""Of the rows that one layer dispatches, over all ranks. A run needs about six times this in memory."""
_ACTIVE_SHARE = 0.75


@dataclass(frozen=True)
class Layer:
    """Each list is by rank."""

    expert_ids: list[Array]
    weights: list[Array]
    masks: list[Array | None]
    first_tokens: Array
    """Where each rank's tokens start in `Plan.tokens`."""
    arrivals: Arrivals


@dataclass(frozen=True)
class Plan:
    params: Params
    shape: Shape
    routing: str
    """Whether it was recorded or made up, in words."""
    routing_usage: Usage | None
    """What was used of a routing file."""
    layers: list[Layer]
    tokens: Array
    """Every token of the job. Each row starts one element later in the same random run, so they cost no memory."""
    gains: Array
    """What each routed expert multiplies its rows by."""
    shared_gains: Array
    constants: Array
    """`alpha_1`, `alpha_2` and `v`, each [const_experts, hidden]."""

    def x(self, layer: Layer, rank: int) -> Array:
        first = layer.first_tokens[rank]
        return self.tokens[first : first + len(layer.expert_ids[rank])]

    def gains_on(self, rank: int) -> Array:
        """Those of a rank's local experts."""
        copies = self.shape.shared_ranks // max(self.shape.shared_experts, 1)
        by_target = np.concatenate([self.shared_gains.repeat(copies), self.gains])
        return by_target[self.shape.targets_of(rank)]

    @property
    def local_gain(self) -> np.float32 | None:
        """Of the shared experts together, if every rank runs them itself."""
        return self.shared_gains.sum() if self.params.shared_experts and not self.params.shared_ranks else None


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    if isinstance(params.tokens, list) and len(params.tokens) != setup.ranks:
        raise commsim.InputError(
            f"`tokens` lists {len(params.tokens)} batches, but `ranks` is {setup.ranks}; "
            "give one for each rank, or a single number"
        )
    shape = _shape(params, setup.ranks)
    if params.tokens is not None:  # then too large a workload is refused before any routing is read or made
        stated = sum(params.batches) * (setup.ranks if isinstance(params.tokens, int) else 1)
        _check_size(params, shape, [stated] * (params.layers or 1), setup)
    routings = _route(params, shape, setup)
    within("layers", len(routings), 1, MOST_LAYERS)
    shape = replace(shape, batch=max(len(ids) for layer in routings for ids in layer))
    totals = [sum(map(len, layer)) for layer in routings]
    _check_size(params, shape, totals, setup)

    random = np.random.default_rng([params.data_seed, 1])
    firsts = np.cumsum([0, *totals])
    layers = [_layer(params, shape, ids, first, random) for ids, first in zip(routings, firsts, strict=False)]
    run = random.standard_normal(firsts[-1] + shape.hidden, np.float32).astype(shape.dtype)
    return Plan(
        params,
        shape,
        routings.description,
        routings.usage,
        layers,
        sliding_window_view(run, shape.hidden),
        np.linspace(0.5, 2, shape.experts, dtype=np.float32),
        -np.linspace(0.75, 1.5, params.shared_experts, dtype=np.float32),
        random.standard_normal((3, shape.const_experts, shape.hidden), np.float32).astype(shape.dtype),
    )


def _shape(params: Params, ranks: int) -> Shape:
    return Shape(
        ranks,
        max(params.batches, default=0),
        params.hidden,
        params.experts,
        params.top_k,
        DTYPES[params.dtype_name],
        params.shared_ranks,
        params.shared_experts if params.shared_ranks else 0,
        params.zero_experts,
        params.copy_experts,
        params.const_experts,
    )


def _route(params: Params, shape: Shape, setup: commsim.Setup) -> routing.Routing:
    return routing.route(
        params.routing,
        ranks=setup.ranks,
        tokens=params.tokens,
        experts=shape.experts,
        top_k=shape.top_k,
        layers=params.layers,
        seed=params.data_seed,
        folder=setup.folder,
        special_ids=shape.ids - shape.experts,
    )


def _check_size(params: Params, shape: Shape, tokens_by_layer: list[int], setup: commsim.Setup) -> None:
    if (routes := sum(tokens_by_layer) * shape.fan_out) > MOST_ROUTES:
        raise commsim.InputError(
            f"`ranks`, `tokens`, `top_k` and `layers` come to {routes} routes, but the limit is {MOST_ROUTES}"
        )
    if (size := (max(tokens_by_layer) * shape.fan_out + 3 * shape.const_experts) * shape.row_bytes) > MOST_LAYER_BYTES:
        raise commsim.InputError(
            f"`ranks`, `tokens`, `top_k` and `hidden` come to {size} bytes a layer, "
            f"but the limit is {MOST_LAYER_BYTES >> 30} GiB"
        )
    PROTOCOLS[params.protocol].check_window(shape, setup.window_bytes)


def _layer(params: Params, shape: Shape, ids: list[Array], first: int, random: np.random.Generator) -> Layer:
    weights = [random.uniform(0.125, 1, each.shape).astype(np.float32) for each in ids]
    masks = [_mask(params.active_mask, each, random) for each in ids]
    arrivals = Arrivals(shape, ids, masks, takes_turns=params.protocol == "v2")
    return Layer(ids, weights, masks, first + np.cumsum([0, *map(len, ids)]), arrivals)


def _mask(kind: str, ids: Array, random: np.random.Generator) -> Array | None:
    if kind == "tokens":
        return np.arange(len(ids)) < random.binomial(len(ids), _ACTIVE_SHARE)
    return random.random(ids.shape) < _ACTIVE_SHARE if kind == "routes" else None
