// What a block has left in private GM, write by write. waits/simt/finished_blocks.py says what it is kept for.
#pragma once

#include "simt/reach.h"

namespace engine::simt {

class WrittenBytes {
public:
    size_t count() const { return pieces_.size(); }
    size_t size() const { return bytes_.size() + pieces_.size() * sizeof(Piece); }

    // Just after the write.
    void add(const Reach& reach)
    {
        const int64_t width = itemsize_of(reach.dtype), *at = reach.address_data();
        const uint8_t* memory = reach.memory();
        for (int64_t lane = 0, first = 0; lane < reach.count; first = lane) {
            while (++lane < reach.count && at[lane] == at[lane - 1] + width) {
            }
            const uint8_t* from = memory + (at[first] - reach.low);
            const int64_t length = (lane - first) * width;
            pieces_.push_back({at[first], length});
            bytes_.insert(bytes_.end(), from, from + length);
        }
    }

    // The addresses ascend.
    bool has_any_of(nb::handle of_addresses) const
    {
        const Indices addresses(of_addresses);
        const int64_t* end = addresses.data + addresses.size;
        return std::any_of(pieces_.begin(), pieces_.end(), [&](const Piece& piece) {
            const int64_t* found = std::lower_bound(addresses.data, end, piece.start);
            return found != end && *found < piece.start + piece.length;
        });
    }

    // Makes the writes [first, last) again.
    void write_again(Arena& arena, size_t first, size_t last) const
    {
        const uint8_t* from = bytes_.data();
        for (size_t each = 0; each < std::min(last, pieces_.size()); from += pieces_[each++].length) {
            if (each < first) continue;
            const auto [start, length] = pieces_[each];
            std::memcpy(arena.span(start, start + length), from, length);
            if (!arena.is_clean(start, start + length)) arena.shadow.write({start, length}, nullptr);
        }
    }

private:
    struct Piece {
        int64_t start, length;
    };

    std::vector<Piece> pieces_;
    std::vector<uint8_t> bytes_;
};

} // namespace engine::simt
