"""Run multi-rank Ascend NPU kernels on a CPU, and learn why they race or hang.

Jobs start with `run` or `explore`. Kernels import their instructions from `commsim.cce`.
"""

from .core.pointer import Pointer
from .errors import InputError, InternalError
from .log.findings import Finding, Site
from .runtime.api import explore, run
from .runtime.host import Group, Rank
from .runtime.job import Setup
from .runtime.result import Result

__all__ = [
    "Finding",
    "Group",
    "InputError",
    "InternalError",
    "Pointer",
    "Rank",
    "Result",
    "Setup",
    "Site",
    "explore",
    "run",
]
