"""The three scenarios, which judge their own results, and the manual's examples."""

import json
from itertools import product

import pytest
from commsim.ranks import sparse_matmul
from jobs950 import clean
from kit import ROOT, cli

import commsim
from commsim.chips import find_chip


def run(name, *options, **params):
    return cli("run", name, "--json", *options, *(f"--set={key}={value}" for key, value in params.items()))


def summary(name, *options, **params):
    done = run(name, *options, **params)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["findings"] == []
    return report["summary"]


@pytest.mark.parametrize(("schedule", "count"), [("early", None), ("late", 70001), ("random", 1)])
def test_vector_add_is_right_bit_for_bit(schedule, count):
    figures = summary("vector-add", "--schedule", schedule, **({"count": count} if count else {}))
    assert figures["sums_equal_bit_for_bit"] == (count or 409603)


@pytest.mark.parametrize(
    ("schedule", "ranks", "params"),
    [
        ("early", 2, {"keys": 200}),
        ("late", 3, {"keys": 50, "embedding_dim": 5, "dtype": "fp16", "amsgrad": "true", "steps": 2}),
        ("late", 2, {"keys": 30, "filter_key_flag": "true", "default_value": 3.5}),
        ("random", 4, {"keys": 40, "embedding_dim": 40, "filter_key_flag": "true", "default_key_or_value": "true"}),
        ("early", 1, {"keys": 8, "embedding_dim": 600, "initializer_mode": "constant", "maximize": "true"}),
    ],
)  # fmt: skip
def test_the_hash_table_verifies(schedule, ranks, params):
    assert summary("hash-table", "--schedule", schedule, "-n", ranks, **params)["keys"] > params["keys"] * ranks // 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vector-add", "hash-table", "sparse-matmul"])
@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_the_scenario_verifies_as_shipped(name, schedule):
    assert summary(name, "--schedule", schedule)


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_sparse_matmul_verifies_in_every_form(schedule):
    forms = [
        {
            "m": 90,
            "n": 20,
            "p": 50,
            "dtype": dtype,
            "adjoint_a": a,
            "adjoint_b": b,
            "index_dtype": f"int{32 << (a ^ b)}",
        }
        for dtype, a, b in product(("fp32", "int32", "fp16"), (False, True), (False, True))
    ]
    forms += [{"dtype": dtype, key: 0} for dtype in ("fp32", "fp16") for key in ("m", "n", "p", "nnz")]
    forms.append({"m": 2, "n": 2, "p": 1, "indices": [(1, 0), (1, 0)], "dtype": "int32"})
    setup = commsim.Setup(1, find_chip("950"), 1 << 20, ROOT)
    plans = [sparse_matmul.prepare(sparse_matmul.Params(**form), setup) for form in forms]
    (outputs,) = clean([lambda rank: [sparse_matmul.main(rank, plan) for plan in plans]], schedule=schedule)
    assert [y.shape for y in outputs] == [(plan.params.m, plan.params.p) for plan in plans]
    assert [bool(y.any()) for y in outputs] == [True] * 12 + [False] * 8 + [True]


@pytest.mark.slow
def test_sparse_matmul_converts_several_tiles_a_core():
    assert summary("sparse-matmul", m=2700, n=4, p=1000, nnz=50, dtype="fp16")["blocks"] == 72


@pytest.mark.parametrize(
    ("name", "params", "words"),
    [
        ("sparse-matmul", {"m": 2, "n": 2, "indices": "[[0, 1], [2, 0]]"}, "[2, 0]"),
        ("sparse-matmul", {"threads": 4096}, "4096"),
        ("hash-table", {"embedding_dim": 0}, "`embedding_dim` is 0"),
        ("hash-table", {"keys": 64, "bucket_size": 8}, "is full"),
        ("vector-add", {"count": 0}, "`count` is 0"),
    ],
)
def test_bad_input_is_refused_by_its_value(name, params, words):
    done = run(name, **params)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_a_saved_run_with_threads_can_be_replayed_and_shown(tmp_path):
    assert cli("run", "bugs/publication-without-fence", "--out", tmp_path).returncode == 1
    (race,) = json.loads(cli("replay", tmp_path, "--json").stdout)["findings"]
    assert [site["thread"] for site in race["sites"]] == [0, 0]
    assert [cli(command, tmp_path).returncode for command in ("log", "report", "trace")] == [0, 0, 0]


def test_the_cube_scenarios_load_l0a_as_the_950_reads_it():
    summary("matmul", "--chip=950", "--schedule=early", "-n1", batch=1, m=40, n=32, k=48)
