"""Vector instructions run on `PIPE_V`, and work on UB.

One repeat covers 8 blocks of 32 bytes: 64 lanes of a 32-bit type, or 128 of a 16-bit one. An operand's `_blk` and
`_rep` strides count blocks, from start to start, so consecutive elements have 1 and 8. With elements of `s` bytes, lane
`k` of repeat `r` is at `base + 32 * (r * rep + (k * s // 32) * blk) + k * s % 32`.

In normal mode, bit `k` of the mask enables lane `k` of every repeat, and `repeat` is 0 to 255. In count mode, the mask
is the number of elements, and `repeat` is ignored; but `vcopy` and `vreducev2` take the count for each repeat. In
normal mode, a comparison into UB obeys the mask only on the 950. Disabled lanes are neither read nor written. A
`repeat`, mask or count of 0 does nothing.

The pointers' types select the operation, as overloads do in C++. Only the size of a type matters to `vcopy`, `vbrcb`,
`vreducev2`, `vand`, `vor`, `vnot` and the conversions. A scalar is converted as in C. Integers wrap, and conversions to
integers saturate. Floats follow IEEE 754, and keep subnormals.

The 950 adds 8-bit and 64-bit integers to most arithmetic, and conversions of 8-bit and 4-bit floats. Elements of 4 bits
lie two to a byte, and their pointers count bytes. `set_ctrl` holds the settings for saturation.

These are findings:

- A type that the instruction lacks, or a field past its range, is `invalid`. The rank stops.
- A base that is no multiple of 32 bytes is `misaligned`. A reduction's `dst` needs only the size of one repeat's
  results, up to 32.
- Lanes outside their buffer's last block, or a gather's index past its table, are `out-of-bounds`. The rank goes on,
  unless they leave UB.
- A source and `dst` that overlap in part within a repeat are `invalid`. So is a repeat that reads what an earlier one
  wrote. The rank goes on.
- A gather or `vbrcb` in place, a copy within UB that overlaps in part, and a `dst_blk` of 0 with lanes past the first
  block are warnings.

Three overlaps are legal. `vadd`, `vsub`, `vmul`, `vmax` and `vmin` accumulate on f16, f32 and s32 with `dst` equal to
`src1`, and a repeat stride of 0 on either. A narrowing conversion may work in place. A reduction or a comparison may
write over what the same repeat reads. The overlaps of `vreducev2` are not checked.

Each element carries whether it is initialised, so running past the end of the data is quiet while nothing uses those
lanes. Comparisons, `vand`, `vor`, `vnot` and shifts track single bits, as far as `vsel` and `vreducev2`. Elsewhere, an
element with one uninitialised bit is uninitialised, but the scalar unit may load a comparison's word with spare lanes
and ignore their bits. A replay inverts them, and it is an error if the job then does or stores anything else. An
uninitialised offset of a gather is reported at once.

`get_acc_val` and `get_max_min_cnt` need a flag from `PIPE_V` to `PIPE_S`, and a use of CMPMASK needs
`pipe_barrier(PIPE_V)`. `get_rsvd_cnt` needs nothing, as in the vendor's own library.
"""
