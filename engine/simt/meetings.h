// Where lanes of one warp have run a fence together.
//
// A warp has one program counter, so each of those lanes has passed its fence before any goes on. The vendor relies on
// that: the `sync` of a tile is a block fence and nothing else, and in its hash table all lanes write a row and run
// `asc_threadfence`, and then lane 0 stores the key. So such a fence is a barrier for the lanes that run it.
#pragma once

#include "simt/lanes.h"

#include <unordered_map>

namespace engine::simt {

struct Meeting {
    int64_t step;
    uint32_t lanes; // a bit for each
    bool is_wide;   // whether its fence reaches beyond the block
};

inline uint32_t bit_of(int64_t actor) { return uint32_t{1} << static_cast<uint64_t>(actor) % WARP_SIZE; }

template <typename Visit>
void each_actor(int64_t warp, uint32_t lanes, const Visit& visit)
{
    for (; lanes; lanes &= lanes - 1) visit(warp * WARP_SIZE + __builtin_ctz(lanes));
}

class Meetings {
public:
    // For each thread in each fence, in the order of the log.
    Meetings(nb::handle of_actors, nb::handle of_steps, nb::handle are_wide)
    {
        const Indices actors(of_actors), steps(of_steps, actors.size);
        const Flags is_wide(are_wide, actors.size);
        for (int64_t each = 0; each < actors.size; each++) {
            Warp& warp = warps_[actors.data[each] / WARP_SIZE];
            if (warp.fences.empty() || warp.fences.back().step != steps.data[each])
                warp.fences.push_back({steps.data[each], 0, is_wide.data[each]});
            warp.fences.back().lanes |= bit_of(actors.data[each]), warp.everyone |= bit_of(actors.data[each]);
        }
    }

    // Calls `visit` with the other lanes that a thread follows at a step, each with the fence up to which it does.
    // None counts before the step `since`.
    template <typename Visit>
    void before(int64_t actor, int64_t step, int64_t since, const Visit& visit) const
    {
        const Warp& warp = warp_of(actor);
        uint32_t met = bit_of(actor);
        for (auto each = warp.from(step); each != warp.fences.begin() && warp.everyone & ~met;) {
            const Meeting& fence = *--each;
            if (fence.step < since) break;
            if (!(fence.lanes & met)) continue;
            each_actor(actor / WARP_SIZE, fence.lanes & ~met, [&](int64_t other) { visit(other, fence.step); });
            met |= fence.lanes;
        }
    }

    // Calls `visit` with the fences that follow a thread's step, while it returns true: the thread's own, and those of
    // the lanes that it has met since.
    template <typename Visit>
    void after(int64_t actor, int64_t step, const Visit& visit) const
    {
        const Warp& warp = warp_of(actor);
        uint32_t met = bit_of(actor);
        for (auto each = warp.from(step); each != warp.fences.end(); ++each) {
            if (!(each->lanes & met)) continue;
            met |= each->lanes;
            if (!visit(*each)) break;
        }
    }

private:
    struct Warp {
        std::vector<Meeting> fences;
        uint32_t everyone = 0; // the lanes that take part in any

        std::vector<Meeting>::const_iterator from(int64_t step) const
        {
            return std::partition_point(fences.begin(), fences.end(), [&](auto& each) { return each.step < step; });
        }
    };

    const Warp& warp_of(int64_t actor) const
    {
        static const Warp none;
        const auto found = warps_.find(actor / WARP_SIZE);
        return found == warps_.end() ? none : found->second;
    }

    std::unordered_map<int64_t, Warp> warps_;
};

} // namespace engine::simt
