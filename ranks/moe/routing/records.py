"""What the routing's readers and generators are given, and what they give back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .usage import Usage, listed

DROPPED = -1
Ids = NDArray[np.int32]


class Routing(list[list[Ids]]):
    """Expert ids by layer, then by rank."""

    def __init__(self, layers: Iterable[list[Ids]], description: str, usage: Usage | None = None) -> None:
        super().__init__(layers)
        self.description = description
        self.usage = usage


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


@dataclass(frozen=True)
class Recording:
    """The tokens that a file holds, and what its reader left out."""

    kind: str
    layers: dict[str, Layer]
    """In the order of the replay, by the number that the file gives them."""
    skipped: tuple[str, ...] = ()
    """What was left out and why, in words."""
    tokens_skipped: int = 0
    layers_skipped: int = 0
    notes: tuple[str, ...] = ()
    files: int = 1


@dataclass(frozen=True, slots=True)
class Row:
    """One token of a text file."""

    where: str
    ids: list[int]
    layer: int = 0
    rank: int | None = None


def wrong_width(where: str, ids: Sequence[int], top_k: int, hint: str = "") -> commsim.InputError:
    hint = hint or f"; if the model chooses {len(ids)} experts, add `--set top_k={len(ids)}`" * bool(ids)
    return commsim.InputError(f"{where} has {len(ids)} ids, {list(ids[:20])}, but `top_k` is {top_k}{hint}")


def layers_of(rows: Sequence[Row], top_k: int) -> dict[str, Layer]:
    """In the order of their numbers, each with its tokens in the order of `rows`."""
    by_layer: dict[int, list[Row]] = {}
    for row in rows:
        if len(row.ids) != top_k:
            raise wrong_width(row.where, row.ids, top_k)
        if (row.rank is None) != (rows[0].rank is None):
            raise commsim.InputError(f"{row.where}: give a `rank` for every token, or for none")
        by_layer.setdefault(row.layer, []).append(row)
    return {str(number): _layer(by_layer[number]) for number in sorted(by_layer)}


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


def stacked(arrays: dict[str, list[Layer]]) -> dict[str, Layer]:
    """The tokens of several arrays, one after the other. The keys of `arrays` name them in messages."""
    depth = len(next(iter(arrays.values())))
    for name, layers in arrays.items():
        if len(layers) != depth:
            raise commsim.InputError(f"{name} has {len(layers)} layers, but the first has {depth}")
    return {str(number): joined(parts) for number, parts in enumerate(zip(*arrays.values(), strict=True))}


def concatenated(files: dict[Path, Recording]) -> Recording:
    """The tokens of several files, one after the other. Files have the same layers, or none in common."""
    parts: dict[str, list[Layer]] = {}
    owners: dict[str, Path] = {}
    has_ranks = {layer.ranks is not None: path for path, each in files.items() for layer in each.layers.values()}
    if len(has_ranks) > 1:
        raise commsim.InputError(
            f"{has_ranks[True]} gives ranks, but {has_ranks[False]} does not; give a `rank` in every file, or in none"
        )
    for path, recording in files.items():
        for name, layer in recording.layers.items():
            other = owners.setdefault(name, path)
            if files[other].layers.keys() != recording.layers.keys():
                raise commsim.InputError(
                    f"{path} has {listed('layer', recording.layers)}, but {other} has "
                    f"{listed('layer', files[other].layers)}; name the files of one model only"
                )
            parts.setdefault(name, []).append(layer)
    recordings = list(files.values())
    return Recording(
        recordings[0].kind,
        {name: joined(parts[name]) for name in sorted(parts, key=int)},
        tuple(reason for each in recordings for reason in each.skipped),
        sum(each.tokens_skipped for each in recordings),
        max(each.layers_skipped for each in recordings),
        tuple(note for each in recordings for note in each.notes),
        len(files),
    )
