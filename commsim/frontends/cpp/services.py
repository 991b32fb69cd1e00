"""What the runtime and the headers ask of the engine, apart from instructions."""

from functools import partial

import numpy as np

from ..._engine import LookedUp, Modes, Position, Scalars
from ...check.online.hazards import Hazards
from ...diagnostics.faults import fault_finding
from ...diagnostics.findings import actor_name
from ...errors import Fault
from ...isa.registers.vector_function import running
from ...isa.small_types import decoded
from ...isa.vector.state import State
from ...machine.core import Core, issuing_core
from ...machine.local_memory import ALIGNMENTS, LocalBuffer
from ...machine.pointer import Pointer
from ...machine.vector_registers import RegTensor
from ...memory.buffer import GM, Buffer
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...pipes import Timeline, core_identity
from ...waits.spin import spin_of
from . import composites
from .addresses import LOCAL_SPACES, Addresses
from .constructions import Constructions
from .global_variables import GlobalVariables, OwnStores
from .hccl_calls import HcclCalls
from .register_calls import Registers
from .thread_calls import Launch, StartThreads, ThreadCalls
from .wire import MOST_DEPTH, STEPS_PER_INSTRUCTION, STEPS_PER_REPORT, Trap

_ALIGNMENTS = [ALIGNMENTS[each] for each in LOCAL_SPACES]


class Services(Registers, HcclCalls, ThreadCalls):
    """Each public method that `calls.py` lists is a function of `commsim::engine` in C++."""

    def __init__(
        self,
        core: Core,
        position: Position,
        met: LookedUp,
        variables: GlobalVariables,
        launch: Launch,
        start: StartThreads,
    ) -> None:
        Registers.__init__(self)
        ThreadCalls.__init__(self, core, Addresses(core, met), launch, start)
        hazards = next(each for each in core.monitors if isinstance(each, Hazards)).compiled
        self.scalars = Scalars(core, self.addresses, position, hazards, core.device.arena, core.device.contexts)
        self.constructions = Constructions(core, position)
        self.global_stores = core.unit(OwnStores).setdefault(variables, {})
        self._variables = variables
        self._position = position
        self._tags: dict[Buffer, int] = {}
        self._saved = Modes()

    def allocate(self, space: int, start: int, size: int) -> int:
        return self.addresses.allocate(LOCAL_SPACES[space], start, size)

    def place(self, space: int, start: int, size: int) -> int:
        return self.addresses.allocate(LOCAL_SPACES[space], start, size, is_static=True)

    def allocate_next(self, space: int, top: int, size: int) -> int:
        return self.addresses.allocate(LOCAL_SPACES[space], top + -top % _ALIGNMENTS[space], size)

    def instructions(self) -> int:
        return spin_of(issuing_core()).cycles()

    def is_950(self) -> bool:
        return self._core.is_950

    def is_counting(self) -> bool:
        return self._core.modes.mask_counts

    def save_mask(self) -> None:
        self._saved = self._core.modes.copy()

    def restore_mask(self) -> None:
        self._core.modes.restore_mask(self._saved)

    def reduce_all(
        self, kind: int, dst: Pointer, src: Pointer, repeat: int, src_rep: int, with_index: bool, work: Pointer,
        work_count: int,
    ) -> None:  # fmt: skip
        composites.reduce_all(issuing_core(), kind, dst, src, repeat, src_rep, with_index, work, work_count)

    def use_select_scratch(self, start: Pointer, size: int) -> None:
        composites.use_select_scratch(self._core, start, size)

    def fill_cmpmask(self, word: int) -> None:
        composites.fill_cmpmask(self._core, word)

    def scalar_block(self) -> int:
        return self.addresses.scalar_block()

    def fill_block(self, dst: Pointer, value: float) -> None:
        composites.fill_block(self._core, dst, value)

    def fill_block_from(self, dst: Pointer, element: Pointer) -> None:
        composites.fill_block(self._core, dst, element)

    def keep_subnormals(self, is_on: bool) -> None:
        self._core.unit(State).keeps_subnormals = bool(is_on)
        self._core.modes.has_own_arithmetic = True

    def transpose_images(
        self, dst: Pointer, src: Pointer, images: int, rows: int, columns: int, work: Pointer, work_bytes: int
    ) -> None:
        composites.transpose_images(issuing_core(), dst, src, images, rows, columns, work, work_bytes)

    def construct(self, address: int, size: int) -> None:
        pointer = self.addresses.pointer(address, np.dtype(np.uint8))
        self.constructions.begin(address, pointer, self.scalars.held(pointer, size))

    def store_global(self, address: int, size: int) -> None:
        self._variables.note_store(self.global_stores, address, size)

    def expose(self, address: int) -> None:
        self.addresses.expose(address)

    def where(self, address: int) -> int:
        return self.addresses.where(address)

    def forget_exposed(self) -> None:
        self.addresses.forget_exposed()

    def set_tag(self, tensor: Pointer, tag: int) -> None:
        self._tags[tensor._buffer] = tag

    def tag(self, tensor: Pointer) -> int:
        return self._tags.get(tensor._buffer, -1)

    def preload(self, address: Pointer) -> None:
        """A line that is fetched early can go stale like any other. A hint that lies outside GM does nothing."""
        if address._buffer.space == GM and address._buffer.start <= int(address) < address._buffer.end:
            self._core.cache.preload(address._buffer, int(address))

    def dump(self, start: Pointer, count: int, label: int, row: int) -> None:
        """Print elements, `row` to a line unless that is 0. No check sees the reads, so that they add no finding."""
        core, buffer, low = self._core, start._buffer, start._address
        size = max(min(count * start.dtype.itemsize, buffer.end - low), 0) if low >= buffer.start else 0
        if isinstance(buffer, LocalBuffer):
            data = buffer.memory.bytes(low, low + size).tobytes() if size else b""
        else:
            core.port.await_own(Bursts(low, size))
            data = core.port.shown(Bursts(low, size)).tobytes() if size else b""
        values = np.frombuffer(data, start.dtype, size // start.dtype.itemsize)
        _show(core, label, buffer.label(low, low + size), values, row)

    def dump_register(self, src: RegTensor, count: int, label: int) -> None:
        """When the vector pipe comes to it."""
        core, site = self._core, self._core.locate()
        running(core).run(lambda function: _show(core, label, "register", function.read(src, site)[0][:count]))

    def refuse_hccl_call(self, name: str) -> None:
        raise Fault("hccl-call-not-modelled", name=name)

    def refuse(self, name: str) -> None:
        raise Fault("not-modelled", name=name)

    def small_number(self, dtype: np.dtype, code: int) -> int:
        """The bits of its value as a float32. Of a pair, the first is taken."""
        return int(decoded(np.array([code], np.uint8).view(dtype)).view(np.uint32)[0])

    def memory_size(self, space: int) -> int:
        return int(getattr(self._core.device.chip, LOCAL_SPACES[space]))

    def fault(self, fault: str, first: int = 0, second: int = 0) -> None:
        """`fault` is a code, followed by the names of its facts."""
        raise _fault(fault, first, second)

    def report(self, fault: str, first: int = 0, second: int = 0) -> None:
        """A `fault` after which the kernel goes on."""
        self._core.report(_fault(fault, first, second))

    def report_unsized(self, frame: int) -> None:
        """`frame` is that of the tensor's `SetGlobalBuffer`."""
        core, site, origin = self._core, self._core.locate(), self._position.sites[frame]
        sites = core.site(site, Timeline.S, "reads"), core.site(origin, Timeline.S, "sets")
        describe = partial(fault_finding, Fault("unsized-tensor"), "", core.device.rank, sites)
        core.recorder.report(("unsized", site, origin), describe)

    def steps(self) -> None:
        self._core.instructions += STEPS_PER_REPORT // STEPS_PER_INSTRUCTION
        issuing_core()

    def trap(self, cause: Trap, detail: int) -> None:
        if cause is Trap.EMPTY_LOOP:
            spin_of(self._core).stop(is_endless=True)
        raise Fault(f"trap.{cause.name.lower().replace('_', '-')}", detail=detail, depth=MOST_DEPTH)


def _fault(fault: str, *numbers: int) -> Fault:
    code, *names = fault.split()
    return Fault(code, **dict(zip(names, numbers, strict=False)))


def _show(core: Core, label: int, subject: str, values: Array, row: int = 0) -> None:
    words = list(map(str, decoded(values)))
    lines = ["\n  " + " ".join(words[at : at + row]) for at in range(0, len(words), row)] if row else []
    where = actor_name(core.device.rank, *core_identity(core.number))
    print(f"DumpTensor {label}, by {where}: {subject} = {''.join(lines) or ' '.join(words)}", flush=True)
