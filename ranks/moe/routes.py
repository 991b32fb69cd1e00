"""From a batch's expert ids to the rows that it sends. Every protocol starts here."""

from collections.abc import Sequence
from typing import NamedTuple

from .moves import Scalars, share
from .operands import Batch

DROPPED = -1


class Token(NamedTuple):
    number: int
    expert_ids: list[int]
    """DROPPED where a route is dropped or masked."""


class Route(NamedTuple):
    """One row on its way to an expert."""

    token: int
    k: int
    rank: int
    expert: int
    """Among that rank's local experts."""
    place: int
    """How many earlier rows of this batch go to the same expert."""


class Routes(NamedTuple):
    routes: list[Route]
    counts: list[int]
    """The rows for each target."""


def active_tokens(scalars: Scalars, batch: Batch, run: range) -> list[Token]:
    """The tokens of `run` that the mask leaves. The others are neither sent nor summed."""
    top_k = batch.shape.top_k
    if batch.mask is not None and not batch.masks_routes:
        # As upstream, count the trues and take that many leading tokens.
        run = range(run.start, min(run.stop, sum(scalars.read(batch.mask, batch.tokens))))
    ids = scalars.read(batch.expert_ids + run.start * top_k, len(run) * top_k)
    live = [1] * len(ids)
    if batch.mask is not None and batch.masks_routes:
        live = scalars.read(batch.mask + run.start * top_k, len(ids))
        ids = [each if is_live else DROPPED for each, is_live in zip(ids, live, strict=True)]
    rows = (slice(i * top_k, (i + 1) * top_k) for i in range(len(run)))
    return [Token(number, ids[row]) for number, row in zip(run, rows, strict=True) if any(live[row])]


def find_routes(scalars: Scalars, batch: Batch, shared_targets: Sequence[int]) -> Routes:
    """One pass over the whole batch. Every core makes it, so that all agree on each row's place."""
    shape = batch.shape
    routes, counts = [], [0] * (shape.shared_ranks + shape.experts)
    for token, expert_ids in active_tokens(scalars, batch, range(batch.tokens)):
        routed = [(k, shape.shared_ranks + e) for k, e in enumerate(expert_ids) if 0 <= e < shape.experts]
        for k, target in [*routed, *enumerate(shared_targets, shape.top_k)]:
            routes.append(Route(token, k, *shape.home_of(target), counts[target]))
            counts[target] += 1
    return Routes(routes, counts)


def own_routes(routes: Sequence[Route], batch: Batch) -> list[Route]:
    """Those of this core's share of the tokens."""
    tokens = share(batch.tokens)
    return [route for route in routes if route.token in tokens]


def own_peers(batch: Batch) -> list[int]:
    """This core's share of the ranks. Each rank starts at itself, so that not all write to rank 0 first."""
    return [(batch.rank + step) % batch.shape.ranks for step in share(batch.shape.ranks)]


def rows_due(batch: Batch, token: Token) -> list[bool]:
    """For each k, whether a row comes back. Dropped routes and special ids were never sent."""
    return [0 <= each < batch.shape.experts for each in token.expert_ids] + [True] * batch.shape.shared_experts
