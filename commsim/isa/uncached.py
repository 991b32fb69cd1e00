"""The scalar unit's loads and stores of GM that bypass its data cache."""

from typing import Any

import numpy as np

from .._engine import GmWrite, with_entry
from ..machine.core import Core
from ..machine.operand_errors import field
from ..machine.pointer import Pointer
from ..machine.scalar import one_element
from ..memory.footprint import Bursts
from ..pipes import Timeline
from .definition import instruction, query
from .vector.element_types import dtypes, type_of

_INTEGERS = dtypes("u32 s32 u8 s8 u16 s16 u64 s64")


class _Stores(dict[int, int]):
    """For each byte, the number in its timeline of the core's last `st_dev` to it."""

    def followed(self, clock: int, word: Bursts) -> int:
        last = max(self.get(byte, 0) for byte in range(word.start, word.end))
        return max(clock, with_entry(clock, Timeline.WRITE_BACK, last))


@instruction(spaces={"dst": "gm"}, types={"dst": _INTEGERS})
def st_dev(core: Core, value: float, dst: Pointer, offset: int = 0) -> None:
    """Store one integer in GM, and leave the data cache as it is. It is complete only after a `dsb`.

    `offset` must be 0. Assumed here: a core's `st_dev` and `ld_dev` of the same bytes keep their order.
    """
    word, stores = _word(core, "dst", dst, offset), core.unit(_Stores)
    data = one_element(value, dst.dtype).view(np.uint8)
    step = core.order.write_back(stores.followed(core.order.scalar_load(core.locate())[2], word), core.locate())
    stores.update(dict.fromkeys(range(word.start, word.end), step[1]))
    core.port.store(GmWrite(dst._buffer, word, 0, 0), step, data)


@query(spaces={"src": "gm"}, types={"src": _INTEGERS})
def ld_dev(core: Core, src: Pointer, offset: int = 0) -> Any:
    """Load one integer from GM, whatever the data cache holds. `offset` must be 0."""
    word, buffer = _word(core, "src", src, offset), src._buffer
    timeline, seq, clock, site = core.order.scalar_load(core.locate())
    data, tags, loaded = core.port.load(buffer, word, (timeline, seq, core.unit(_Stores).followed(clock, word), site))
    loaded.tell(core.recorder, True, 0, word.length)
    core.scalar_reads += 1
    if tags is not None:
        core.uninit.used(tags, site, buffer.label(word.start, word.end))
    return np.frombuffer(data.tobytes(), src.dtype).item()


def _word(core: Core, name: str, pointer: Pointer, offset: int) -> Bursts:
    size = type_of(name, pointer, _INTEGERS).itemsize
    field("offset", offset, 0)
    return core.port.footprint(name, pointer, size, alignment=size)
