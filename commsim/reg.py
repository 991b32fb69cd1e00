"""The 950's register vector functions, by the names of `AscendC::Reg`.

Template arguments become ordinary ones: `LoadAlign(x, p, dist=LoadDist.DIST_BLK)`, `CreateMask(np.float32)`.
"""

# ruff: noqa: F403
import typing as _typing

from .isa import catalog as _catalog
from .isa.registers import lanewise, load_store, masks, reshaping
from .isa.registers import vector_function as _function

if _typing.TYPE_CHECKING:
    from .isa.registers.lanewise import *
    from .isa.registers.load_store import *
    from .isa.registers.masks import *
    from .isa.registers.reshaping import *
    from .isa.registers.vector_function import *
    from .machine.vector_registers import *
else:
    globals().update(_exports := _catalog.exports((lanewise, load_store, masks, reshaping, _function), __name__))
    __all__ = sorted(_exports)
