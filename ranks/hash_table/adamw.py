"""The AdamW operator."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce, simt

from .buckets import VALUES, Buckets, Layout, all_rows, find, first_row

_THREADS = 512


@dataclass(frozen=True)
class AdamW:
    lr: float = 0.01
    weight_decay: float = 0.1
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    amsgrad: bool = False
    maximize: bool = False


@dataclass(frozen=True)
class Moments:
    """The optimizer's state in GM, all float16 or all float32. The first three have a row for each bucket."""

    m: Pointer
    v: Pointer
    max_grad_norm: Pointer
    beta1_power: Pointer
    """One element, which is 1 before the first step."""
    beta2_power: Pointer


@dataclass(frozen=True)
class _Step:
    """The scalars of one step, in float32."""

    lr: np.float32
    weight_decay: np.float32
    beta1: np.float32
    beta2: np.float32
    epsilon: np.float32
    power1: np.float32
    power2: np.float32


def _update(table: Buckets, keys: Pointer, count: int, grads: Pointer, state: Moments, how: AdamW, s: _Step) -> None:
    """The keys are distinct, so an element has one thread. Each warp's first thread probes for it."""
    for i in range(first_row(), count, all_rows()):
        bucket = simt.asc_shfl(find(table, keys[i]) if simt.threadIdx.x % simt.WARP_SIZE == 0 else -1, 0)
        if bucket < 0:
            continue
        weights = table.field(bucket, VALUES, np.float32)
        for column in range(simt.threadIdx.x, table.dim, simt.blockDim.x):
            at = np.int64(bucket) * table.dim + column
            g = np.float32(grads[np.int64(i) * table.dim + column])
            g = -g if how.maximize else g
            m = np.float32(state.m[at]) * s.beta1 + (1 - s.beta1) * g
            u = v = np.float32(state.v[at]) * s.beta2 + (1 - s.beta2) * g * g
            state.m[at], state.v[at] = m, v
            if how.amsgrad:
                u = state.max_grad_norm[at] = np.fmax(np.float32(state.max_grad_norm[at]), v)
            change = s.lr * m / (1 - s.power1) / (np.sqrt(u / (1 - s.power2)) + s.epsilon)
            weights[column] = grads.dtype.type(weights[column] * (1 - s.lr * s.weight_decay) - change)


def adamw_block(dim: int) -> simt.dim3:
    width = min(-(-dim // simt.WARP_SIZE) * simt.WARP_SIZE, _THREADS)
    return simt.dim3(width, _THREADS // width)


def apply_adamw(
    handle: Pointer, layout: Layout, keys: Pointer, count: int, grads: Pointer, state: Moments, how: AdamW
) -> None:
    given = (how.lr, how.weight_decay, how.beta1, how.beta2, how.epsilon)
    lr, decay, beta1, beta2, epsilon = (np.float32(grads.dtype.type(each)) for each in given)
    power1, power2 = np.float32(state.beta1_power[0]) * beta1, np.float32(state.beta2_power[0]) * beta2
    step = _Step(lr, decay, beta1, beta2, epsilon, power1, power2)
    simt.asc_vf_call(
        _update, adamw_block(layout.dim), Buckets.behind(handle, layout), keys, count, grads, state, how, step
    )
    cce.sync_all()  # every core has read the old powers
    if cce.get_block_idx() == 0:
        for power, value in ((state.beta1_power, power1), (state.beta2_power, power2)):
            power[0] = float(value)
            cce.dcci(power)
