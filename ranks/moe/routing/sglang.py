"""The `.pt` files of SGLang's expert distribution recorder.

They hold `per_token` records or `stat` counts. It writes a file for each rank, so name them all with a `*`. Each
forward pass is replayed layer by layer, and a replica counts as the expert that it copies. One rank's recording is
dealt to all ranks if `tokens` is given. Reading them needs the `torch` extra, and uses only torch's weights-only
loader.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .arrays import array_layer
from .counts import Counts, count_lists
from .records import DROPPED, Layer, Recording, Shape, joined
from .storage import read_bytes
from .usage import listed

_KIND = "SGLang's records"


@dataclass(frozen=True)
class _Pass:
    """One rank's part of one forward pass."""

    name: str
    number: int
    rank: int
    ids: NDArray[Any]
    """`[layers, tokens, 8]`, filled with -1 beyond K."""


def read_pt(paths: Sequence[Path], path: Path, shape: Shape) -> Recording | Counts:
    """The recorder writes a file for each rank. `path` is the name that stands for all of `paths`."""
    dumps = {each: _load(each) for each in paths}
    try:
        modes = {"logical_count" in dump: file for file, dump in dumps.items()}
        if len(modes) == 1 and True in modes:
            counts = sum(np.asarray(dump["logical_count"].numpy(), np.int64) for dump in dumps.values())
            by_layer = np.reshape(counts, (-1, *np.shape(counts)[-2:])).sum(axis=0).tolist()
            return Counts("SGLang's counts", dict(count_lists(by_layer)), files=len(paths))
        passes = [each for file, dump in dumps.items() if True not in modes for each in _passes(file, dump)]
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise commsim.InputError(
            f"{path} is no recording of SGLang's in `per_token` or `stat` mode, with `records` or `logical_count` "
            f"({type(error).__name__}: {error})"
        ) from None
    if len(modes) > 1:
        raise commsim.InputError(
            f"{path} matches files of different kinds: {modes[True].name} holds counts, and {modes[False].name} does "
            "not; write a pattern that matches only one kind"
        )
    return _recording(passes, shape, len(paths))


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


def _recording(passes: list[_Pass], shape: Shape, files: int) -> Recording:
    """Pass by pass, the layers that route anything; a model's dense layers are all -1."""
    is_dealt = shape.tokens is not None and len({each.rank for each in passes}) == 1
    top_k = max((_recorded_top_k(each.ids) for each in passes), default=0)
    if not top_k:
        return Recording(_KIND, {})
    parts: dict[tuple[int, int], list[Layer]] = {}
    for each in passes:
        for number, ids in enumerate(each.ids):
            part = array_layer(ids[:, :top_k], f"{each.name}, layer {number}", shape, None if is_dealt else each.rank)
            parts.setdefault((each.number, number), []).append(part)
    layers = {f"{number} of pass {step}": joined(parts[step, number]) for step, number in sorted(parts)}
    routed = {name: layer for name, layer in layers.items() if (layer.ids != DROPPED).any()}
    dense = [name for name in layers if name not in routed]
    skipped = (f"dense {listed('layer', dense)} (every id is {DROPPED})",) if dense else ()
    return Recording(_KIND, routed, skipped, layers_skipped=len(dense), files=files)


def _recorded_top_k(ids: NDArray[Any]) -> int:
    return int(np.flatnonzero((ids != DROPPED).any(axis=(0, 1))).max(initial=-1)) + 1
