"""How checks watch a core. The machine calls these hooks, and knows nothing else of any check."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from .._engine import Flag, Monitor as CompiledMonitor, Operand
from ..log.recorder import Step
from ..log.records import Reader
from ..memory.buffer import Buffer
from ..memory.pattern import Array
from ..pipes import Timeline
from .modes import Setting
from .vector_registers import Access

UNKNOWN_SITE = -2
"""In a step, for the running instruction: finding its site takes time, so `core.locate()` is left to who needs it."""
EVENT_IDS = 8


def flag_name(flag: Flag) -> str:
    return f"(PIPE_{Timeline(flag.source).name}, PIPE_{Timeline(flag.target).name}, EVENT_ID{flag.event_id})"


class Signal(Struct, frozen=True):
    """A cross-core flag, as its last sender left it."""

    flag_id: int
    sets: int
    senders: int
    site: int
    core: int
    pipe: int


class Monitor:
    """One check of one core, for one launch. It may report findings or raise a `Fault`, and changes nothing else."""

    compiled: CompiledMonitor | None = None
    """Its part in `engine/check`, if it sees every instruction. A call into Python costs more than most of those."""

    def local_operand(self, name: str, operand: Operand, alignment: int, limit: int) -> None:
        """An instruction names these bytes, and may reach up to `limit`."""

    def gm_operand(self, name: str, buffer: Buffer, start: int, end: int, alignment: int) -> None:
        """An instruction names these bytes of GM."""

    def executed(self, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]) -> None:
        """A pipe begins an instruction."""

    def scalar_read(self, operand: Operand, step: Step) -> None:
        """The scalar unit loads from local memory."""

    def scalar_write(self, operand: Operand, step: Step) -> None:
        """The scalar unit stores to local memory."""

    def written_by(self, sender: int, step: Step, operand: Operand, changes: bool) -> None:
        """Another core of the block writes this one's memory. `changes` is false if the bytes were there already."""

    def uninit_used(self, tags: Array, site: int, subject: str, reader: Reader) -> None:
        """Uninitialised data decides something: a scalar value, or an index."""

    def tail_read(self, tags: Array, site: int, subject: str) -> None:
        """The scalar unit reads a comparison's word, whose last bits come from uninitialised lanes."""

    def inherited_mode_used(self, setting: Setting, set_at: int) -> None:
        """The instruction that is being issued depends on a setting that an earlier launch left."""

    def sync_all_passed(self, in_the_way: Sequence[Signal]) -> None:
        """With the kernel's own signals that were under way on the flags which `sync_all` uses."""

    def synced(self, flag: Flag, site: int | None) -> None:
        """An event flag is set at `site`, or else waited for."""

    def barrier(self, pipe: int) -> None:
        """A `pipe_barrier` is issued, or with PIPE_ALL a `sync_all`."""

    def signalled(self, signal: Signal, count: int) -> None:
        """This core's signal raises the counters of some receivers to `count`."""

    def vector_function_ended(self, accesses: Sequence[tuple[Access, Operand]]) -> None:
        """With its loads and stores in order, each with the bytes that count."""

    def ub_shared(self) -> None:
        """A SIMT function and the other pipes have begun to exchange flags."""

    def finished(self) -> None:
        """The kernel, or a subroutine with event flags of its own, has ended."""

    def launch_ended(self, unreceived: Sequence[tuple[int, Signal]], incomplete: Sequence[Signal]) -> None:
        """To the host: the signals that some core never waited for, and those that only some senders set."""


@cache
def sees_every_instruction(kind: type) -> bool:
    """Whether it has, in Python, one of the hooks that the engine calls."""
    hooks = "local_operand", "gm_operand", "executed", "scalar_read", "scalar_write", "synced", "barrier"
    return any(getattr(kind, hook) is not getattr(Monitor, hook) for hook in hooks)
