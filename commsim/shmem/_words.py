"""Single words of a window, as the scalar unit reaches them. None of these waits for a pipe."""

import operator
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from .. import cce
from ..machine.pointer import Pointer

ADDABLE = {
    np.dtype(np.float32): cce.ATOMIC_F32,
    np.dtype(np.float16): cce.ATOMIC_F16,
    np.dtype(bfloat16): cce.ATOMIC_BF16,
    np.dtype(np.int32): cce.ATOMIC_S32,
    np.dtype(np.int16): cce.ATOMIC_S16,
    np.dtype(np.int8): cce.ATOMIC_S8,
}


class Op(IntEnum):
    """How a put or a signal changes its destination."""

    SET = 0
    ADD = 1


class Cmp(IntEnum):
    """How a wait compares a word with its value."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5

    @property
    def holds(self) -> Callable[[Any, Any], bool]:
        return getattr(operator, self.name.lower())  # type: ignore[no-any-return]


def fetch(word: Pointer) -> Any:
    """Past any stale copy in the data cache."""
    cce.dcci(word)
    return word[0]


def poll(word: Pointer) -> Any:
    with cce.polling():
        return fetch(word)


def wait(word: Pointer, cmp: Cmp, value: float) -> Any:
    holds = cmp.holds
    while not holds(seen := poll(word), value):
        pass
    return seen


def put(word: Pointer, value: float) -> None:
    word[0] = value
    cce.dcci(word)


def add(word: Pointer, value: float) -> None:
    with cce.subroutine():
        cce.set_st_atomic_cfg(ADDABLE[word.dtype], cce.ATOMIC_SUM)
        cce.dcci(word)
        cce.st_atomic(value, word)
