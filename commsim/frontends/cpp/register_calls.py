"""The 950's registers, which C++ knows by number, and the `Reg` calls whose Python form C++ cannot spell."""

from contextlib import ExitStack
from functools import cached_property

import numpy as np

from ... import reg
from ...errors import Fault
from ...machine.pointer import Pointer


class Registers:
    """Those of one core's running vector function."""

    def __init__(self) -> None:
        self._vectors: dict[int, reg.RegTensor] = {}
        self._states: dict[int, reg.UnalignReg] = {}
        self._first_mask = 0

    @cached_property
    def _function(self) -> ExitStack:
        return ExitStack()

    @cached_property
    def _masks(self) -> list[reg.MaskReg]:
        return [reg.MaskReg()]

    def vector(self, number: int, dtype: np.dtype) -> reg.RegTensor:
        found = self._vectors.get(number) or self._vectors.setdefault(number, reg.RegTensor(dtype))
        return found if found.dtype == dtype else found.view(dtype)

    def state(self, number: int) -> reg.UnalignReg:
        return self._states.setdefault(number, reg.UnalignReg())

    def mask(self, number: int) -> reg.MaskReg:
        """A mask never changes, so a copy in C++ is a copy of its number. Number 0 enables nothing."""
        if number and not 0 < number - self._first_mask < len(self._masks):
            raise Fault("mask-outside-function")
        return self._masks[number and number - self._first_mask]

    def begin_vector_function(self) -> None:
        self._function.enter_context(reg.vector_function())

    def end_vector_function(self) -> None:
        self._function.close()
        self._vectors.clear()
        self._states.clear()
        self._first_mask += len(self._masks) - 1
        del self._masks[1:]

    def create_mask(self, dtype: np.dtype, pattern: reg.MaskPattern) -> int:
        return self._number(reg.CreateMask(dtype, pattern))

    def first_lanes(self, dtype: np.dtype, count: int) -> int:
        return self._number(reg.UpdateMask(dtype, count)[0])

    def new_mask(self) -> int:
        return self._number(reg.MaskReg())

    def load_one(self, dst: reg.RegTensor, src: Pointer, dist: reg.LoadDist) -> None:
        reg.LoadAlign(dst, src, dist=dist)

    def load_two(self, dst0: reg.RegTensor, dst1: reg.RegTensor, src: Pointer, dist: reg.LoadDist) -> None:
        reg.LoadAlign(dst0, dst1, src, dist=dist)

    def store_one(self, dst: Pointer, src: reg.RegTensor, mask: reg.MaskReg, dist: reg.StoreDist) -> None:
        reg.StoreAlign(dst, src, mask, dist=dist)

    def store_two(
        self, dst: Pointer, src0: reg.RegTensor, src1: reg.RegTensor, mask: reg.MaskReg, dist: reg.StoreDist
    ) -> None:
        reg.StoreAlign(dst, src0, src1, mask, dist=dist)

    def fill(self, dst: reg.RegTensor, value: float, mask: reg.MaskReg, mode: reg.MaskMergeMode) -> None:
        reg.Duplicate(dst, value, mask, mode)

    def spread(
        self, dst: reg.RegTensor, src: reg.RegTensor, mask: reg.MaskReg, mode: reg.MaskMergeMode, part: reg.HighLowPart
    ) -> None:
        reg.Duplicate(dst, src, mask, mode, part)

    def copy_register(self, dst: reg.RegTensor, src: reg.RegTensor) -> None:
        reg.Move(dst, src)

    def _number(self, mask: reg.MaskReg) -> int:
        self._masks.append(mask)
        return self._first_mask + len(self._masks) - 1
