"""Instructions that depend on a mask or an atomic mode which an earlier kernel left behind.

Libraries' kernels often return with one set, so leaving it is no fault. Using it is: what the kernel then computes
depends on what ran on its core before.
"""

from ...diagnostics.core_findings import inherited_mode
from ...machine.core import Core
from ...machine.modes import Setting
from ...machine.monitor import Monitor
from ...pipes import Timeline


class InheritedModes(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core

    def inherited_mode_used(self, setting: Setting, set_at: int) -> None:
        core, site = self._core, self._core.locate()
        (name, pipe), key = core.issuing, setting.name.lower().replace("_", "-")
        core.recorder.report(
            ("inherited", site, set_at),
            lambda: inherited_mode(key, name, core.site(site, pipe), core.site(set_at, Timeline.S)),
        )
