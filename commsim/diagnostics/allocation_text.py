"""The words for members of a group that allocate differently."""

from typing import NamedTuple

from msgspec.structs import replace

from .findings import Finding, Kind, Site


class Allocation(NamedTuple):
    site: Site
    name: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int


def disagreement(one: Allocation, other: Allocation, window: str, offset: int) -> Finding:
    sites = tuple(
        replace(each.site, role="allocates", subject=f"{each.name}: {each.dtype}{[*each.shape]}, {each.nbytes} bytes")
        for each in (one, other)
    )
    ranks = f"ranks {one.site.rank} and {other.site.rank}"
    return Finding(
        Kind.INVALID,
        f"{ranks} disagree on `{one.name}`, at byte {offset} of the {window} window",
        sites,
        why="one address names the same bytes on every member, so all must allocate the same things in the same order",
        fix="size window buffers from values that all ranks agree on, such as the largest batch",
    )
