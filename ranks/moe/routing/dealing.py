"""From a file's layers to each rank's batches. The whole file is checked, whatever part of it is used."""

from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .records import DROPPED, Ids, Layer, Shape


def deal(layers: list[Layer], shape: Shape, path: Path) -> list[list[Ids]]:
    """If more layers are wanted than the file has, it starts over."""
    if not any(len(layer.ids) for layer in layers):
        raise commsim.InputError(f"{path} holds no tokens")
    for layer in layers:
        _check(layer, shape)
    names = [f"{path}, layer {number}," if len(layers) > 1 else str(path) for number in range(len(layers))]
    dealt = [_batches(layer, shape, name) for layer, name in zip(layers[: shape.layers], names, strict=False)]
    return list(islice(cycle(dealt), shape.layers or len(dealt)))


def _check(layer: Layer, shape: Shape) -> None:
    if found := _first((layer.ids < DROPPED) | (layer.ids >= shape.id_count)):
        raise commsim.InputError(
            f"{layer.where(found[0])}: the id {layer.ids[found]} is no expert; with `experts` = {shape.experts}, "
            f"ids go from 0 to {shape.id_count - 1}, and {DROPPED} drops a route"
        )
    ordered = np.sort(layer.ids)
    if found := _first((ordered[:, :-1] == ordered[:, 1:]) & (ordered[:, 1:] >= 0)):
        raise commsim.InputError(
            f"{layer.where(found[0])}: the id {ordered[found]} is repeated in {layer.ids[found[0]].tolist()}; "
            f"a token's experts must differ, and {DROPPED} drops a route"
        )
    if layer.ranks is not None and (found := _first((layer.ranks < 0) | (layer.ranks >= shape.ranks))):
        raise commsim.InputError(
            f"{layer.where(found[0])}: there is no rank {layer.ranks[found]}; with `ranks` = {shape.ranks}, "
            f"they go from 0 to {shape.ranks - 1}"
        )


def _first(is_wrong: NDArray[Any]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(is_wrong.argmax(), is_wrong.shape))) if is_wrong.any() else ()


def _batches(layer: Layer, shape: Shape, name: str) -> list[Ids]:
    if layer.ranks is not None:
        batches = [layer.ids[layer.ranks == rank] for rank in range(shape.ranks)]
        for rank, wanted in enumerate(shape.tokens or ()):
            _require_tokens(name, len(batches[rank]), wanted, f" for rank {rank}")
            batches[rank] = batches[rank][:wanted]
    elif shape.tokens is None:
        batches = np.array_split(layer.ids, shape.ranks)
    else:
        _require_tokens(name, len(layer.ids), sum(shape.tokens), f" for {shape.ranks} ranks")
        batches = np.split(layer.ids, np.cumsum(shape.tokens))[:-1]
    return [np.array(batch, np.int32, order="C") for batch in batches]


def _require_tokens(name: str, present: int, wanted: int, whose: str) -> None:
    if present < wanted:
        raise commsim.InputError(
            f"{name} has too few tokens: {present} rows{whose}, where `tokens` asks for {wanted}; "
            "lower it, or leave it out to use them all"
        )
