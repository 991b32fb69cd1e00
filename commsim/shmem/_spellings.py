"""The names in which C spells out a type or a size, such as `aclshmem_float_put` and `aclshmem_get32_nbi`."""

import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from ..errors import Fault
from ..machine.pointer import Pointer
from . import _checks as checks

_TYPES = {
    **{f"{sign}int{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "char": np.dtype(np.int8),
    "half": np.dtype(np.float16),
    "bfloat16": np.dtype(bfloat16),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}
_SIZES = {"8": np.uint8, "16": np.uint16, "32": np.uint32, "64": np.uint64, "128": np.complex128}
_TYPED = re.compile(rf"aclshmem_({'|'.join(_TYPES)})_(i?(?:put|get)(?:_\w+)?|p|g|test|wait_until\w*|atomic_\w+)")
_SIZED = re.compile(rf"aclshmem_(i?(?:put|get))({'|'.join(_SIZES)})(_\w+)?")
Call = Callable[..., Any]


def spelled(name: str, calls: Mapping[str, Call]) -> Call | None:
    if (match := _TYPED.fullmatch(name)) and (call := calls.get(f"aclshmem_{match[2]}")):
        return _typed(name, call, _TYPES[match[1]])
    if (match := _SIZED.fullmatch(name)) and (call := calls.get(f"aclshmem_{match[1]}{match[3] or ''}")):
        return _sized(call, np.dtype(_SIZES[match[2]]))
    return None


def _typed(name: str, call: Call, dtype: np.dtype) -> Call:
    @wraps(call)
    def typed(*args: Any, **keywords: Any) -> Any:
        first = next((each for each in (*args, *keywords.values()) if isinstance(each, Pointer)), None)
        if first is not None and first.dtype != dtype:
            raise Fault("spelling-type", spelling=name, given=repr(first), untyped=call.__name__)
        return call(*args, **keywords)

    return typed


def _sized(call: Call, dtype: np.dtype) -> Call:
    @wraps(call)
    def sized(dst: Pointer, src: Pointer, *args: Any, **keywords: Any) -> Any:
        return call(checks.pointer("dst", dst).view(dtype), checks.pointer("src", src).view(dtype), *args, **keywords)

    return sized
