"""Random generators. One that the job seeded keeps its state in every rank.

One that nobody seeded takes its seed from commsim instead of the operating system. So it differs between ranks,
and repeats from run to run.
"""

import random
import sys
import tempfile
from functools import lru_cache
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

from .files import instances_of
from .imports import after_import

_GLOBAL: random.Random = vars(random)["_inst"]


class Generators:
    """Made in the hub before the job is loaded."""

    def __init__(self) -> None:
        self._source = random.Random("commsim")
        self._given: set[int] = set()
        self._unseeded: WeakKeyDictionary[random.Random, None] = WeakKeyDictionary()
        self._of_numpy: list[Any] = []
        self._global_state = _GLOBAL.getstate()
        self._take_over_random()
        after_import("numpy.random", self._take_over_numpy)
        after_import("torch", self._seed_torch)

    def before_fork(self) -> None:
        self._global_state = _GLOBAL.getstate()  # Python seeds it anew in a child
        if numpy_random := sys.modules.get("numpy.random"):
            self._of_numpy = instances_of(numpy_random.BitGenerator)

    def enter_rank(self, rank: int) -> None:
        self._source.seed(f"commsim rank {rank}")
        is_unseeded = _GLOBAL in self._unseeded
        _GLOBAL.setstate(self._global_state)
        for generator in [*self._unseeded, *[_GLOBAL] * is_unseeded]:
            generator.seed()
        for bits in self._of_numpy:
            if isinstance(entropy := getattr(bits.seed_seq, "entropy", None), int) and entropy in self._given:
                bits.state = type(bits)([entropy, rank, *bits.seed_seq.spawn_key]).state
        if (torch := sys.modules.get("torch")) and torch.initial_seed() in self._given:
            self._seed_torch(torch)

    def _new_seed(self, bits: int = 63) -> int:
        self._given.add(seed := self._source.getrandbits(bits))
        return seed

    def _take_over_random(self) -> None:
        seed, setstate = random.Random.seed, random.Random.setstate

        def seed_repeatably(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, self._new_seed() if a is None else a, version)
            self._unseeded.pop(generator, None)
            if a is None:
                self._unseeded[generator] = None

        def set_state(generator: random.Random, state: Any) -> None:
            setstate(generator, state)
            self._unseeded.pop(generator, None)

        for name, method in (("seed", seed_repeatably), ("setstate", set_state)):
            setattr(random.Random, name, method)
            setattr(random, name, getattr(_GLOBAL, name))
        vars(tempfile)["_Random"] = random.SystemRandom  # jobs that run at once must not pick the same names
        random.seed()

    def _take_over_numpy(self, numpy_random: Any) -> None:
        numpy_random.bit_generator.randbits = self._new_seed
        numpy_random.set_bit_generator(numpy_random.MT19937())

    def _seed_torch(self, torch: Any) -> None:
        torch.default_generator.manual_seed(self._new_seed())


def seeded_states() -> dict[str, Any]:
    """In the caller: the state of each global generator that was given a seed, by its module."""
    states = {}
    if _has_short_key(_GLOBAL.getstate()[1][:-1]):
        states["random"] = _GLOBAL.getstate()
    if (numpy_random := sys.modules.get("numpy.random")) and numpy_random.get_bit_generator().seed_seq is None:
        states["numpy.random"] = numpy_random.get_state()
    if (torch := sys.modules.get("torch")) and torch.initial_seed() < 1 << 48:  # its own seeds have 64 bits
        states["torch"] = torch.initial_seed(), torch.get_rng_state().numpy()
    return states


def restore_states(states: dict[str, Any]) -> None:
    """In the hub. A library that the job does not use is not imported for this."""

    def restore_numpy(numpy_random: Any) -> None:
        numpy_random.seed(0)
        numpy_random.set_state(states["numpy.random"])

    def restore_torch(torch: Any) -> None:
        torch.default_generator.manual_seed(states["torch"][0])
        torch.set_rng_state(torch.tensor(states["torch"][1]))

    restorers = {"random": lambda _: _GLOBAL.setstate(states["random"]), "numpy.random": restore_numpy}
    for name in states:
        after_import(name, restorers.get(name, restore_torch))


_WORD, _WORDS, _SHIFT = 0xFFFFFFFF, 624, 397
_MOST_TWISTS = 512


@lru_cache(1)
def _has_short_key(state: tuple[int, ...]) -> bool:
    """Whether a Mersenne Twister began from a seed, which `random` does not record.

    Its `init_by_array` repeats the seed's words to fill the state, and the operating system's seed is as long as the
    state. Both that function and the twist that follows every 624 numbers can be undone.
    """
    words, base = list(state), [19650218]
    for index in range(1, 200):
        base.append(_mixed(base[-1], 1812433253) + index & _WORD)
    for _ in range(_MOST_TWISTS):
        first_pass = [(i, words[i] + i & _WORD ^ _mixed(words[i - 1], 1566083941)) for i in range(4, 200)]
        key = [word - (base[i] ^ _mixed(before, 1664525)) & _WORD for (_, before), (i, word) in pairwise(first_pass)]
        if len(set(key)) < len(key) - 8:
            return True
        if words[0] == 1 << 31:  # as `init_by_array` leaves it
            return False
        _untwist(words)
    return False


def _mixed(word: int, factor: int) -> int:
    return (word ^ word >> 30) * factor & _WORD


def _untwist(words: list[int]) -> None:
    def joined(index: int) -> int:
        """The top bit that word `index` had, and the other bits of the next word."""
        shifted = words[index] ^ words[(index + _SHIFT) % _WORDS]
        return (shifted ^ 0x9908B0DF) << 1 & _WORD | 1 if shifted >> 31 else shifted << 1

    for index in reversed(range(_WORDS)):
        words[index] = joined(index) & 1 << 31 | joined(index - 1) & _WORD >> 1
