"""Routing saved as arrays: vLLM's `.npy`, also in base64 or as lists, and pypto's headerless `.bin`.

- `.npy` holds integers, `[tokens, layers, K]` or `[tokens, K]`. In uint8, 255 is an expert.
- `.b64` holds one `routed_experts` value of a response.
- `.bin` holds int32 `[tokens, K]`.
"""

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

from .flat_ids import unflatten
from .options import Replay
from .records import Layer, Recording, Shape, joined, stacked, wrong_width
from .storage import read_bytes, read_text

ARRAY = "an array of ids"
_RANK_MARK = re.compile(r"\{rank\}|\*|(?<=_rank_)0(?=\.bin$)")


def read_npy(path: Path, shape: Shape, options: Replay) -> Recording:
    return _recording(path, array_layers(_load(read_bytes(path), str(path)), str(path), shape))


def read_base64(path: Path, shape: Shape, options: Replay) -> Recording:
    return _recording(path, encoded_layers(read_text(path), None, str(path), shape, options))


def _recording(path: Path, layers: list[Layer]) -> Recording:
    return Recording(ARRAY, stacked({str(path): layers}))


def from_base64(text: str, name: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise commsim.InputError(f"{name} is not base64: {error}") from None


def encoded_layers(text: str, tokens: int | None, name: str, shape: Shape, options: Replay) -> list[Layer]:
    """Base64 of a `.npy` file, from vLLM, or of the bare ids of `tokens` tokens, from SGLang."""
    data = from_base64(text, name)
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return array_layers(_load(data, name), name, shape)
    array = unflatten(data, tokens, name, shape, options)
    return array_layers(array, f"{name} (read as {list(array.shape)})", shape)


def list_layers(rows: list[Any], name: str, shape: Shape) -> list[Layer]:
    try:
        array = np.array(rows)
    except ValueError:
        ragged = (n for n, row in enumerate(rows) if _outline(row) != _outline(rows[0]))
        row = next(ragged, 0)
        raise commsim.InputError(f"{name}, row {row} is ragged: {str(rows[row])[:200]}") from None
    return array_layers(array, name, shape)


def _outline(row: object) -> object:
    return [_outline(each) for each in row] if isinstance(row, list) else None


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


def read_bin(path: Path, shape: Shape) -> Recording:
    paths = _one_for_each_rank(path, shape.ranks)
    if not paths:
        return _recording(path, [_bin_layer(path, shape, None)])
    layer = joined([_bin_layer(each, shape, rank) for rank, each in enumerate(paths)])
    return Recording(ARRAY, {"0": layer}, files=len(paths))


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
