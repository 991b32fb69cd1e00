// A store to global memory as it travels from its rank to the hub: packed, one after another, in a string of bytes.
#pragma once

#include <vector>

#include "memory/shadow.h"

namespace engine {

// What follows it in the string is its payload unless that is staged, then its tags if it has any. Each is padded to 8.
struct Store {
    Bursts footprint;
    int64_t staged;      // where in the sender's staging area the payload waits; 0 if it is carried
    int64_t carried;     // the bytes of the payload that follow
    Tag fresh_tag;       // of an atomic's result, where the destination had never been written
    uint8_t atomic_type; // 0 for a plain store
    uint8_t atomic_op;
    bool starts_as_zeros : 1;
    bool has_tags : 1;
    bool is_scatter : 1; // then it carries a packed `Scatter`, and its footprint is the span of the addresses

    static int64_t padded(int64_t size) { return (size + 7) & -8; }

    const uint8_t* payload() const { return reinterpret_cast<const uint8_t*>(this + 1); }
    const Tag* tags() const { return has_tags ? reinterpret_cast<const Tag*>(payload() + padded(carried)) : nullptr; }
    int64_t packed_bytes() const { return sizeof(Store) + padded(carried) + padded(has_tags * 4 * footprint.size()); }
};

template <typename Visit>
void each_store(const void* packed, size_t size, Visit visit)
{
    for (size_t at = 0; at < size;) {
        const auto& store = *reinterpret_cast<const Store*>(static_cast<const uint8_t*>(packed) + at);
        visit(store);
        at += store.packed_bytes();
    }
}

} // namespace engine
