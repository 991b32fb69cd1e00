"""One rank's run of a program's `main`: each of its calls is answered, until it ends."""

import ctypes
import os
import signal
from collections.abc import Sequence
from functools import partial

from ...diagnostics.text import printable
from ...errors import Fault, InputError
from ...frontends.cpp.program.built_program import BuiltProgram
from ...frontends.cpp.program.host_thread import SECONDS_PER_INSTRUCTION, STEPS_PER_INSTRUCTION, HostCall, HostThread
from ...log.stacks import NO_SITE
from ..host import Rank
from .acl_calls import AclCalls
from .acl_memory import AclMemory

_REFUSED = {
    "fork": "calls `fork`, but commsim starts the processes itself; let `main` run one rank, and use -n",
    "instruction": "calls a function of the device in its host code; call it in a kernel",
}
_NULL_PAGE = 4096
_BYTES_PER_LIMIT = 10_000_000


def run_program(rank: Rank, program: BuiltProgram, arguments: Sequence[str]) -> None:
    os.environ.update(RANK=str(rank.id), WORLD_SIZE=str(rank.world.size))
    given = [each.replace("{rank}", str(rank.id)).replace("{ranks}", str(rank.world.size)) for each in arguments[1:]]
    host, stacks = rank._host, rank._device.recorder.stacks
    thread = HostThread(program.host, [arguments[0], *given], stacks, rank._device.limits.instructions)
    try:
        status = _serve(rank, thread, AclCalls(rank, program, AclMemory(rank, thread.block_at)))
    except Fault as fault:
        fault.site = host.locate() if fault.site is None else fault.site
        raise
    except InputError as error:
        entry = stacks.entries[site] if (site := host.locate()) != NO_SITE else None
        raise InputError(f"{entry.file}:{entry.line}: {error}" if entry else str(error)) from None
    if status:
        host.report(Fault("exit-status", rank=rank.id, status=status))


def _serve(rank: Rank, thread: HostThread, calls: AclCalls) -> int:
    """Returns the program's exit status."""
    memory, answer, watched, is_touching = calls.memory, 0, range(0), False
    while True:
        call = thread.resume(answer, (memory.device_addresses, watched), is_one_step=is_touching)
        if call.name == "limit":
            call = _run_longer(rank, thread, memory, call, watched)
        rank._host.locate = partial(int, call.site)
        if call.name == "exit":
            return call.words[0]
        if not (is_touching := _may_touch(rank, memory, call)):
            answer = 0 if call.name == "step" else _answer(rank, thread, calls, call)
            watched = memory.guard()


def _run_longer(rank: Rank, thread: HostThread, memory: AclMemory, call: HostCall, watched: range) -> HostCall:
    """Work on much data is long, so the limit of branches is given again for each part of it. Returns the next call."""
    extensions = (thread.bytes_held() + memory.pinned_bytes) // _BYTES_PER_LIMIT
    for _ in range(extensions):
        if (call := thread.resume(0, (memory.device_addresses, watched))).name != "limit":
            return call
    return call._replace(words=[(1 + extensions) * rank._device.limits.instructions * STEPS_PER_INSTRUCTION])


def _may_touch(rank: Rank, memory: AclMemory, call: HostCall) -> bool:
    """Whether the call announces an access to the host's memory, which is to be made once its pages are open."""
    match call.name, call.words:
        case "touch", [address, size, is_write] if address not in memory.device_addresses:
            pass
        case "signal", [signal.SIGSEGV, address, _, is_write]:
            size = 1
        case _:
            return False
    with rank._steps.calling("host code"):
        return memory.touch(address, size, bool(is_write)) or call.name == "touch"


def _answer(rank: Rank, thread: HostThread, calls: AclCalls, call: HostCall) -> int:
    if call.name in _REFUSED:
        raise InputError(f"the program {_REFUSED[call.name]}")
    if failure := _failure(rank, calls, call):
        raise failure
    if call.is_other_thread:
        raise InputError(f"the program calls {call.name} on a thread other than that of `main`; call it there")
    try:
        return calls.answer(call)
    except BaseException:  # also when the job has hung, or another core has failed
        thread.unwind()
        raise


def _failure(rank: Rank, calls: AclCalls, call: HostCall) -> Fault | None:
    """For the calls that host_runtime.cpp makes when the program cannot go on."""
    limit = rank._device.limits.instructions
    match call.name, call.words:
        case "signal", [number, address, is_overflow, _]:
            if number != signal.SIGSEGV:
                return Fault(f"host-crash.{signal.Signals(number).name.lower()}", rank=rank.id)
            cause = "stack" if is_overflow else "null" if 0 < address + 1 <= _NULL_PAGE else "sigsegv"
            return calls.memory.forbidden_access(address) or Fault(f"host-crash.{cause}", rank=rank.id)
        case "touch", [address, *_]:
            return calls.memory.forbidden_access(address) or Fault("host-crash.sigsegv", rank=rank.id)
        case "uncaught", [name, what]:
            return Fault("host-crash.exception", rank=rank.id, error=": ".join(filter(None, map(_text, (name, what)))))
        case "assertion", [condition]:
            return Fault("host-crash.assertion", rank=rank.id, condition=_text(condition))
        case "overrun", [size, offset]:
            return Fault("host-overrun", rank=rank.id, size=size, offset=offset)
        case "limit", [steps]:
            return Fault("host-hang", rank=rank.id, steps=steps)
        case "idle", _:
            return Fault("host-hang.idle", rank=rank.id, seconds=round(max(limit * SECONDS_PER_INSTRUCTION, 1)))
        case "empty_loop", _:
            return Fault("host-hang.endless", rank=rank.id)
    return None


def _text(address: int) -> str:
    return printable(ctypes.string_at(address).decode(errors="replace"))
