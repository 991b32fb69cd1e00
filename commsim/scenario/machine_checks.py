"""What `commsim doctor` looks at. Where it can, it tries the thing itself."""

import os
import platform
import resource
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

from msgspec import Struct

from .. import native
from ..errors import InputError, InternalError
from ..frontends.cpp.build_cache import cache_root
from ..frontends.cpp.tools import read_tool
from ..runtime.api import run
from ..runtime.helpers import container_limits
from ..runtime.host import Rank
from ..runtime.settings import MOST_RANKS

_USUAL_RANKS = 16
_PER_RANK = {"-n": (resource.RLIMIT_NOFILE, "open files", 3), "-u": (resource.RLIMIT_NPROC, "processes", 6)}
_SPARE = 64
_USUAL_MEMORY, _LEAST_CACHE = 4 << 30, 200 << 20
_KERNEL = 'extern "C" __global__ __aicore__ void store(__gm__ int* out) { *out = 7; }\n'


class State(StrEnum):
    OK = "ok"
    NOTE = "note"
    """Some jobs or commands would not work."""
    LACK = "lack"


class MachineCheck(Struct, frozen=True):
    name: str
    state: State
    found: str
    cure: str = ""


def machine_checks() -> Iterator[MachineCheck]:
    yield _tried("jobs", _run_job, "run commsim on Linux; on Windows or macOS, use WSL or a container")
    yield from map(_limit, _PER_RANK)
    yield _memory()
    yield (cache := _cache())
    if cache.state is not State.LACK:
        yield _tried("compiler", _build_kernel, "install g++ 11 or later, with its binutils")
    if shutil.which("gdb"):
        yield MachineCheck("gdb", State.OK, "it is on PATH")
    else:
        yield MachineCheck("gdb", State.NOTE, "only `replay --break-at` in C++ needs it", "install gdb")


def _tried(name: str, attempt: Callable[[], str], cure: str) -> MachineCheck:
    try:
        return MachineCheck(name, State.OK, attempt())
    except InputError as error:
        found, _, own_cure = str(error).rpartition("; ")
        return MachineCheck(name, State.LACK, found or own_cure, own_cure if found else cure)
    except (InternalError, OSError) as error:
        return MachineCheck(name, State.LACK, str(error).strip().rpartition("\n")[2], cure)


def _run_job() -> str:
    _expect([None, None], Rank.barrier, 2)
    return f"a job of 2 ranks has run, with Python {platform.python_version()} on {len(os.sched_getaffinity(0))} cores"


def _build_kernel() -> str:
    with tempfile.TemporaryDirectory(prefix="commsim-") as folder:
        (source := Path(folder, "doctor.cpp")).write_text(_KERNEL)
        kernel = native.load(source).store
        with suppress(InputError):  # the line on jobs has that
            _expect([7], partial(_stored_by, kernel), 1)
    return f"g++ {read_tool('g++', '-dumpfullversion').strip()} has built a kernel"


def _stored_by(kernel: Callable[..., object], rank: Rank) -> int:
    rank.launch(kernel, out := rank.zeros(1, "int32"))
    return int(rank.to_host(out)[0])


def _expect(outputs: list[object], main: Callable[[Rank], object], ranks: int) -> None:
    result = run(main, ranks, schedule="early")
    if result.findings or result.outputs != outputs:
        raise InternalError(result.findings[0].message if result.findings else "a test job gave a wrong result")


def _limit(option: str) -> MachineCheck:
    kind, name, per_rank = _PER_RANK[option]
    most = resource.getrlimit(kind)[kind == resource.RLIMIT_NOFILE]  # commsim raises that one's soft limit itself
    limits = [most] * (most != resource.RLIM_INFINITY) + container_limits("pids.max") * (option == "-u")
    ranks = min([MOST_RANKS, *(max(each - _SPARE, 0) // per_rank for each in limits)])
    found = f"there are enough for {ranks} ranks"
    if ranks == MOST_RANKS:
        return MachineCheck(name, State.OK, found)
    cure = f"for more, raise `ulimit {option}`" + " or the container's limit" * (option == "-u")
    return MachineCheck(name, State.OK if ranks >= _USUAL_RANKS else State.NOTE, found, cure)


def _memory() -> MachineCheck:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    sizes = {"the machine": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")}
    sizes |= dict(zip(["the container"], container_limits("memory.max"), strict=False))
    sizes |= {} if limit == resource.RLIM_INFINITY else {"`ulimit -v`": limit}
    who, size = min(sizes.items(), key=lambda item: item[1])
    found = f"{who} gives {size / 2**30:.1f} GiB"
    if size >= _USUAL_MEMORY:
        return MachineCheck("memory", State.OK, found)
    return MachineCheck(
        "memory", State.NOTE, found, "a model's layer on 16 ranks needs about 4 GiB; raise that, or run less"
    )


def _cache() -> MachineCheck:
    folder, cure = cache_root(), "set COMMSIM_CACHE to another folder"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            free = shutil.disk_usage(folder).free
    except OSError as error:
        return MachineCheck("cache", State.LACK, f"builds cannot be kept in {folder}: {error.strerror}", cure)
    found = f"builds are kept in {folder}, with {free / 2**30:.1f} GiB free"
    return (
        MachineCheck("cache", State.OK, found)
        if free >= _LEAST_CACHE
        else MachineCheck("cache", State.NOTE, found, cure)
    )
