"""How long a checked FFT takes, and its ratio to numpy.fft on input of the same shape.

    python benchmarks/fft.py [--length 44100] [--batch 4] [--ranks 2] [--repeats 3]

commsim's figure is the whole command: start-up, emulation, checking and the comparison with NumPy.
Each figure is the best of its repeats.
"""

import argparse
import timeit

import numpy as np
from measure import commsim


def measure(length: int, batch: int, ranks: int, repeats: int) -> None:
    checked = commsim(
        "run", "fft", "-n", ranks, f"--set=length={length}", f"--set=batch={batch}", repeats=repeats
    ).seconds
    given = np.random.default_rng(0).standard_normal((batch, 2 * length), np.float32).view(np.complex64)
    plain = min(timeit.repeat(lambda: np.fft.fft(given), number=1, repeat=10 * repeats))
    print(f"length {length}, batch {batch}, {ranks} ranks")
    print(f"commsim run fft {checked:10.2f} s")
    print(f"numpy.fft.fft   {plain * 1000:10.2f} ms")
    print(f"ratio           {checked / plain:10.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in (("--length", 44100), ("--batch", 4), ("--ranks", 2), ("--repeats", 3)):
        parser.add_argument(option, type=int, default=default)
    wanted = parser.parse_args()
    measure(wanted.length, wanted.batch, wanted.ranks, wanted.repeats)
