"""What the user is told when memory, or the disk that takes its place, runs out."""

import resource

from ..errors import InputError, ShortageError


def address_limit() -> int | None:
    """This process's `ulimit -v` in bytes, if it has one."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def out_of_memory() -> ShortageError:
    """What to tell the user of a `MemoryError` that is not the job's fault."""
    if (limit := address_limit()) is None:
        return ShortageError("there is too little memory for this job; make it smaller, or see `ulimit -a`")
    return ShortageError(
        f"there is too little memory for this job: `ulimit -v` gives each process {limit >> 20} MiB; "
        "raise that limit, or make the job smaller"
    )


def no_room_for_uploads(folder: object, reason: str | None) -> ShortageError:
    return ShortageError(
        f"cannot keep the job's uploads and variables for its replays in {folder} ({reason}); "
        "make room on that disk, or set COMMSIM_CACHE to a folder on a larger one"
    )


def no_sparse_file(size: int, reason: str) -> InputError:
    return InputError(
        f"cannot make the sparse file of {size >> 30} GiB that holds the job's memory ({reason}); "
        "only touched pages cost anything, so lift `ulimit -f`"
    )


def too_few_addresses() -> InputError:
    return InputError(
        "C++ kernels use the device's addresses in their own process, but here that has its libraries among them; "
        "use a Linux with 48-bit addresses, and no user-mode emulator"
    )


def too_many_tags() -> InputError:
    return InputError("the job has gigabytes of partly initialised memory; initialise what it copies and stores to")
