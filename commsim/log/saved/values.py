"""Python values as JSON and plain arrays: what `main` returned, and the arguments that it was given.

A JSON object with the key `$` stands for something that JSON lacks. Reading one back builds only built-in containers
and arrays, never an object of the job's own classes.

- `array`, `scalar` and `bytes` have a `name` in the `.npz` file, a `dtype` and a `shape`. bfloat16 and its kin are
  stored as unsigned integers of their size.
- `tuple`, `set`, `frozenset` and `dict` have `items`; those of a dict are pairs.
- `float`, `complex`, `path`, `dtype` and `number type` have a `text`, such as `nan` or `float16`.
- `object` has a `type` and `contents`: its fields, its items or its `repr`. It is read back as those contents.
"""

import dataclasses
import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import ml_dtypes
import msgspec
import numpy as np
from numpy.lib.format import dtype_to_descr

from ...memory.pattern import Array
from .folder import replacing

_TAG = "$"
_DEEPEST = 40
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_NUMBER_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|bfloat16|float8_e4m3fn|float8_e5m2|complex(64|128)")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def dtype_named(name: str) -> np.dtype:
    """NumPy's types, and bfloat16 with its kin."""
    return np.dtype(getattr(ml_dtypes, name) if name.startswith(("bfloat", "float8", "float4")) else name)


class Packer:
    """Equal values give equal JSON, since an array is named by its digest."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.described: list[str] = []
        """The types of the values that cannot be built again from what is saved."""

    def pack(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int) or (kind is float and math.isfinite(value)):
            return value
        if kind is str:
            return value.encode(errors="backslashreplace").decode()
        if kind in (float, complex) or isinstance(value, PurePath):
            return {_TAG: kind.__name__ if kind in (float, complex) else "path", "text": str(value)}
        if kind is bytes:
            return {**self._array(np.frombuffer(value, np.uint8)), _TAG: "bytes"}
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return {**self._array(np.asarray(value)), _TAG: "array" if isinstance(value, np.ndarray) else "scalar"}
        if (dtype := _plain_dtype(value)) is not None:
            return {_TAG: "dtype" if isinstance(value, np.dtype) else "number type", "text": dtype.name}
        if depth > _DEEPEST:
            return self._describe(value, "...")
        return self._composite(value, depth + 1)

    def _composite(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is list:
            return [self.pack(item, depth) for item in value]
        if kind in _CONTAINERS.values():
            items = [self.pack(item, depth) for item in value]
            return {_TAG: kind.__name__, "items": items if kind is tuple else sorted(items, key=repr)}
        if kind is dict and all(type(key) is str and key != _TAG for key in value):
            return {self.pack(key): self.pack(item, depth) for key, item in value.items()}
        if kind is dict:
            return {_TAG: "dict", "items": [self.pack(list(pair), depth) for pair in value.items()]}
        return self._describe(value, self.pack(_contents(value), depth))

    def _describe(self, value: object, contents: object) -> dict[str, Any]:
        self.described.append(type(value).__name__)
        return {_TAG: "object", "type": type(value).__name__, "contents": contents}

    def _array(self, array: Array) -> dict[str, Any]:
        is_foreign = array.dtype.type.__module__ == ml_dtypes.__name__  # the .npy format has no name for these
        dtype = array.dtype.name if is_foreign else dtype_to_descr(array.dtype)
        name = hashlib.sha256(f"{dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:32]
        self.arrays[name] = array.view(f"u{array.itemsize}") if is_foreign else array
        return {"name": name, "dtype": dtype if isinstance(dtype, str) else "record", "shape": list(array.shape)}


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """`Packer` lets no array of objects through, which is the one kind that NumPy would pickle."""
    if arrays:
        with replacing(path) as file:
            np.savez(file, **arrays)


def unpack(packed: Any, arrays: Mapping[str, Array]) -> Any:
    """An object of any other class comes back as its contents: its fields, its items, or else its `repr`."""
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    match packed.get(_TAG):
        case None:
            return {key: unpack(item, arrays) for key, item in packed.items()}
        case "array" | "scalar" | "bytes" as tag:
            array = arrays[packed["name"]]
            array = array if packed["dtype"] == "record" else array.view(dtype_named(packed["dtype"]))
            return array if tag == "array" else array[()] if tag == "scalar" else array.tobytes()
        case "float" | "complex" | "path" as tag:
            return {"float": float, "complex": complex, "path": Path}[tag](packed["text"])
        case "dtype" | "number type" as tag:
            return dtype_named(packed["text"]) if tag == "dtype" else dtype_named(packed["text"]).type
        case "object":
            return unpack(packed["contents"], arrays)
        case tag:
            return {**_CONTAINERS, "dict": dict}[tag](unpack(packed["items"], arrays))


def _plain_dtype(value: object) -> np.dtype | None:
    """For `np.float16` and `np.dtype("float16")`, which jobs often take as arguments."""
    name = value.name if isinstance(value, np.dtype) else value.__name__ if isinstance(value, type) else ""
    if not _NUMBER_TYPE.fullmatch(name):
        return None
    dtype = dtype_named(name)
    return dtype if value is dtype.type or (isinstance(value, np.dtype) and value == dtype) else None


def _contents(value: Any) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | np.ndarray):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    if repr(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return vars(value)
    if hasattr(value, "__dlpack__") and hasattr(value, "tolist"):  # a tensor, whose repr leaves values out
        return value.tolist()
    return _ADDRESS.sub("", repr(value))
