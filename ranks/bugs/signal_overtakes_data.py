"""The signal overtakes the data.

The row leaves on MTE3 and the flag on the scalar unit, which does not wait for MTE3. The peer passes its wait
and can read zeros. The fix drains MTE3 before it signals.

Source: hw-native-sys/PTOAS, issue 711 and pull request 718.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE3, PIPE_S

from .common import FLAG, ROW, Params, deliver, expect, on, peek, rows_of, staged, sync


def pass_row(x: Pointer, y: Pointer, inbox: Pointer, ready: Pointer, me: int, peer: int, fixed: bool) -> None:
    cce.copy_ubuf_to_gm(on(inbox, peer), staged(x), 0, 1, 8, 0, 0)
    if fixed:
        sync(PIPE_MTE3, PIPE_S)
    on(ready, peer)[0] = 1
    cce.dcci(on(ready, peer))

    while peek(on(ready, me)) != 1:
        pass
    row = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(row, on(inbox, me), 0, 1, 8, 0, 0)
    deliver(y, row)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id))
    y = rank.empty(ROW, np.int32)
    inbox = rank.world.alloc(ROW, np.int32)
    ready = rank.world.alloc(FLAG, np.int32)
    rank.launch(pass_row, x, y, inbox, ready, rank.id, (rank.id + 1) % rank.world.size, params.fixed)
    expect(rank, "y", y, rows_of((rank.id - 1) % rank.world.size))
