"""The words for a use of uninitialised data."""

from msgspec.structs import replace

from .accesses import unit
from .findings import Finding, Kind, Severity, Site


def uninitialized_use(
    use: Site, subject: str, origin: Site, source: str, step: Site | None, *, is_computed: bool
) -> Finding:
    """The bytes of `source` were never written. `step` is the last instruction that computed with them."""
    reads = replace(use, role="read", subject=subject)
    begins = replace(origin, role="source", subject=source.strip("`"))
    steps = [replace(step, role="computes")] if step else []
    what = source if origin.rank == use.rank else f"{source} on rank {origin.rank}"
    fix = f"write {what} before it is used, or leave the unwritten elements out with a mask or a length"
    severity, sites = Severity.ERROR, (reads, *steps, begins)
    if use.core_kind != "host":
        message = f"{unit(use)} reads `{subject}`, which "
        if begins.subject == subject.partition("[")[0] and not steps and origin.rank == use.rank:
            message += "nothing has written"
        else:
            message += f"{'was computed from' if steps else 'holds'} uninitialised bytes of {what}"
    elif is_computed:
        message = f"the result `{subject}` is computed from uninitialised bytes of {what}"
        sites = (*steps, reads, begins)
    else:
        message = f"uninitialised bytes of {what} are copied into the result `{subject}`"
        severity, fix = Severity.WARNING, f"if they are not mere padding, initialise {what} or copy less of it"
    return Finding(Kind.UNINITIALIZED, message, sites, severity, ranks=(use.rank,), fix=fix)


def relies_on_zeros(finding: Finding) -> Finding:
    why = "new device memory holds zeros here, as programs often assume, but `aclrtMalloc` does not promise that"
    return replace(finding, why=why)


def uses_spare_bits(finding: Finding) -> Finding:
    why = "the word's last bits compare lanes past the data, and the job does something else when they are inverted"
    return replace(finding, why=why, fix="clear the bits past the data with a mask, or write those lanes first")
