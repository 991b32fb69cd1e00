"""UninitShadow that was used, traced back to where it came from."""

from collections.abc import Iterator

from ...diagnostics.findings import Finding, Kind, Severity, Site
from ...log.records import JunkUse
from ...log.stacks import make_site
from ...log.tables import Log
from ...memory.poison import COMPUTED
from ...pipes import HOST, Timeline


def describe_junk(log: Log) -> Iterator[Finding]:
    for rank, use in log.junk_uses:
        yield _describe(log, rank, use)


def _describe(log: Log, rank: int, use: JunkUse) -> Finding:
    origin_rank, origin = log.origin(use.tag)
    steps: list[Site] = []
    if origin.parent:
        steps.append(make_site(log.sites, origin.site, origin_rank, origin.core, origin.lane, "computes"))
    while origin.parent:
        origin_rank, origin = log.origin(origin.parent)
    source = make_site(
        log.sites, origin.site, origin_rank, origin.core, origin.lane, "source", origin.source.strip("`")
    )
    reads = make_site(log.sites, use.site, rank, use.core, Timeline.S, "read", use.subject)
    what = origin.source if origin_rank == rank else f"{origin.source} on rank {origin_rank}"
    fix = f"write {what} before it is used, or leave the unwritten elements out with a mask or a length"
    severity, sites = Severity.ERROR, (reads, *steps, source)
    if use.core != HOST:
        message = f"the scalar unit reads `{use.subject}`, which "
        if source.subject == use.subject.partition("[")[0] and not steps and origin_rank == rank:
            message += "nothing has written"
        else:
            message += f"{'was computed from' if steps else 'holds'} uninitialised bytes of {what}"
    elif use.tag & COMPUTED:
        message = f"the result `{use.subject}` is computed from uninitialised bytes of {what}"
        sites = (*steps, reads, source)
    else:
        message = f"uninitialised bytes of {what} are copied into the result `{use.subject}`"
        severity, fix = Severity.WARNING, f"if they are not mere padding, initialise {what} or copy less of it"
    return Finding(Kind.UNINITIALIZED, message, sites, severity, use.count, (rank,), fix=fix)
