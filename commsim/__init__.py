"""Run multi-rank Ascend NPU kernels on a CPU, and learn why they race or hang.

Jobs start with `run` or `explore`. Kernels import their instructions from `commsim.cce`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import InputError, InternalError

__all__ = [
    "Event",
    "Finding",
    "Group",
    "InputError",
    "InternalError",
    "Pointer",
    "Rank",
    "Result",
    "SavedRun",
    "Setup",
    "Site",
    "Stream",
    "explore",
    "run",
    "warm_start",
]

if TYPE_CHECKING:
    from .diagnostics.findings import Finding, Site
    from .machine.pointer import Pointer
    from .query.saved_run import SavedRun
    from .runtime.api import explore, run
    from .runtime.host import Group, Rank
    from .runtime.host_streams import Event, Stream
    from .runtime.hub_process import warm_start
    from .runtime.job import Setup
    from .runtime.result import Result
else:
    # Names load on first use: the command line and the pytest plugin import this package, and need no engine.
    _HOMES = {
        "Event": "runtime.host_streams",
        "Finding": "diagnostics.findings",
        "Group": "runtime.host",
        "Pointer": "machine.pointer",
        "Rank": "runtime.host",
        "Result": "runtime.result",
        "SavedRun": "query.saved_run",
        "Setup": "runtime.job",
        "Site": "diagnostics.findings",
        "Stream": "runtime.host_streams",
        "explore": "runtime.api",
        "run": "runtime.api",
        "warm_start": "runtime.hub_process",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
