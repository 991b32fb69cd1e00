"""Seeded generators give their own numbers on every rank. The others differ between ranks, and repeat."""

import json
import random
from importlib.util import find_spec

import numpy as np
import pytest

import commsim

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="torch is not installed")
GENERATORS = [
    ("import random; random.seed(SEED)", "random.randrange(10**9)"),
    ("from random import Random; G = Random(SEED)", "G.randrange(10**9)"),
    ("import numpy as np; SEED is None or np.random.seed(SEED)", "int(np.random.randint(10**9))"),
    ("import numpy as np; G = np.random.default_rng(SEED)", "int(G.integers(10**9))"),
    pytest.param(
        "import torch; SEED is None or torch.manual_seed(SEED)", "int(torch.randint(10**9, ()))", marks=needs_torch
    ),
]


def drawn(folder, setup, draw):
    done = folder.run(f"{setup}\ndef main(rank): return {draw}", "--json")
    return [int(text) for text in json.loads(done.stdout)["summary"].values()]


@pytest.mark.parametrize(("setup", "draw"), GENERATORS)
def test_a_seeded_generator_goes_on_where_the_import_left_it(folder, setup, draw):
    setup = f"{setup.replace('SEED', '3')}; {draw}"
    assert drawn(folder, setup, draw) == [int(folder.script(f"{setup}; print({draw})"))] * 2


@pytest.mark.parametrize(
    ("setup", "draw"), [*GENERATORS, ("", "int(__import__('numpy').random.default_rng().integers(10**9))")]
)
def test_an_unseeded_generator_differs_between_ranks_and_repeats(folder, setup, draw):
    first, second = (drawn(folder, setup.replace("SEED", "None"), draw) for _ in range(2))
    assert first == second and first[0] != first[1]


@pytest.mark.parametrize("draws", [0, 5, 3000])
@pytest.mark.parametrize("seed", [0, "text", None])
def test_the_callers_generators_count_if_it_has_seeded_them(seed, draws):
    def main(rank):
        return random.random(), np.random.rand()

    random.seed(seed)
    np.random.set_bit_generator(np.random.MT19937())
    if seed is not None:
        np.random.seed(7)
    for _ in range(draws):
        main(None)
    try:
        outputs = commsim.run(main).outputs
        if seed is None:
            assert len({*outputs[0], *outputs[1]}) == 4
            main(None)
            assert commsim.run(main).outputs == outputs
        else:
            assert outputs == [main(None)] * 2
    finally:
        random.seed()
        np.random.set_bit_generator(np.random.MT19937())
