"""Members of a group that disagree on what its windows hold.

Windows are symmetric, as OpenSHMEM's heap is: all members must allocate alike. Each rank's allocations are compared
with those of the rank that made the most.
"""

from collections.abc import Iterator

from ...diagnostics.allocation_text import Allocation, disagreement
from ...diagnostics.findings import Finding
from ...log.records import BufferEntry
from ...log.stacks import NO_SITE, make_site
from ...pipes import HOST, Timeline
from .happens_before import HappensBefore


def check(order: HappensBefore) -> Iterator[Finding]:
    """Only the first difference of each rank, since it moves all later allocations."""
    log = order.log

    def allocation(rank: int, buffer: BufferEntry) -> Allocation:
        site = make_site(log.sites, buffer.site, rank, HOST, Timeline.S)
        return Allocation(site, buffer.name, buffer.dtype, buffer.shape, buffer.nbytes)

    layouts: dict[tuple[int, str], dict[int, list[BufferEntry]]] = {}
    for rank, numbers in enumerate(log.allocations):
        for buffer in (log.buffers[number] for number in numbers):
            if buffer.window and buffer.site != NO_SITE:
                layouts.setdefault((buffer.group, buffer.window), {}).setdefault(rank, []).append(buffer)
    for by_rank in layouts.values():
        model_rank, model = max(by_rank.items(), key=lambda item: len(item[1]))
        for rank, layout in by_rank.items():
            for theirs, ours in zip(model, layout, strict=False):
                if _differ(theirs, ours, model):
                    yield disagreement(
                        allocation(model_rank, theirs), allocation(rank, ours), theirs.window, theirs.offset
                    )
                    break


def _differ(theirs: BufferEntry, ours: BufferEntry, model: list[BufferEntry]) -> bool:
    """Names may differ, as a sender's and a receiver's do, unless they show another order of the same buffers."""
    is_displaced = ours.is_named and ours.name != theirs.name and any(e.is_named and e.name == ours.name for e in model)
    return (ours.nbytes, ours.dtype) != (theirs.nbytes, theirs.dtype) or is_displaced
