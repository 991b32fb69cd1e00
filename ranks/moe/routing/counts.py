"""Measured counts of tokens per expert. They tell no token's choices, so they only seed synthetic routing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator as Random

import commsim

from .generators import Scores, Uniform, log_weights
from .records import Shape


@dataclass(frozen=True)
class Counts:
    path: Path
    tree: object
    """Objects and lists, nested in any way, that end in lists with one count for each expert."""


class Measured(Uniform, frozen=True):
    """The options of a file of counts."""

    select: str = ""
    """Keys that lead to the counts to use, such as `olmoe/arxiv`."""
    stretch: bool = False
    """Whether counts of another number of experts are repeated or cut to fit."""

    def of(self, counts: Counts, shape: Shape) -> Uniform:
        everything = dict(_leaves(counts.tree, ""))
        prefix = self.select.strip("/") + "/" if self.select else ""
        selected = {name: leaf for name, leaf in everything.items() if name.startswith(prefix)}
        if not selected:
            known = f"; it has {', '.join(name[:-1] for name in list(everything)[:6])}" if everything else ""
            raise commsim.InputError(f"{counts.path} has no routing and no counts under `{self.select or '/'}`{known}")
        fitting = {name: leaf for name, leaf in selected.items() if self.stretch or len(leaf) == shape.experts}
        if not fitting:
            sizes = " or ".join(map(str, sorted({len(leaf) for leaf in selected.values()})))
            raise commsim.InputError(
                f"{counts.path} has counts of {sizes} experts, but `experts` is {shape.experts}; "
                "to fit them anyway, add `:stretch=true` to its name"
            )
        # A dense layer has no counts at all.
        layers = [_weights(f"{counts.path}, {name[:-1]}", leaf, shape) for name, leaf in fitting.items() if any(leaf)]
        if not layers:
            raise commsim.InputError(f"all the counts in {counts.path} are 0")
        return _Weighted(self.drop, tuple(layers))


class _Weighted(Uniform, frozen=True):
    layers: tuple[Scores, ...] = ()

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        scores += self.layers[layer % len(self.layers)]


def _leaves(tree: object, name: str) -> Iterator[tuple[str, list[float]]]:
    if isinstance(tree, list) and tree and all(isinstance(count, int | float) for count in tree):
        yield name, tree
    elif isinstance(tree, list | dict):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _leaves(branch, f"{name}{key}/")


def _weights(where: str, counts: list[float], shape: Shape) -> Scores:
    weights = np.resize(np.array(counts, np.float64), shape.experts)
    if (wrong := weights[~np.isfinite(weights) | (weights < 0)]).size:
        raise commsim.InputError(f"{where}: {wrong[0]:g} is no count")
    if (used := np.count_nonzero(weights)) < shape.top_k:
        raise commsim.InputError(f"{where}: only {used} experts have a count, but `top_k` is {shape.top_k}")
    return log_weights(weights)
