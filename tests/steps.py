"""Kernel steps on raw instructions, for the tests of the engine and the checker. Each leaves its pipes drained."""

from pathlib import Path

import numpy as np

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

on = cce.map_virtual_addr


NO_TRIALS = {"try_fixes": False}


def sync(src, dst):
    cce.set_flag(src, dst, 0)
    cce.wait_flag(src, dst, 0)


def block():
    return cce.alloc_ub(8, np.int32, name="block")


def put(dst, *words, add=False, ub=None):
    """Store one block. A single value fills it."""
    ub = ub or block()
    for i in range(8):
        ub[i] = words[0] if len(words) == 1 else (*words, *[0] * 8)[i]
    sync(PIPE_S, PIPE_MTE3)
    if add:
        cce.set_atomic_s32()
    cce.copy_ubuf_to_gm(dst, ub, 0, 1, 1, 0, 0)
    cce.set_atomic_none()
    sync(PIPE_MTE3, PIPE_S)


def get(src, ub=None):
    """Load one block, and return its first word. Polls and payloads share this helper on purpose."""
    ub = ub or block()
    cce.copy_gm_to_ubuf(ub, src, 0, 1, 1, 0, 0)
    sync(PIPE_MTE2, PIPE_S)
    return ub[0]


def wait(flag, at_least=1):
    ub = block()
    while get(flag, ub) < at_least:
        pass


def wait_equal(flag, value):
    ub = block()
    while get(flag, ub) != value:
        pass


def copy(dst, src, blocks=1):
    ub = cce.alloc_ub(8 * blocks, np.int32, name="tile")
    cce.copy_gm_to_ubuf(ub, src, 0, 1, blocks, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(dst, ub, 0, 1, blocks, 0, 0)
    sync(PIPE_MTE3, PIPE_S)


def fill(dst, value, blocks):
    ub = cce.alloc_ub(max(64, 8 * blocks), np.int32, name="tile")
    cce.vector_dup(ub, value, max(1, blocks // 8), 1, 1, 8, 8)
    sync(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(dst, ub, 0, 1, blocks, 0, 0)
    sync(PIPE_MTE3, PIPE_S)


class World:
    """What most protocol tests need: two zeroed window buffers and a private result, of 512 words each."""

    def __init__(self, rank):
        self.me, self.size = rank.id, rank.world.size
        self.right, self.left = (self.me + 1) % self.size, (self.me - 1) % self.size
        self.data = rank.world.alloc(512, np.int32, name="data")
        self.flags = rank.world.alloc(512, np.int32, name="flags")
        self.out = rank.zeros(512, np.int32, name="out")
        self.turn = 0


def job(kernel, blocks=1, launches=1):
    def main(rank):
        world = World(rank)
        for world.turn in range(launches):
            rank.launch(kernel, world, blocks=blocks)
        return rank.to_host(world.out)

    main.__module__ = kernel.__module__
    return main


def explore(kernel, ranks=2, blocks=1, launches=1, schedules=4, **options):
    return commsim.explore(job(kernel, blocks, launches), ranks, schedules=schedules, **NO_TRIALS | options)


def run(kernel, ranks=2, blocks=1, launches=1, **options):
    return commsim.run(job(kernel, blocks, launches), ranks, **NO_TRIALS | options)


def marks(finding):
    """The trailing comments of a finding's lines and their callers, by which tests name the lines they expect."""
    lines = [frame.source for site in finding.sites for frame in (site, *site.callers)]
    return sorted(line.partition("# ")[2] for line in lines if "# " in line)


def only(result, kind):
    found = [finding for finding in result.findings if finding.kind == kind]
    assert len(found) == 1, str(result)
    return found[0]


def apply_edits(findings):
    """Insert the instructions that findings suggest into the files that they name."""
    edits = {edit for finding in findings for edit in finding.edits}
    for edit in sorted(edits, key=lambda edit: (-edit.line, edit.insert)):
        lines = Path(edit.file).read_text().splitlines()
        indent = lines[edit.line - 1].removesuffix(lines[edit.line - 1].lstrip())
        lines[edit.line - 1 : edit.line - 1] = [indent + code for code in edit.insert]
        Path(edit.file).write_text("\n".join(lines) + "\n")


def gives(*first_words, **options):
    """Turns a kernel into a test that it has no finding, and leaves these values in `out[0]` of the ranks."""

    def as_test(kernel):
        def test():
            result = explore(kernel, len(first_words), **options)
            assert result.findings == [], str(result)
            assert tuple(out[0] for out in result.outputs) == first_words

        return test

    return as_test
