// Which words a store changes, as the log has it: one bit a word, least significant first.
#pragma once

#include <cstring>

#include "memory/bursts.h"

namespace engine {

// The bytes of a word.
inline int word_size(const Bursts& footprint)
{
    return (footprint.start | footprint.length | footprint.pitch) % 4 ? 1 : 4;
}

inline int64_t bitmap_bytes(int64_t words) { return (words + 7) / 8; }

struct Changes {
    bool any = false, all = true;
};

// Without `old`, every byte was `filler`.
template <typename Word>
Changes compare_words(const uint8_t* old, uint8_t filler, const uint8_t* now, int64_t words, uint8_t* bitmap)
{
    constexpr int BLOCK = 64; // of a fixed size, so that compilers vectorise its loop
    Word before[BLOCK], after[BLOCK];
    uint8_t differs[BLOCK];
    Changes changes;
    memset(before, filler, sizeof before);
    for (int64_t first = 0; first < words; first += BLOCK) {
        int count = std::min<int64_t>(BLOCK, words - first);
        if (count == BLOCK) {
            if (old) memcpy(before, old + first * sizeof(Word), sizeof before);
            memcpy(after, now + first * sizeof(Word), sizeof after);
        } else {
            if (old) memcpy(before, old + first * sizeof(Word), count * sizeof(Word));
            memcpy(after, before, sizeof after);
            memcpy(after, now + first * sizeof(Word), count * sizeof(Word));
        }
        for (int at = 0; at < BLOCK; ++at) differs[at] = before[at] != after[at];
        uint64_t bits = 0;
        for (int at = 0; at < BLOCK; at += 8) {
            uint64_t eight;
            memcpy(&eight, differs + at, 8);
            bits |= eight * 0x0102040810204080 >> 56 << at; // gathers the lowest bit of each byte
        }
        if (count == BLOCK)
            memcpy(bitmap + first / 8, &bits, 8);
        else
            memcpy(bitmap + first / 8, &bits, bitmap_bytes(count));
        changes.any |= bits != 0;
        changes.all &= bits == ~uint64_t(0) >> (BLOCK - count);
    }
    return changes;
}

inline Changes compare(const Bursts& footprint, const uint8_t* old, uint8_t filler, const uint8_t* now, uint8_t* bitmap)
{
    if (word_size(footprint) == 1) return compare_words<uint8_t>(old, filler, now, footprint.size(), bitmap);
    return compare_words<uint32_t>(old, filler, now, footprint.size() / 4, bitmap);
}

} // namespace engine
