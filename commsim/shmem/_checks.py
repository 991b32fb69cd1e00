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


def invalid(message: str, fix: str) -> Fault:
    return Fault("library-call", message=message, fix=fix)


def integer(name: str, value: int, least: int) -> int:
    try:
        number = index(value)
    except TypeError:
        raise invalid(f"`{name}` is {value!r}, which is no integer", "divide with //") from None
    if number < least:
        raise invalid(f"`{name}` is {number}", f"pass {least} or more")
    return number


def pair(name: str, value: Sequence[int], least: int) -> Pair:
    try:
        rows, columns = value
    except (TypeError, ValueError):
        raise invalid(f"`{name}` is {value!r}, but tensors have two dimensions", "pass (rows, columns)") from None
    return integer(f"{name}[0]", rows, least), integer(f"{name}[1]", columns, least)


def choice(name: str, value: int, kind: type[Choice]) -> Choice:
    """A member of another enumeration is refused, since it means that arguments have been swapped."""
    if (isinstance(value, IntEnum) and not isinstance(value, kind)) or value not in list(kind):
        raise invalid(f"`{name}` is {value!r}", "pass " + " or ".join(f"shmem.{each.name}" for each in kind))
    return kind(value)


def instance(name: str, value: T, kind: type, source: str) -> T:
    if not isinstance(value, kind):
        raise invalid(f"`{name}` is of type {type(value).__name__}", f"pass {source}")
    return value


def pointer(name: str, value: Pointer) -> Pointer:
    return instance(name, value, Pointer, "a pointer, such as rank.to_device and group.alloc return")
