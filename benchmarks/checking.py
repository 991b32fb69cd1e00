"""What the analysis costs beside the run that it checks, as the log grows.

    python benchmarks/checking.py

Each MoE job is run and saved, and its log is then analysed again here. The run's time is the command's less that.
"""

import math
import tempfile
import time
from pathlib import Path

from measure import commsim

from commsim.check.offline.analysis import Analysis
from commsim.log.saved.reader import RunFiles


def main() -> None:
    print("  records      run   checking   checking / run   ns / (n log2 n)")
    for layers in (1, 4, 16, 64):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / "run"
            options = ["--set=tokens=64", "--set=experts=64", "--set=top_k=8", f"--set=layers={layers}"]
            whole = commsim("run", "moe-small", "-n", 8, "--schedule=early", *options, "--out", folder).seconds
            start = time.perf_counter()
            log = RunFiles(folder).log
            Analysis(log).findings()
            checking, n = time.perf_counter() - start, len(log.records)
        run = whole - checking
        print(f"{n:9,} {run:7.2f} s {checking:8.2f} s {checking / run:14.2f} {1e9 * checking / n / math.log2(n):17.0f}")


if __name__ == "__main__":
    main()
