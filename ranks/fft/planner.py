"""From a length to its radices, and from each radix to a multiplication."""

from dataclasses import dataclass
from math import isqrt, prod

from commsim import InputError

from ..matmul.problem import ITEM_FLOATS, MOST_TILE, SIDE, Kernel, Matmul, Tiles, up, within

LEAST_LENGTH, MOST_LENGTH = 257, 1 << 22
MOST_PRIME, MOST_RADIX = 47, 128
_BALANCED_BELOW = 32768
_FIXED_PLANS = {
    prod(radices): radices
    for radices in [
        (27, 27, 81),
        (8, 80, 120),
        (25, 25, 125),
        (49, 49, 49),
        (27, 81, 81),
        (25, 125, 125),
        (27, 27, 27, 81),
    ]
}


@dataclass(frozen=True)
class Step:
    """One pass over the data, which it sees as `X[transform][p][j][q]`, with p < before, j < radix and q < after.

    The cube takes the DFT along j, which turns j into k. The vector cores then twiddle, and `k * before + p` is
    the next step's p. In the last step they write the output in that order instead.
    """

    radix: int
    before: int
    after: int

    @property
    def is_last(self) -> bool:
        return self.after == 1

    @property
    def half(self) -> int:
        """Where the imaginary parts start in a column of B. The last step pads both parts to whole fractals."""
        return up(self.radix) if self.is_last else self.radix

    def matmul(self, transforms: int) -> Matmul:
        """Row 2k of a product is real, and row 2k + 1 imaginary. Its columns are q, or in the last step p."""
        n, k = self.before if self.is_last else self.after, 2 * self.half
        kernel: Kernel = "split-n" if self.radix <= 45 or (self.radix <= 64 and n <= 8) else "split-k"
        tiles = self._tiles(kernel, n)
        return Matmul(
            kernel=kernel,
            batch=transforms if self.is_last else transforms * self.before,
            m=2 * self.radix,
            n=n,
            k=k,
            lda=k,
            ldb=k if self.is_last else n,
            ldc=n,
            tile_m=tiles.m,
            tile_n=tiles.n,
            tile_k=tiles.k,
            trans_b=self.is_last,
            panel=self.before == 1,
        )

    def _tiles(self, kernel: Kernel, n: int) -> Tiles:
        tile_m = tile_k = up(2 * self.radix if self.radix <= 64 else self.radix)
        if self.is_last:
            tile_k = 2 * self.half if kernel == "split-n" else MOST_TILE
        most = ITEM_FLOATS // tile_k // SIDE * SIDE if kernel == "split-n" else MOST_TILE
        tile_n = min(up(n), most)
        if tile_n > 64:
            tile_n = min(up(tile_n, 128), most // 128 * 128)
        return Tiles(tile_m, tile_n, tile_k)


def steps_for(length: int) -> tuple[Step, ...]:
    radices = radices_for(length)
    return tuple(Step(radix, prod(radices[:i]), prod(radices[i + 1 :])) for i, radix in enumerate(radices))


def radices_for(length: int) -> tuple[int, ...]:
    """Two or more, none above 128. Short lengths get balanced ones where those exist, and the rest large ones."""
    within("length", length, LEAST_LENGTH, MOST_LENGTH)
    primes, rest = _divide_out(length, range(2, isqrt(length) + 1))
    if (largest := max([rest, *primes])) > MOST_PRIME:
        raise InputError(
            f"`length` is {length}, which has the prime factor {largest}, but this FFT takes none above "
            f"{MOST_PRIME}; the next length that it takes is {_next_length(length)}"
        )
    if length < _BALANCED_BELOW:
        for first in [1, *primes]:
            pair = _closest_pair(length // first)
            if max(pair) <= MOST_RADIX:
                return pair if first == 1 else (first, *pair)
    return _FIXED_PLANS.get(length) or tuple(sorted(_divide_out(length, range(MOST_RADIX, 1, -1))[0]))


def _divide_out(number: int, divisors: range) -> tuple[list[int], int]:
    """Each divisor as often as it goes, and what is left."""
    factors = []
    for divisor in divisors:
        while number % divisor == 0:
            factors.append(divisor)
            number //= divisor
    return factors, number


def _closest_pair(number: int) -> tuple[int, int]:
    smaller = next(each for each in range(isqrt(number), 0, -1) if number % each == 0)
    return smaller, number // smaller


def _next_length(length: int) -> int:
    return next(n for n in range(length, MOST_LENGTH + 1) if _divide_out(n, range(2, MOST_PRIME + 1))[1] == 1)
