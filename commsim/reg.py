"""The 950's register vector functions, by the names of `AscendC::Reg`.

Template arguments become ordinary ones: `LoadAlign(x, p, dist=LoadDist.DIST_BLK)`, `CreateMask(np.float32)`.

- Disabled lanes become 0, unless the instruction takes `MaskMergeMode.MERGING`.
- `Exp`, `Ln`, `Sqrt` and `Div` take subnormal operands and results as zero.
- To other pipes, a function is one instruction of the vector pipe. Inside it, two accesses to the same bytes of UB race
  if one writes, unless they go through the same register, one's value depends on the other, or the matching
  `LocalMemBar` lies between them.
- `LoadAlign` takes no mask. A lane that a mask discards later counts as not read, so it may be uninitialised, beyond
  the allocation, or in use by another pipe. Only a load that leaves UB is always a fault.
- A load from which a store's mask was computed is read, and a lane that uninitialised bytes disabled counts as stored.
- Lanes of a `Scatter` with one index and different values race. A `MaskReg()` that nothing has written is
  `uninitialized`.
- `commsim.cce`'s instructions do not belong inside a function, but are not refused there.
"""

# ruff: noqa: F403
import typing as _typing

from .isa import catalog as _catalog
from .isa.registers import (
    indexed,
    lanewise,
    load_store,
    mask_moves,
    masks,
    rearranging,
    reshaping,
    unaligned,
    vector_function as _function,
)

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
