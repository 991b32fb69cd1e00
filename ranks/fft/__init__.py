"""A mixed-radix FFT of complex64, after CANN's ops-fft. The cube cores multiply, and the vector cores do the rest.

The length is factored into radices of at most 128, and each radix is a step. Rank 0 scatters the batch through the
windows and gathers the results, so a window must hold one rank's share, at 8 bytes a point. An output that differs from
`numpy.fft` by more than 1e-5 of its transform's largest is a `mismatch`.

Radices, kernels and most tiles are upstream's. The lengths 24167, 28561 and 31603, for which its planner leaves a radix
above 128, take its rule for long lengths. Its special layouts for powers of 3, 5 and 7, for small last steps and for
four or more steps are left out.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

import commsim
from commsim import shmem

from ..matmul.problem import share, within
from . import exchange
from .kernel import Transform
from .planner import radices_for, steps_for

__all__ = ["Params", "main", "prepare", "summarize"]

MOST_POINTS = 1 << 24
"""`length` times `batch`."""
TOLERANCE = 1e-5
"""As a fraction of a transform's largest output."""
_MOST_BLOCKS = 20
Signals = NDArray[np.complex64]


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    length: int = 1000
    """From 257 to 2^22, with no prime factor above 47."""
    batch: int = 4
    """The transforms of the whole job. `length * batch` is at most 2^24."""
    inverse: bool = False
    """The inverse is not divided by the length."""
    blocks: int = 0
    """0 takes one block for each of a rank's transforms, up to 20."""
    data_seed: int = 0

    def __post_init__(self) -> None:
        radices_for(self.length)
        within("batch", self.batch, 1, MOST_POINTS // self.length, f": a job has at most {MOST_POINTS} points")
        within("data_seed", self.data_seed, 0, (1 << 63) - 1)


@dataclass(frozen=True)
class Plan:
    params: Params
    transform: Transform
    largest_share: int


class Spectra(NamedTuple):
    """What rank 0 returns."""

    values: Signals
    error: float
    """The largest, as a fraction of its transform's largest output."""


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    within("blocks", params.blocks, 0, setup.chip.cube_cores, f", the cube cores of a {setup.chip.name}")
    largest_share = len(share(params.batch, 0, setup.ranks))
    needed = 8 * largest_share * params.length
    if setup.ranks > 1 and needed > setup.window_bytes:
        raise commsim.InputError(
            f"`window_bytes` is {setup.window_bytes}, but a rank's share of the batch takes {needed}; "
            "raise it, or lower `batch`"
        )
    blocks = params.blocks or min(largest_share, _MOST_BLOCKS)
    return Plan(params, Transform(steps_for(params.length), params.inverse, blocks), largest_share)


def main(rank: commsim.Rank, plan: Plan) -> Spectra | None:
    """Rank 0 makes the input, shares it out, and judges the gathered output."""
    params, ranks = plan.params, rank.world.size
    mine, floats = len(share(params.batch, rank.id, ranks)), 2 * params.length
    mailbox = None
    if ranks > 1:
        mailbox = shmem.create_shmem_tensor(rank.world, np.float32, (plan.largest_share, floats), name="mailbox")
    if rank.id == exchange.ROOT:
        return _lead(rank, plan, mailbox, mine)
    if mailbox and mine:
        x, y = (shmem.Tensor(rank.empty((mine, floats), np.float32, name=name), (mine, floats)) for name in "xy")
        rank.launch(exchange.receive, mailbox, x)
        plan.transform.run(rank, x.pointer, y.pointer, mine)
        rank.launch(exchange.reply, mailbox, y)
    return None


def summarize(plan: Plan, outputs: list[Spectra]) -> dict[str, Any]:
    steps = plan.transform.steps
    return {
        "radices": [step.radix for step in steps],
        "kernels": [step.matmul(1).kernel for step in steps],
        "largest_error": outputs[exchange.ROOT].error,
    }


def signals(params: Params) -> Signals:
    """The input: batch by length, with normally distributed parts."""
    random = np.random.default_rng(params.data_seed)
    return random.standard_normal((params.batch, 2 * params.length), np.float32).view(np.complex64)


def _lead(rank: commsim.Rank, plan: Plan, mailbox: shmem.ShmemTensor | None, mine: int) -> Spectra:
    params, given = plan.params, signals(plan.params)
    x = rank.to_device(given.view(np.float32), name="x")
    y = rank.empty((params.batch, 2 * params.length), np.float32)
    if mailbox:
        rank.launch(exchange.scatter, mailbox, x, params.batch)
    plan.transform.run(rank, x, y, mine)
    if mailbox:
        rank.launch(exchange.gather, mailbox, y, params.batch)
    return _judged(rank, given, rank.to_host(y).view(np.complex64), params.inverse)


def _judged(rank: commsim.Rank, given: Signals, found: Signals, inverse: bool) -> Spectra:
    precise = given.astype(np.complex128)
    expected = np.fft.ifft(precise, norm="forward") if inverse else np.fft.fft(precise)
    errors = np.nan_to_num(np.abs(found - expected) / np.abs(expected).max(axis=1, keepdims=True), nan=np.inf)
    if errors.max() > TOLERANCE:
        transform, index = np.unravel_index(errors.argmax(), errors.shape)
        rank.mismatch(
            "y",
            f"{np.count_nonzero(errors > TOLERANCE)} of {errors.size} outputs are wrong by more than {TOLERANCE} of "
            f"the largest: y[{transform}, {index}] is {found[transform, index]}, not {expected[transform, index]:.7g}",
        )
    return Spectra(found, float(errors.max()))
