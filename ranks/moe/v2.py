"""Protocol `v2`: the production MoeDistributeDispatchV2 and CombineV2, as they run on Atlas A3.

The steps are those of `fused`, but combine raises a flag for each row, and everything exists twice. Each core keeps a
word that says which half its next call uses. Ranks never compare these words, so a rank that skips a call is in the
wrong half from then on, and the group hangs.

Two halves are enough: no rank can finish a dispatch before every peer has begun it, and by then the peer has finished
with the other half.

With W ranks, L experts a rank, at most B tokens a rank, hidden size H and F rows a token (top-k, plus the experts on
shared ranks), the data window needs upstream's `2*B*(W*L*A512(A32(2H) + 44) + F*A512(2H))` bytes. An rounds up to a
multiple of n.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

import commsim
from commsim import Group, Pointer, cce
from commsim.cce import PIPE_MTE3

from .flags import Flags, Watcher, announce_counts, await_counts, lower, raised_flag
from .moves import BLOCK, BYTE, WORD, Scalars, align, share, store
from .operands import INFO_WORDS, Batch, Inbox, Outbox, Results
from .protocol import DEFAULT_BLOCKS, Protocol
from .quantize import pack, packed_bytes, quantize
from .returns import Places, own_origins, return_rows, return_tile
from .routes import Route, Token, find_routes, rows_due
from .shape import Shape
from .slots import TILE_BYTES, Column, Slots, pack_rows, report_counts, row_number, send_rows
from .summing import sum_tokens
from .vectors import count_mode

_KIB = 1 << 10
_SCALE, _WEIGHT, _INFO = 0, 4, 32  # within a slot's label
_LABEL_BYTES = _INFO + INFO_WORDS * WORD
_TURN_PITCH = 512

# The status window, in order. The second area of combine flags is the smaller, and so sets the limit.
_DISPATCH_FLAG_BYTES = 64 * _KIB
_COMBINE_FLAG_BYTES = (436 * _KIB, 386 * _KIB)
_TURN_BYTES = 25 * _KIB
_SPARE_BYTES = 24 * _KIB
_ONE = int(np.float32(1).view(np.int32))


@dataclass(frozen=True)
class Half:
    """The data holds combine's places, then dispatch's slots."""

    data: Pointer
    dispatch_flags: Flags
    """Flag `expert * ranks + source` protects that pair's slots."""
    combine_flags: Flags
    """Flag `token * fan_out + k` protects that place."""

    def places(self, batch: Batch) -> Places:
        return Places(self.data, _place_pitch(batch.shape), batch.shape.fan_out, batch.rank)

    def slots(self, shape: Shape, row_bytes: int) -> Slots:
        return Slots(self.data + _places_bytes(shape), _slot_pitch(row_bytes), row_bytes)


@count_mode()
def dispatch(halves: Sequence[Half], turns: Pointer, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
    shape, scalars, tile = batch.shape, Scalars(), cce.alloc_ub(TILE_BYTES, BYTE, name="tile")
    half = halves[_take_turn(scalars, turns, batch.rank)]
    slots = half.slots(shape, shape.hidden * outbox.rows.dtype.itemsize)
    routes, sent = find_routes(scalars, batch, _shared_targets(batch))
    send_rows(tile, slots, batch, outbox, _own_routes(shape, routes), _labeller(scalars, batch, outbox))
    cce.sync_all()  # a flag vouches for the rows of every core
    announce_counts(tile, half.dispatch_flags, batch, sent)
    received = await_counts(scalars, half.dispatch_flags, batch)
    pack_rows(tile, slots, batch, received, _columns(slots, outbox, inbox))
    report_counts(scalars, batch, inbox, received)


@count_mode()
def combine(halves: Sequence[Half], turns: Pointer, batch: Batch, results: Results) -> None:
    shape, scalars, tile = batch.shape, Scalars(), return_tile()
    half = halves[_take_turn(scalars, turns, batch.rank)]
    flags, places = half.combine_flags, half.places(batch)
    raised, watcher = raised_flag(flags), Watcher(flags, batch.rank)
    origins = own_origins(scalars, results)
    start = batch.rank % max(len(origins), 1)  # so that not all ranks write to the same one first
    row_bytes = packed_bytes(shape) if results.is_packed else shape.row_bytes
    return_rows(tile, places, results.rows, row_bytes, origins[start:], origins[:start])
    cce.pipe_barrier(PIPE_MTE3)  # no flag may overtake its row
    for _, rank, token, k in origins[start:] + origins[:start]:
        store(flags.on(rank, token * shape.fan_out + k), raised, BLOCK)

    def await_rows(token: Token) -> None:
        watcher.wait(token.number * shape.fan_out, rows_due(batch, token))

    tokens = sum_tokens(scalars, tile, places.fetch, batch, results, "r", await_rows)
    lower(flags, batch.rank, range(tokens.start * shape.fan_out, tokens.stop * shape.fan_out))


def _take_turn(scalars: Scalars, turns: Pointer, rank: int) -> int:
    """The half for this call. The core leaves the other one in its word, for the next."""
    word = cce.map_virtual_addr(turns, rank) + cce.get_block_idx() * _TURN_PITCH // WORD
    (half,) = scalars.read(word, 1)
    scalars.write(word, [1 - half])
    return half


def _shared_targets(batch: Batch) -> list[int]:
    """Each shared expert has some copies, on consecutive ranks. Sources take them in turn."""
    copies = batch.shape.shared_ranks // max(batch.shape.shared_experts, 1)
    return [expert * copies + batch.rank % copies for expert in range(batch.shape.shared_experts)]


def _own_routes(shape: Shape, routes: list[Route]) -> list[Route]:
    """The last cores serve the shared experts, in proportion to their rows."""
    core, cores = cce.get_block_idx(), cce.get_block_num()
    if shape.shared_experts and cores > 1:
        routing_cores = cores - max(1, cores * shape.shared_experts // shape.fan_out)
        serves_shared = core >= routing_cores
        routes = [route for route in routes if (route.k >= shape.top_k) == serves_shared]
        core, cores = (core - routing_cores, cores - routing_cores) if serves_shared else (core, routing_cores)
    return [routes[index] for index in share(len(routes), core, cores)]


def _labeller(scalars: Scalars, batch: Batch, outbox: Outbox) -> Callable[[Route], list[int]]:
    """Floats travel as their bits. A shared expert's row has weight 1."""
    shape = batch.shape
    rows = batch.tokens * (shape.fan_out if outbox.per_route else 1)
    scales = outbox.scales and scalars.read(outbox.scales.view(np.int32), rows)
    weights = outbox.weights and scalars.read(outbox.weights.view(np.int32), batch.tokens * shape.top_k)

    def label_of(route: Route) -> list[int]:
        label = [0] * (_INFO // WORD) + [batch.rank, route.token, route.k]
        if scales:
            label[_SCALE // WORD] = scales[row_number(batch, outbox, route)]
        if weights:
            label[_WEIGHT // WORD] = weights[route.token * shape.top_k + route.k] if route.k < shape.top_k else _ONE
        return label

    return label_of


def _columns(slots: Slots, outbox: Outbox, inbox: Inbox) -> list[Column]:
    label = slots.label_offset
    columns = [Column(inbox.expand_x, 0, slots.row_bytes), Column(inbox.info, label + _INFO, INFO_WORDS * WORD)]
    if outbox.scales and inbox.scales:
        columns.append(Column(inbox.scales, label + _SCALE, WORD))
    if outbox.weights and inbox.weights:
        columns.append(Column(inbox.weights, label + _WEIGHT, WORD))
    return columns


def _place_pitch(shape: Shape) -> int:
    return align(shape.row_bytes, 512)


def _places_bytes(shape: Shape) -> int:
    return shape.batch * shape.fan_out * _place_pitch(shape)


def _slot_pitch(row_bytes: int) -> int:
    return align(align(row_bytes, BLOCK) + _LABEL_BYTES, 512)


def _half_bytes(shape: Shape) -> int:
    """Upstream's rule, which leaves room for 16-bit rows even if they travel as int8."""
    return _places_bytes(shape) + shape.ranks * shape.experts_per_rank * shape.batch * _slot_pitch(shape.row_bytes)


def _spilled(shape: Shape) -> tuple[int, int]:
    """The bytes of dispatch's and combine's flags, where they outgrow the status window; otherwise 0.

    That happens only far outside upstream's limits, and those flags then go to the data window.
    """
    dispatch, combine = BLOCK * shape.ranks * shape.experts_per_rank, BLOCK * shape.batch * shape.fan_out
    return (
        align(dispatch, 512) if dispatch > _DISPATCH_FLAG_BYTES else 0,
        align(combine, 512) if combine > min(_COMBINE_FLAG_BYTES) else 0,
    )


class V2(Protocol):
    """It takes both of the group's windows whole. Later calls may have other shapes than the first."""

    def __init__(self, group: Group, shape: Shape, blocks: int = DEFAULT_BLOCKS) -> None:
        super().__init__(group, shape, min(blocks, _TURN_BYTES // _TURN_PITCH))
        self._window_bytes, self._spilled = group.window_bytes, _spilled(shape)
        self._half_bytes = (group.window_bytes // 2 - sum(self._spilled)) // 512 * 512

        def flags(name: str, size: int, spilled: int) -> Flags:
            usual = group.alloc(size // WORD, np.float32, name=name, window="status")
            return Flags(group.alloc(spilled // WORD, np.float32, name=name) if spilled else usual, BLOCK)

        self._halves = [
            Half(
                group.alloc(self._half_bytes, BYTE, name=f"half_{half}"),
                flags(f"dispatch_flags_{half}", _DISPATCH_FLAG_BYTES, self._spilled[0]),
                flags(f"combine_flags_{half}", _COMBINE_FLAG_BYTES[half], self._spilled[1]),
            )
            for half in (0, 1)
        ]
        self._dispatch_turns = group.alloc(_TURN_BYTES // WORD, np.int32, name="dispatch_half", window="status")
        self._combine_turns = group.alloc(_TURN_BYTES // WORD, np.int32, name="combine_half", window="status")
        # Never used. Ranks that disagree on the largest batch then disagree on an allocation, which is reported.
        group.alloc(min(shape.batch, _SPARE_BYTES), BYTE, name="global_bs", window="status")

    @staticmethod
    def window_bytes(shape: Shape) -> int:
        return 2 * (_half_bytes(shape) + sum(_spilled(shape)))

    def inbox(self, shape: Shape, dtype: np.dtype) -> Inbox:
        rows, pairs = shape.most_received(self.member), len(shape.targets_of(self.member)) * shape.ranks
        return replace(
            super().inbox(shape, dtype),
            running_counts=self.rank.empty(pairs, np.int32, name="ep_recv_counts"),
            scales=self.rank.zeros(rows, np.float32, name="dynamic_scales"),
            weights=self.rank.zeros(rows, np.float32, name="expand_scales"),
        )

    def dispatch(self, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
        self.rank.launch(dispatch, self._halves, self._dispatch_turns, batch, outbox, inbox, blocks=self.blocks)

    def combine(self, batch: Batch, results: Results) -> None:
        self.rank.launch(combine, self._halves, self._combine_turns, batch, results, blocks=self.blocks)

    def admit(self, shape: Shape) -> None:
        """Refuse a shape other than the first, if the windows cannot hold it."""
        self.check_window(shape, self._window_bytes)
        flags_fit = all(needed <= held for needed, held in zip(_spilled(shape), self._spilled, strict=True))
        if not flags_fit or _half_bytes(shape) > self._half_bytes:
            raise commsim.InputError(
                f"{shape.batch} tokens a rank and {shape.experts} experts do not fit the layout that the group's "
                "first call set up; give every call the largest `global_bs`"
            )


def quantized(protocol: Protocol, batch: Batch, x: Pointer, smoothing: Pointer | None = None) -> Outbox:
    """Dynamic int8, `quant_mode=2`. `smoothing` is fp32 [shared_experts + experts, hidden]."""
    rank, per_route = protocol.rank, smoothing is not None
    rows = batch.tokens * (batch.shape.fan_out if per_route else 1)
    outbox = Outbox(
        rank.zeros((rows, batch.shape.hidden), np.int8, name="int8_x"),
        per_route,
        rank.zeros(rows, np.float32, name="int8_scales"),
    )
    rank.launch(quantize, batch, x, smoothing, outbox, blocks=protocol.blocks)
    return outbox


def packed(protocol: Protocol, shape: Shape, results: Results, count: int) -> Results:
    """int8 for the way back, `comm_quant_mode=2`, of the first `count` rows."""
    rows = protocol.rank.zeros((count, packed_bytes(shape)), BYTE, name="packed_rows")
    protocol.rank.launch(pack, shape, results.rows, count, rows, blocks=protocol.blocks)
    return replace(results, rows=rows, is_packed=True)
