"""The calls of C++ kernels."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

import numpy as np

from ..machine.pointer import Pointer
from ..memory.buffer import Buffer
from .machine import Core, Hazards, Locator
from .memory import Arena

class LookedUp: ...

class Position(Locator):
    sites: Mapping[int, int]
    frame: int
    def __init__(self, sites: Mapping[int, int], met: LookedUp, /) -> None: ...
    def stack(self) -> tuple[int, int]:
        """The addresses of the kernel's frames."""
    def take_stack(self) -> bytes | None:
        """Their bytes, once for each call from C++."""

class Addresses:
    local_base: int
    allocations: list[Buffer | None]
    may_be_null: bool
    def __init__(
        self, core: Core, met: LookedUp, name_at: Callable[[int, str], str], local_base: int, aliased: tuple[int, int],
        to_buffer: int, /,
    ) -> None: ...  # fmt: skip
    def allocate(self, space: str, start: int, size: int, is_static: bool = False) -> int: ...
    def pointer(self, address: int, dtype: np.dtype, is_load: bool = False) -> Pointer: ...
    def operand(self, address: int, dtype: np.dtype, space: str, /) -> Pointer: ...
    def unmarked(self, address: int, /) -> int: ...
    def number_of(self, address: int, /) -> int: ...
    def expose_tensor(self, tensor: Buffer, /) -> None: ...
    def forget_exposed(self) -> None: ...

class Scalars:
    def __init__(
        self, core: Core, at: Addresses, position: Position, hazards: Hazards, arena: Arena, contexts: set[Buffer], /
    ) -> None: ...
    def settle(self) -> None: ...
    def held(self, pointer: Pointer, size: int, /) -> bytes: ...

class Scratch:
    pages: int
    @staticmethod
    def of_process() -> Scratch: ...
    def cover(self, address: int, size: int, /) -> None: ...
    def set_usable(self, is_usable: bool, /) -> None: ...
    def unmap_all(self) -> None: ...

class Decoding(Enum):
    INTEGER = auto()
    NUMBER = auto()
    ADDRESS = auto()
    PIPE = auto()
    BY_PYTHON = auto()

class Calls:
    def __init__(self, elements: dict[int, np.dtype], pipes: list[int], /) -> None: ...
    def add(self, function: Callable[..., Any], is_service: bool, decoders: list[Any], /) -> None: ...

class Execution:
    def __init__(
        self, core: Core, calls: Calls, position: Position, addresses: Addresses, scalars: Scalars, mailbox: int, /
    ) -> None: ...
    def enter(
        self, entry: int, kernel: int, arguments: bytes, is_mixed: bool, services: object, constructions: list[Any], /
    ) -> None: ...
