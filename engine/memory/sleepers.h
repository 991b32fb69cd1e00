// The hub's side of sleeping and waking: which cores watch which bytes.
#pragma once

#include <map>
#include <set>

#include "memory/footprint_index.h"

namespace engine {

using Sleeper = std::pair<int, int>;                // a rank and one of its cores
using Watches = std::map<int, std::vector<Bursts>>; // by core

class Sleepers {
public:
    explicit Sleepers(int ranks) : woken(ranks), watches_(ranks) {}

    // `now` replaces all that the rank's cores watched before. Returns what they did not watch before.
    std::vector<Bursts> watch(int rank, Watches now)
    {
        Watches& before = watches_.at(rank);
        std::vector<Bursts> added;
        for (const auto& [core, footprints] : before) {
            if (!now.count(core)) woken[rank].erase(core);
            if (has(now, core, footprints)) continue;
            for (const Bursts& footprint : footprints) watched_.remove({rank, core}, footprint);
        }
        for (const auto& [core, footprints] : now) {
            if (has(before, core, footprints)) continue;
            for (const Bursts& footprint : footprints) watched_.add({rank, core}, footprint);
            added.insert(added.end(), footprints.begin(), footprints.end());
        }
        before = std::move(now);
        return added;
    }

    // In order, and each once.
    std::vector<Sleeper> watching(const Bursts& footprint) const
    {
        std::vector<Sleeper> found;
        watched_.each_overlapping(footprint, [&](Sleeper each) { found.push_back(each); });
        std::sort(found.begin(), found.end());
        found.erase(std::unique(found.begin(), found.end()), found.end());
        return found;
    }

    bool is_watched(const Bursts& footprint) const { return watched_.has_overlapping(footprint); }

    std::vector<std::set<int>> woken; // for each rank, the cores whose watched bytes have changed since they last ran

private:
    static bool has(const Watches& watches, int core, const std::vector<Bursts>& footprints)
    {
        auto found = watches.find(core);
        return found != watches.end() && found->second == footprints;
    }

    std::vector<Watches> watches_;
    FootprintIndex<Sleeper> watched_;
};

} // namespace engine
