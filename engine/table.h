// Hash tables whose keys are arrays of integers.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>

namespace engine {

struct HashOfWords {
    template <typename Words>
    size_t operator()(const Words& words) const
    {
        uint64_t hash = 0;
        for (const uint64_t word : words) hash = (hash << 5 | hash >> 59) + word * 0x9E3779B97F4A7C15;
        return (hash ^ hash >> 32) * 0x9E3779B97F4A7C15 >> 16;
    }
};

template <typename Key, typename Value>
using Table = tsl::robin_map<Key, Value, HashOfWords>;

} // namespace engine
