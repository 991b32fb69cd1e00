"""The instructions that kernels call, by the vendor's names and in the vendor's argument order."""

# ruff: noqa: F403
from .isa.addressing import *
from .isa.atomic_mode import *
from .isa.cube.fixpipe import *
from .isa.cube.l0_loads import *
from .isa.cube.l1_copies import *
from .isa.cube.mmad import *
from .isa.cube.quantize import *
from .isa.dma import *
from .isa.fetch_atomics import *
from .isa.scalar_atomic import *
from .isa.subroutine import *
from .isa.sync import *
from .isa.vector.arithmetic import *
from .isa.vector.comparisons import *
from .isa.vector.conversions import *
from .isa.vector.gathers import *
from .isa.vector.reductions import *
from .isa.vector.state import *
