// Groups of threads: the block, or some lanes of a warp. As the vendor's, a group of lanes synchronises by a fence alone.
#pragma once

#include "asc_simt.h"

namespace cooperative_groups {

enum class group_type : unsigned { thread_block_type, tiled_group_type, coalesced_group_type };

class thread_group {
public:
    group_type get_type() const { return type; }
    unsigned long long size() const { return is_block() ? block_size() : __popc(lanes); }
    unsigned long long num_threads() const { return size(); }
    unsigned long long thread_rank() const { return is_block() ? rank_in_block() : __popc(lanes & lanemask_lt()); }
    void sync() const { is_block() ? asc_syncthreads() : asc_threadfence_block(); }

protected:
    thread_group(group_type type, unsigned lanes, unsigned place = 0, unsigned siblings = 1)
        : type(type), lanes(lanes), place(place), siblings(siblings) {}

    bool is_block() const { return type == group_type::thread_block_type; }
    static unsigned block_size() { return commsim_indices.threads.x * commsim_indices.threads.y * commsim_indices.threads.z; }

    static unsigned rank_in_block()
    {
        const dim3 own = commsim_indices.thread, sizes = commsim_indices.threads;
        return (own.z * sizes.y + own.y) * sizes.x + own.x;
    }

    // The lanes of `count` members, from the one with rank `first` on.
    COMMSIM_UNWATCHED static unsigned members(unsigned lanes, unsigned first, unsigned count)
    {
        unsigned found = 0;
        for (unsigned rank = 0; lanes; lanes &= lanes - 1, rank++) found |= rank - first < count ? lanes & -lanes : 0;
        return found;
    }

    // The caller's part, when the group is cut into parts of that many threads.
    thread_group part(unsigned threads) const
    {
        if (!threads || threads > 32 || threads & (threads - 1)) __builtin_abort();
        const unsigned own = thread_rank() / threads, first = own * threads, count = umin(threads, size() - first);
        const unsigned own_lanes = is_block() ? members(~0U, first % 32, count) : members(lanes, first, count);
        return {is_block() ? group_type::tiled_group_type : type, own_lanes, own, unsigned(size() + threads - 1) / threads};
    }

    group_type type;
    unsigned lanes, place, siblings;

    friend thread_group tiled_partition(const thread_group& parent, unsigned threads);
    friend class coalesced_group;
    template <unsigned, typename>
    friend class thread_block_tile;
};

class thread_block : public thread_group {
public:
    static void sync() { asc_syncthreads(); }
    static unsigned size() { return block_size(); }
    static unsigned num_threads() { return block_size(); }
    static unsigned thread_rank() { return rank_in_block(); }
    static dim3 thread_index() { return commsim_indices.thread; }
    static dim3 group_index() { return commsim_indices.block; }
    static dim3 dim_threads() { return commsim_indices.threads; }
    static dim3 group_dim() { return commsim_indices.threads; }

private:
    thread_block() : thread_group(group_type::thread_block_type, 0) {}
    friend thread_block this_thread_block();
};

// What tiles and coalesced groups have in common.
class lane_group : public thread_group {
public:
    unsigned meta_group_rank() const { return place; }
    unsigned meta_group_size() const { return siblings; }
    int any(int predicate) const { return (asc_ballot(predicate) & lanes) != 0; }
    int all(int predicate) const { return (asc_ballot(predicate) & lanes) == lanes; }
    unsigned ballot(int predicate) const { return by_rank(lanes, asc_ballot(predicate)); }

protected:
    explicit lane_group(const thread_group& group) : thread_group(group) {}

private:
    COMMSIM_UNWATCHED static unsigned by_rank(unsigned lanes, unsigned votes)
    {
        unsigned packed = 0;
        for (unsigned bit = 1; lanes; lanes &= lanes - 1, bit <<= 1) packed |= votes & lanes & -lanes ? bit : 0;
        return packed;
    }
};

class coalesced_group : public lane_group {
public:
    template <typename T>
    T shfl(T value, int rank) const { return from(value, static_cast<unsigned>(rank) % size()); }
    template <typename T>
    T shfl_up(T value, unsigned delta) const { return from(value, thread_rank() - delta); }
    template <typename T>
    T shfl_down(T value, unsigned delta) const { return from(value, thread_rank() + delta); }

private:
    explicit coalesced_group(const thread_group& group) : lane_group(group) {}
    coalesced_group(unsigned lanes, unsigned place, unsigned siblings)
        : lane_group(thread_group(group_type::coalesced_group_type, lanes, place, siblings)) {}

    // The caller's own value, if no member has that rank.
    template <typename T>
    T from(T value, unsigned long long rank) const
    {
        return asc_shfl(value, rank < size() ? __ffs(members(lanes, rank, 1)) - 1 : laneid());
    }

    static coalesced_group side_of(const thread_group& parent, bool side)
    {
        const unsigned votes = asc_ballot(side), own = parent.lanes & (side ? votes : ~votes);
        return own == parent.lanes ? coalesced_group(own, 0, 1) : coalesced_group(own, side, 2);
    }

    friend coalesced_group coalesced_threads();
    friend coalesced_group tiled_partition(const coalesced_group& parent, unsigned threads);
    friend coalesced_group binary_partition(const lane_group& parent, bool side);
};

template <unsigned Size, typename Parent = void>
class thread_block_tile : public lane_group {
    static_assert(Size && Size <= 32 && !(Size & (Size - 1)), "a tile has 1, 2, 4, 8, 16 or 32 threads");

public:
    // Even the last tile of a block that it does not divide has all its lanes.
    explicit thread_block_tile(const thread_group& parent) : lane_group(parent.part(Size))
    {
        lanes = members(~0U, laneid() & -Size, Size);
    }
    template <typename Other>
    thread_block_tile(const thread_block_tile<Size, Other>& same) : lane_group(same) {}

    static constexpr unsigned long long size() { return Size; }
    static constexpr unsigned long long num_threads() { return Size; }
    static unsigned long long thread_rank() { return laneid() % Size; }
    template <typename T>
    T shfl(T value, int rank) const { return asc_shfl(value, rank, Size); }
    template <typename T>
    T shfl_up(T value, unsigned delta) const { return asc_shfl_up(value, delta, Size); }
    template <typename T>
    T shfl_down(T value, unsigned delta) const { return asc_shfl_down(value, delta, Size); }
    template <typename T>
    T shfl_xor(T value, unsigned mask) const { return asc_shfl_xor(value, mask, Size); }
};

inline thread_block this_thread_block() { return {}; }
inline coalesced_group coalesced_threads() { return {asc_activemask(), 0, 1}; }
inline coalesced_group binary_partition(const lane_group& parent, bool side) { return coalesced_group::side_of(parent, side); }
inline thread_group tiled_partition(const thread_group& parent, unsigned threads) { return parent.part(threads); }

inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned threads)
{
    const thread_group own = parent.part(threads);
    return parent.size() <= threads ? parent : coalesced_group(own);
}

template <unsigned Size, typename Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) { return thread_block_tile<Size, Parent>(parent); }

} // namespace cooperative_groups
