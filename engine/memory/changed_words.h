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

constexpr int WORDS_AT_ONCE = 64; // a fixed number, so that compilers vectorise the loops

// A bit for each of `WORDS_AT_ONCE` words. Mostly all differ or none does.
template <typename Word>
uint64_t differing_words(const uint8_t* old, const uint8_t* now)
{
    const auto differs = [&](int at) {
        Word before, after;
        memcpy(&before, old + at * sizeof(Word), sizeof(Word));
        memcpy(&after, now + at * sizeof(Word), sizeof(Word));
        return before != after;
    };
    Word count = 0;
    for (int at = 0; at < WORDS_AT_ONCE; ++at) count += differs(at);
    if (count % WORDS_AT_ONCE == 0) return count ? ~uint64_t(0) : 0;
    uint8_t flags[WORDS_AT_ONCE];
    for (int at = 0; at < WORDS_AT_ONCE; ++at) flags[at] = differs(at);
    uint64_t bits = 0;
    for (int at = 0; at < WORDS_AT_ONCE; at += 8) {
        uint64_t eight;
        memcpy(&eight, flags + at, 8);
        bits |= eight * 0x0102040810204080 >> 56 << at; // gathers the lowest bit of each byte
    }
    return bits;
}

// Without `old`, every byte was `filler`.
template <typename Word>
Changes compare_words(const uint8_t* old, uint8_t filler, const uint8_t* now, int64_t words, uint8_t* bitmap)
{
    uint8_t before[WORDS_AT_ONCE * sizeof(Word)], after[sizeof before];
    memset(before, filler, sizeof before);
    Changes changes;
    const auto note = [&](int64_t first, int64_t count, uint64_t bits) {
        memcpy(bitmap + first / 8, &bits, bitmap_bytes(count));
        changes.any |= bits != 0;
        changes.all &= bits == ~uint64_t(0) >> (WORDS_AT_ONCE - count);
    };
    int64_t first = 0;
    for (; first + WORDS_AT_ONCE <= words; first += WORDS_AT_ONCE) {
        const int64_t at = first * sizeof(Word);
        note(first, WORDS_AT_ONCE, differing_words<Word>(old ? old + at : before, now + at));
    }
    if (const int64_t rest = words - first) {
        if (old) memcpy(before, old + first * sizeof(Word), rest * sizeof(Word));
        memcpy(after, before, sizeof after);
        memcpy(after, now + first * sizeof(Word), rest * sizeof(Word));
        note(first, rest, differing_words<Word>(before, after));
    }
    return changes;
}

inline Changes compare(const Bursts& footprint, const uint8_t* old, uint8_t filler, const uint8_t* now, uint8_t* bitmap)
{
    if (word_size(footprint) == 1) return compare_words<uint8_t>(old, filler, now, footprint.size(), bitmap);
    return compare_words<uint32_t>(old, filler, now, footprint.size() / 4, bitmap);
}

} // namespace engine
