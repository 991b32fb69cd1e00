"""The element types of register instructions, and the checks of their operands."""

from enum import Enum

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from ...errors import Fault
from ...machine.vector_registers import MaskReg, RegTensor

Types = tuple[np.dtype, ...]


def _types(*types: DTypeLike) -> Types:
    return tuple(np.dtype(each) for each in types)


FLOATS = _types(np.float16, np.float32)
REALS = FLOATS + _types(bfloat16)
SIGNED = _types(np.int8, np.int16, np.int32, np.int64)
INTEGERS = SIGNED + _types(np.uint8, np.uint16, np.uint32, np.uint64)
NUMBERS = REALS + INTEGERS


def require_mask(mask: object) -> None:
    if isinstance(mask, tuple):
        raise Fault("mask-is-a-tuple")
    require("mask", mask, MaskReg)
    if isinstance(mask, MaskReg) and not mask._is_written:
        raise Fault("mask-unwritten")


def common_type(types: Types, **registers: RegTensor) -> np.dtype:
    """Check that all are vector registers of one of `types`, and of the same one."""
    for name, register in registers.items():
        require(name, register, RegTensor)
    dtype = next(iter(registers.values())).dtype
    if any(register.dtype != dtype for register in registers.values()):
        listed = ", ".join(f"`{name}` is {register.dtype.name}" for name, register in registers.items())
        raise Fault("register-types-differ", listed=listed)
    if types and dtype not in types:
        allowed = ", ".join(each.name for each in types)
        raise Fault("type-not-taken", dtype=dtype.name, allowed=allowed)
    return dtype


def require(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise Fault(
            "wrong-register-operand.enum" if issubclass(kind, Enum) else "wrong-register-operand",
            name=name,
            kind=kind.__name__,
            type=type(value).__name__,
        )
