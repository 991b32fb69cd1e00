"""Ascend C's values, implied ordering and refusals are those of the vendor's source. Each case has its own rank."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import commsim
from commsim import native


class Case(NamedTuple):
    values: tuple = None
    """The start of the result, whose rest is 0."""
    finding: str = ""
    """A part of its one finding, as it is printed."""
    kind: str = "vector"
    blocks: int = 1
    launches: int = 1


RACE = Case(finding="error[race]")
A2 = {
    "sync_all_of_both_without_cubes": Case(finding="would wait for ever"),
    "own_flag_14_at_sync_all": Case(finding="flag 14 is still set at a SyncAll", blocks=2),
    "own_flag_14_around_sync_all": Case(blocks=3),
    "own_flag_13_at_sync_all_of_both": Case(finding="flag 13 is still set at a SyncAll", kind="mix"),
    "software_sync_all": Case((*range(8, 24), *range(8)), blocks=4),
    "software_sync_all_not_zeroed": Case(finding="fill the workspace with zeros", blocks=2),
    "software_sync_all_small_workspace": Case(finding="error[out-of-bounds]", blocks=2),
    "software_sync_all_skips_cubes": RACE._replace(kind="mix"),
    "dsb_follows_barrier": Case(),
    "dsb_alone_does_not": RACE,
    "a_seen_flag_brings_its_line": Case(blocks=2),
    "index_past_table": Case(finding="has index 12, but `table` has 12 elements"),
    "compare_drops_tail": Case((np.nan, np.nan), "warning[invalid]: 72 elements are not whole"),
    "compare_with_mask": Case((255, *[0] * 7, *[1] * 56)),
    "select_overwrites_184_kib": Case(finding="the scratch that Select keeps"),
    "select_mode_0_has_no_barrier_before": RACE,
    "select_of_tensors_ends_in_barrier": Case((1025, 1026)),
    "select_of_scalar_does_not": RACE,
    "through_cmpmask": Case((0, 1, 2, 2)),
    "spare_lanes_are_ignored": Case((12,)),
    "only_spare_lanes": Case(finding="error[uninitialized]"),
    "cast_to_bf16_without_rounding": Case(finding="no CAST_NONE"),
    "cast_to_int_without_rounding": Case(finding="no CAST_NONE"),
    "exact_cast_with_rounding": Case(finding="only CAST_NONE"),
    "shift_left_keeps_sign": Case((0xD554,)),
    "and_of_int32": Case((0, 1, 2)),
    "mask_above_128": Case(range(1, 65)),
    "more_spellings": Case((15, 17, 4, 3)),
    "sum_needs_work": Case(finding="`sharedTmpBuffer` of ReduceSum"),
    "max_needs_work": Case(finding="`sharedTmpBuffer` of ReduceMax"),
    "index_needs_more_work": Case(finding="`sharedTmpBuffer` of ReduceMax"),
    "just_enough_work": Case((8, 4095 * 2048, 257, 257)),
    "index_of_one_repeat_has_no_flags": RACE,
    "max_has_flags": Case((63,)),
    "sum_by_mask_has_flags": Case((268,)),
    "sums_add_as_tree_or_in_order": Case((2**24 + 2, 2**24, 300 * 256)),
    "newer_reductions": Case((6, *[0] * 7, 7, 15)),
    "index_has_no_flag_before": RACE,
    "index_ends_in_barrier": Case((121, 122)),
    "index_with_tail_does_not": RACE,
    "gather_in_place": Case(finding="warning[invalid]: `dst` of vgather"),
    "gather_in_place_across_repeats": Case(finding="error[invalid]: a later repeat of vgather"),
    "copy_overlaps_in_part": Case(finding="warning[invalid]: `dst` of copy_ubuf_to_ubuf"),
    "brcb_in_place": Case(finding="warning[invalid]: `dst` of vbrcb"),
    "wide_padding": Case(finding="only with 0"),
    "narrow_pattern": Case(finding="32-bit data and a 16-bit pattern"),
    "copy_counts_each_repeat": Case((0, 1, *[0] * 6, 64, 65)),
    "copy_strides_default_to_0": Case((1,)),
    "brcb_fills_the_mask": Case([1] * 64),
    "gather_mask_leaves_its_count": Case((1, 0, 1)),
    "gather_leaves_its_last_mask": Case((1, 1, 1)),
    "copy_drops_tail": Case(range(8), "warning[invalid]: 48 bytes are not whole 32-byte blocks"),
    "fill_ends_in_barrier": Case(()),
    "unsized_tensor": Case((4096,), "SetGlobalBuffer gave no size"),
    "tbufs_count": Case(finding="65 buffers"),
    "depth_0_takes_ids": Case((3, 3)),
    "cube_keeps_three_ids": Case((3,), kind="cube"),
    "event_id_8": Case(finding="event id 8"),
    "reset_restores_modes": Case((-1, *[0] * 7, *[1] * 56)),
    "queues_follow_memories": Case(range(16)),
    "tbuf_as_queue_orders_nothing": RACE,
    "destroy_without_barrier": RACE,
    "fixpipe_follows_fixpipe": Case(kind="cube"),
    "tables_of_4_kib": Case(finding="error[out-of-bounds]", kind="cube"),
    "three_events_are_absent": Case((1,)),
    "results_initialise_ub": Case((*range(1, 15), 1)),
    "results_initialise_gm": Case(range(1, 15)),
    "initialisations_race": Case(finding="[race]", blocks=2),
    "globals_are_per_core": Case((20, *[0] * 15, 21), blocks=2, launches=2),
}
ON_950 = {
    "mode_2_is_not_mode_4": Case(finding="error[deadlock]", kind="mix"),
    "compare_drops_tail": Case((np.nan, np.nan, np.uint32(255).view(np.float32))),
    "compare_with_mask": Case((*[0] * 8, *[1] * 8)),
    "select_overwrites_184_kib": Case(),
    "cast_to_bf16_without_rounding": Case(),
    "max_needs_work": Case(),
    "max_has_flags": RACE,
    "sum_by_mask_has_flags": RACE,
    "sum_by_count_waits": Case((6,)),
    "cube_keeps_three_ids": Case((), kind="cube"),
    "tables_of_4_kib": Case(kind="cube"),
}
CASES = {"A2": A2, "950": ON_950}


@cache
def run_all(chip):
    kernels, cases = native.load(Path(__file__).with_name("conformance.cpp"), auto_sync=False), [*CASES[chip].items()]

    def main(rank):
        name, case = cases[rank.id]
        source, out = rank.to_device(np.arange(4096, dtype=np.float32)), rank.zeros(64, np.float32)
        for _ in range(case.launches):
            zeros = rank.zeros(32, np.int32)
            rank.launch(getattr(kernels, name), source, out, zeros, kind=case.kind, blocks=case.blocks)
        return rank.to_host(out)

    return commsim.run(main, len(cases), chip=chip, try_fixes=False)


@pytest.mark.parametrize(("chip", "name"), [(chip, name) for chip, cases in CASES.items() for name in cases])
def test_the_vendor_s_behaviour(chip, name):
    result, case, rank = run_all(chip), CASES[chip][name], list(CASES[chip]).index(name)
    found = [str(each) for each in result.findings if rank in each.ranks]
    assert bool(found) == bool(case.finding), found
    assert all(case.finding in each for each in found), found
    if case.values is not None:
        np.testing.assert_array_equal(result.outputs[rank], [*case.values, *[0] * (64 - len(case.values))])
