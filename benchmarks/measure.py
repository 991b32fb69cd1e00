"""The time and the memory of a whole command, with every process that it starts."""

import subprocess
import sys
import time
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
GIB = 1 << 30
_HELD = ("AnonPages", "Shmem", "PageTables")


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """Above what the machine held before, so it is true only on an otherwise idle one."""
    output: str


def commsim(*arguments: object, repeats: int = 1, interpreter: str = sys.executable, may_find: bool = False) -> Cost:
    """The fastest of `repeats` runs. Unless it `may_find` errors, each must find none."""
    command = [interpreter, str(ROOT / "launch.py"), *map(str, arguments)]
    return min(_measure(command, may_find) for _ in range(repeats))


def python(*arguments: object, repeats: int = 1) -> Cost:
    return min(_measure([sys.executable, *map(str, arguments)]) for _ in range(repeats))


def _measure(command: list[str], may_find: bool = False) -> Cost:
    samples, done = [_held()], Event()

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(_held())

    Thread(target=sample, daemon=True).start()
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True)
    done.set()
    if process.returncode not in (0, may_find):
        sys.exit(process.stdout + process.stderr)
    return Cost(time.perf_counter() - start, max(samples) - samples[0], process.stdout)


def _held() -> int:
    """Summing the processes' own figures would count shared windows once for each rank."""
    rows = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    return 1024 * sum(int(row[1]) for row in rows if row[0].rstrip(":") in _HELD)
