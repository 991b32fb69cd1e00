"""A rank raised an exception, exited or died before `main` returned.

The finding has the traceback, or else the exit status or signal. Ranks that were waiting for that rank are not
reported as well.

Read it as any Python error. A rank that was killed by SIGKILL has usually run the machine out of memory.
"""

from commsim import Rank


def main(rank: Rank) -> int:
    tokens = [4] * rank.world.size
    return tokens[rank.id + 1]  # fix: return tokens[(rank.id + 1) % rank.world.size]
