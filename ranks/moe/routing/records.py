"""What the routing's readers and generators are given, and what they give back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

DROPPED = -1
Ids = NDArray[np.int32]


class Routing(list[list[Ids]]):
    """Expert ids by layer, then by rank."""

    def __init__(self, layers: Iterable[list[Ids]], description: str) -> None:
        super().__init__(layers)
        self.description = description


@dataclass(frozen=True)
class Shape:
    """The workload that the routing must fit."""

    ranks: int
    tokens: Sequence[int] | None
    """By rank."""
    experts: int
    top_k: int
    layers: int | None
    special_ids: int

    def __post_init__(self) -> None:
        if self.tokens is not None and (len(self.tokens) != self.ranks or min(self.tokens) < 0):
            raise commsim.InputError(f"`tokens` must be one count, or one for each of {self.ranks} ranks")

    @property
    def id_count(self) -> int:
        return self.experts + self.special_ids


@dataclass(frozen=True)
class Layer:
    """One layer's tokens as a file has them, not yet checked."""

    ids: NDArray[Any]
    """`[tokens, K]` integers of any width."""
    where: Callable[[int], str]
    """The file and the row of a token, for messages."""
    ranks: NDArray[Any] | None = None
    """Each token's rank, if the file says."""


@dataclass(frozen=True, slots=True)
class Row:
    """One token of a text file."""

    where: str
    ids: list[int]
    layer: int = 0
    rank: int | None = None


def wrong_width(where: str, ids: Sequence[int], top_k: int, hint: str = "") -> commsim.InputError:
    return commsim.InputError(f"{where} has {len(ids)} ids, {list(ids[:20])}, but `top_k` is {top_k}{hint}")


def layers_of(rows: Sequence[Row], top_k: int) -> list[Layer]:
    """In the order of their numbers, each with its tokens in the order of `rows`."""
    by_layer: dict[int, list[Row]] = {}
    for row in rows:
        if len(row.ids) != top_k:
            raise wrong_width(row.where, row.ids, top_k)
        if (row.rank is None) != (rows[0].rank is None):
            raise commsim.InputError(f"{row.where}: give a `rank` for every token, or for none")
        by_layer.setdefault(row.layer, []).append(row)
    return [_layer(by_layer[number]) for number in sorted(by_layer)]


def _layer(rows: list[Row]) -> Layer:
    ranks = None if rows[0].rank is None else np.array([row.rank for row in rows])
    return Layer(np.array([row.ids for row in rows]), lambda token: rows[token].where, ranks)


def joined(parts: Sequence[Layer]) -> Layer:
    """The tokens of several parts of one layer, one after the other. All have the same K."""
    starts = np.cumsum([0, *(len(part.ids) for part in parts)])

    def where(token: int) -> str:
        index = int(np.searchsorted(starts, token, side="right")) - 1
        return parts[index].where(token - int(starts[index]))

    ranks = [part.ranks for part in parts if part.ranks is not None]
    return Layer(np.concatenate([part.ids for part in parts]), where, np.concatenate(ranks) if ranks else None)
