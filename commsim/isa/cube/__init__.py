"""The cube core's instructions: GM to L1 to L0A and L0B, the multiplication into L0C, and the way out to GM.

| `alloc` space | Alignment | Holds |
|---|---|---|
| `l1` | 32 B | anything |
| `l0a` | 512 B | the left operand, in zZ; on the 950 in zN |
| `l0b` | 512 B | the right operand, in nZ |
| `l0c` | 1024 B; Fixpipe may start at any 64 B | the result, in zN |
| `bt` | 64 B | a row of biases |
| `fb` | 128 B | a quantisation word for each column |

An input fractal is 16 lines of 32 bytes, so a line has C0 = 8, 16 or 32 elements. A result fractal is 16 x 16 values.
In a matrix padded to R x C, element (r, c) is at:

- zZ: `(r // 16 * (C // C0) + c // C0) * 16 * C0 + r % 16 * C0 + c % C0`
- zN: `(c // C0 * R + r) * C0 + c % C0`, with C0 = 16 in L0C
- nZ: the place of (c, r) in the zN of the transpose

A count of 0 does nothing, and a value past its field's range is `invalid`. So is a register of Fixpipe's that the
kernel has not set. These rules hold beside those of the memory model:

- No flag joins M and MTE3.
- Two Mmads on the same part of L0C need `pipe_barrier(PIPE_M)` if the first has `(m // 16) * (n // 16) < 10`. The
  hardware orders larger ones.
- Unit flags order Mmad and Fixpipe with no event. An instruction waits for all its fractals at once, where the hardware
  goes piece by piece.
- A mode 2 flag from the cube core reaches both vector cores, and one from the vector cores counts once both have set
  it. It carries only the work of the pipe that it names, so a result needs PIPE_FIX.
- Padding may be uninitialised. Such an element spoils its row or column of the product, which is reported only if it is
  used. A zero in the other operand makes an int8 harmless, but not a float, which may be NaN.
- A write to another core's memory races with that core's accesses, unless a cross-core flag or `sync_all` lies between
  them. A flag in GM does not count here. Two vector cores may send the same bytes to L1.
- Two loads into L0 that overlap need a barrier, unless the second repeats the last load into those bytes.

The instructions that only the 950 has take their operands one by one, where its compiler packs some into words. These
are refused: HF32 before the 950, Load3D of channels that do not fill whole lines, scales for a one-row `a`, the padding
modes of `copy_gm_to_cbuf`, the hybrid rounding to hifloat8, and any activation in Fixpipe but plain ReLU.

The vendor's pages disagree on HF32's `NEAREST_ZERO`; here it rounds ties away from zero. They give no order of
summation, so floats may differ from a chip's in the last bits.
"""
