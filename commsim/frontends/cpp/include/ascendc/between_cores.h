// Barriers and flags between cores that are made of copies and polls.
#pragma once

#include "copies.h"
#include "sync.h"
#include "vector.h"

namespace commsim {

// Waits until the first word of a core's block holds `awaited`, and then stores the opposite there.
inline void toggle(const AscendC::GlobalTensor<int32_t>& flags, const AscendC::LocalTensor<int32_t>& block,
                   int32_t core, int32_t event, bool is_vector_only, int32_t awaited)
{
    constexpr int32_t WORDS = AscendC::ONE_BLK_SIZE / sizeof(int32_t);
    if (this_core().is_cube) return;
    const auto flag = flags[(event * get_block_num() * (is_vector_only ? 1 : 2) + core) * WORDS];
    pipe_barrier(PIPE_ALL);
    do {
        AscendC::DataCopy(block, flag, WORDS);
        join(PIPE_MTE2, PIPE_S);
    } while (*block.Pointer() != awaited);
    *block.Pointer() = !awaited;
    join(PIPE_S, PIPE_MTE3);
    AscendC::DataCopy(flag, block, WORDS);
    pipe_barrier(PIPE_ALL);
}

inline void store_copies(const AscendC::GlobalTensor<int32_t>& to, const AscendC::LocalTensor<int32_t>& through,
                         int32_t value, int32_t count)
{
    AscendC::Duplicate(through, value, count);
    join(PIPE_V, PIPE_MTE3);
    AscendC::DataCopy(to, through, count);
}

} // namespace commsim

namespace AscendC {

// The software form, of vector cores alone. Each counts its arrivals in a block of its own, and polls the sum of all.
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counts, const LocalTensor<int32_t>& local, int32_t usedCores = 0)
{
    constexpr int32_t WORDS = ONE_BLK_SIZE / sizeof(int32_t);
    if (commsim::this_core().is_cube) return;
    const int32_t cores = usedCores ? usedCores : GetBlockNum() * (isAIVOnly ? 1 : GetTaskRatio());
    const int32_t own = WORDS * (isAIVOnly ? get_block_idx() : GetBlockIdx());
    pipe_barrier(PIPE_ALL);
    DataCopy(local[own], counts[own], WORDS);
    commsim::join(PIPE_MTE2, PIPE_S);
    const int32_t arrivals = ++*local.Pointer(own);
    commsim::join(PIPE_S, PIPE_MTE3);
    DataCopy(counts[own], local[own], WORDS);
    commsim::join(PIPE_MTE3, PIPE_MTE2);
    int32_t total;
    do {
        DataCopy(local, counts, WORDS * cores);
        commsim::join(PIPE_MTE2, PIPE_S);
        total = 0;
        for (int32_t core = 0; core < cores; core++) {
            const int32_t count = *local.Pointer(WORDS * core);
            commsim::require(count >= 0 && count <= arrivals + 1, "sync-all-not-zeroed core count", core, count);
            total += count;
        }
    } while (total < cores * arrivals);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& block, int32_t core, int32_t event)
{
    commsim::toggle(flags, block, core, event, isAIVOnly, 0);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& block, int32_t core, int32_t event)
{
    commsim::toggle(flags, block, core, event, isAIVOnly, 1);
}

// Blocks take turns in the order of their numbers. Each has a block of `turns` in GM, which holds the number of the
// last
// turn that it has ended, until the last block clears them all. `local` holds a copy, and after it the next turn's
// number.
inline void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& turns, const LocalTensor<int32_t>& local)
{
    if (commsim::this_core().is_cube) return;
    const int32_t words = B32_DATA_NUM_PER_BLOCK * GetBlockNum();
    pipe_barrier(PIPE_ALL);
    if (GetBlockIdx() == 0) commsim::store_copies(turns, local, 0, words);
    *local.Pointer(words) = 1;
    pipe_barrier(PIPE_ALL);
}

inline void WaitPreBlock(const GlobalTensor<int32_t>& turns, const LocalTensor<int32_t>& local)
{
    if (commsim::this_core().is_cube) return;
    const int32_t blocks = GetBlockNum(), own = GetBlockIdx();
    pipe_barrier(PIPE_ALL);
    const int32_t turn = *local.Pointer(B32_DATA_NUM_PER_BLOCK * blocks);
    for (int32_t block = 0; block < blocks;) {
        DataCopy(local, turns, B32_DATA_NUM_PER_BLOCK * blocks);
        commsim::join(PIPE_MTE2, PIPE_S);
        block = 0;
        while (block < blocks && *local.Pointer(B32_DATA_NUM_PER_BLOCK * block) == (block < own ? turn : 0)) block++;
    }
    pipe_barrier(PIPE_ALL);
}

inline void NotifyNextBlock(const GlobalTensor<int32_t>& turns, const LocalTensor<int32_t>& local)
{
    if (commsim::this_core().is_cube) return;
    const int32_t words = B32_DATA_NUM_PER_BLOCK * GetBlockNum(), own = B32_DATA_NUM_PER_BLOCK * GetBlockIdx();
    pipe_barrier(PIPE_ALL);
    const int32_t turn = (*local.Pointer(words))++;
    if (own + B32_DATA_NUM_PER_BLOCK == words) commsim::store_copies(turns, local, 0, words);
    else commsim::store_copies(turns[own], local[own], turn, B32_DATA_NUM_PER_BLOCK);
    pipe_barrier(PIPE_ALL);
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE };

// Some vector cores arrive, and others wait for them. Every 512 bytes of the workspace hold a copy of two counts: of
// the
// arrivals, and 64 bytes on, of the waits that have ended. The ones that raise them lie at the end of UB.
template <PipeMode mode>
class GroupBarrier {
public:
    GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting)
        : arrivals(workspace), departures(workspace + 64), arriving(arriving), waiting(waiting)
    {
        static_assert(mode == PipeMode::MTE3_MODE, "a GroupBarrier has only MTE3_MODE");
        if (commsim::this_core().is_cube) return;
        ones = LocalTensor<int32_t>(TPosition::VECCALC, GetRuntimeUBSize() - MOST_CORES * ONE_BLK_SIZE,
            MOST_CORES * WORDS);
        for (uint32_t word = 0; word < WORDS * Copies(); word++) *ones.Pointer(word) = word % WORDS == 0;
    }

    void Arrive(uint32_t index)
    {
        if (commsim::this_core().is_cube) return;
        while (round > 1 && Count(departures, index) != (round - 1) * waiting) {}
        Raise(arrivals);
        round++;
        hasArrived = true;
    }

    void Wait(uint32_t index)
    {
        if (commsim::this_core().is_cube) return;
        while (Count(arrivals, index) < (round - hasArrived) * arriving) {}
        Raise(departures);
        round += !hasArrived;
        hasArrived = false;
    }

    uint64_t GetWorkspaceLen() const { return Copies() * PITCH; }

private:
    static constexpr uint32_t PITCH = 512, MOST_CORES = 50, WORDS = B32_DATA_NUM_PER_BLOCK;

    uint32_t Copies() const { return Std::max(arriving, waiting); }

    static uint32_t Count(uint8_t* first, uint32_t index)
    {
        dcci(first + PITCH * index, SINGLE_CACHE_LINE, CACHELINE_OUT);
        return *reinterpret_cast<volatile uint32_t*>(first + PITCH * index);
    }

    void Raise(uint8_t* first) const
    {
        commsim::join(PIPE_S, PIPE_MTE3);
        SetAtomicAdd<int32_t>();
        copy_ubuf_to_gm(first, ones.Pointer(), 0, Copies(), 1, 0, PITCH / ONE_BLK_SIZE - 1);
        SetAtomicNone();
    }

    uint8_t *arrivals, *departures;
    uint32_t arriving, waiting, round = 1;
    bool hasArrived = false;
    LocalTensor<int32_t> ones;
};

} // namespace AscendC
