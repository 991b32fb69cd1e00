"""The writing end of the window log, in one rank."""

from collections.abc import Callable, Hashable

from msgspec.structs import replace

from .._engine import LogWriter
from ..diagnostics.findings import Finding, Site
from ..memory.address import VirtualAddress, Window
from ..memory.buffer import Buffer
from ..memory.poison import COMPUTED, FRESH, RANK_SHIFT
from ..memory.space import Windows
from .records import BufferEntry, Chunk, Origin, UninitUse
from .stacks import Stacks, make_site

Step = tuple[int, int, int, int]
"""One operation of a core: its timeline, its number in that timeline, the clock at its start, and its site."""


class Recorder(LogWriter):
    """Collects a round's chunk. Nothing it does is visible to the job."""

    def __init__(self, rank: int) -> None:
        super().__init__(rank)
        self.stacks = Stacks()
        self.chunk = Chunk(rank)
        self._sent_sites = 0
        self._buffers: list[BufferEntry] = []
        self._poll_sites: set[int] = set()
        self._spin_sites: set[int] = set()
        self._tags: dict[Origin, int] = {}
        self._findings: dict[Hashable, Finding] = {}
        self._counts: dict[Hashable, int] = {}
        self._uninit_uses: dict[tuple[int, int, bool], UninitUse] = {}

    def last_buffer(self) -> BufferEntry:
        """That of the access which has just been logged."""
        return self._buffers[self.last_buffer_id]

    def poll_site(self, site: int) -> None:
        if site not in self._poll_sites:
            self._poll_sites.add(site)
            self.chunk.poll_sites.append(site)

    def spin_site(self, site: int) -> None:
        if site not in self._spin_sites:
            self._spin_sites.add(site)
            self.chunk.spin_sites.append(site)

    def buffer(self, buffer: Buffer, group: Windows | None) -> int:
        dtype, size = buffer.dtype, buffer.end - buffer.start
        entry = BufferEntry(buffer.name, dtype.name, dtype.itemsize, buffer.shape, size, buffer.site)
        if group is not None:
            offset, _, window, _ = VirtualAddress.decode(buffer.start)
            entry = replace(
                entry,
                window=Window(window).name.lower(),
                group=group.first_slot,
                offset=offset,
                is_named=buffer.is_named,
            )
        self.chunk.buffers.append(entry)
        self._buffers.append(entry)
        return len(self._buffers) - 1

    def take_names(self, first: "Recorder") -> None:
        """For a replay, whose sites and buffers have the numbers that they had in the first run."""
        self.stacks, self._buffers = first.stacks, first._buffers
        self.chunk.buffers += first._buffers

    def tag(self, origin: Origin) -> int:
        """The poison tag that stands for an origin. A rank's first origin has index FRESH + 1."""
        if origin not in self._tags:
            index = FRESH + 1 + len(self._tags)
            self._tags[origin] = (COMPUTED if origin.parent else 0) | self.rank << RANK_SHIFT | index
            self.chunk.origins.append(origin)
        return self._tags[origin]

    def uninit_use(self, use: UninitUse) -> None:
        if (first := self._uninit_uses.setdefault((use.tag, use.site, use.is_tail), use)) is not use:
            first.count += 1

    def report(self, key: Hashable, describe: Callable[[], Finding]) -> None:
        """Count a finding. `describe` is called only the first time that `key` is seen."""
        if key not in self._findings:
            self._findings[key] = describe()
        self._counts[key] = self._counts.get(key, 0) + 1

    def leaving_cpp(self, error: BaseException, core: int, site: int) -> None:
        """For a debugger: the error is about to end a C++ kernel, whose frames are still there."""

    def site(self, site: int, core: int, timeline: int, role: str = "", subject: str = "") -> Site:
        return make_site(self.stacks.entries, site, self.rank, core, timeline, role, subject)

    def take_chunk(self) -> Chunk:
        chunk, self.chunk = self.chunk, Chunk(self.rank)
        chunk.records, chunk.uses, chunk.values = self.take_packed()
        chunk.sites = self.stacks.entries[self._sent_sites :]
        chunk.junk_uses = list(self._uninit_uses.values())
        chunk.findings = [replace(self._findings[key], count=count) for key, count in self._counts.items()]
        self._sent_sites, self._uninit_uses, self._counts = len(self.stacks.entries), {}, {}
        return chunk
