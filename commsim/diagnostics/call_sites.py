"""Which line of a call stack to show, where the innermost one says too little."""

from msgspec.structs import asdict, replace

from .findings import Frame, Site


def told_apart(site: Site, *others: Site) -> Site:
    """If it shares its line with one of the others, as in a helper, the line at which their callers part."""
    own = stack_of(site)
    depths = []
    for other in others:
        if (site.file, site.line) == (other.file, other.line):
            pairs = enumerate(zip(own, stack_of(other), strict=False))
            depths += [depth for depth, (a, b) in pairs if (a.file, a.line) != (b.file, b.line)][:1]
    if not depths:
        return site
    frame, *callers = reversed(own[: max(depths) + 1])
    return replace(site, **asdict(frame), callers=tuple(callers))


def stack_of(site: Site) -> list[Frame]:
    """Outermost first."""
    return [*reversed(site.callers), Frame(site.file, site.line, site.function, site.source)]
