"""pypto's symmetric tensors: a block of data on every rank, and a signal slot for each of its tiles.

Tensors have two dimensions, and are of int32, float32, float16 or bfloat16. Ranks are counted within the tensor's
group. A tile's slot has 32 bytes, at `32 * (src_pe * tiles + tile)`, and a signal or a wait must cover whole tiles.

Unlike upstream's, tensors are made once on the host and kept across launches, and a get writes to `out`. Five defects
of upstream are left out: `clear_signal` zeroing the data window, `clear_data` overrunning a view, signals outside their
allocation, neighbouring views sharing a slot, and a full window wrapping round.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import cce
from ..errors import Fault
from ..machine.pointer import Pointer, as_dtype
from ..pipes import Pipe
from ..runtime.host import Group
from . import _checks as checks
from ._checks import Pair
from ._moves import FLOAT32, HALVES, Rows

SLOT_WORDS = 8
_DTYPES = (np.dtype(np.int32), FLOAT32, *HALVES)


@dataclass(eq=False)
class Token:
    """What a call returns, for a later call's `pred`."""

    _pipe: Pipe | None = field(default=None, repr=False)
    """Where the call's last instruction is in flight, PIPE_S for an atomic; None once it is known to be done."""


class Tensor(Token):
    """A matrix in this rank's GM or UB, whose rows start `pitch` elements apart (by default, with no gap)."""

    def __init__(self, pointer: Pointer, shape: Sequence[int], pitch: int | None = None) -> None:
        self.pointer = checks.pointer("pointer", pointer)
        self.shape = checks.pair("shape", shape, 0)
        self.pitch = self.shape[1] if pitch is None else checks.integer("pitch", pitch, self.shape[1])

    def view(self, shape: Sequence[int], offsets: Sequence[int]) -> "Tensor":
        """A rectangle of it. Using the view waits for the get that fills the whole."""
        size, origin = _inside("the tensor", self.shape, shape, offsets)
        part = Tensor(self.pointer + origin[0] * self.pitch + origin[1], size, self.pitch)
        part._pipe = self._pipe
        return part


class Axis(NamedTuple):
    """How one dimension is cut into tiles. They start afresh in each view, so that no two views share one."""

    length: int
    view: int
    tile: int

    @property
    def tiles(self) -> int:
        return self.tiles_before(self.length)

    def tiles_before(self, position: int) -> int:
        views, rest = divmod(position, self.view)
        return views * -(-self.view // self.tile) + -(-rest // self.tile)

    def is_edge(self, position: int) -> bool:
        return position == self.length or position % self.view % self.tile == 0


@dataclass(frozen=True)
class ShmemTensor:
    """A symmetric tensor, or a view of one."""

    group: Group
    name: str
    shape: Pair
    valid_shape: Pair
    """The part, from its corner on, that gets and clears touch. Signals cover all of `shape`."""
    _data: Pointer | None
    _signals: Pointer
    _axes: tuple[Axis, Axis]
    _origin: Pair = (0, 0)

    @property
    def dtype(self) -> np.dtype:
        return self._require_data().dtype

    def _rows_on(self, pe: int) -> Rows:
        return Rows(cce.map_virtual_addr(self._require_data(), pe), self._axes[1].length).at(*self._origin)

    def _require_data(self) -> Pointer:
        if self._data is None:
            raise Fault("signals-only", tensor=self.name)
        return self._data

    def _slots_on(self, pe: int, row: int) -> list[tuple[Pointer, int]]:
        """The slots of this view's tiles in one signal row, as runs: the first slot, and how many there are."""
        if not checks.integer("src_pe", row, 0) < self.group.size:
            raise Fault("no-such-signal-row", row=row, tensor=self.name, last=self.group.size - 1)
        if 0 in self.shape:
            return []
        down, across = (self._tile_range(axis) for axis in (0, 1))
        width = self._axes[1].tiles
        first = cce.map_virtual_addr(self._signals, pe) + SLOT_WORDS * row * self._axes[0].tiles * width
        return [(first + SLOT_WORDS * (tile_row * width + across.start), len(across)) for tile_row in down]

    def _tile_range(self, dimension: int) -> range:
        axis, low = self._axes[dimension], self._origin[dimension]
        high = low + self.shape[dimension]
        if not axis.is_edge(low) or not axis.is_edge(high):
            raise Fault(
                "part-of-a-tile",
                axis=("rows", "columns")[dimension],
                first=low,
                last=high - 1,
                tensor=self.name,
                tile=f"{self._axes[0].tile} x {self._axes[1].tile}",
                view=self.shape,
            )
        return range(axis.tiles_before(low), axis.tiles_before(high))


def create_shmem_tensor(
    group: Group,
    dtype: DTypeLike,
    shape: Sequence[int],
    *,
    tile: Sequence[int] | None = None,
    view: Sequence[int] | None = None,
    name: str = "tensor",
) -> ShmemTensor:
    """On the host of every member: a zeroed block in the data window, and its signals in the status window.

    Each `tile` has a slot in each of the group's signal rows. If the tensor is signalled in views that are no
    multiple of the tile, give their shape as `view`. The defaults are the whole tensor and one tile a view.
    """
    checks.instance("group", group, Group, "rank.world, or what rank.group returns")
    whole = checks.pair("shape", shape, 1)
    part = whole if view is None else checks.pair("view", view, 1)
    cut = part if tile is None else checks.pair("tile", tile, 1)
    if as_dtype(dtype) not in _DTYPES:
        raise Fault("tensor-type", name=name, dtype=as_dtype(dtype).name)
    data = group.alloc(whole, dtype, name=name)
    down, across = map(Axis, whole, part, cut)
    return _with_signals(group, name, f"{name}_signals", data, down, across)


def create_shmem_signal(group: Group, *, name: str = "signal") -> ShmemTensor:
    """On the host of every member: signals with no data, one slot a row."""
    checks.instance("group", group, Group, "rank.world, or what rank.group returns")
    return _with_signals(group, name, name, None, Axis(1, 1, 1), Axis(SLOT_WORDS, SLOT_WORDS, SLOT_WORDS))


def shmem_view(
    src: ShmemTensor, shape: Sequence[int], offsets: Sequence[int], *, valid_shape: Sequence[int] | None = None
) -> ShmemTensor:
    """A rectangle of the data and of its signals. Gets and clears touch only `valid_shape`, which may be empty."""
    symmetric("src", src)._require_data()
    return region(src, shape, offsets, valid_shape)


def my_symbolic_pe(group: Group) -> int:
    """This rank's place in the group."""
    return checks.instance("group", group, Group, "rank.world, or a tensor's `group`").rank_id


def symmetric(name: str, tensor: ShmemTensor) -> ShmemTensor:
    return checks.instance(name, tensor, ShmemTensor, "what create_shmem_tensor or shmem_view returns")


def region(
    src: ShmemTensor, shape: Sequence[int] | None, offsets: Sequence[int] | None, valid: Sequence[int] | None = None
) -> ShmemTensor:
    """By default it starts at the corner of `src`, and reaches to the opposite one."""
    symmetric("src", src)
    if shape is None and offsets is None and valid is None:
        return src
    row, column = (0, 0) if offsets is None else checks.pair("offsets", offsets, 0)
    room = _less(src.shape, row, column)
    size = room if shape is None else checks.pair("shape", shape, 0)
    filled = size if valid is None else _inside("its view", size, valid, (0, 0))[0]
    _inside(f"`{src.name}`", src.shape, filled, (row, column))  # only the valid part of a last tile has to fit
    return replace(
        src,
        shape=_smaller(size, room),
        valid_shape=_smaller(filled, _less(src.valid_shape, row, column)),
        _origin=(src._origin[0] + row, src._origin[1] + column),
    )


def _less(shape: Pair, rows: int, columns: int) -> Pair:
    return max(shape[0] - rows, 0), max(shape[1] - columns, 0)


def _smaller(one: Pair, other: Pair) -> Pair:
    return min(one[0], other[0]), min(one[1], other[1])


def _inside(what: str, whole: Pair, shape: Sequence[int], offsets: Sequence[int]) -> tuple[Pair, Pair]:
    size, origin = checks.pair("shape", shape, 0), checks.pair("offsets", offsets, 0)
    if origin[0] + size[0] > whole[0] or origin[1] + size[1] > whole[1]:
        raise Fault("rectangle-too-large", size=size, origin=origin, what=what, whole=whole)
    return size, origin


def _with_signals(group: Group, name: str, label: str, data: Pointer | None, down: Axis, across: Axis) -> ShmemTensor:
    slots = (group.size, down.tiles * across.tiles, SLOT_WORDS)
    signals = group.alloc(slots, np.int32, name=label, window="status")
    shape = (down.length, across.length)
    return ShmemTensor(group, name, shape, shape, data, signals, (down, across))
