"""Which data in one core is uninitialised, and where it came from. Tags follow the data through every instruction."""

import numpy as np
from msgspec.structs import replace

from .._engine import Operand
from ..log.recorder import Step
from ..log.records import SCALAR_UNIT, Origin, Reader
from ..log.stacks import NO_SITE
from ..memory.buffer import GM, Buffer
from ..memory.pattern import Array, dense, distinct
from ..memory.poison import COMPUTED, FRESH
from ..pipes import Timeline
from .pipeline import Pipeline


class UninitShadow:
    """Tags are arrays with one entry an element, 0 where it is initialised; None if all are."""

    def __init__(self, core: Pipeline) -> None:
        self._core = core
        self._computed: dict[int, Origin] = {}
        self.compared: dict[int, int] = {}
        """For the tag of a byte that a comparison made, which of its bits come from uninitialised lanes."""
        self._real_bits: dict[tuple[int, int], int] = {}  # by address and spare bits, once a replay has inverted some

    def of(self, operand: Operand) -> Array | None:
        return None if operand.is_valid() else operand.raw_tags(self.unwritten(operand.buffer))

    def read_by_scalar(self, word: Operand) -> None:
        if (tags := self.of(word)) is None:
            return
        site, in_bytes = self._core.locate(), Operand(word.buffer, word.start, dense(1, word.end - word.start))
        if (spare := self._comparison_tail(in_bytes)) is None:
            self.used(tags, site, word.label)
            return
        for monitor in self._core.monitors:
            monitor.tail_read(tags, site, word.label)
        if (is_inverted := self._core.waits.inverts_tail(site)) or self._real_bits:
            self._show_tail(in_bytes, spare, is_inverted)

    def _comparison_tail(self, word: Operand) -> bytes | None:
        """The uninitialised bits, if its low bits are initialised and all others are a comparison's spare lanes.

        A comparison takes whole repeats. Kernels load its bits as a word, and should then ignore those past their data.
        """
        tags = word.raw_tags()
        if tags is None or any(tag and tag not in self.compared for tag in tags.tolist()):
            return None
        spare = bytes(self.compared.get(tag, 0) for tag in tags.tolist())
        bits = int.from_bytes(spare, "little")
        return spare if not bits & 1 and bits + (bits & -bits) == 1 << 8 * len(tags) else None

    def _show_tail(self, word: Operand, spare: bytes, is_inverted: bool) -> None:
        data = word.get(np.dtype(np.uint8)).tolist()
        for place, bits in enumerate(spare):
            real = self._real_bits.setdefault((word.start + place, bits), data[place] & bits)
            data[place] = data[place] & ~bits | real ^ bits * is_inverted
        word.put(np.array(data, np.uint8), word.raw_tags())

    def named(self, tags: Array, buffer: Buffer) -> Array:
        """With FRESH replaced by a tag that says which buffer was never written."""
        return np.where(tags == FRESH, np.uint32(self.unwritten(buffer)), tags)

    def unwritten(self, buffer: Buffer) -> int:
        """Local memory as a whole has no line of its own, so it is named at the instruction that reads it."""
        site = self._core.locate() if buffer.site == NO_SITE and buffer.space != GM else buffer.site
        origin = Origin(f"`{buffer.name}`", 0, site, self._core.number, int(Timeline.S), buffer.starts_as_zeros)
        return self._core.recorder.tag(origin)

    def source(self, what: str, step: Step) -> int:
        """The tag of data that the instruction at `step` leaves uninitialised, such as a copy's padding."""
        return self._core.recorder.tag(Origin(what, 0, step[3], self._core.number, int(step[0])))

    def computed(self, tags: Array | None, step: Step) -> Array | None:
        """The tags of results that the instruction at `step` computed from elements with `tags`."""
        if tags is None:
            return None
        result = tags.copy()
        for tag in distinct(tags).tolist():
            if 0 < tag < COMPUTED:
                result[tags == tag] = self.computed_tag(tag, step)
        return result

    def computed_tag(self, tag: int, step: Step) -> int:
        origin = Origin("", tag, step[3], self._core.number, int(step[0]))
        result = self._core.recorder.tag(origin)
        self._computed[result] = origin
        return result

    def variant(self, tag: int, note: str, step: Step) -> int:
        """Another tag for the computed data of `tag`, one for each `note`."""
        origin = self._computed.get(tag) or self._computed[self.computed_tag(tag, step)]
        return self._core.recorder.tag(replace(origin, source=note))

    def used(self, tags: Array, site: int, subject: str, reader: Reader = SCALAR_UNIT) -> None:
        """Uninitialised data decides something: a scalar value, or an index."""
        for monitor in self._core.monitors:
            monitor.uninit_used(tags, site, subject, reader)
