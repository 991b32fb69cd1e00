// One sparse shared file that holds all global memory of a job.
//
// A physical address is an offset into it, so it is the same in every process and in every run. In order it holds each
// rank's staging area, each rank's private GM, room for the windows, and the poison tags. Only touched pages cost
// memory, and reading a page touches it: nothing may scan a whole window.
#pragma once

#include <array>

#include "memory/shadow.h"

namespace engine {

constexpr int64_t STATUS_BYTES = 1 << 20;
constexpr int64_t STAGING_BYTES = 64 << 20;
constexpr int64_t FIRST_ADDRESS = 1ll << 32; // lower addresses are core-local ones
constexpr int MAX_GROUPS = 4;

struct ArenaLayout {
    ArenaLayout(int ranks, int64_t gm_bytes, int64_t window_bytes);

    int64_t staging_base(int rank) const { return FIRST_ADDRESS + rank * STAGING_BYTES; }
    int64_t private_base(int rank) const { return private_from + rank * private_pitch; }
    // A slot holds the three windows of one member of one group.
    int64_t window_base(int64_t slot, int window) const
    {
        return windows_from + slot * slot_bytes + window_offsets.at(window);
    }
    // Whether an address among the windows lies in a debug window.
    bool is_debug(int64_t address) const { return (address - windows_from) % slot_bytes >= window_offsets[2]; }

    int ranks;
    std::array<int64_t, 3> window_sizes, window_offsets;
    int64_t private_pitch; // a rank mostly has far more addresses than it may use at once, so that few are reused
    int64_t private_bytes, private_from, windows_from, slot_bytes, end;
};

// Made before the ranks are forked.
class Arena : public ArenaLayout {
public:
    Arena(int ranks, int64_t gm_bytes, int64_t window_bytes);

    // The live bytes [start, end), until the next call into the arena or into Python.
    uint8_t* span(int64_t start, int64_t end) { return file.span(start, end); }
    // The live bytes as a NumPy array, one row a burst. It keeps them mapped.
    nb::object view(const Bursts& footprint);
    // Dense copies.
    void read(const Bursts& footprint, uint8_t* into);
    void write(const Bursts& footprint, const uint8_t* from);

    bool is_clean(int64_t start, int64_t end) { return shadow.is_clean(start, end); }
    // The tags as a NumPy array, one row a burst; or None if all are 0.
    nb::object tags(const Bursts& footprint);

    // Makes aligned private memory as it was at first: uninitialised zeros that cost nothing.
    void discard(int64_t start, int64_t end);
    // For a rank that has ended, and whose stores are all visible: gives back the pages that only it could read.
    void abandon(int rank);
    // Throws unless all the bytes are in the arena.
    void check(const Bursts& footprint) const;

    SparseFile file;
    Shadow shadow;
};

} // namespace engine
