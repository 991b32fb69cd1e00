"""The fast sorts and searches of large logs agree with NumPy's."""

import numpy as np
import pytest

from commsim._engine import places_in
from commsim.check.offline.spans import sorting


@pytest.mark.parametrize("count", [0, 1, 999, 5000])
@pytest.mark.parametrize("masks", [(0,), (0xFF0 | 7 << 38,), (3, 0, 0x1F << 56), (2**62 - 1,), (7, -1)])
def test_sorting_is_stable_whichever_bits_vary(count, masks):
    random = np.random.default_rng(0)
    columns = [random.integers(-(1 << 63), 1 << 63, count) & mask | 1 << 48 for mask in masks]
    assert np.array_equal(sorting(*columns), np.lexsort(columns[::-1]))


@pytest.mark.parametrize("count", [0, 1, 300])
def test_places_are_found_in_any_order(count):
    random = np.random.default_rng(0)
    keys, values = np.sort(random.integers(0, 200, count)), random.integers(-5, 205, 1000)
    for each in (values, np.sort(values), np.sort(values)[::-1]):
        assert np.array_equal(places_in(keys, each), np.searchsorted(keys, each))
