"""How Fixpipe lays out its result, and the memories that it writes."""

from typing import NamedTuple, Protocol

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.neighbours import write_to
from ...machine.pointer import Pointer
from ...memory.pattern import Array, strided
from ..region import ONCE, Axis, Region


class Piece(NamedTuple):
    """Rows of `length` bytes that hold all of the result, or some groups of its columns."""

    offset: int
    length: int
    rows: Axis
    matrices: Axis
    columns: Array | None = None
    is_transposed: bool = False

    def of(self, cells: Array) -> Array:
        """From the shape (matrices, rows, columns)."""
        if self.columns is not None:
            return np.asarray(cells[0][:, self.columns]).swapaxes(0, 1)
        return cells.swapaxes(1, 2) if self.is_transposed else cells


def in_groups(size: int, m: int, n: int, stride: int, is_split: bool) -> list[Piece]:
    """NZ. Pairs of groups merge in an 8-bit result, and an odd one at the end stays 16 columns wide."""
    multiple = 8 if is_split else 16
    if n % multiple:
        raise Fault("fixpipe-n-size", n=n, multiple=multiple)
    width = BLOCK if size == 1 else multiple
    whole, rest = divmod(n, width)
    parts = [(0, width, Axis(whole, BLOCK * stride))] * (whole > 0) + [(whole, rest, ONCE)] * (rest > 0)
    return [
        Piece(
            first * stride * BLOCK,
            size * m * wide,
            groups,
            ONCE,
            first * width + np.arange(groups.number * wide).reshape(-1, wide),
        )
        for first, wide, groups in parts
    ]


class Target(Protocol):
    def store(self, core: Core, step: Step, values: Array, tags: Array | None) -> None: ...


class LocalTarget(NamedTuple):
    operand: Operand
    owner: Core | None
    """The neighbour, if the memory is not the cube core's own."""

    def store(self, core: Core, step: Step, values: Array, tags: Array | None) -> None:
        shape = self.operand.pattern.shape
        values, tags = values.reshape(shape), None if tags is None else tags.reshape(shape)
        if self.owner is None:
            self.operand.put(values, tags)
        else:
            write_to(self.owner, core, step, self.operand, values, tags)


def target_of(core: Core, dst: Pointer, piece: Piece, space: str, owner: Core | None) -> Target:
    size = dst.dtype.itemsize
    start = dst + piece.offset // size
    if space == "gm":
        alignment = 1 if piece.columns is None else BLOCK
        return Region(core, "dst", start, piece.length, piece.rows, piece.matrices, alignment).as_destination(core)
    if space == "ub" and piece.length % BLOCK:
        raise Fault("fixpipe-row-length", length=piece.length)
    written = strided(size, piece.matrices, piece.rows, (piece.length // size, size))
    return LocalTarget(core.operand("dst", start, written, space), owner)
