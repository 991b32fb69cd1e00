"""A kernel's signature, and the conversion of Python arguments to it.

- `__gm__ T*` takes a pointer to that type, or None. Bytes pass for any type, and any type for bytes. Integers of the
  same size pass for integers, `half` and `bfloat16_t`. A pointer from `group.alloc` arrives as its virtual address.
- An integer, a `bool` or an enum takes an integer within its range.
- `float`, `double`, `half` and `bfloat16_t` take a real number that does not overflow them.
- A struct of such members, and of arrays of them, takes a dict by member name, with lists for arrays.
"""

import numbers
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from functools import cache
from typing import Any

import numpy as np
from msgspec import Struct

from ...errors import InputError
from ...machine.pointer import Pointer, as_dtype
from ...memory.buffer import GM, VIRTUAL

ADDRESS_BYTES = 8


class Kind(StrEnum):
    VOID = auto()
    NUMBER = auto()
    POINTER = auto()
    ARRAY = auto()
    STRUCT = auto()
    OTHER = auto()


class Field(Struct, frozen=True):
    name: str
    offset: int
    type: "Type"


class Type(Struct, frozen=True):
    kind: Kind
    element: str = ""
    """The NumPy name of a number, or of the numbers that a pointer points to."""
    fields: tuple[Field, ...] = ()
    """A struct's members, or an array's element."""
    size: int = 0
    """A struct's bytes, or an array's elements."""

    @property
    def bytes(self) -> int:
        if self.kind is Kind.ARRAY:
            return self.size * self.fields[0].type.bytes
        return as_dtype(self.element).itemsize if self.kind is Kind.NUMBER else self.size or ADDRESS_BYTES

    def __str__(self) -> str:
        if self.kind is Kind.POINTER:
            return f"a pointer to {self.element}" if self.element else "a pointer"
        if self.kind is Kind.STRUCT:
            return "a dict of " + ", ".join(field.name for field in self.fields)
        return f"a list of {self.size}" if self.kind is Kind.ARRAY else f"a number ({self.element})"


class Parameter(Struct, frozen=True):
    name: str
    type: Type


class Signature(Struct, frozen=True):
    name: str
    parameters: tuple[Parameter, ...]
    result: Type

    @property
    def is_callable(self) -> bool:
        has_plain_result = self.result.kind in (Kind.VOID, Kind.NUMBER, Kind.POINTER)
        return has_plain_result and all(each.type.kind is not Kind.OTHER for each in self.parameters)

    def pack(self, arguments: Sequence[object]) -> bytes:
        """The arguments, one after another."""
        if not self.is_callable:
            raise InputError(f"kernel `{self.name}` must return void, and take pointers, numbers and plain structs")
        if len(arguments) != len(self.parameters):
            raise InputError(
                f"kernel `{self.name}({', '.join(each.name for each in self.parameters)})` takes "
                f"{len(self.parameters)} arguments, but is given {len(arguments)}"
            )
        pairs = zip(self.parameters, arguments, strict=True)
        try:
            return b"".join(_pack(each.name, each.type, argument) for each, argument in pairs)
        except InputError as error:
            raise InputError(f"kernel `{self.name}`: {error}") from None


class Member(Struct, frozen=True, array_like=True):
    """A number or a pointer in a struct, or `count` of them that are `stride` bytes apart."""

    offset: int
    size: int
    count: int = 0
    stride: int = 0


class Layout(Struct, frozen=True):
    size: int
    members: dict[str, Member]
    """Those of an inner struct have a dot in their names."""


class OperatorFacts(Struct, frozen=True):
    """What an operator's compiled kernel says about its launch."""

    task_type: str
    """A kind of launch, or the vendor's name of one that commsim lacks."""
    contexts: list[Layout]
    """The structs through which it reads HCCL's context."""


def _pack(name: str, wanted: Type, value: Any) -> bytes:
    if wanted.kind is Kind.POINTER and (value is None or isinstance(value, Pointer)):
        return (0 if value is None else _address(name, wanted, value)).to_bytes(ADDRESS_BYTES, "little")
    if wanted.kind is Kind.NUMBER and _is_number(value):
        return _number(name, as_dtype(wanted.element), value)
    if wanted.kind is Kind.ARRAY and isinstance(value, list | tuple | np.ndarray) and len(value) == wanted.size:
        return b"".join(_pack(f"{name}[{n}]", wanted.fields[0].type, each) for n, each in enumerate(value))
    if wanted.kind is Kind.STRUCT and isinstance(value, Mapping) and {*value} == {f.name for f in wanted.fields}:
        data = bytearray(wanted.size)
        for field in wanted.fields:
            part = _pack(f"{name}.{field.name}", field.type, value[field.name])
            data[field.offset : field.offset + len(part)] = part
        return bytes(data)
    given = repr(value) if isinstance(value, Pointer | numbers.Number) else f"of type {type(value).__name__}"
    cure = "; pointers come from rank.to_device and group.alloc" if wanted.kind is Kind.POINTER else ""
    raise InputError(f"argument `{name}` must be {wanted}, but is {given}{cure}")


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_) or (
        isinstance(value, np.generic) and value.dtype.name == "bfloat16"
    )


def _number(name: str, dtype: np.dtype, value: Any) -> bytes:
    if dtype.kind in "iub":
        least, most = _limits(dtype)
        if not isinstance(value, numbers.Integral | np.bool_) or not least <= int(value) <= most:
            raise InputError(f"argument `{name}` must be an integer from {least} to {most} ({dtype}), but is {value!r}")
        return int(value).to_bytes(dtype.itemsize, "little", signed=least < 0)
    try:
        with np.errstate(over="raise"):
            return np.array(float(value)).astype(dtype).tobytes()
    except (OverflowError, FloatingPointError):
        raise InputError(f"argument `{name}` is too large for {dtype}; pass a smaller number, or infinity") from None


@cache
def _limits(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@cache
def _passes_for(given: np.dtype, wanted: str) -> bool:
    """Bytes pass for any type, and integers for any type of their size that NumPy users keep as bits."""
    element = as_dtype(wanted or "uint8")
    is_bits = given.kind in "iu" and given.itemsize == element.itemsize and element.name not in ("float32", "float64")
    return given == element or 1 in (given.itemsize, element.itemsize) or is_bits


def _address(name: str, wanted: Type, pointer: Pointer) -> int:
    if not _passes_for(given := pointer.dtype, wanted.element):
        raise InputError(
            f"argument `{name}` must be {wanted}, but `{pointer._buffer.name}` is passed as {given.name}; "
            "change its dtype, or reinterpret it with .view(dtype)"
        )
    if pointer._buffer.space not in (GM, VIRTUAL):
        raise InputError(f"argument `{name}` points to {pointer._buffer.space.upper()}; a kernel takes pointers to GM")
    return int(pointer)
