// A value for each call stack and footprint of a core's accesses.
//
// A scalar loop makes millions, mostly next to each other. Those share a row, so that they stay in the CPU's cache.
#pragma once

#include "memory/bursts.h"
#include "table.h"

#include <algorithm>
#include <array>
#include <vector>

namespace engine {

// What it returns lasts until something is added.
template <typename Value>
class AccessTable {
public:
    Value* find(int site, const Bursts& at)
    {
        const auto row = rows_.find(key_of(site, at));
        if (row == rows_.end()) return nullptr;
        const auto place = place_in(row.value(), at.start);
        return place != row.value().end() && place->first == at.start ? &place->second : nullptr;
    }

    // Also tells whether the value has just been made.
    std::pair<Value&, bool> find_or_add(int site, const Bursts& at)
    {
        Row& row = rows_[key_of(site, at)];
        const auto place = place_in(row, at.start);
        if (place != row.end() && place->first == at.start) return {place->second, false};
        return {row.emplace(place, at.start, Value())->second, true};
    }

private:
    static constexpr int ROW_BITS = 8;
    using Key = std::array<int64_t, 5>;
    using Row = std::vector<std::pair<int64_t, Value>>; // by address

    static Key key_of(int site, const Bursts& at)
    {
        return {site, at.start >> ROW_BITS, at.length, at.number, at.pitch};
    }

    static typename Row::iterator place_in(Row& row, int64_t address)
    {
        if (row.empty() || row.back().first < address) return row.end();
        return std::partition_point(row.begin(), row.end(), [&](const auto& each) { return each.first < address; });
    }

    Table<Key, Row> rows_;
};

} // namespace engine
