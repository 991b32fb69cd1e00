// Items filed by the pages that their footprints touch, so that a look-up costs as much as there is nearby.
#pragma once

#include <tsl/robin_map.h>

#include <algorithm>
#include <vector>

#include "memory/bursts.h"

namespace engine {

// Addresses differ mostly in their high bits, and a table goes by the low ones.
struct AddressHash {
    size_t operator()(int64_t key) const { return uint64_t(key) * 0x9E3779B97F4A7C15u >> 24; }
};

template <typename Item>
class FootprintIndex {
public:
    size_t size() const { return size_; }

    void clear()
    {
        if (size_) *this = {};
    }

    void add(const Item& item, const Bursts& footprint)
    {
        ++size_;
        if (is_wide(footprint)) return wide_.push_back({footprint, item});
        each_page(footprint, [&](int64_t page) { pages_[page].push_back({footprint, item}); });
    }

    void remove(const Item& item, const Bursts& footprint)
    {
        auto remove_from = [&](Page& page) {
            auto is_it = [&](const Filed& each) { return each.item == item && each.footprint == footprint; };
            *std::find_if(page.begin(), page.end(), is_it) = page.back();
            page.pop_back();
        };
        --size_;
        if (is_wide(footprint)) return remove_from(wide_);
        each_page(footprint, [&](int64_t page) {
            auto found = pages_.find(page);
            remove_from(found.value());
            if (found->second.empty()) pages_.erase_fast(found);
        });
    }

    // In no order, and an item may come more than once.
    template <typename Visit>
    void each_overlapping(const Bursts& footprint, Visit visit) const
    {
        auto scan = [&](const Page& page) {
            for (const Filed& each : page)
                if (each.footprint.overlaps(footprint)) visit(each.item);
        };
        if (!size_) return;
        scan(wide_);
        if (pages_spanned(footprint) > int64_t(pages_.size())) {
            for (const auto& page : pages_) scan(page.second);
            return;
        }
        each_page(footprint, [&](int64_t page) {
            if (auto found = pages_.find(page); found != pages_.end()) scan(found->second);
        });
    }

    bool has_overlapping(const Bursts& footprint) const
    {
        bool found = false;
        each_overlapping(footprint, [&](const Item&) { found = true; });
        return found;
    }

private:
    static constexpr int PAGE_BITS = 14;
    static constexpr int64_t MOST_PAGES = 1024;

    struct Filed {
        Bursts footprint;
        Item item;
    };
    using Page = std::vector<Filed>;

    static int64_t pages_spanned(const Bursts& footprint)
    {
        int64_t whole = (footprint.end() - footprint.start) >> PAGE_BITS;
        return std::min(whole, footprint.number * ((footprint.length >> PAGE_BITS) + 1));
    }

    static bool is_wide(const Bursts& footprint) { return pages_spanned(footprint) > MOST_PAGES; }

    template <typename Visit>
    static void each_page(const Bursts& footprint, Visit visit)
    {
        Bursts runs = footprint;
        if (runs.pitch <= 1 << PAGE_BITS) runs = {runs.start, runs.end() - runs.start};
        int64_t page = runs.start >> PAGE_BITS;
        for (int64_t run = 0, at = runs.start; run < runs.number; ++run, at += runs.pitch)
            for (page = std::max(page, at >> PAGE_BITS); page <= (at + runs.length - 1) >> PAGE_BITS; ++page)
                visit(page);
    }

    tsl::robin_map<int64_t, Page, AddressHash> pages_;
    Page wide_;
    size_t size_ = 0;
};

} // namespace engine
