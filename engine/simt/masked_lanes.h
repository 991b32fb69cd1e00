// Reads that have seen a write of their own warp only because the writer's side of a branch happened to run first.
//
// If a trial then shows such a read to be a wait that never gives up, the other order of the two sides would hang.
#pragma once

#include <algorithm>
#include <bitset>
#include <deque>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "simt/lanes.h"

namespace engine::simt {

class MaskedLanes {
public:
    explicit MaskedLanes(int64_t threads) : threads_(threads) {}

    void wrote(int64_t number, nb::handle mask, nb::handle buffer, nb::handle of_threads, nb::handle of_addresses,
               nb::handle has_changed, nb::handle replaced)
    {
        const Indices threads(of_threads), addresses(of_addresses, threads.size);
        const Flags changed(has_changed, threads.size);
        const Elements old(replaced.is_none() ? of_threads : replaced, threads.size);
        Write write{number, nb::borrow(buffer), !replaced.is_none(), {}, {}, mask_of(mask), rejoinings_};
        write.lanes.reserve(threads.size);
        for (int64_t lane = 0; lane < threads.size; lane++) {
            if (changed.data && !changed.data[lane]) continue;
            write.lanes.push_back(
                {key_of(addresses.data[lane], threads.data[lane]), threads.data[lane], old.bits(lane)});
            write.may_have.set(hashed(write.lanes.back().key));
        }
        if (write.lanes.empty()) return;
        if (writes_.size() == RECENT) writes_.pop_front();
        writes_.push_back(std::move(write));
    }

    void rejoined(nb::handle threads)
    {
        if (writes_.empty()) return;
        const Mask mask = mask_of(threads);
        if (!std::memchr(mask.data, 0, threads_)) return writes_.clear();
        together_[rejoinings_++ % RECENT] = mask;
        while (!writes_.empty() && rejoinings_ - writes_.front().rejoinings >= RECENT) writes_.pop_front();
    }

    // A `MaskedWriter` with the word's address, only once for each site; or None. A word that is again what it was, as
    // after a lock's release, does not count.
    nb::object writer_of(int64_t number, int64_t site, nb::handle buffer, nb::handle of_threads,
                         nb::handle of_addresses, nb::handle read)
    {
        if (writes_.empty() || noted_.count(site)) return nb::none();
        const Indices threads(of_threads), addresses(of_addresses, threads.size);
        const Elements values(read, threads.size);
        std::bitset<MOST_THREADS> is_unaffected;
        if (threads.size > MOST_THREADS) throw nb::value_error("no block has so many threads");
        for (Write& write : writes_) {
            if (!write.buffer.is(buffer)) continue;
            for (int64_t lane = 0; lane < threads.size; lane++) {
                const int64_t reader = threads.data[lane];
                const Lane* first = is_unaffected[lane] ? nullptr : write.find(key_of(addresses.data[lane], reader));
                if (!first || have_run_together(write, first->thread, reader)) continue;
                if (!write.has_old || first->old != values.bits(lane)) {
                    noted_.insert(site);
                    return nb::make_tuple(number - write.number, first->thread, reader, addresses.data[lane]);
                }
                is_unaffected[lane] = true;
            }
        }
        return nb::none();
    }

private:
    static constexpr size_t RECENT = 64;
    static constexpr int WARPS = 64, HASH_BITS = 12;
    using Mask = Flags; // which no one changes

    struct Lane {
        uint64_t key;
        int64_t thread;
        uint64_t old;
    };

    // One that some threads sat out. It has the lanes that changed memory.
    struct Write {
        int64_t number;
        nb::object buffer;
        bool has_old;
        std::vector<Lane> lanes;
        std::bitset<1 << HASH_BITS> may_have;
        Mask running;
        size_t rejoinings;
        bool is_sorted = false;

        // The first with that key.
        const Lane* find(uint64_t key)
        {
            if (!may_have[hashed(key)]) return nullptr;
            const auto by_key = [](const Lane& one, const Lane& other) { return one.key < other.key; };
            if (!std::exchange(is_sorted, true)) std::stable_sort(lanes.begin(), lanes.end(), by_key);
            const auto found = std::lower_bound(lanes.begin(), lanes.end(), Lane{key, 0, 0}, by_key);
            return found != lanes.end() && found->key == key ? &*found : nullptr;
        }
    };

    // Equal for the lanes of one warp at one address.
    static uint64_t key_of(uint64_t address, int64_t thread) { return address * WARPS + thread / WARP_SIZE; }
    static size_t hashed(uint64_t key) { return key * 0x9E3779B97F4A7C15 >> (64 - HASH_BITS); }

    Mask mask_of(nb::handle threads) const
    {
        Flags flags(threads);
        if (flags.size < threads_) throw nb::value_error("the mask is smaller than the block");
        return flags;
    }

    bool have_run_together(const Write& write, int64_t one, int64_t other) const
    {
        const auto has_both = [&](const Mask& mask) {
            return std::max(one, other) < mask.size && mask.data[one] && mask.data[other];
        };
        for (size_t each = write.rejoinings; each < rejoinings_; each++) {
            if (has_both(*together_[each % RECENT])) return true;
        }
        return has_both(write.running);
    }

    int64_t threads_;
    std::deque<Write> writes_;
    std::optional<Mask> together_[RECENT]; // the last sets of threads that have run as one
    size_t rejoinings_ = 0;
    std::unordered_set<int64_t> noted_; // the sites of reads
};

} // namespace engine::simt
