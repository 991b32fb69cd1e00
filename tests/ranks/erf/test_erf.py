import csv
import json
import math
import re

import ml_dtypes
import numpy as np
import pytest
from commsim.ranks import erf
from commsim.ranks.erf import kernels, upstream_tiling
from commsim.ranks.erf.tiling import safe_tiling
from kit import SHARED, cli, kinds, needs_shared

import commsim
from commsim.chips import find_chip

ACCURACY = {"fp32": 2.2e-5, "fp16": 2.7e-4, "bf16": 2.0e-3}
SETUP = commsim.Setup(1, find_chip("910B2"), 1 << 20, SHARED)


def run(*cases):
    plans = [erf.prepare(erf.Params(**case), SETUP) for case in cases]
    return commsim.run(lambda rank: [erf.main(rank, plan) for plan in plans], 1)


@needs_shared
def test_upstream_tiling_gives_every_row_of_the_compiled_original():
    with (SHARED / "cases" / "erf-tiling.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 480
    for row in rows:
        tiling = upstream_tiling(*(int(row[key]) for key in ("input_num", "dtype_bytes", "core_num")))
        assert {key: str(getattr(tiling, re.sub("([A-Z])", r"_\1", key).lower())) for key in row} == row


def test_upstream_tiling_keeps_its_defects():
    assert upstream_tiling(614401, 2, 50).small_core_data_num == 2**64 - 128
    assert upstream_tiling(1204225, 4, 98).small_core_data_num == 2**64 - 64
    empty = upstream_tiling(614529, 2, 50)
    assert (empty.small_core_data_num, empty.final_small_tile_num, empty.small_tail_data_num) == (0, 2**32 - 1, 12288)
    assert upstream_tiling(262144, 4, 8).block_dim == 40
    assert upstream_tiling(np.int64(1), 4, 48).big_tail_data_num == 64
    assert [upstream_tiling(*each).status for each in ((0, 4, 48), (1, 4, 0), (1, 0, 48))] == ["failed"] * 3
    with pytest.raises(commsim.InputError, match="input_num"):
        upstream_tiling(-1, 4, 48)


def test_the_safe_tiling_covers_each_element_once():
    rng = np.random.default_rng(0)
    known = [(262145, 4, 48), (614401, 2, 50), (614529, 2, 50), (1204225, 4, 98), (262144, 4, 8), (1, 4, 1)]
    drawn = [(int(2 ** rng.uniform(0, 24)), rng.choice([2, 4]), rng.integers(1, 129)) for _ in range(2000)]
    for count, itemsize, cores in known + drawn:
        tiling = safe_tiling(count, itemsize, cores)
        firsts, lengths = np.array(tiling.shares).T
        assert [*firsts, count] == [0, *lengths.cumsum()]
        assert len(firsts) <= cores and lengths.min() > 0 and not (firsts * itemsize % 512).any()
        assert tiling.is_double_buffered or lengths.max() <= tiling.tile


@pytest.mark.parametrize("dtype", ACCURACY)
def test_both_kernels_meet_the_accuracy_within_their_tensors(dtype):
    result = run(*({"count": count, "dtype": dtype} for count in (1, 2049, 262144, 262145, 300001, 700001)))
    assert result.findings == []
    assert 0.9 * ACCURACY[dtype] < max(result.outputs[0]) <= ACCURACY[dtype]


@pytest.mark.parametrize(("name", "dtype"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_every_16_bit_input(name, dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)

    def main(rank):
        y, tiling = rank.empty(len(x), dtype), safe_tiling(len(x), 2, 2)
        rank.launch(kernels.double_buffered, rank.to_device(x), y, tiling, blocks=2)
        return rank.to_host(y)

    result = commsim.run(main, 1)
    assert result.findings == []
    with np.errstate(invalid="ignore"):
        found, wide = result.outputs[0].astype(float), x.astype(float)
    np.testing.assert_allclose(found, [math.erf(each) for each in wide], rtol=0, atol=ACCURACY[name])
    assert np.signbit(found[wide == 0]).tolist() == [False, True]


def test_a_wrong_result_is_a_mismatch():
    plan = erf.prepare(erf.Params(count=100), SETUP)

    def main(rank):
        commsim.cce.vexp = commsim.cce.vabs
        return erf.main(rank, plan)

    assert kinds(commsim.run(main, 1)) == ["mismatch"]


@pytest.mark.parametrize(
    ("case", "size"),
    [({"count": 262145, "padded": True}, 262208), ({"count": 1}, 1), ({"count": 589825, "dtype": "fp16"}, 589825)],
)
def test_upstream_overruns(case, size):
    result = run({"upstream": True, **case})
    assert kinds(result) == ["out-of-bounds"]
    assert f"`x` has {size} elements" in result.findings[0].message


def test_upstream_is_right_where_its_shares_fit():
    cases = [{"count": 1000, "padded": True}, {"count": 262144}, {"count": 24 * 12288}]
    assert run(*({"upstream": True, **case} for case in cases)).findings == []


def test_the_scenario():
    clean = cli("run", "erf", "--set", "count=5000", "--set", "dtype=bfloat16", "-n", 2, "--json")
    assert clean.returncode == 0, clean.stderr
    assert json.loads(clean.stdout)["summary"]["largest_error"] <= ACCURACY["bf16"]
    overrun = cli("run", "erf", "--set", "count=300001", "--set", "upstream=true", "--json")
    assert overrun.returncode == 1
    assert [finding["kind"] for finding in json.loads(overrun.stdout)["findings"]] == ["out-of-bounds"]


@pytest.mark.parametrize(("key", "value"), [("count", 0), ("count", 2**24 + 1), ("dtype", "int8"), ("data_seed", -1)])
def test_bad_parameters_name_the_key_and_the_value(key, value):
    with pytest.raises(commsim.InputError, match=f"`{key}` is `?{value}"):
        erf.Params(**{key: value})
