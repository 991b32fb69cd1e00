"""The `deepseek-v3` preset at decode scale: 32 ranks with 128 tokens each must verify in under 12 GiB.

    python benchmarks/deepseek.py [--ranks 32] [--tokens 128] [--protocol v2] [--schedule early]

Memory is that of the whole `commsim run`: the private pages of all its processes, each shared one counted once,
and every touched page of the job's global memory. It is sampled, so a very short peak can be missed. Linux only.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

LAUNCH = str(Path(__file__).resolve().parent.parent / "launch.py")
GIB = 1 << 30
MOST_BYTES = 12 * GIB
SAMPLE_SECONDS = 0.5


def family(process: Path) -> Iterator[Path]:
    yield process
    for children in process.glob("task/*/children"):
        for child in children.read_text().split():
            yield from family(Path("/proc", child))


def memory_of(pid: int) -> int:
    private, global_memory = 0, 0
    with suppress(OSError):  # a process has just ended
        for process in family(Path("/proc", str(pid))):
            for line in (process / "smaps_rollup").read_text().splitlines() + (
                process / "status"
            ).read_text().splitlines():
                if line.startswith(("Pss_Anon:", "Pss_File:", "VmPTE:")):
                    private += int(line.split()[1]) << 10
            for descriptor in (process / "fd").iterdir():
                if "memfd:commsim" in str(descriptor.readlink()):
                    global_memory = max(global_memory, descriptor.stat().st_blocks * 512)
    return private + global_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", default="32")
    parser.add_argument("--tokens", default="128")
    parser.add_argument("--protocol", default="v2")
    parser.add_argument("--schedule", default="early")
    options = parser.parse_args()
    command = [sys.executable, LAUNCH, "run", "deepseek-v3", "--json", "-n", options.ranks]
    command += ["--schedule", options.schedule, "--set", f"tokens={options.tokens}"]
    command += ["--set", f"protocol={options.protocol}"]

    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(command, stdout=output) as run:
            while run.poll() is None:
                peak = max(peak, memory_of(run.pid))
                with suppress(subprocess.TimeoutExpired):
                    run.wait(SAMPLE_SECONDS)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        if run.returncode:
            sys.exit(f"the run ended with status {run.returncode}")
        output.seek(0)
        summary = json.load(output)["summary"]

    print(f"{options.ranks} ranks x {options.tokens} tokens: {summary['workload']}")
    print(f"verified {sum(summary['received_rows'])} rows; HCCL_BUFFSIZE={summary['HCCL_BUFFSIZE']}")
    print(f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU")
    print(f"{peak / GIB:.2f} GiB at the peak, {peak / MOST_BYTES:.2f} of the {MOST_BYTES // GIB} GiB allowed")
    sys.exit(peak > MOST_BYTES)


if __name__ == "__main__":
    main()
