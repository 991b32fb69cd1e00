"""Members of a group that disagree on what its windows hold."""

from collections.abc import Iterator

from ...diagnostics.findings import Finding, Kind
from ...log.records import BufferEntry
from ...log.stacks import NO_SITE, make_site
from ...log.tables import Log
from ...pipes import HOST, Timeline


def describe_disagreements(log: Log) -> Iterator[Finding]:
    """Only the first difference of each rank, since it moves all later allocations."""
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
                    yield _describe(log, (model_rank, theirs), (rank, ours))
                    break


def _differ(theirs: BufferEntry, ours: BufferEntry, model: list[BufferEntry]) -> bool:
    """Names may differ, as a sender's and a receiver's do, unless they show another order of the same buffers."""
    is_displaced = ours.is_named and ours.name != theirs.name and any(e.is_named and e.name == ours.name for e in model)
    return (ours.nbytes, ours.dtype) != (theirs.nbytes, theirs.dtype) or is_displaced


def _describe(log: Log, *pair: tuple[int, BufferEntry]) -> Finding:
    told = [f"{buffer.name}: {buffer.dtype}{list(buffer.shape)}, {buffer.nbytes} bytes" for _, buffer in pair]
    sites = tuple(
        make_site(log.sites, buffer.site, rank, HOST, Timeline.S, "allocates", text)
        for (rank, buffer), text in zip(pair, told, strict=True)
    )
    (one, buffer), (other, _) = pair
    return Finding(
        Kind.INVALID,
        f"ranks {one} and {other} disagree on `{buffer.name}`, at byte {buffer.offset} of the {buffer.window} window",
        sites,
        why="one address names the same bytes on every member, so all must allocate the same things in the same order",
        fix="size window buffers from values that all ranks agree on, such as the largest batch",
    )
