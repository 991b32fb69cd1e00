"""What a program holds in place of a context, a stream or an event: a number that points to nothing."""

from itertools import count
from typing import TypeVar

from ...errors import Fault

T = TypeVar("T")
_numbers = count(0x1000, 0x10)


class Handles(dict[int, T]):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self._kind = kind

    def add(self, value: T) -> int:
        self[handle := next(_numbers)] = value
        return handle

    def take(self, handle: int) -> T:
        value = self[handle]
        del self[handle]
        return value

    def __missing__(self, _: int) -> T:
        raise Fault("acl-bad-handle", name=self._kind)
