"""SGLang's `routed_experts`: little-endian int32 `[tokens, layers, K]`, with no header to give the shape.

The response's token counts give the ids of one token, and `top_k` cuts these into layers. A wrong `top_k` may cut them
evenly too, so it is checked against the ids: an expert is never twice in one layer, but often in two.

The tokens are `prompt_tokens + completion_tokens - 1`. Add `:model_layers=N` where that does not hold or is not given:
in a `.b64` file, with several choices and one `sglext`, or after `routed_experts_start_len`. The response does not show
that last case, so check the layers in the summary.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import commsim

from .options import Replay
from .records import DROPPED, Shape

ID_BYTES = 4
_CURE = "add `:model_layers=N` to the file's name, where N counts all the model's layers, dense ones too"
_SAMPLE_TOKENS = 256
_MOST_TOP_K = 64
_TELLING_REPEATS = 7
"""If chance would give this many repeats, it gives none less than once in a thousand times."""


def unflatten(data: bytes, tokens: int | None, name: str, shape: Shape, options: Replay) -> NDArray[Any]:
    if len(data) % ID_BYTES:
        raise commsim.InputError(f"{name} has {len(data)} bytes, so it is neither a .npy array nor whole int32 ids")
    ids = np.frombuffer(data, "<i4")
    if options.model_layers:
        if ids.size % (options.model_layers * shape.top_k):
            raise commsim.InputError(
                f"{name} has {ids.size} ids, which make no whole number of tokens if `model_layers` is "
                f"{options.model_layers} and `top_k` is {shape.top_k}; set both to the model's"
            )
        return ids.reshape(-1, options.model_layers, shape.top_k)
    if tokens is None:
        raise commsim.InputError(
            f"{name} is no .npy array, and no `prompt_tokens` and `completion_tokens` give its shape; "
            f"if it is SGLang's bare int32, {_CURE}"
        )
    if tokens < 1 or not ids.size or ids.size % tokens:
        raise commsim.InputError(
            f"{name} has {ids.size} ids, which do not fit {tokens} tokens (`prompt_tokens` + `completion_tokens` - 1); "
            f"if it is not cut short and the request set `routed_experts_start_len`, {_CURE}"
        )
    _check_top_k(ids.reshape(tokens, -1)[:_SAMPLE_TOKENS], name, shape.top_k)
    return ids.reshape(tokens, -1, shape.top_k)


def _check_top_k(ids: NDArray[Any], name: str, top_k: int) -> None:
    """`ids` is `[tokens, layers * K]`. A few repeats are damage, which the check of every file names by its row."""
    width = ids.shape[1]
    fitting = [k for k in range(1, min(width, _MOST_TOP_K) + 1) if not width % k and _repeats(ids, k) < 0.02]
    likely = max(fitting)
    if width % top_k:
        raise commsim.InputError(
            f"{name} has {width} ids a token, which make no whole number of layers when `top_k` is {top_k}; "
            f"set `top_k` to the model's (the ids suggest {likely})"
        )
    is_wider = likely > top_k and not _repeats(ids, likely) and _chance_repeats(ids, likely, top_k) > _TELLING_REPEATS
    if is_wider or (top_k not in fitting and _repeats(ids, top_k) * ids.size / top_k > 2):
        raise commsim.InputError(
            f"{name} does not state K, and its ids look like {width // likely} layers of K = {likely}, but `top_k` is "
            f"{top_k}; set `top_k` to the model's or, if {top_k} is right, {_CURE}"
        )


def _repeats(ids: NDArray[Any], top_k: int) -> float:
    """The share of rows of `top_k` ids that hold an expert twice. A dense layer's zeros are not counted."""
    rows = np.sort(ids.reshape(-1, top_k))
    is_repeated = ((rows[:, 1:] == rows[:, :-1]) & (rows[:, 1:] != DROPPED)).any(axis=1)
    return float((is_repeated & rows.any(axis=1)).mean())


def _chance_repeats(ids: NDArray[Any], wide: int, top_k: int) -> float:
    """How many repeats rows of `wide` ids would hold, if their first `top_k` ids and the rest were two layers."""
    expected = 0.0
    for rows in ids.reshape(len(ids), -1, wide).swapaxes(0, 1):
        if rows.any():
            experts, counts = np.unique(rows[:, :top_k], return_counts=True)
            rest = np.sort(rows[:, top_k:], axis=None)
            again = np.searchsorted(rest, experts, "right") - np.searchsorted(rest, experts, "left")
            expected += float((counts * again)[experts != DROPPED].sum()) / len(rows)
    return expected
