"""The instructions that kernels call, by the vendor's names and in the vendor's argument order."""

# ruff: noqa: F403
from .core.instructions.addressing import *
from .core.instructions.atomic_mode import *
from .core.instructions.cube.copies import *
from .core.instructions.cube.fixpipe import *
from .core.instructions.cube.loads import *
from .core.instructions.cube.mmad import *
from .core.instructions.cube.quantize import *
from .core.instructions.dma import *
from .core.instructions.fetch_atomics import *
from .core.instructions.scalar_atomic import *
from .core.instructions.subroutine import *
from .core.instructions.sync import *
from .core.instructions.vector.arithmetic import *
from .core.instructions.vector.conversions import *
from .core.instructions.vector.gathers import *
from .core.instructions.vector.reductions import *
from .core.instructions.vector.selection import *
from .core.instructions.vector.state import *
