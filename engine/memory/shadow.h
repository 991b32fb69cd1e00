// Which bytes of global memory are uninitialised, and where each came from.
//
// Nearly all memory is wholly initialised or wholly fresh, so only the other granules have tags stored, in slots of a
// pool.
#pragma once

#include "memory/tag_pool.h"

namespace engine {

// A granule's code is 0 (as allocated), 1 (initialised) or its pool slot. A window starts initialised, so there 0
// stands for both. Each rank's private GM has a pool, and the windows share one more.
class Shadow {
public:
    struct Layout {
        int64_t private_from, private_pitch, windows_from, end;

        int64_t pools() const { return (windows_from - private_from) / private_pitch + 1; }
        int64_t codes_at() const { return end + pools() * TagPool::BYTES; }
        int64_t file_bytes() const { return codes_at() + 4 * (end / GRANULE); }
    };

    Shadow(SparseFile& file, Layout layout) : file_(file), layout_(layout), codes_at_(layout.codes_at()) {}

    // True only if every byte in [start, end) is initialised. False decides nothing.
    bool is_clean(int64_t start, int64_t end) { return has_only(clean_code(start), start, end); }
    bool is_fresh(int64_t start, int64_t end) { return start < layout_.windows_from && has_only(0, start, end); }
    // For a new private allocation, which shares no granule with another.
    void mark_written(int64_t start, int64_t end);
    // Makes whole granules of one rank's private GM fresh again, and gives back what their tags took.
    void discard(int64_t start, int64_t end);

    // Tags are dense, one for each byte. `read` returns whether any is not 0, and `write` takes null for zeros.
    bool read(const Bursts& footprint, Tag* into);
    void write(const Bursts& footprint, const Tag* tags);

private:
    static constexpr uint32_t WRITTEN = 1;

    uint32_t clean_code(int64_t address) const { return address < layout_.windows_from ? WRITTEN : 0; }
    std::pair<int64_t, int64_t> code_range(int64_t start, int64_t end) const;
    bool has_only(uint32_t code, int64_t start, int64_t end);
    TagPool pool(int64_t address);
    void write_in_granule(uint32_t& code, int64_t start, int64_t count, const Tag* tags);
    template <typename Visit>
    void each_piece(const Bursts& footprint, Visit visit);

    SparseFile& file_;
    Layout layout_;
    int64_t codes_at_;
};

} // namespace engine
