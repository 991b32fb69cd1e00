"""Checks on the arguments of library calls. A refusal is a finding at the caller's line."""

from collections.abc import Sequence
from enum import IntEnum
from operator import index
from typing import TypeVar

from ..errors import Fault
from ..machine.pointer import Pointer

Choice = TypeVar("Choice", bound=IntEnum)
T = TypeVar("T")
Pair = tuple[int, int]


def integer(name: str, value: int, least: int) -> int:
    try:
        number = index(value)
    except TypeError:
        raise Fault("argument-no-integer", name=name, value=value) from None
    if number < least:
        raise Fault("argument-too-small", name=name, number=number, least=least)
    return number


def pair(name: str, value: Sequence[int], least: int) -> Pair:
    try:
        rows, columns = value
    except (TypeError, ValueError):
        raise Fault("argument-no-pair", name=name, value=value) from None
    return integer(f"{name}[0]", rows, least), integer(f"{name}[1]", columns, least)


def choice(name: str, value: int, kind: type[Choice]) -> Choice:
    """A member of another enumeration is refused, since it means that arguments have been swapped."""
    if (isinstance(value, IntEnum) and not isinstance(value, kind)) or value not in list(kind):
        raise Fault(
            "argument-no-choice", name=name, value=value, choices=" or ".join(f"shmem.{each.name}" for each in kind)
        )
    return kind(value)


def instance(name: str, value: T, kind: type, source: str) -> T:
    if not isinstance(value, kind):
        raise Fault("argument-type", name=name, type=type(value).__name__, source=source)
    return value


def pointer(name: str, value: Pointer) -> Pointer:
    return instance(name, value, Pointer, "a pointer, such as rank.to_device and group.alloc return")
