"""What the machine executes. An instruction's definition makes an `Op`, and `Core.issue` runs it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from .._engine import Operand, Source


class Op(Struct, gc=False):
    """One piece of work for a pipe. It is plain data, and holds every setting that it needs (R11)."""

    pipe: int
    """As a timeline's number."""
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    """In local memory."""
    effect: Callable[..., Source | None]
    """A module's function `effect(core, step, *args)`, which moves the data. If it loads GM, it returns the load."""
    args: tuple[Any, ...]


class IndirectOp(Struct, gc=False):
    """Work whose footprint depends on data. When its pipe reaches it, `plan(core, *args)` gives the `Op`."""

    pipe: int
    plan: Callable[..., Op]
    args: tuple[Any, ...]
