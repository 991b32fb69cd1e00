"""What a plain `run` costs beside one schedule, and how many other orders it tries.

    python benchmarks/orders.py [TARGET [OPTION...]]

With no target, it runs the shipped MoE at two sizes. The cost is the CPU time of all processes, so that it does not
depend on how many cores are free.
"""

import json
import resource
import sys

from measure import commsim

SIZES = {"moe-small": [], "moe, 64 x 2048": ["--set=tokens=64", "--set=hidden=2048", "--set=experts=64"]}


def cost(*arguments: object) -> tuple[float, dict[str, int]]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    statistics = json.loads(commsim("run", *arguments, "--json").output)["statistics"]
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, statistics


def main() -> None:
    jobs = {sys.argv[1]: sys.argv[1:]} if sys.argv[1:] else {name: ["moe-small", *each] for name, each in SIZES.items()}
    print(f"{'job':20} ranks   one schedule   default   ratio   other orders   probes")
    for name, arguments in jobs.items():
        cost(*arguments, "-n", 4, "--schedule", "early")  # which compiles any C++
        for ranks in (4, 16):
            one, _ = cost(*arguments, "-n", ranks, "--schedule", "early")
            default, counts = cost(*arguments, "-n", ranks)
            times = f"{one:12.1f} s {default:7.1f} s {default / one:7.1f}"
            print(f"{name:20} {ranks:5} {times} {counts['orders']:14} {counts['probes']:8}", flush=True)


if __name__ == "__main__":
    main()
