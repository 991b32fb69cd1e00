"""Input matrices as the cube keeps them: in fractals of 16 lines, each of 32 bytes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK, LocalBuffer
from ...machine.pointer import Pointer
from ...memory.pattern import Array, Pattern, strided
from ..addressing import allocate
from ..small_types import bits_of, packed, unpacked
from ..vector.element_types import type_of

FRACTAL = 512
"""The bytes of an input fractal."""
SIDE = 16
"""Its lines."""


def element_bits(src: Pointer) -> int:
    if (bits := bits_of(type_of("src", src))) > 32:
        raise Fault("cube-element-size", dtype=src.dtype.name)
    return bits


def grid(bits: int, rows: tuple[int, int], columns: tuple[int, int]) -> Pattern:
    """A matrix of fractals, by the number and the pitch in fractals of its rows and columns of them.

    Its elements have the shape (rows, 16, columns, line), in which they make a row-major matrix.
    """
    size = max(bits // 8, 1)
    down, across = ((number, FRACTAL * pitch) for number, pitch in (rows, columns))
    return strided(size, down, (SIDE, BLOCK), across, (BLOCK // size, size))


def rearrange(
    core: Core, step: Step, target: Operand, source: Operand, bits: int, move: Callable[..., Array], *args: Any
) -> None:
    """An effect. `move` takes the source's elements, also of 4 bits, and gives those of the target in order."""
    values, tags = source.get(np.dtype(f"u{source.pattern.itemsize}")), core.uninit.of(source)
    if bits == 4:
        values, tags = unpacked(values), None if tags is None else tags.repeat(2, axis=-1)
    put_elements(target, bits, move(values, *args), None if tags is None else move(tags, *args))


def put_elements(target: Operand, bits: int, values: Array, tags: Array | None) -> None:
    shape = target.pattern.shape
    if bits == 4:
        values, tags = packed(values.ravel()), None if tags is None else tags.reshape(-1, 2).max(axis=1)
    target.put(values.reshape(shape), tags.reshape(shape) if tags is not None and tags.any() else None)


def beside(core: Core, fractals: Pointer, space: str) -> Pointer:
    """The scales or the indices of these fractals. Their memory is smaller than L0, and addressed in proportion."""
    memory = core.memory(space)
    if not memory.buffers:
        allocate(core, space, memory.size, np.dtype(np.uint8), 0, space.upper())
    buffer: LocalBuffer = memory.buffers[0]
    return Pointer(buffer, int(fractals) * memory.size // core.device.chip.l0a, buffer.dtype)
