// Sorting by descending score, on records of 8 bytes: a score and an index.
#pragma once

#include "copies.h"
#include "selection.h"

template <typename T>
void vmrgsort4(T* dst, T* const* lists, uint64_t lengths, uint64_t config)
{
    vmrgsort4(dst, lists[0], lists[1], lists[2], lists[3], lengths, config);
}

namespace AscendC {

constexpr uint8_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t* lengths, bool stopsWhenExhausted, uint16_t validBit, uint16_t repeatTimes)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stopsWhenExhausted),
          validBit(validBit),
          repeatTimes(repeatTimes)
    {
    }

    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}

    LocalTensor<T> src1, src2, src3, src4;
};

// How many elements of T hold that many records.
template <typename T>
uint32_t GetSortLen(uint32_t records) { return records * 8 / commsim::SIZE<T>; }
template <typename T>
uint32_t GetSortOffset(uint32_t records) { return GetSortLen<T>(records); }

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            int32_t repeat)
{
    commsim::unmasked([&] { vbitsort(dst.Pointer(), scores.Pointer(), indices.Pointer(), repeat); });
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& p)
{
    commsim::require(p.validBit == 3 || p.validBit == 7 || p.validBit == 15, "merge-lists");
    uint64_t lengths = 0;
    for (int i = 0; i < MRG_SORT_ELEMENT_LEN; i++) lengths |= uint64_t{p.elementLengths[i]} << 16 * i;
    commsim::unmasked([&] {
        vmrgsort4(dst.Pointer(), src.src1.Pointer(), src.src2.Pointer(), src.src3.Pointer(),
                  src.src4.Pointer(), lengths, p.repeatTimes | p.validBit << 8 | p.ifExhaustedSuspension << 12);
    });
}

inline void GetMrgSortResult(uint16_t& a, uint16_t& b, uint16_t& c, uint16_t& d)
{
    const uint64_t taken = get_vms4_sr();
    a = taken, b = taken >> 16, c = taken >> 32, d = taken >> 48;
}

template <typename T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths, uint32_t* taken,
             uint16_t validBit, int32_t repeat)
{
    if (commsim::this_core().is_cube) return;
    MrgSort(dst, src, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeat));
    for (int i = 0; isExhaustedSuspension && i < MRG_SORT_ELEMENT_LEN; i++) taken[i] = get_vms4_sr() >> 16 * i & 0xFFFF;
}

// These chips sort plain scores, so there is nothing to put together.
template <typename T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) { concat = src; }

// Sorts groups of 32. A full sort then merges four runs at a time, from `work` back into `dst`.
template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>& work, int32_t repeat)
{
    if (commsim::this_core().is_cube) return;
    Sort32(dst, scores, indices, repeat);
    if (!isFullSort) return;
    const uint32_t total = 32 * repeat;
    for (uint32_t run = 32;; run *= MRG_SORT_ELEMENT_LEN) {
        pipe_barrier(PIPE_V);
        DataCopy(work, dst, GetSortLen<T>(total));
        pipe_barrier(PIPE_V);
        if (run >= total) return;
        for (uint32_t first = 0; first + run < total; first += MRG_SORT_ELEMENT_LEN * run) {
            LocalTensor<T> lists[MRG_SORT_ELEMENT_LEN];
            uint16_t lengths[MRG_SORT_ELEMENT_LEN] = {}, valid = 0;
            for (uint32_t i = 0, at = first; i < MRG_SORT_ELEMENT_LEN && at < total; i++, at += run) {
                lists[i] = work[GetSortLen<T>(at)];
                lengths[i] = Std::min(run, total - at);
                valid |= 1 << i;
            }
            MrgSort(dst[GetSortLen<T>(first)], MrgSortSrcList<T>(lists[0], lists[1], lists[2], lists[3]),
                    MrgSort4Info(lengths, false, valid, 1));
        }
    }
}

// Each repeat takes 32 records apart.
template <typename T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeat)
{
    if (commsim::this_core().is_cube) return;
    constexpr uint8_t EVEN = 1, ODD = 2, FIRST_OF_FOUR = 3;
    const GatherMaskParams all{1, static_cast<uint16_t>(repeat), DEFAULT_REPEAT_STRIDE, 0};
    uint64_t count;
    GatherMask(scores, sorted, commsim::SIZE<T> == 2 ? FIRST_OF_FOUR : EVEN, false, 0, all, count);
    pipe_barrier(PIPE_V);
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), ODD, false, 0, all, count);
}

} // namespace AscendC
