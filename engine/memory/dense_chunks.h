// Which chunks of GM the stores that have been posted will fill so well that each is worth one huge page.
#pragma once

#include <bitset>

#include "memory/sparse_file.h"

namespace engine {

class DenseChunks {
public:
    void expect(int64_t start, int64_t end)
    {
        for (int64_t at = start / PAGE * PAGE; at < end;) {
            Chunk& chunk = chunks_[at / HUGE_PAGE];
            for (const int64_t last = std::min(end, (at / HUGE_PAGE + 1) * HUGE_PAGE); at < last; at += PAGE)
                chunk.pages.set(at % HUGE_PAGE / PAGE);
        }
    }

    // Whether all chunks of [start, end) are dense. Those that are found so for the first time are added to `found`.
    bool are_dense(int64_t start, int64_t end, std::vector<int64_t>& found)
    {
        bool are_all = true;
        for (int64_t number = start / HUGE_PAGE; number * HUGE_PAGE < end; ++number) {
            Chunk& chunk = chunks_[number];
            if (!chunk.is_dense && (chunk.is_dense = 2 * chunk.pages.count() >= chunk.pages.size()))
                found.push_back(number * HUGE_PAGE);
            are_all &= chunk.is_dense;
        }
        return are_all;
    }

private:
    static constexpr int64_t PAGE = 4096;

    struct Chunk {
        std::bitset<HUGE_PAGE / PAGE> pages;
        bool is_dense = false;
    };

    tsl::robin_map<int64_t, Chunk, AddressHash> chunks_;
};

} // namespace engine
