"""The split-N and split-K kernels: exact products, and refusals."""

import json
import random

import numpy as np
import pytest
from commsim.ranks import matmul
from commsim.ranks.matmul import Params
from kit import cli, kinds
from shipped_programs import plan_of, run_all

import commsim


def row(kernel, mode, batch, sizes, pitches, tiles, blocks, over_read=0):
    keys = ("m", "n", "k", "lda", "ldb", "ldc", "tile_m", "tile_n", "tile_k")
    values = dict(zip(keys, sizes + pitches + tiles, strict=True)) | dict.fromkeys(mode.split(), True)
    return Params(kernel=f"split-{kernel}", batch=batch, blocks=blocks, **values), over_read


TABLE = [
    row("n", "", 1, (16, 16, 16), (16, 16, 16), (16, 16, 16), 1),
    row("n", "", 5, (30, 20, 30), (32, 20, 32), (32, 32, 32), 2, 12),
    row("n", "", 3, (40, 300, 40), (48, 300, 304), (48, 256, 48), 2, 212),
    row("n", "", 19, (6, 48, 6), (16, 48, 48), (16, 48, 16), 2),
    row("n", "", 1, (20, 32, 20), (32, 5000, 32), (32, 32, 32), 1),
    row("n", "", 1, (20, 32, 20), (32, 70000, 32), (32, 32, 32), 1),
    row("n", "panel", 3, (90, 200, 90), (96, 200, 208), (96, 128, 96), 2),
    row("n", "panel", 9, (32, 64, 32), (32, 64, 64), (32, 64, 32), 2),
    row("n", "trans_b", 5, (40, 48, 64), (64, 64, 48), (48, 48, 64), 2),
    row("n", "trans_b", 2, (90, 200, 96), (96, 96, 208), (96, 128, 96), 3),
    row("n", "trans_b trans_c", 3, (14, 40, 32), (32, 32, 14), (16, 48, 32), 1),
    row("n", "trans_b trans_c", 3, (40, 50, 64), (64, 64, 40), (48, 64, 64), 1),  # which upstream gets wrong
    row("k", "", 1, (128, 128, 128), (128, 128, 128), (128, 128, 128), 1),
    row("k", "", 3, (162, 150, 162), (192, 150, 150), (96, 128, 96), 2, 106),
    row("k", "", 7, (94, 20, 94), (96, 20, 20), (96, 32, 96), 2, 12),
    row("k", "panel", 3, (250, 130, 250), (256, 130, 130), (128, 128, 128), 2),
    row("k", "trans_b", 5, (162, 27, 192), (192, 192, 27), (96, 32, 128), 2),
    row("k", "trans_b", 2, (98, 140, 128), (128, 128, 140), (112, 128, 128), 3),
    row("k", "trans_b trans_c", 5, (162, 27, 192), (192, 192, 162), (96, 32, 128), 2),
    row("k", "trans_b trans_c", 2, (100, 150, 300), (304, 304, 100), (64, 128, 128), 2),
]
EDGES = [
    Params(kernel="split-n", batch=1, m=1, n=1, k=1, blocks=3, handshake=True),
    Params(kernel="split-k", batch=2, m=20, n=1, k=20, trans_b=True, trans_c=True),
    Params(batch=3, m=20, n=20, k=20, lda=70000, ldb=70000, ldc=70000, trans_b=True, blocks=1),
    Params(batch=1, m=16, n=40, k=4096),
    Params(batch=1, m=300, n=40, k=100, handshake=True),
]


def random_case(draw):
    """Any that is not refused."""
    while True:
        mode = draw.choice(
            ["", "panel", "trans_b", "trans_b trans_c", "handshake", "handshake panel", "handshake trans_b"]
        )
        kernel, tiles = draw.choice("nk"), tuple(16 * draw.randint(1, most) for most in (8, 12, 8))
        most = (tiles[0], 300, tiles[2]) if kernel == "n" else (200, 200, 300)
        m, n, k = (draw.randint(1, each) for each in most)
        least = (k, k if "trans_b" in mode else n, m if "trans_c" in mode else n)
        pitches = tuple(each + draw.choice([0, 0, 3, 40]) for each in least)
        params, _ = row(kernel, mode, draw.randint(1, 7), (m, n, k), pitches, tiles, draw.randint(1, 3))
        try:
            plan_of(matmul, params)
        except commsim.InputError:
            continue
        return params


def assert_exact(cases, **options):
    result = run_all(matmul, cases, ranks=1, **options)
    assert result.findings == []
    for params, found in zip(cases, result.outputs[0], strict=True):
        a, b = matmul.factors(params, 0)
        np.testing.assert_array_equal(found, np.einsum("mk,tkn->tmn", a, b, optimize=True), str(params))


def test_the_table():
    assert_exact([params for params, _ in TABLE] + EDGES)


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_random_cases(schedule):
    draw = random.Random(schedule)
    assert_exact([random_case(draw) for _ in range(10)], schedule=schedule)


@pytest.mark.slow
def test_many_random_cases():
    draw = random.Random(1)
    assert_exact([random_case(draw) for _ in range(600)], schedule="random")


def test_b_is_read_past_its_end_by_the_stated_amount():
    assert [plan_of(matmul, params).problem.b_over_read for params, _ in TABLE] == [extra for _, extra in TABLE]

    def main(rank):
        problem = plan_of(matmul, TABLE[1][0]).problem
        a, b, c = (rank.zeros(size, np.float32) for size in (30 * 32, 5 * 30 * 20 + 11, 5 * 30 * 32))
        rank.launch(matmul.kernel, problem, a, b, c, kind="cube")

    assert kinds(commsim.run(main, ranks=1)) == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"trans_c": True}, "`trans_c` is true, which needs `trans_b`"),
        ({"trans_c": True, "kernel": "split-n"}, "`trans_c` is true, which needs `trans_b`"),
        ({"trans_b": True, "trans_c": True, "handshake": True}, "`handshake` and `trans_c`"),
        ({"trans_b": True, "panel": True}, "`panel` and `trans_b`"),
        ({"m": 64, "n": 32, "k": 32, "tile_m": 32, "tile_n": 32, "tile_k": 32}, "`m` 64 above `tile_m` 32"),
        ({"kernel": "split-n", "k": 129}, "`k` is 129.*`tile_k` is 128"),
        ({"tile_m": 24}, "`tile_m` is 24.*multiple of 16"),
        ({"tile_k": 144}, "`tile_k` is 144.*to 128"),
        ({"tile_n": -16}, "`tile_n` is -16"),
        ({"tile_n": 256}, "128 x 256 = 32768 floats, but L0B holds 16384"),
        ({"tile_n": 256, "tile_k": 32}, "112 x 256 = 28672 floats, but half of L0C holds 16384"),
        ({"m": 16, "tile_n": 1024, "tile_k": 16}, "half of L0B holds 8192"),
        ({"m": 16, "k": 1000, "tile_n": 128}, "1024 x 128 = 131072 floats, but its half of L1 holds 65536"),
        ({"m": 300, "k": 300}, "A takes 304 x 304.*65536"),
        ({"ldb": 299}, "`ldb` is 299.*`n`, 300"),
        ({"batch": 0}, "`batch` is 0"),
        ({"batch": 1000}, "B takes 36000000 floats.*16777216"),
        ({"blocks": 25}, "`blocks` is 25.*24"),
    ],
)
def test_refusal(values, words):
    with pytest.raises(commsim.InputError, match=words):
        plan_of(matmul, Params(**values))


def test_the_scenario():
    done = cli("run", "matmul", "--json", "--set", "kernel=split-n", "--set", "handshake=true")
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"], report["summary"]["kernel"]) == (0, [], "split-n")
