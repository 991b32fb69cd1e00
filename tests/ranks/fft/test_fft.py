"""The FFT against numpy.fft, and its planner against upstream's plans."""

import json
import random
from math import prod

import numpy as np
import pytest
from commsim.ranks import fft
from commsim.ranks.fft import Params
from commsim.ranks.fft.planner import MOST_LENGTH, steps_for
from kit import cli
from shipped_programs import plan_of, run_all

import commsim

PLANS = {
    300: "15 N(32,32,32) 20 N(48,16,64)",
    329: "7 N(16,48,16) 47 N(96,16,96)",
    1000: "25 N(64,48,64) 40 N(80,32,96)",
    2209: "47 K(96,48,96) 47 K(96,48,128)",
    3125: "25 N(64,128,64) 125 K(128,32,128)",
    6561: "81 K(96,128,96) 81 K(96,128,128)",
    16807: "7 N(16,1024,16) 49 K(112,64,112) 49 K(112,128,128)",
    44100: "5 N(16,1024,16) 70 K(80,128,80) 126 K(128,128,128)",
}
MISPLANNED_UPSTREAM = [24167, 28561, 31603]


def lengths_up_to(limit):
    found = [1]
    for prime in (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47):
        for number in found:
            if number * prime <= limit:
                found.append(number * prime)
    return sorted(number for number in found if number > 256)


def assert_close(given, found, inverse):
    given = given.astype(np.complex128)
    wanted = given.shape[1] * np.fft.ifft(given) if inverse else np.fft.fft(given)
    assert np.abs(found - wanted).max() <= 1e-5 * np.abs(wanted).max(), given.shape


def assert_right(cases, ranks=1, **options):
    result = run_all(fft, cases, ranks, **options)
    assert result.findings == []
    for params, spectra in zip(cases, result.outputs[0], strict=True):
        assert_close(fft.signals(params), spectra.values, params.inverse)


def random_cases(seed, count, limit):
    draw = random.Random(seed)
    return [
        Params(length, draw.randint(1, 3), draw.random() < 0.5, draw.randint(0, 3))
        for length in draw.sample(lengths_up_to(limit), count)
    ]


@pytest.mark.parametrize("length", PLANS)
def test_plan(length):
    problems = [(step.radix, step.matmul(1)) for step in steps_for(length)]
    described = [f"{radix} {p.kernel[-1].upper()}({p.tile_m},{p.tile_n},{p.tile_k})" for radix, p in problems]
    assert " ".join(described) == PLANS[length]


@pytest.mark.parametrize("limit", [40000, pytest.param(MOST_LENGTH, marks=pytest.mark.slow)])
def test_every_length_has_a_plan_that_the_kernels_take(limit):
    for length in lengths_up_to(limit):
        steps = steps_for(length)
        assert prod(step.matmul(2).m // 2 for step in steps) == length


def test_known_lengths():
    lengths = [*PLANS, *MISPLANNED_UPSTREAM, 258, 512, 32768]
    assert_right([Params(length, 1 + i % 2, inverse=i % 3 == 0) for i, length in enumerate(lengths)])


@pytest.mark.parametrize(("schedule", "ranks"), [("early", 1), ("late", 2), ("random", 4)])
def test_random_lengths(schedule, ranks):
    assert_right([*random_cases(schedule, 3, 20000), Params(300, 45, blocks=2)], ranks, schedule=schedule)


@pytest.mark.parametrize("radices", [(3, 4, 5), (4, 5, 6, 7), (3, 3, 3, 3, 2)])
def test_plans_made_by_hand(radices):
    steps = tuple(fft.planner.Step(r, prod(radices[:i]), prod(radices[i + 1 :])) for i, r in enumerate(radices))
    given = fft.signals(Params(1000, 3))[:, : prod(radices)].copy()

    def main(rank):
        x, y = rank.to_device(given.view(np.float32)), rank.empty((3, 2 * prod(radices)), np.float32)
        fft.Transform(steps, False, 2).run(rank, x, y, 3)
        return rank.to_host(y).view(np.complex64)

    result = commsim.run(main, ranks=1)
    assert result.findings == []
    assert_close(given, result.outputs[0], False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "params", [Params(MOST_LENGTH, 1), Params(3**13, 3, True), *random_cases(0, 6, 1 << 21)], ids=str
)
def test_long_lengths(params):
    assert_right([params])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"length": 256}, "`length` is 256.*257 to 4194304"),
        ({"length": -5}, "`length` is -5"),
        ({"length": 1 << 23}, "`length` is 8388608.*4194304"),
        ({"length": 530}, "`length` is 530.*prime factor 53.*above 47.*is 532"),
        ({"length": 257}, "prime factor 257"),
        ({"length": 53 * 53}, "prime factor 53"),
        ({"batch": 0}, "`batch` is 0"),
        ({"length": 1 << 20, "batch": 17}, "`batch` is 17.*1 to 16"),
        ({"blocks": 99}, "`blocks` is 99.*24"),
        ({"batch": 300}, "`window_bytes` is 1048576.*1200000"),
    ],
)
def test_refusal(values, words):
    with pytest.raises(commsim.InputError, match=words):
        plan_of(fft, Params(**values), ranks=2, window_bytes=1 << 20)


def test_the_scenario():
    done = cli("run", "fft", "--json", "-n", 3, "--set", "length=329", "--set", "inverse=true")
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"], report["summary"]["radices"]) == (0, [], [7, 47])
    assert 0 < report["summary"]["largest_error"] < 1e-5


def test_the_command_line_refuses_a_length():
    done = cli("run", "fft", "--set", "length=530")
    assert done.returncode == 2
    assert "prime factor 53" in done.stderr
    assert "Traceback" not in done.stderr
