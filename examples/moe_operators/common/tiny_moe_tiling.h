// What the tiling functions tell the kernels.
#pragma once

#include <cstdint>

struct TinyMoeTiling {
    uint32_t ranks, rank, localExperts;
    uint32_t tokens, mostTokens; // of this rank, and of any rank
    uint32_t hidden, topK;
    uint64_t areaBytes;
};

constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t FLAG_BYTES = 256 << 10; // at the start of a window. Four areas of rows follow
