"""The instructions that kernels call, by the vendor's names and in the vendor's argument order."""

# ruff: noqa: F403
import typing as _typing

from .isa import catalog as _catalog

if _typing.TYPE_CHECKING:
    from .isa.addressing import *
    from .isa.atomics import *
    from .isa.control import *
    from .isa.cube.between_cores import *
    from .isa.cube.fixpipe import *
    from .isa.cube.img2col import *
    from .isa.cube.l0_loads import *
    from .isa.cube.l1_copies import *
    from .isa.cube.matrix_loads import *
    from .isa.cube.mmad import *
    from .isa.cube.quantize import *
    from .isa.dma import *
    from .isa.looped_copies import *
    from .isa.mutexes import *
    from .isa.small_types import *
    from .isa.subroutine import *
    from .isa.sync import *
    from .isa.uncached import *
    from .isa.vector.arithmetic import *
    from .isa.vector.calls_of_950 import *
    from .isa.vector.comparisons import *
    from .isa.vector.conversions import *
    from .isa.vector.gathers import *
    from .isa.vector.narrowing import *
    from .isa.vector.reductions import *
    from .isa.vector.sorting import *
    from .isa.vector.state import *
    from .isa.vector.transposes import *
    from .pipes import Pipe as Pipe
else:
    globals().update(_exports := _catalog.exports(_catalog.SECTIONS.values(), __name__))
    __all__ = sorted(_exports)
