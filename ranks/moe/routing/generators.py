"""Synthetic routing, which follows `data_seed` and is drawn anew for each layer.

A generator scores every expert for every token, and a token takes its best `top_k`. Scores start as Gumbel noise.
Adding the logarithm of a weight to it draws without replacement by that weight.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.random import Generator as Random
from numpy.typing import NDArray

import commsim

from .records import DROPPED, Ids, Shape

DEFAULT_TOKENS = 8
MOST_SCORES = 1 << 30
Scores = NDArray[np.float64]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(ge=0)]
_Positive = Annotated[int, Meta(ge=1)]


class Uniform(Struct, frozen=True):
    """Every expert is as likely as any other. The other generators bend this one's scores."""

    drop: _Share = 0.0
    """The share of routes that are dropped."""

    def check(self, shape: Shape) -> None:
        """Refuses a shape that the options do not fit."""

    def sends(self, rank: int) -> bool:
        return True

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        """Changes, in place, the `[tokens, experts]` scores of one rank. `random` is the same for all ranks."""


class Skewed(Uniform, frozen=True):
    """Zipf's law: the n-th most popular expert has weight n ** -alpha. Each layer has its own favourites."""

    alpha: Annotated[float, Meta(ge=0, le=100)] = 1.0

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        scores += log_weights((random.permutation(shape.experts) + 1.0) ** -self.alpha)


class GroupLimited(Uniform, frozen=True):
    """DeepSeek-V3's rule: a token keeps the `chosen` groups whose two best experts score highest together."""

    groups: _Positive | None = None
    """By default the most, up to 8, that divide the experts."""
    chosen: _Positive | None = None
    """By default half of them, or as many as `top_k` needs."""

    def check(self, shape: Shape) -> None:
        groups, chosen = self._fitted(shape)
        if shape.experts % groups or chosen > groups:
            raise commsim.InputError(
                f"`routing` cannot choose {chosen} of {groups} equal groups of {shape.experts} experts; "
                "set both, as in group-limited:groups=4,chosen=2"
            )
        _require_experts(shape.experts // groups * chosen, shape, "raise `chosen`")

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        groups, chosen = self._fitted(shape)
        size = shape.experts // groups
        merit = np.sort(scores.reshape(len(scores), groups, size))[..., -2:].sum(axis=-1)
        places = (-merit).argsort().argsort()
        scores[np.repeat(places >= chosen, size, axis=1)] = -np.inf

    def _fitted(self, shape: Shape) -> tuple[int, int]:
        """The defaults are that model's 4 of 8, or the nearest that the experts and `top_k` allow."""
        groups = self.groups or max(count for count in range(1, 9) if shape.experts % count == 0)
        needed = -(-min(shape.top_k, shape.experts) * groups // shape.experts)
        return groups, self.chosen or max(groups // 2, needed)


class HotExpert(Uniform, frozen=True):
    """Every token's first choice is the same expert."""

    expert: _Count = 0

    def check(self, shape: Shape) -> None:
        if self.expert >= shape.experts:
            raise commsim.InputError(f"`routing` makes expert {self.expert} hot, but there are only {shape.experts}")

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        scores[:, self.expert] = np.inf


class EmptyRanks(Uniform, frozen=True):
    """The first `silent` ranks have no tokens, and no token goes to the experts of the last `idle` ranks."""

    silent: _Count = 1
    idle: _Count = 1
    """It assumes that every rank holds routed experts. With `shared_ranks`, it idles that share of the experts."""

    def check(self, shape: Shape) -> None:
        _require_experts(self._busy_experts(shape), shape, "lower `idle`, as in empty-ranks:idle=0")

    def sends(self, rank: int) -> bool:
        return rank >= self.silent

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        scores[:, self._busy_experts(shape) :] = -np.inf

    def _busy_experts(self, shape: Shape) -> int:
        return shape.experts * max(shape.ranks - self.idle, 0) // shape.ranks


GENERATORS: dict[str, type[Uniform]] = {
    "uniform": Uniform,
    "skewed": Skewed,
    "group-limited": GroupLimited,
    "hot-expert": HotExpert,
    "empty-ranks": EmptyRanks,
}


def generate(generator: Uniform, shape: Shape, seed: int) -> list[list[Ids]]:
    tokens, layers = shape.tokens or [DEFAULT_TOKENS] * shape.ranks, shape.layers or 1
    if (size := sum(tokens) * layers * shape.id_count) > MOST_SCORES:
        raise commsim.InputError(f"`tokens` x `ranks` x `layers` x `experts` is {size}, but the limit is {MOST_SCORES}")
    _require_experts(shape.experts, shape, "lower `top_k`")
    generator.check(shape)
    batches = [count if generator.sends(rank) else 0 for rank, count in enumerate(tokens)]
    return [
        [_draw(generator, shape, count, seed, layer, rank) for rank, count in enumerate(batches)]
        for layer in range(layers)
    ]


def log_weights(weights: NDArray[np.float64]) -> Scores:
    """Relative to the mean weight, which is what a special id has."""
    with np.errstate(divide="ignore"):
        logarithms: Scores = np.log(weights / weights.mean())
    return logarithms


def _draw(generator: Uniform, shape: Shape, tokens: int, seed: int, layer: int, rank: int) -> Ids:
    own, shared = (np.random.default_rng([seed % 2**64, layer, stream]) for stream in (rank + 1, 0))
    scores = own.gumbel(size=(tokens, shape.id_count))
    generator.bend(scores[:, : shape.experts], layer, shape, shared)
    ids = (-scores).argsort()[:, : shape.top_k].astype(np.int32)
    ids[own.random(ids.shape) < generator.drop] = DROPPED
    return ids


def _require_experts(available: int, shape: Shape, cure: str) -> None:
    if available + shape.special_ids < shape.top_k:
        raise commsim.InputError(f"`routing` leaves a token {available} experts, but `top_k` is {shape.top_k}; {cure}")
