"""The `.pt` files of SGLang's expert distribution recorder."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .arrays import array_layer
from .counts import Counts
from .records import DROPPED, Layer, Shape, joined
from .storage import read_bytes


@dataclass(frozen=True)
class _Pass:
    """One rank's part of one forward pass."""

    name: str
    number: int
    rank: int
    ids: NDArray[Any]
    """`[layers, tokens, 8]`, filled with -1 beyond K."""


def read_pt(path: Path, shape: Shape) -> list[Layer] | Counts:
    """The recorder writes a file for each rank, so `path` may hold a `*`."""
    paths = sorted(path.parent.glob(path.name)) if "*" in path.name else []
    dumps = {each: _load(each) for each in paths or [path]}
    try:
        if all("logical_count" in dump for dump in dumps.values()):
            counts = sum(np.asarray(dump["logical_count"].numpy(), np.int64) for dump in dumps.values())
            return Counts(path, np.reshape(counts, (-1, *np.shape(counts)[-2:])).sum(axis=0).tolist())
        passes = [each for file, dump in dumps.items() for each in _passes(file, dump)]
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise commsim.InputError(
            f"{path} is no recording of SGLang's in `per_token` or `stat` mode, with `records` or `logical_count` "
            f"({type(error).__name__}: {error})"
        ) from None
    return _layers(passes, shape)


def _load(path: Path) -> Any:
    data = read_bytes(path)
    try:
        import torch
    except ImportError:
        raise commsim.InputError(f"reading {path} needs torch: pip install 'commsim[torch]'") from None
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # torch documents no list
        raise commsim.InputError(
            f"{path} is damaged, or holds more than tensors and plain data, which commsim never unpickles "
            f"({type(error).__name__})"
        ) from None


def _passes(path: Path, dump: Any) -> Iterator[_Pass]:
    """Recorded ids count replicas of experts, which the dump's map turns back into the experts themselves."""
    for index, record in enumerate(dict(dump)["records"]):
        ids = record["topk_ids_of_layer"].numpy()
        if ids.ndim != 3 or ids.dtype.kind != "i":
            raise ValueError(f"`topk_ids_of_layer` is {ids.dtype}{list(ids.shape)}, not int32 [layers, tokens, 8]")
        if dump.get("last_physical_to_logical_map") is not None:
            logical = dump["last_physical_to_logical_map"].numpy()
            is_mapped = (ids >= 0) & (ids < logical.shape[1])
            ids = np.where(is_mapped, logical[np.arange(len(ids))[:, None, None], ids * is_mapped], ids)
        yield _Pass(f"{path}, record {index}", int(record["forward_pass_id"]), int(record["rank"]), ids)


def _layers(passes: list[_Pass], shape: Shape) -> list[Layer]:
    """Pass by pass, the layers that route anything; a model's dense layers are all -1."""
    is_dealt = shape.tokens is not None and len({each.rank for each in passes}) == 1
    top_k = max((_recorded_top_k(each.ids) for each in passes), default=0)
    if not top_k:
        return []
    parts: dict[tuple[int, int], list[Layer]] = {}
    for each in passes:
        for number, ids in enumerate(each.ids):
            part = array_layer(ids[:, :top_k], f"{each.name}, layer {number}", shape, None if is_dealt else each.rank)
            parts.setdefault((each.number, number), []).append(part)
    layers = (joined(parts[key]) for key in sorted(parts))
    return [layer for layer in layers if (layer.ids != DROPPED).any()]


def _recorded_top_k(ids: NDArray[Any]) -> int:
    return int(np.flatnonzero((ids != DROPPED).any(axis=(0, 1))).max(initial=-1)) + 1
