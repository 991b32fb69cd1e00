"""The FFT of one rank: in each step the cube cores multiply while the vector cores finish earlier items."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import commsim
from commsim import Pointer, cce

from ..matmul.kernels import matmul
from ..matmul.outputs import WORKSPACE_FLOATS, Giver, Taker, signal
from ..matmul.problem import Matmul, cut
from ..matmul.rows import restore_mask
from ..matmul.tiles import Buffers
from . import tables
from .planner import Step
from .stages import Stages

INPUT_READY, ALL_STORED = 0, 1
"""Cross-core flags: from a block's vector cores to its cube core, and among all vector cores."""
_CHUNK_POINTS = 1 << 21  # the points of one launch, which bound the scratch memory


class Constants(NamedTuple):
    """One step's, in GM."""

    dft: Pointer
    table: Pointer
    """The twiddles; in the last step, the offsets for interleaving."""


class Pass(NamedTuple):
    """One step of one launch."""

    step: Step
    problem: Matmul
    constants: Constants
    b: Pointer


@dataclass(frozen=True)
class Transform:
    steps: tuple[Step, ...]
    inverse: bool
    blocks: int

    def run(self, rank: commsim.Rank, x: Pointer, y: Pointer, batch: int) -> None:
        """On the host: transform `batch` sequences of interleaved complex float32, a chunk a launch."""
        steps, length = self.steps, self.steps[0].radix * self.steps[0].after
        chunk = min(-(-_CHUNK_POINTS // length), batch)
        constants = [self._constants(rank, step) for step in steps]
        floats = max(problem.b_floats + problem.b_over_read for problem in (step.matmul(chunk) for step in steps))
        scratch = [rank.empty(floats, np.float32, name=name) for name in ("even_steps", "odd_steps")]
        workspace = rank.empty(self.blocks * WORKSPACE_FLOATS, np.float32)
        for some in cut(batch, chunk):
            passes = [Pass(step, step.matmul(len(some)), constants[i], scratch[i % 2]) for i, step in enumerate(steps)]
            start = 2 * some.start * length
            rank.launch(fft, passes, x + start, y + start, workspace, blocks=self.blocks, kind="mix")

    def _constants(self, rank: commsim.Rank, step: Step) -> Constants:
        dft = rank.to_device(tables.dft_matrix(step, self.inverse), name=f"dft{step.radix}")
        if step.is_last:
            return Constants(dft, rank.to_device(tables.interleaving(), name="interleaving"))
        return Constants(dft, rank.to_device(tables.twiddles(step, self.inverse), name=f"twiddles{step.radix}"))


def fft(passes: list[Pass], x: Pointer, y: Pointer, workspace: Pointer) -> None:
    if cce.is_cube():
        _on_cube(passes, workspace)
    else:
        _on_vector(passes, x, y, workspace)


def _on_cube(passes: list[Pass], workspace: Pointer) -> None:
    buffers = Buffers.allocate()
    for each in passes:
        cce.wait_flag_dev(INPUT_READY)
        matmul(each.problem, buffers, each.constants.dft, each.b, Giver(each.problem, workspace))


def _on_vector(passes: list[Pass], x: Pointer, y: Pointer, workspace: Pointer) -> None:
    stages, first, last = Stages(), passes[0], passes[-1]
    stages.split(first.step, first.problem, x, first.b)
    for each, following in pairwise(passes):
        stages.twiddle(each.step, _begin(each, workspace), each.constants.table, following.step, following.b)
    stages.combine(last.step, _begin(last, workspace), last.constants.table, y)
    stages.drain()
    restore_mask()


def _begin(step: Pass, workspace: Pointer) -> Taker:
    """A cube core reads what any vector core has stored, so all of them meet first."""
    signal(cce.PIPE_MTE3, ALL_STORED, mode=0)
    cce.wait_flag_dev(ALL_STORED)
    signal(cce.PIPE_MTE3, INPUT_READY)
    return Taker(step.problem, workspace)
