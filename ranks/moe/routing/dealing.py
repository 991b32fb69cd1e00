"""From a file's layers to each rank's batches. The whole file is checked, whatever part of it is used.

- A file without ranks is dealt to them in order: `tokens` each, or all of it evenly if `tokens` is absent.
- A file with ranks gives each rank its own tokens: the first `tokens` of them, or all.
- Its layers are replayed in order: all of them, or `layers` of them, starting over if it has fewer.

An id that is no expert, an id repeated in one token, a ragged row, a wrong K or too few tokens is refused. Rows are
counted from 1 in text files, and from 0 in arrays.
"""

from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .records import DROPPED, Ids, Layer, Recording, Shape
from .usage import Usage, counted, files_used, layers_left, layers_used, listed

_FEWEST_ALIKE = 8


def deal(recording: Recording, shape: Shape, path: Path) -> tuple[list[list[Ids]], Usage]:
    """If more layers are wanted than the file has, it starts over."""
    layers = recording.layers
    if not any(len(layer.ids) for layer in layers.values()):
        raise commsim.InputError(f"{path} holds no tokens")
    for layer in layers.values():
        _check(layer, shape)
    dealt = {}
    for name in list(layers)[: shape.layers]:
        where = f"{path}, layer {name}," if len(layers) > 1 else str(path)
        if recording.tokens_skipped:
            where += f" after skipping {'; '.join(recording.skipped)},"
        dealt[name] = _batches(layers[name], shape, where)
    return list(islice(cycle(dealt.values()), shape.layers or len(dealt))), _usage(recording, dealt, shape)


def _usage(recording: Recording, dealt: dict[str, list[Ids]], shape: Shape) -> Usage:
    layers = recording.layers
    sizes = [sum(map(len, batches)) for batches in dealt.values()]
    tokens = sum(sizes)
    if len(sizes) > 1 and len(set(sizes)) == 1:
        used = f"{counted(sizes[0], 'token')} in each of "
    else:
        used = f"{counted(tokens, 'token')} in "
    used += layers_used(list(dealt), shape.layers or 0) + files_used(recording.files, "joined")

    skipped = list(recording.skipped)
    if cut := sum(len(layers[name].ids) for name in dealt) - tokens:
        skipped.append(f"the last {counted(cut, 'token')} of the layers used (`--set tokens=` uses all)")
    skipped += layers_left([name for name in layers if name not in dealt], len(layers))

    notes = list(recording.notes)
    if alike := [name for name, batches in dealt.items() if _are_alike(np.concatenate(batches))]:
        notes.append(f"most of the tokens used in {listed('layer', alike)} have the same ids")
    is_chosen = np.zeros(shape.id_count + 1, bool)  # the last is for dropped routes
    for layer in layers.values():
        is_chosen[layer.ids] = True
    return Usage(
        used,
        "; ".join(skipped) or "nothing",
        tokens_used=tokens,
        tokens_skipped=recording.tokens_skipped + sum(len(layer.ids) for layer in layers.values()) - tokens,
        layers_used=len(dealt),
        layers_skipped=recording.layers_skipped + len(layers) - len(dealt),
        unused_experts=int(np.count_nonzero(~is_chosen[: shape.experts])),
        note="; ".join(notes) or None,
    )


def _are_alike(ids: Ids) -> bool:
    """Whether more than half of the rows are equal. Such a row is the median of each column."""
    return len(ids) >= _FEWEST_ALIKE and 2 * int((ids == np.median(ids, axis=0)).all(axis=1).sum()) > len(ids)


def _check(layer: Layer, shape: Shape) -> None:
    if found := _first((layer.ids < DROPPED) | (layer.ids >= shape.id_count)):
        raise commsim.InputError(
            f"{layer.where(found[0])}: the id {layer.ids[found]} is no expert; with `experts` = {shape.experts}, "
            f"ids go from 0 to {shape.id_count - 1}, and {DROPPED} drops a route"
        )
    ordered = np.sort(layer.ids)
    if found := _first((ordered[:, :-1] == ordered[:, 1:]) & (ordered[:, 1:] >= 0)):
        row = layer.ids[found[0]]
        hint = "" if row.any() else "; if the capture missed this token and left zeros, remove it or capture again"
        raise commsim.InputError(
            f"{layer.where(found[0])}: the id {ordered[found]} is repeated in {row.tolist()}; "
            f"a token's experts must differ, and {DROPPED} drops a route{hint}"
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
            "lower it, or add `--set tokens=` to use them all"
        )
