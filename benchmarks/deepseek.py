"""The `deepseek-v3` preset at decode scale: 32 ranks with 128 tokens each must verify in under 12 GiB.

python benchmarks/deepseek.py [--ranks 32] [--tokens 128] [--protocol v2] [--schedule early]
"""

import argparse
import json
import sys

from measure import GIB, commsim

MOST_BYTES = 12 * GIB


def main(ranks: str, tokens: str, protocol: str, schedule: str) -> bool:
    options = ["-n", ranks, "--schedule", schedule, f"--set=tokens={tokens}", f"--set=protocol={protocol}"]
    cost = commsim("run", "deepseek-v3", "--json", *options)
    summary, peak = json.loads(cost.output)["summary"], cost.peak_bytes
    print(f"{ranks} ranks x {tokens} tokens: {summary['workload']}")
    print(f"verified {sum(summary['received_rows'])} rows in {cost.seconds:.1f} s")
    print(f"{peak / GIB:.2f} GiB at the peak, {peak / MOST_BYTES:.2f} of the {MOST_BYTES // GIB} GiB allowed")
    return peak <= MOST_BYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in (("--ranks", "32"), ("--tokens", "128"), ("--protocol", "v2"), ("--schedule", "early")):
        parser.add_argument(option, default=default)
    sys.exit(not main(**vars(parser.parse_args())))
