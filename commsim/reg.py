"""The 950's register vector functions, by the names of `AscendC::Reg`.

Template arguments become ordinary ones: `LoadAlign(x, p, dist=LoadDist.DIST_BLK)`, `CreateMask(np.float32)`.
"""

# ruff: noqa: F403
import typing as _typing

from .isa import catalog as _catalog
from .isa.registers import indexed, lanewise, load_store, mask_moves, masks, rearranging, reshaping, unaligned
from .isa.registers import vector_function as _function

if _typing.TYPE_CHECKING:
    from .isa.registers.indexed import *
    from .isa.registers.lanewise import *
    from .isa.registers.load_store import *
    from .isa.registers.mask_moves import *
    from .isa.registers.masks import *
    from .isa.registers.rearranging import *
    from .isa.registers.reshaping import *
    from .isa.registers.unaligned import *
    from .isa.registers.vector_function import *
    from .machine.vector_registers import *
else:
    _modules = lanewise, load_store, indexed, unaligned, masks, mask_moves, rearranging, reshaping, _function
    globals().update(_exports := _catalog.exports(_modules, __name__))
    __all__ = sorted(_exports)
