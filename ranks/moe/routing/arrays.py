"""Routing saved as arrays: vLLM's `.npy`, also in base64, and pypto's headerless `.bin`."""

import base64
import io
import re
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .records import Layer, Shape, joined, wrong_width
from .storage import read_bytes, read_text

_RANK_MARK = re.compile(r"\{rank\}|\*|(?<=_rank_)0(?=\.bin$)")


def read_npy(path: Path, shape: Shape) -> list[Layer]:
    return array_layers(_load(read_bytes(path), str(path)), str(path), shape)


def read_base64(path: Path, shape: Shape) -> list[Layer]:
    return array_layers(decode(read_text(path), str(path)), str(path), shape)


def decode(text: str, name: str) -> NDArray[Any]:
    try:
        data = base64.b64decode(text)
    except ValueError as error:
        raise commsim.InputError(f"{name} is not base64: {error}") from None
    return _load(data, name)


def _load(data: bytes, name: str) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, TokenError) as error:
        raise commsim.InputError(f"{name} is no .npy array of numbers: {error}") from None
    return array


def array_layers(array: NDArray[Any], name: str, shape: Shape) -> list[Layer]:
    """`array` is `[tokens, layers, K]`, or `[tokens, K]` for one layer. No unsigned id stands for -1."""
    if array.ndim not in (2, 3) or array.dtype.kind not in "iu":
        raise commsim.InputError(
            f"{name} holds {array.dtype}{list(array.shape)}, not integers as [tokens, layers, K] or [tokens, K]"
        )
    if array.ndim == 2:
        return [array_layer(array, name, shape)]
    return [array_layer(array[:, number], f"{name}, layer {number}", shape) for number in range(array.shape[1])]


def array_layer(ids: NDArray[Any], name: str, shape: Shape, rank: int | None = None) -> Layer:
    if ids.size and ids.shape[1] != shape.top_k:
        raise wrong_width(f"{name}, row 0", ids[0].tolist(), shape.top_k)
    ids = ids.reshape(-1, shape.top_k)
    return Layer(ids, lambda token: f"{name}, row {token}", None if rank is None else np.full(len(ids), rank))


def read_bin(path: Path, shape: Shape) -> list[Layer]:
    paths = _one_for_each_rank(path, shape.ranks)
    if not paths:
        return [_bin_layer(path, shape, None)]
    return [joined([_bin_layer(each, shape, rank) for rank, each in enumerate(paths)])]


def _one_for_each_rank(path: Path, ranks: int) -> Sequence[Path]:
    """The files that a pattern stands for, or rank 0's file if rank 1's lies beside it; otherwise none."""
    *paths, surplus = (path.with_name(_RANK_MARK.sub(str(rank), path.name)) for rank in range(ranks + 1))
    second = [*paths, surplus][1]
    if second == path or (paths[0] == path and not second.exists()):
        return ()
    if surplus.exists():
        raise commsim.InputError(
            f"there is a file {surplus}, but `ranks` is {ranks}; run as many ranks as were recorded"
        )
    return paths


def _bin_layer(path: Path, shape: Shape, rank: int | None) -> Layer:
    data = read_bytes(path)
    rows, rest = divmod(len(data), 4 * shape.top_k)
    if rest:
        raise commsim.InputError(
            f"{path} has {len(data)} bytes, which ends within row {rows}: `top_k` is {shape.top_k}, "
            f"so a row of int32 ids takes {4 * shape.top_k}"
        )
    return array_layer(np.frombuffer(data, "<i4").reshape(rows, shape.top_k), str(path), shape, rank)
