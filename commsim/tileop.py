"""The helpers of pypto's distributed tile operators: flags, counts, copies and the debug log.

A function that touches memory begins and ends with `pipe_barrier(PIPE_ALL)`, so it needs no flag around it and takes no
event id. One that uses the vector unit leaves the mask in normal mode with every lane on.

`flags` is a virtual address, and names this rank's own flags. A flag is word 0 of a 32-byte block. `scratch` is
overwritten. Copies to GM use the current atomic mode, except those of `clear_flags`. The debug log has no cursor, so
cores that log to one offset race.

The names are pypto's in snake case; `set_atomic_type` is its `SetAttomicType`, and the three on flags are its
`ReadFlagV2`, `WaitFlagV2` and `ClearFlagV2`. pypto's versions have no barriers of their own. They are right only up to
8 flags or 64 elements, add integers as float bit patterns, and round the log's length up to 32 bytes.
"""

from collections.abc import Callable
from operator import index
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import cce
from .errors import Fault
from .machine.operand_errors import field, not_a_pointer
from .machine.pointer import Pointer, as_dtype
from .memory.address import VirtualAddress, Window, is_virtual

__all__ = [
    "CopyParams",
    "align_up",
    "calc_occurrences",
    "calc_occurrences_vector",
    "clear_flag_buf",
    "clear_flags",
    "copy_gm_to_gm",
    "cum_sum",
    "dev_win_log",
    "dev_win_log_gm",
    "gather_mask",
    "gather_mask_and_sum",
    "map_virtual_addr",
    "read_flags",
    "scratch_words",
    "set_atomic_type",
    "vector_sum",
    "wait_flags",
]

_BLOCK, _BLOCK_WORDS, _REPEAT_WORDS = 32, 8, 64
_SUM_WORDS = _REPEAT_WORDS + _BLOCK_WORDS
_MOST_BURSTS, _MOST_COUNT = 4095, (1 << 24) - 1
_FLAG_PITCH = 512
_RANK_NUM, _START_INDEX, _WIN_ADDR = 1, 2, 9  # the places of CommContext's fields, in words of 8 bytes
_ATOMIC_TYPES = {
    "float32": cce.set_atomic_f32,
    "float16": cce.set_atomic_f16,
    "bfloat16": cce.set_atomic_bf16,
    "int32": cce.set_atomic_s32,
    "int16": cce.set_atomic_s16,
    "int8": cce.set_atomic_s8,
}


class CopyParams(NamedTuple):
    """The operands of one block copy. Lengths and gaps count 32-byte blocks."""

    n_burst: int
    len_burst: int
    src_gap: int = 0
    dst_gap: int = 0


def align_up(value: int, alignment: int) -> int:
    """The next multiple of `alignment`; 0 leaves the value as it is."""
    value, alignment = index(value), index(alignment)
    return value + -value % alignment if alignment else value


def scratch_words(count: int) -> int:
    """The int32 elements of UB that any function here needs as its `scratch`, for this `count`."""
    return _SUM_WORDS + align_up(count, _BLOCK_WORDS) + align_up(count, 4 * _BLOCK_WORDS) // 4


def map_virtual_addr(hccl_context: Pointer, ptr: Pointer, rank: int, mem_type: int | None = None) -> Pointer:
    """`cce.map_virtual_addr` as the chip does it, by scalar loads from the CommContext of the address's group."""
    named = _decoded("map_virtual_addr", "ptr", ptr)
    context = cce.pointer(hccl_context[named.group], np.int64)
    rank = field("rank", rank, context[_RANK_NUM] - 1, instruction="map_virtual_addr")
    window = named.mem_type if mem_type is None else mem_type
    window = field("mem_type", window, Window.DEBUG, instruction="map_virtual_addr")
    return cce.pointer(context[_WIN_ADDR + context[_START_INDEX + window] + rank] + named.offset, ptr.dtype)


def set_atomic_type(dtype: DTypeLike) -> None:
    """Make later copies to GM atomic on elements of this type, until `cce.set_atomic_none()`."""
    name = as_dtype(dtype).name
    if name not in _ATOMIC_TYPES:
        raise Fault("tileop-atomic-type", dtype=name, choices=", ".join(_ATOMIC_TYPES))
    _ATOMIC_TYPES[name]()


def dev_win_log(src: Pointer, length: int, offset: int = 0) -> None:
    """Copy `length` bytes of UB to byte `offset` of this rank's debug window in the world group."""
    log = cce.map_virtual_addr(cce.window(0, Window.DEBUG), cce.get_rank_id())
    _drain()
    cce.copy_ubuf_to_gm_align_b8(log + offset, src, 0, 1, length, 0, 0, 0, 0)
    _drain()


def dev_win_log_gm(src: Pointer, buffer: Pointer, length: int, offset: int = 0) -> None:
    """`dev_win_log` of bytes in GM, which pass through `length` bytes of UB at `buffer`."""
    _drain()
    cce.copy_gm_to_ubuf_align_b8(buffer, src, 0, 1, length, 0, 0, 0, 0)
    dev_win_log(buffer, length, offset)


def copy_gm_to_gm(dst: Pointer, src: Pointer, buffer: Pointer, load: CopyParams, store: CopyParams) -> None:
    """One block copy from `src` to UB at `buffer`, and one from there to `dst` in the current atomic mode."""
    _drain()
    cce.copy_gm_to_ubuf(buffer, src, 0, *load)
    _drain()
    cce.copy_ubuf_to_gm(dst, buffer, 0, *store)
    _drain()


def clear_flag_buf(buffer: Pointer, count: int = _REPEAT_WORDS) -> None:
    """Zero `count` 32-bit words of UB."""
    _over(count, cce.vector_dup, buffer.view(np.int32), 0, 1, 1, 1, 8, 8)


def read_flags(blocks: Pointer, flags: Pointer, count: int, pitch: int = _FLAG_PITCH) -> None:
    """Load this rank's `count` flag blocks, `pitch` bytes apart from the virtual address `flags`, packed into UB."""
    count, pitch = _count(count), _pitch(pitch)
    own, gap = _own_flags("read_flags", flags), pitch // _BLOCK - 1
    _drain()
    for first in range(0, count, _MOST_BURSTS):
        number = min(count - first, _MOST_BURSTS)
        cce.copy_gm_to_ubuf(blocks.view(np.uint8) + first * _BLOCK, own + first * pitch, 0, number, 1, gap, 0)
    _drain()


def wait_flags(
    blocks: Pointer, flags: Pointer, count: int, scratch: Pointer, at_least: int = 1, pitch: int = _FLAG_PITCH
) -> None:
    """`read_flags` until word 0 of every block is `at_least` or more. The blocks stay in UB.

    Each flag is clamped before the sum, so a rank that has signalled twice cannot stand in for a late one.
    """
    words, count, at_least = scratch.view(np.int32) + _SUM_WORDS, _count(count), index(at_least)
    while True:
        with cce.polling():
            read_flags(blocks, flags, count, pitch)
        _gather_word(blocks, count, scratch, 0)
        _clamp(words, count, at_least - 1, at_least)
        if vector_sum(words, count, scratch) == _wrapped(count * at_least):
            return


def clear_flags(buffer: Pointer, flags: Pointer, count: int, amount: int = 1, pitch: int = _FLAG_PITCH) -> None:
    """Subtract `amount` from word 0 of each of this rank's flags, through one block of UB at `buffer`.

    The subtraction is atomic, so a signal that arrives meanwhile is kept. Atomic mode is left off, with add chosen.
    """
    own, count, pitch = _own_flags("clear_flags", flags), _count(count), _pitch(pitch)
    clear_flag_buf(buffer, _BLOCK_WORDS)
    buffer.view(np.int32)[0] = -index(amount)
    _drain()
    cce.set_atomic_add()
    cce.set_atomic_s32()
    for flag in range(count):
        cce.copy_ubuf_to_gm(own + flag * pitch, buffer, 0, 1, 1, 0, 0)
    cce.set_atomic_none()
    _drain()


def gather_mask(dst: Pointer, src: Pointer, count: int, pattern: int, scratch: Pointer) -> int:
    """Of `count` 32-bit words, pack those at `dst` whose bit `k % 32` of `pattern` is set, and count them."""
    if not (count := _count(count)):
        return 0
    string = scratch.view(np.uint32)
    _over(-(-count // 32), cce.vector_dup, string, pattern, 1, 1, 1, 8, 8)
    _over(count, cce.vreducev2, dst.view(np.uint32), src.view(np.uint32), string, 1, 1, 0, 8, 0)
    return cce.get_rsvd_cnt()


def vector_sum(src: Pointer, count: int, scratch: Pointer) -> float:
    """The sum of `count` elements of f16, f32, s32 or u32. An integer sum is exact, and wraps."""
    count = _count(count)
    if src.dtype not in (np.int32, np.uint32):
        _over(count, cce.vcadd, src, src, 1, 1, 1, 8, True)
        return float(np.array([cce.get_acc_val() if count else 0], np.int64).view(src.dtype)[0])
    by_lane, by_word = scratch.view(np.int32), scratch.view(np.int32) + _REPEAT_WORDS
    clear_flag_buf(by_lane, _SUM_WORDS)
    _over(count, cce.vadd, by_lane, src.view(np.int32), by_lane, 1, 1, 1, 1, 0, 8, 0)
    cce.set_vector_mask(0, (1 << _BLOCK_WORDS) - 1)
    cce.vadd(by_word, by_lane, by_word, -(-min(count, _REPEAT_WORDS) // _BLOCK_WORDS), 1, 1, 1, 0, 1, 0)
    cce.set_vector_mask(-1, -1)
    _drain()
    total: int = sum(by_word[word] for word in range(min(count, _BLOCK_WORDS)))
    return _wrapped(total) if src.dtype == np.int32 else total % (1 << 32)


def gather_mask_and_sum(blocks: Pointer, count: int, scratch: Pointer, word: int = 0) -> int:
    """The sum of one int32 `word` of each of `count` blocks in UB."""
    return int(vector_sum(_gather_word(blocks, count, scratch, word), count, scratch))


def cum_sum(dst: Pointer, blocks: Pointer, count: int, scratch: Pointer, word: int = 0) -> None:
    """Write `count + 1` running totals to UB: `dst[i]` is the sum of one int32 `word` of the first i blocks."""
    words = _gather_word(blocks, count, scratch, word)
    dst[0] = total = 0
    for block in range(count):
        total += words[block]
        dst[block + 1] = total
    _drain()


def calc_occurrences(table: Pointer, value: int, count: int) -> int:
    """How many of the first `count` elements of a table in UB equal `value`, by scalar loads."""
    _drain()
    return sum(table[i] == value for i in range(_count(count)))


def calc_occurrences_vector(table: Pointer, value: int, count: int, scratch: Pointer) -> int:
    """`calc_occurrences` in a table of 32-bit integers, on the vector unit."""
    differs, count, value = scratch.view(np.int32) + _SUM_WORDS, _count(count), index(value)
    _over(count, cce.vadds, differs, table.view(np.int32) if table.dtype == np.uint32 else table, -value, 1, 1, 1, 8, 8)
    _clamp(differs, count, -1, 1)
    _over(count, cce.vmul, differs, differs, differs, 1, 1, 1, 1, 8, 8, 8)
    return count - int(vector_sum(differs, count, scratch))


def _drain() -> None:
    cce.pipe_barrier(cce.PIPE_ALL)


def _over(count: int, instruction: Callable[..., None], *operands: object) -> None:
    """Run a vector instruction over `count` elements, after all earlier work and before all later work."""
    _drain()
    cce.set_mask_count()
    cce.set_vector_mask(0, _count(count))
    instruction(*operands)
    cce.set_mask_norm()
    cce.set_vector_mask(-1, -1)
    _drain()


def _clamp(words: Pointer, count: int, low: int, high: int) -> None:
    _over(count, cce.vmins, words, words, high, 1, 1, 1, 8, 8)
    _over(count, cce.vmaxs, words, words, low, 1, 1, 1, 8, 8)


def _gather_word(blocks: Pointer, count: int, scratch: Pointer, word: int) -> Pointer:
    """Pack one word of each block into the part of `scratch` that `vector_sum` leaves alone."""
    words = scratch.view(np.int32) + _SUM_WORDS
    pattern = 0x01010101 << field("word", word, _BLOCK_WORDS - 1, instruction="a tileop function")
    _drain()
    gather_mask(words, blocks, _count(count) * _BLOCK_WORDS, pattern, words + align_up(count, _BLOCK_WORDS))
    return words


def _wrapped(total: int) -> int:
    return (total + (1 << 31)) % (1 << 32) - (1 << 31)


def _decoded(function: str, name: str, pointer: Pointer) -> VirtualAddress:
    if not isinstance(pointer, Pointer):
        raise not_a_pointer(name, pointer, instruction=function)
    if not is_virtual(int(pointer)):
        raise Fault("tileop-not-virtual", name=name, function=function)
    return VirtualAddress.decode(int(pointer))


def _count(count: int) -> int:
    """As a Python integer, since arithmetic on NumPy's wraps."""
    return field("count", count, _MOST_COUNT, instruction="a tileop function")


def _pitch(pitch: int) -> int:
    if pitch < _BLOCK or pitch % _BLOCK:
        raise Fault("tileop-flag-pitch", pitch=pitch, block=_BLOCK)
    return index(pitch)


def _own_flags(function: str, flags: Pointer) -> Pointer:
    return cce.map_virtual_addr(flags, cce.get_rank_id(_decoded(function, "flags", flags).group)).view(np.uint8)
