"""Checks on arrays that come from outside: a job's arguments, or a golden's files. Each refusal names its array."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import commsim

from .reference import masked
from .shape import Array, Shape

INTEGERS = (np.int32, np.int64, np.int16, np.int8, np.uint8, np.uint16, np.uint32)
FLOATS = (np.float32, np.float64)


def tensor(name: str, value: ArrayLike | None, dtypes: Sequence[DTypeLike], *shapes: tuple[int | None, ...]) -> Array:
    """`value` as an array with one of these types and shapes. None in a shape allows any length."""
    wanted = " or ".join(str(["*" if n is None else n for n in shape]).replace("'", "") for shape in shapes)
    if value is None:
        raise commsim.InputError(f"`{name}` is missing; pass an array of shape {wanted}")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise commsim.InputError(f"`{name}` is no array ({error}); pass one of shape {wanted}") from None
    if array.dtype not in dtypes:
        names = ", ".join(np.dtype(each).name for each in dtypes)
        raise commsim.InputError(f"`{name}` is of {array.dtype}; use one of {names}")
    if not any(_fits(array.shape, shape) for shape in shapes):
        raise commsim.InputError(f"`{name}` has shape {list(array.shape)}, but must have {wanted}")
    return array


def check_ids(name: str, ids: Array, shape: Shape, mask: Array | None = None, first: int = 0) -> None:
    """Ids count from `first`. Masked ones may be anything, as padding usually is."""
    ids, _ = masked(ids.astype(np.int64), mask)
    if (wrong := np.argwhere((ids != -1) & ((ids < first) | (ids >= first + shape.ids)))).size:
        token, k = wrong[0]
        raise commsim.InputError(
            f"`{name}`[{token}, {k}] is {ids[token, k]}; use {first} to {first + shape.ids - 1}, or -1 to drop a route"
        )
    ordered = np.sort(ids, axis=1)
    is_sent = (ordered >= first) & (ordered < first + shape.experts)
    if (repeats := np.argwhere((ordered[:, 1:] == ordered[:, :-1]) & is_sent[:, 1:])).size:
        token, k = repeats[0]
        raise commsim.InputError(
            f"`{name}`[{token}] names expert {ordered[token, k]} twice, which can overflow that expert's slots; "
            "make a token's ids distinct"
        )


def check_info(name: str, info: Array, shape: Shape) -> None:
    """The valid rows' source rank, token and k."""
    limits = (shape.ranks, shape.batch, shape.fan_out)
    if (wrong := np.flatnonzero(((info < 0) | (info >= limits)).any(axis=1))).size:
        raise commsim.InputError(
            f"row {wrong[0]} of `{name}` is {info[wrong[0]].tolist()}, but its rank, token and k must be below "
            f"{list(limits)}; pass what dispatch gave"
        )


def _fits(actual: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(actual) == len(wanted) and all(want in (None, n) for n, want in zip(actual, wanted, strict=True))
