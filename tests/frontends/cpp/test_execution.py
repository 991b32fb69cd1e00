"""Kernels on the bare instructions: arguments, scalar accesses, sites, and every way to go wrong."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from kit import kinds, sources

import commsim
from commsim import native

SOURCE = Path(__file__).with_name("raw.cpp")
RECORD = np.dtype([("id", "i4"), ("bits", "i2"), ("spare", "i2"), ("weight", "f4")])
FAULTS = {
    "null_load": "out-of-bounds",
    "wild_store": "out-of-bounds",
    "huge_address": "out-of-bounds",
    "past_gm": "out-of-bounds",
    "past_ub": "out-of-bounds",
    "before_ub": "out-of-bounds",
    "wild_copy": "out-of-bounds",
    "from_stack": "out-of-bounds",
    "on_heap": "out-of-bounds",
    "wild_memset": "out-of-bounds",
    "odd_load": "misaligned",
    "swapped": "invalid",
    "unwritten": "uninitialized",
    "divide": "crash",
    "local_array": "out-of-bounds",
    "asserts": "crash",
    "wild_call": "crash",
    "recursion": "crash",
    "no_return": "crash",
}


@pytest.fixture(scope="module")
def kernels():
    return native.load(SOURCE)


def one_each(kernels, names):
    def main(rank):
        x = rank.zeros(64, np.float32)
        rank.launch(getattr(kernels, names[rank.id]), x)
        return rank.to_host(x)[0]

    return commsim.run(main, len(names), try_fixes=False)


def marks(finding):
    return [source.rpartition("// ")[2] for source in sources(finding)]


@pytest.fixture(scope="module")
def values(kernels):
    random = np.random.default_rng(0)
    edges = [
        0,
        -0.0,
        np.inf,
        65504,
        65519.9,
        65520,
        2**-24,
        2**-25,
        1.5 * 2**-24,
        1 + 2**-11,
        1 + 3 * 2**-8,
        1e-40,
        3.4e38,
    ]
    floats = np.array([*edges, *random.normal(size=200) * 10.0 ** random.integers(-9, 6, 200)], np.float32)

    def main(rank):
        out = {name: rank.zeros(n, dtype) for name, n, dtype in [
            ("numbers", 11, "f8"), ("structs", 2, "f4"), ("half", len(floats), "f2"), ("bf16", len(floats), "bf16"),
            ("back", 2 * len(floats), "f4"), ("records", 48 * 12, "u1"), ("loop", 1, "i8"),
            ("by_value", 11, "i4"),
        ]}  # fmt: skip
        arguments = (-128, 2**63, 1.5, np.float32(2.25), True, 0.5, 3, 1, -(2**40), np.int64(9), None)
        rank.launch(kernels.numbers, out["numbers"], *arguments)
        tiling = {"kind": 1, "total": 10, "scales": [0, 0.5], "table": rank.to_device(np.array([0, 100], "i4"))}
        rank.launch(kernels.structs, out["structs"], tiling, {"count": 3, "scale": 1.5})
        rank.launch(kernels.narrow, rank.to_device(floats), out["half"], out["bf16"], out["back"], len(floats))
        given = np.array([(10 * block, 0x25, 7, block / 2) for block in range(3)], RECORD)
        rank.launch(kernels.records, rank.to_device(given.view("u1")), out["records"], blocks=3)
        rank.launch(kernels.long_loop, rank.to_device(np.array([20_000], "i4")), out["loop"])
        rank.launch(kernels.by_value, rank.to_device(np.arange(32, dtype="i4")), out["by_value"])
        return {name: rank.to_host(each) for name, each in out.items()}

    result = commsim.run(main, 1)
    assert result.findings == []
    return {**result.outputs[0], "floats": floats}


def test_arguments_are_converted_by_the_signature(values):
    assert values["numbers"].tolist() == [-128, 2**63, 1.5, 2.25, 1, 0.5, 3, 1, -(2**40), 9, 1]
    assert values["structs"].tolist() == [106, 4.5]


def test_half_and_bfloat16_round_as_numpy_does(values):
    with np.errstate(over="ignore"):
        half, bf16 = values["floats"].astype(np.float16), values["floats"].astype(ml_dtypes.bfloat16)
        back = np.stack([(half + half).astype("f4"), bf16.astype("f4")], axis=1)
    assert values["half"].tobytes() == half.tobytes()
    assert values["bf16"].tobytes() == bf16.tobytes()
    assert values["back"].tobytes() == back.tobytes()


def test_structs_and_bit_fields_are_copied_through_ub_and_gm(values):
    records = values["records"].view(RECORD).reshape(3, 16)
    assert records[:, :2].tolist() == [[(10 * block + 1, 0x25 + 1600, 7, block / 2)] * 2 for block in range(3)]


def test_structs_pass_by_value_from_and_to_ub_and_gm(values):
    assert values["by_value"].tolist() == [5, 8, 7, 0, 9, 16, 17, 18, 0x01010101, 0x3C00, 20]


def test_a_copy_of_a_struct_races_at_the_line_that_makes_it(kernels):
    findings = one_each(kernels, ["early_copy"]).findings
    assert {marks(each)[1] for each in findings} == {"passed too early", "assigned too early"}


def test_a_plain_poll_without_dcci_is_told_to_add_one(kernels):
    def main(rank):
        rank.launch(kernels.forgets_dcci, rank.hccl_context, rank.world.alloc(16, np.int32), rank.id)

    [hang] = commsim.run(main, 2).findings
    assert hang.kind == "deadlock" and "stale copy" in hang.message
    assert hang.fix.startswith("add dcci(pointer, SINGLE_CACHE_LINE)")


def test_a_loop_that_rereads_its_bound_is_no_hang(values):
    assert values["loop"][0] == 20_000 * 4950 + 20_000 // 3


@pytest.mark.parametrize("is_volatile", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_loop_s_bound_that_is_read_too_early_is_no_poll(kernels, is_volatile):
    def main(rank):
        count, out = rank.world.alloc(16, np.int32), rank.zeros(1, np.int32)
        rank.launch(kernels.early_bound, rank.hccl_context, count, out, rank.id, is_volatile)

    [race] = commsim.run(main, 2).findings
    assert (race.kind, sorted(marks(race))) == ("race", ["reads the bound", "sends the bound"])


def test_two_loads_of_a_word_on_one_line_do_not_hold_a_rank_back(kernels):
    def main(rank):
        flag = rank.world.alloc(16, np.int32)
        rank.launch(kernels.overtakes, rank.hccl_context, flag, rank.zeros(3, np.int32), rank.id)

    [hang] = commsim.run(main, 2, schedule="late").findings
    assert (hang.kind, marks(hang)[0]) == ("deadlock", "overtaken")


def test_each_fault_is_at_its_line_and_spares_the_other_ranks(kernels):
    result = one_each(kernels, [*FAULTS, "fine"])
    found = {marks(each)[0].replace(" ", "_"): each for each in result.findings}
    assert {name: each.kind for name, each in found.items()} == FAULTS
    assert {each.sites[0].file for each in result.findings} == {str(SOURCE)}
    assert "x[64]" in found["past_gm"].message
    assert result.outputs[-1] == 1


def test_endless_loops_end_at_their_lines(kernels):
    names = ["empty_loop", "busy_loop", "stale_poll", "no_reload"]
    result = one_each(kernels, [*names, "gives_up"])
    assert result.outputs[-1] == 1
    [limited] = [each for each in result.findings if "was stopped after" in each.message]
    assert marks(limited) == ["busy_loop"]  # the others are known to repeat themselves
    assert set(kinds(result)) == {"deadlock"}
    assert {mark for each in result.findings for mark in marks(each)} == set(names)


def test_a_loop_that_counts_in_a_global_variable_is_let_run(tmp_path):
    source = tmp_path / "counts.cpp"
    source.write_text("""int zeroed, given = 1;
        extern "C" void up(volatile float* x) { while (x[1] == 0 && ++zeroed < 99) {} x[0] = zeroed; }
        extern "C" void on(volatile float* x) { while (x[1] == 0 && ++given < 99) {} x[0] = given; }""")
    result = one_each(native.load(source), ["up", "on"])
    assert (result.findings, result.outputs) == ([], [99, 99])


def test_sites_go_through_inlining_and_templates(kernels):
    stored, loaded = sorted(one_each(kernels, ["unpublished", "early_read"]).findings, key=lambda f: f.ranks)
    assert (stored.rule, marks(stored)) == ("R4", ["innermost", "copied out"])
    site = stored.sites[0]
    assert site.function == "fill"
    assert [(each.function, each.source[-6:]) for each in site.callers] == [
        ("stage", "middle"),
        ("unpublished", " outer"),
    ]
    assert (loaded.kind, marks(loaded)) == ("race", ["copied in", "read too early"])


@pytest.mark.parametrize("has_dsb", [True, False])
def test_a_scalar_poll_is_inferred(kernels, has_dsb):
    def main(rank):
        data, flag = rank.world.alloc(16, np.int32), rank.world.alloc(16, np.int32)
        out = rank.zeros(1, np.int32)
        rank.launch(kernels.scalar_poll, rank.hccl_context, data, flag, out, rank.id, has_dsb)
        return rank.to_host(out)[0]

    result = commsim.explore(main, 2, schedules=2)
    assert [marks(each) for each in result.findings] == ([] if has_dsb else [["scalar data", "scalar read"]])
    assert not has_dsb or result.outputs[1] == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (x,), r"`long_loop\(count, out\)` takes 2 arguments, but is given 1"),
        (lambda x: (0, x), "`count` must be a pointer to int32, but is 0"),
        (lambda x: (x.view("f4"), x), "`count` must be a pointer to int32, but `x` is passed as float32"),
    ],
)
def test_wrong_pointers_are_refused(kernels, arguments, message):
    def main(rank):
        x = rank.zeros(8, np.int64)
        rank.launch(kernels.long_loop, *arguments(x))

    with pytest.raises(commsim.InputError, match=message):
        commsim.run(main, 2)


def test_wrong_numbers_are_refused(kernels):
    def main(rank):
        x, refusals = rank.zeros(8, np.uint8), []

        def attempt(kernel, *arguments):
            try:
                kernel(*arguments)
            except commsim.InputError as error:
                refusals.append(str(error))

        for count in (1.5, 2**31, "3", x, np.zeros(1)):
            rank.launch(attempt, kernels.narrow, x, x, x, x, count)
        rank.launch(attempt, kernels.structs, x, {"kind": 1}, {})
        for scale in (1e39, 10**400):
            tiling = {"kind": 1, "total": 1, "scales": [0, 0], "table": x}
            rank.launch(attempt, kernels.structs, x, tiling, {"count": 1, "scale": scale})
        return refusals

    *counts, struct, large, huge = commsim.run(main, 1).outputs[0]
    assert large == huge and "`pair.scale` is too large for float32" in large
    assert ["argument `count` must be" in each for each in counts] == [True] * 5
    assert "`tiling` must be a dict of kind, total, scales, table" in struct
