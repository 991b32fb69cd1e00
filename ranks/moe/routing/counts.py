"""Measured counts of tokens per expert. They tell no token's choices, so they only seed synthetic routing.

One layer runs unless `layers` asks for more, and a layer whose counts are all 0 is skipped. In JSON they are an object,
nested in any way, that ends in lists with one count an expert. Each list is a layer.

- `select=KEY/KEY` uses only the lists below these keys. In a table, the key is the layer's number.
- `stretch=true` repeats or cuts a list to the number of experts. Otherwise only lists of that length are used.
- `drop` is as for the generators.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.random import Generator as Random

import commsim

from .generators import Scores, Uniform, log_weights
from .records import Shape
from .usage import Usage, files_used, layers_left, layers_used, listed

_Lists = dict[str, list[float]]


@dataclass(frozen=True)
class Counts:
    kind: str
    lists: _Lists
    """A count for each expert, by the name of the layer, such as `3` or `olmoe/arxiv/3`."""
    is_sparse: bool = False
    """Whether a list ends with the last expert that has a count. The layers' names are then numbers."""
    notes: tuple[str, ...] = ()
    files: int = 1


def count_lists(tree: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, list[float]]]:
    """The lists of numbers in objects and lists that are nested in any way."""
    if isinstance(tree, list) and tree and all(isinstance(count, int | float) for count in tree):
        yield "/".join(keys), tree
    elif isinstance(tree, list | dict):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from count_lists(branch, (*keys, str(key)))


def summed(parts: dict[Path, Counts]) -> Counts:
    first = next(iter(parts.values()))
    lists: _Lists = {}
    for path, part in parts.items():
        for name, counts in part.lists.items():
            before = lists.get(name, counts)
            if len(before) != len(counts) and not first.is_sparse:
                raise commsim.InputError(
                    f"{path}, {name} has counts of {len(counts)} experts, but an earlier file has {len(before)}; "
                    "name the files of one model only"
                )
            lists[name] = [sum(pair) for pair in zip_longest(lists.get(name, []), counts, fillvalue=0.0)]
    if first.is_sparse:
        lists = {name: lists[name] for name in sorted(lists, key=int)}
    return replace(first, lists=lists, notes=(), files=len(parts))


class Measured(Uniform, frozen=True):
    """The options of a file of counts."""

    select: str = ""
    """Keys that lead to the counts to use, such as `olmoe/arxiv`."""
    stretch: bool = False
    """Whether counts of another number of experts are repeated or cut to fit."""

    def of(self, counts: Counts, path: Path, shape: Shape) -> tuple[Uniform, Usage]:
        selected = self._selected(counts, path)
        if counts.is_sparse:
            selected = self._filled(selected, path, shape)
        fitting = self._fitting(selected, path, shape)
        routed = {name: each for name, each in fitting.items() if any(each)}
        if not routed:
            raise commsim.InputError(f"all the counts in {path} are 0; record again while the server has requests")
        weights = [_weights(f"{path}, layer {name}", each, shape) for name, each in routed.items()]

        names, wanted = list(routed), shape.layers or 1
        reasons = {
            "not selected": [name for name in counts.lists if name not in selected],
            f"not {shape.experts} counts": [name for name in selected if name not in fitting],
            "every count is 0, as in a dense layer": [name for name in fitting if name not in routed],
        }
        skipped = [f"{listed('layer', each)} ({why})" for why, each in reasons.items() if each]
        used = f"no tokens, only the counts of {layers_used(names[:wanted], wanted)}"
        if sizes := sorted({len(routed[name]) for name in names[:wanted]} - {shape.experts}):
            used += f", repeated or cut from {' or '.join(map(str, sizes))} to {shape.experts} experts"
        usage = Usage(
            used + files_used(counts.files, "summed"),
            "; ".join(skipped + layers_left(names[wanted:], len(names))) or "nothing",
            tokens_used=None,
            tokens_skipped=None,
            layers_used=len(names[:wanted]),
            layers_skipped=len(counts.lists) - len(names[:wanted]),
            unused_experts=int(np.isinf(weights).all(axis=0).sum()),
            note="; ".join(counts.notes) or None,
        )
        return _Weighted(self.drop, tuple(weights)), usage

    def _selected(self, counts: Counts, path: Path) -> _Lists:
        prefix = self.select.strip("/") + "/" if self.select else ""
        selected = {name: each for name, each in counts.lists.items() if f"{name}/".startswith(prefix)}
        if not selected:
            known = f"; it has {', '.join(list(counts.lists)[:6])}" if counts.lists else ""
            under = f" under `{self.select}`" if self.select else ""
            raise commsim.InputError(f"{path} has no routing and no counts{under}{known}")
        return selected

    def _filled(self, lists: _Lists, path: Path, shape: Shape) -> _Lists:
        """With a 0 for each expert after the last one that has a count."""
        size = max(map(len, lists.values()))
        if not self.stretch:
            if size > shape.experts:
                raise commsim.InputError(
                    f"{path} has a count for expert {size - 1}, but `experts` is {shape.experts}; set `experts` to "
                    "the model's or, to fit the counts anyway, add `:stretch=true` to the name"
                )
            size = shape.experts
        return {name: each + [0] * (size - len(each)) for name, each in lists.items()}

    def _fitting(self, lists: _Lists, path: Path, shape: Shape) -> _Lists:
        fitting = {name: each for name, each in lists.items() if self.stretch or len(each) == shape.experts}
        if not fitting:
            sizes = " or ".join(map(str, sorted({len(each) for each in lists.values()})))
            raise commsim.InputError(
                f"{path} has counts of {sizes} experts, but `experts` is {shape.experts}; "
                "to fit them anyway, add `:stretch=true` to its name"
            )
        return fitting


class _Weighted(Uniform, frozen=True):
    layers: tuple[Scores, ...] = ()

    def bend(self, scores: Scores, layer: int, shape: Shape, random: Random) -> None:
        scores += self.layers[layer % len(self.layers)]


def _weights(where: str, counts: Sequence[float], shape: Shape) -> Scores:
    weights = np.resize(np.array(counts, np.float64), shape.experts)
    if (wrong := weights[~np.isfinite(weights) | (weights < 0)]).size:
        raise commsim.InputError(f"{where}: {wrong[0]:g} is no count")
    if (used := np.count_nonzero(weights)) < shape.top_k:
        raise commsim.InputError(f"{where}: only {used} experts have a count, but `top_k` is {shape.top_k}")
    return log_weights(weights)
