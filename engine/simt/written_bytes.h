// What a block has left in private GM, write by write. waits/finished_blocks.py says what it is kept for.
#pragma once

#include "simt/reach.h"

#include <sys/mman.h>

#include <memory>

namespace engine::simt {

class WrittenBytes {
public:
    size_t count() const { return writes_.size(); }
    size_t size() const { return size_; }

    // Just after the write.
    void add(const Reach& reach)
    {
        const int64_t width = itemsize_of(reach.dtype), *at = reach.address_data();
        int64_t count = 1;
        const bool is_row = reach.is_row();
        for (int64_t lane = 1; !is_row && lane < reach.count; lane++) count += at[lane] != at[lane - 1] + width;
        auto* piece = reinterpret_cast<Piece*>(take(count * sizeof(Piece) + reach.count * width));
        auto* to = reinterpret_cast<uint8_t*>(piece + count);
        writes_.push_back({piece, piece + count});
        const uint8_t* memory = reach.memory();
        for (int64_t lane = 0, first = 0; lane < reach.count; first = lane) {
            if (is_row) lane = reach.count - 1;
            while (++lane < reach.count && at[lane] == at[lane - 1] + width) {
            }
            *piece++ = {at[first], (lane - first) * width};
            to = std::copy_n(memory + (at[first] - reach.low), (lane - first) * width, to);
        }
    }

    // The addresses ascend.
    bool has_any_of(nb::handle of_addresses) const
    {
        const Indices addresses(of_addresses);
        const int64_t* end = addresses.data + addresses.size;
        const auto has_one = [&](const Piece& piece) {
            const int64_t* found = std::lower_bound(addresses.data, end, piece.start);
            return found != end && *found < piece.start + piece.length;
        };
        const auto in_write = [&](const Write& write) { return std::any_of(write.begin, write.end, has_one); };
        return addresses.size && std::any_of(writes_.begin(), writes_.end(), in_write);
    }

    // Makes the writes [first, last) again.
    void write_again(Arena& arena, size_t first, size_t last) const
    {
        for (size_t each = first; each < std::min(last, writes_.size()); each++) {
            const auto* from = reinterpret_cast<const uint8_t*>(writes_[each].end);
            for (const Piece* piece = writes_[each].begin; piece < writes_[each].end; from += piece++->length) {
                const auto [start, length] = *piece;
                std::memcpy(arena.span(start, start + length), from, length);
                if (!arena.is_clean(start, start + length)) arena.shadow.write({start, length}, nullptr);
            }
        }
    }

private:
    struct Piece {
        int64_t start, length;
    };

    // The bytes follow the pieces.
    struct Write {
        const Piece *begin, *end;
    };

    // All blocks share slabs, and those after the first are huge pages. Each trial's fork then has few pages to copy.
    uint8_t* take(int64_t bytes)
    {
        static std::shared_ptr<void> slab;
        static int64_t used = HUGE_PAGE;
        if ((bytes = aligned(bytes, alignof(Piece))) > HUGE_PAGE) throw nb::value_error("no block writes so much");
        if (used + bytes > HUGE_PAGE) {
            void* made = mmap(nullptr, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (made == MAP_FAILED) throw std::bad_alloc();
            if (slab) madvise(made, HUGE_PAGE, MADV_HUGEPAGE); // Linux has aligned it, since 6.7
            slab.reset(made, [](void* old) { munmap(old, HUGE_PAGE); }), used = 0;
        }
        if (slabs_.empty() || slabs_.back() != slab) slabs_.push_back(slab);
        size_ += bytes + sizeof(Write);
        return static_cast<uint8_t*>(slab.get()) + std::exchange(used, used + bytes);
    }

    std::vector<Write> writes_;
    std::vector<std::shared_ptr<void>> slabs_;
    size_t size_ = 0;
};

} // namespace engine::simt
