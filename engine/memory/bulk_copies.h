// Large plain stores that have been delivered, and whose bytes have yet to be moved. They are moved together, on all
// cores. No two of them overlap, so the order does not matter.
#pragma once

#include "memory/arena.h"
#include "memory/changed_words.h"
#include "memory/dense_chunks.h"
#include "memory/store.h"

namespace engine {

class BulkCopies {
public:
    struct Copy {
        int rank;
        Bursts footprint;
        int64_t staged;
        bool was_fresh, is_dense;
        size_t entry; // its place in the log
        Mapped from, to;
        size_t bitmap_at;
        Changes changes;
    };

    explicit BulkCopies(Arena& arena) : arena_(arena), staged_until_(arena.ranks) {}

    static bool suits(const Store& store);
    // It has been posted, and will be delivered some time.
    void expect(int rank, const Store& store);
    bool overlaps(const Bursts& footprint) const { return index_.has_overlapping(footprint); }
    void add(int rank, const Store& store, bool was_fresh, size_t entry);
    bool is_full() const;

    // Moves the bytes, and then tells `done` of each copy and its bitmap.
    template <typename Done>
    void finish(Done done)
    {
        if (copies_.empty()) return;
        move_all();
        for (const Copy& copy : copies_) done(copy, &bitmaps_[copy.bitmap_at]);
        copies_.clear();
        bitmaps_.clear();
        index_.clear();
        bytes_ = 0;
    }

private:
    void move_all();
    void move(Copy& copy);
    void give_back_staging();

    Arena& arena_;
    std::vector<int64_t> staged_until_; // by rank
    int64_t growth_ = 0;                // for which no staging pages have been given back yet
    std::vector<Copy> copies_;
    std::vector<uint8_t> bitmaps_;
    FootprintIndex<bool> index_;
    DenseChunks chunks_;
    std::vector<Mapped> to_make_huge_;
    int64_t bytes_ = 0;
    int64_t unmappings_ = 0; // the file's, when the first copy was added
};

} // namespace engine
