"""From the window log to findings."""

from ..log.findings import Finding, Kind, merge
from ..log.probes import Suspect
from ..log.stacks import make_site
from ..log.tables import Log


class Analysis:
    """A pure function of a log and its poll sites."""

    def __init__(self, log: Log) -> None:
        self._log = log

    def suspects(self) -> list[Suspect]:
        return []

    def findings(self) -> list[Finding]:
        log = self._log
        hangs = [
            Finding(
                Kind.DEADLOCK,
                f"rank {rank} waits for ever: {s.wait}",
                (make_site(log.sites, s.site, rank, s.core, s.lane),),
            )
            for rank, ending in log.endings.items()
            for s in ending.stalls
        ]
        return merge([*log.findings, *([] if any(each.failed for each in log.endings.values()) else hangs)])
