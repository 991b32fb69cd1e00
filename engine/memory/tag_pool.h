// Storage for the poison tags of granules that are only partly initialised.
#pragma once

#include "memory/poison.h"
#include "memory/sparse_file.h"

namespace engine {

constexpr int64_t GRANULE = 512;

// Slots of one granule's tags each, numbered from 2.
//
// All its state is in the file, since a rank and the hub both take and give slots. They never run at the same time.
class TagPool {
    static constexpr int64_t SLOTS = 1 << 23, SLOT_BYTES = sizeof(Tag) * GRANULE, FIRST_SLOT = 2;

public:
    static constexpr int64_t BYTES = SLOTS * (SLOT_BYTES + 8);

    TagPool(SparseFile& file, int64_t start) : file_(file), start_(start) {}

    bool is_empty() { return counts().made == counts().free; }

    // Until the next use of the file.
    Tag* tags(uint32_t slot) { return reinterpret_cast<Tag*>(file_.span(tags_at(slot), tags_at(slot + 1))); }

    // A slot with any contents.
    uint32_t take()
    {
        if (counts().free) return free_slot(--counts().free);
        if (FIRST_SLOT + counts().made >= SLOTS) raise(IMPORTED("memory.shortage", "too_many_tags")());
        return FIRST_SLOT + counts().made++;
    }

    void give(uint32_t slot) { free_slot(counts().free++) = slot; }

    // Gives the pages of free slots back to the system.
    void trim()
    {
        if (is_empty()) {
            if (counts().made) file_.discard(start_, start_ + BYTES);
            return;
        }
        std::vector<uint32_t> slots(counts().free);
        for (size_t at = 0; at < slots.size(); ++at) slots[at] = free_slot(at);
        std::sort(slots.begin(), slots.end());
        for (size_t first = 0, last = 0; first < slots.size(); first = ++last) {
            while (last + 1 < slots.size() && slots[last + 1] == slots[last] + 1) ++last;
            file_.discard(tags_at(slots[first]), tags_at(slots[last] + 1));
        }
    }

private:
    struct Counts {
        uint32_t made, free;
    };

    template <typename T>
    T& at(int64_t offset)
    {
        return *reinterpret_cast<T*>(file_.span(start_ + offset, start_ + offset + sizeof(T)));
    }

    Counts& counts() { return at<Counts>(0); }
    uint32_t& free_slot(int64_t place) { return at<uint32_t>(sizeof(Counts) + 4 * place); } // a stack
    int64_t tags_at(int64_t slot) const { return start_ + 8 * SLOTS + slot * SLOT_BYTES; }

    SparseFile& file_;
    int64_t start_;
};

} // namespace engine
