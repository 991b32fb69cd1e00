"""SIMT threads in C++ get the checks that those in Python get."""

from pathlib import Path

import numpy as np
import pytest
from kit import sources

import commsim
from commsim import native

RACY = [
    "a_barrier", "a_fence", "a_short_count", "a_ring_between_warps", "a_counted_loop", "a_sum_by_atomics",
    "after_a_copy",
]  # fmt: skip


def run(names, good, **options):
    """Each case has a rank of its own."""
    kernels = native.load(Path(__file__).with_name("thread_cases.cpp"))

    def main(rank):
        data, flag, out = (rank.zeros(512, np.int32, name=name) for name in ("data", "flag", "out"))
        rank.launch(getattr(kernels, names[rank.id]), good, data, flag, out, blocks=2)
        return rank.to_host(out)

    return commsim.run(main, len(names), chip="950", try_fixes=False, **options)


def by_case(names, result):
    return {name: [each for each in result.findings if rank in each.ranks] for rank, name in enumerate(names)}


def test_the_fixed_cases_are_clean_and_right():
    result = run(names := [*RACY, "a_time_out", "a_ticket"], True)
    assert not result.findings, str(result)
    out = dict(zip(names, result.outputs, strict=True))
    assert out["a_barrier"][:128].tolist() == [*range(63, -1, -1)] * 2
    assert out["a_ring_between_warps"][:10].tolist() == [*range(1, 11)]
    assert [out[name][0] for name in ("a_fence", "a_counted_loop", "a_sum_by_atomics", "a_time_out")] == [7, 28, 128, 7]
    assert out["after_a_copy"][:129].tolist() == [1] * 128 + [0]


def test_each_faulty_case_is_a_race():
    found = by_case(RACY, run(RACY, False, schedule="early"))
    assert [name for name, each in found.items() if "race" not in {finding.kind for finding in each}] == []
    (race,) = found["a_barrier"]
    assert "shared[" in race.sites[0].subject and all("shared[" in line for line in sources(race))
    assert {site.thread for site in race.sites} == {0, 63}


@pytest.mark.parametrize("name", ["a_time_out", "a_ticket"])
def test_another_order_shows_the_race(name):
    assert [each.kind for each in run([name], False).findings] == ["race"]


def test_values():
    result = run(["values", "paths", "spellings_of_ub"], True)
    assert not result.findings, str(result)
    out, me = result.outputs[0], np.arange(64)
    assert out[:64].tolist() == (3 * np.where(me % 32 == 31, me, me + 1) + 3).tolist()
    assert out[64:128].tolist() == [241, 16] * 16 + [240, 4] * 16
    assert out[128:256].tolist() == [*(me + 300), *(16 * me + 5)]
    assert (out[256:].view(np.float32)[0], *out[257:260]) == (32, 56, 9, -4)
    assert result.outputs[1][:192].tolist() == [32] * 64 + [129] * 64 + [32] * 64
    assert result.outputs[2][:64].tolist() == (6 * (63 - me)).tolist()


def test_a_variable_in_ub_takes_no_initializer(tmp_path):
    (source := tmp_path / "count.cpp").write_text(
        "__simt_vf__ void add() { __ubuf__ int count = 0; asc_atomic_add(&count, threadIdx.x); }\n"
        'extern "C" __global__ __aicore__ void count() { asc_vf_call<add>(dim3(2)); }'
    )
    with pytest.raises(commsim.InputError, match=r"count.cpp:1.*cannot have an initializer"):
        commsim.run(lambda rank: rank.launch(native.load(source).count), 1, chip="950")


FAULTS = {
    "a_skipped_barrier": ("deadlock", "asc_syncthreads"),
    "an_overrun": ("out-of-bounds", "63"),
    "an_overrun_of_gm": ("out-of-bounds", "thread 63's store"),
    "an_unwritten_word": ("uninitialized", "thread 0 reads `word"),
    "a_division": ("crash", "zero"),
    "a_trap": ("crash", "abort"),
    "a_scalar_instruction": ("invalid", "pipe_barrier"),
    "above_the_bound": ("invalid", "launch bound of `narrow`, 32"),
    "no_thread": ("invalid", "outside a SIMT function"),
}


@pytest.fixture(scope="module")
def faults():
    return by_case(FAULTS, run([*FAULTS], True, schedule="early"))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_at_its_line(faults, name):
    kind, words = FAULTS[name]
    finding = faults[name][0]
    assert finding.kind == kind and words in str(finding), str(finding)
    assert finding.sites[0].file.endswith("thread_cases.cpp")


def test_a_thread_must_not_wait_for_its_own_warp():
    (hang,) = run(["a_loser_in_the_winners_warp"], True).findings
    assert hang.kind == "deadlock" and "own warp" in str(hang)


def test_a_hang_gives_the_awaited_value():
    (hang,) = run(["a_missing_signal"], True).findings
    assert (hang.kind, hang.waits[0].seen, hang.waits[0].awaited) == ("deadlock", 0, 3)
