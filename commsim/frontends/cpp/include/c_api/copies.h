// The C API's copies. A cube core skips them. Their form with a size has one burst, and `_sync` waits for all pipes.
#pragma once

#include "control.h"

enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_KEEP = 4, NOTALLOC_CLEAN, NOTALLOC_DROP,
};
enum class asc_store_l2_cache_mode : uint8_t { NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_CLEAN = 4 };

// These count gaps in blocks before the 950. On it, they count pitches in bytes, and a store has that of GM first.
inline void asc_copy_gm2ub(void* dst, void* src, uint16_t bursts, uint16_t length, uint16_t in_gm, uint16_t in_ub)
{
    if (commsim::this_core().is_cube) return;
    if (!commsim::engine::is_950()) return copy_gm_to_ubuf(dst, src, 0, bursts, length, in_gm, in_ub);
    copy_gm_to_ubuf_align_v2(dst, src, 0, bursts, length, 0, 0, false, 0, in_gm, in_ub);
}

inline void asc_copy_ub2gm(void* dst, void* src, uint16_t bursts, uint16_t length, uint16_t first, uint16_t second)
{
    if (commsim::this_core().is_cube) return;
    if (!commsim::engine::is_950()) return copy_ubuf_to_gm(dst, src, 0, bursts, length, first, second);
    copy_ubuf_to_gm_align_v2(dst, src, 0, bursts, length, 0, first, second);
}

inline void asc_copy_ub2ub(void* dst, void* src, uint16_t bursts, uint16_t blocks, uint16_t src_gap, uint16_t dst_gap)
{
    if (!commsim::this_core().is_cube) copy_ubuf_to_ubuf(dst, src, 0, bursts, blocks, src_gap, dst_gap);
}

// Before the 950.
#define COMMSIM_ALIGNED(name, instruction)                                                                    \
    template <typename T>                                                                                     \
    void name(T* dst, T* src, uint16_t bursts, uint32_t bytes, uint8_t left, uint8_t right, uint32_t src_gap, \
              uint32_t dst_gap)                                                                               \
    {                                                                                                         \
        if (commsim::this_core().is_cube) return;                                                             \
        (sizeof(T) == 1 ? instruction##_b8 : sizeof(T) == 2 ? instruction##_b16 : instruction##_b32)(         \
            dst, src, 0, bursts, bytes, left, right, src_gap, dst_gap);                                       \
    }
COMMSIM_ALIGNED(asc_copy_gm2ub_align, copy_gm_to_ubuf_align)
COMMSIM_ALIGNED(asc_copy_ub2gm_align, copy_ubuf_to_gm_align)
#undef COMMSIM_ALIGNED

// On the 950. The cache's mode is one of the enumerations above, or a number.
template <typename T, typename Mode>
void asc_copy_gm2ub_align(T* dst, T* src, uint16_t bursts, uint32_t bytes, uint8_t left, uint8_t right, bool is_pad,
                          Mode mode, uint64_t src_pitch, uint32_t dst_pitch)
{
    if (commsim::this_core().is_cube) return;
    copy_gm_to_ubuf_align_v2(dst, src, 0, bursts, bytes, left, right, is_pad, uint8_t(mode), src_pitch, dst_pitch);
}

template <typename T, typename Mode>
void asc_copy_ub2gm_align(T* dst, T* src, uint16_t bursts, uint32_t bytes, Mode mode, uint64_t dst_pitch, uint32_t src_pitch)
{
    if (commsim::this_core().is_cube) return;
    copy_ubuf_to_gm_align_v2(dst, src, 0, bursts, bytes, uint8_t(mode), dst_pitch, src_pitch);
}

#define COMMSIM_BY_SIZE(name, T, on_950, before)                                                              \
    template <typename Element = void>                                                                        \
    void name(T* dst, T* src, uint32_t bytes) { commsim::engine::is_950() ? name on_950 : name before; }      \
    template <typename Element = void>                                                                        \
    void name##_sync(T* dst, T* src, uint32_t bytes) { name(dst, src, bytes), asc_sync(); }
COMMSIM_BY_SIZE(asc_copy_gm2ub, void, (dst, src, 1, bytes, 0, 0), (dst, src, 1, bytes / 32, 0, 0))
COMMSIM_BY_SIZE(asc_copy_ub2gm, void, (dst, src, 1, bytes, 0, 0), (dst, src, 1, bytes / 32, 0, 0))
COMMSIM_BY_SIZE(asc_copy_ub2ub, void, (dst, src, 1, bytes / 32, 0, 0), (dst, src, 1, bytes / 32, 0, 0))
COMMSIM_BY_SIZE(asc_copy_gm2ub_align, Element, (dst, src, 1, bytes, 0, 0, false, 0, 0, 0), (dst, src, 1, bytes, 0, 0, 0, 0))
COMMSIM_BY_SIZE(asc_copy_ub2gm_align, Element, (dst, src, 1, bytes, 0, 0, 0), (dst, src, 1, bytes, 0, 0, 0, 0))
#undef COMMSIM_BY_SIZE
