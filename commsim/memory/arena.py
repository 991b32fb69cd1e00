"""The shared file that holds all global memory of a job. `engine/memory/arena.h` has its layout."""

from .._engine import FIRST_ADDRESS, STATUS_BYTES, Arena

__all__ = ["ALIGNMENT", "FIRST_ADDRESS", "STATUS_BYTES", "Arena", "align"]

ALIGNMENT = 512


def align(value: int, unit: int) -> int:
    return -(-value // unit) * unit
