// Hash tables whose keys are arrays of integers.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <unordered_map>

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

// The second word is an address. Those near each other get buckets near each other.
struct HashOfAccess {
    template <typename Words>
    size_t operator()(Words words) const
    {
        const uint64_t offset = words[1] & 255;
        words[1] >>= 8;
        return HashOfWords()(words) + offset;
    }
};

// For an entry for each access of a core. A scalar loop makes millions, and here each takes a quarter of the memory.
template <typename Key, typename Value>
using AccessTable = std::unordered_map<Key, Value, HashOfAccess>;

} // namespace engine
