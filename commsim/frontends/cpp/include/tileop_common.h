// What pypto's tile operations expect to be declared before them.
#pragma once

#include "commsim/prelude.h"

#define INLINE __attribute__((__always_inline__)) inline
#define CORELOG(...)

namespace TileOp {

// Copies `rows` rows of `columns` elements. The pitches count elements, and that in UB is a whole number of blocks.
template <typename T, unsigned rows, unsigned columns, unsigned ubPitch, unsigned gmPitch>
void UBCopyIn(T* dst, const T* src)
{
    constexpr unsigned bytes = columns * sizeof(T);
    copy_gm_to_ubuf_align_b8(dst, src, 0, rows, bytes, 0, 0, (gmPitch - columns) * sizeof(T),
                             (ubPitch * sizeof(T) - bytes) / 32);
}

template <typename T, unsigned rows, unsigned columns, unsigned gmPitch, unsigned ubPitch>
void UBCopyOut(T* dst, const T* src)
{
    constexpr unsigned bytes = columns * sizeof(T);
    copy_ubuf_to_gm_align_b8(dst, src, 0, rows, bytes, 0, 0, (ubPitch * sizeof(T) - bytes) / 32,
                             (gmPitch - columns) * sizeof(T));
}

// Enables the first `lanes` lanes.
inline void SetContinuousMask(unsigned lanes)
{
    const unsigned __int128 bits = lanes < 128 ? (static_cast<unsigned __int128>(1) << lanes) - 1 : -1;
    set_vector_mask(static_cast<uint64_t>(bits >> 64), static_cast<uint64_t>(bits));
}

} // namespace TileOp
