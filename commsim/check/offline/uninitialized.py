"""Traces each use of uninitialised data back to the memory that nothing wrote.

As in Valgrind's Memcheck, such data may be copied freely, carries its origin along, and is reported where it is used.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from ...diagnostics.findings import Finding
from ...diagnostics.uninitialized_text import relies_on_zeros, uninitialized_use, uses_spare_bits
from ...log.stacks import make_site
from ...memory.poison import COMPUTED
from .happens_before import HappensBefore


def check(order: HappensBefore) -> Iterator[Finding]:
    log = order.log
    for rank, use in log.uninit_uses:
        if use.is_tail and use.site not in log.used_tails:
            continue
        sites, tag = [], use.tag
        while tag:
            origin_rank, origin = log.origin(tag)
            sites.append(make_site(log.sites, origin.site, origin_rank, origin.core, origin.lane))
            tag = origin.parent
        read = replace(make_site(log.sites, use.site, rank, use.core, use.reader.lane), thread=use.reader.thread)
        step = sites[0] if sites[1:] else None
        found = uninitialized_use(read, use.subject, sites[-1], origin.source, step, is_computed=use.tag & COMPUTED > 0)
        found = relies_on_zeros(found) if origin.is_zeros else found
        yield replace(uses_spare_bits(found) if use.is_tail else found, count=use.count)
