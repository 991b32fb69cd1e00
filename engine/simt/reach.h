// The elements that one instruction's threads access in one allocation. machine/simt/reach.py says what is refused.
#pragma once

#include "machine/local_memory.h"
#include "machine/pointer.h"
#include "memory/arena.h"
#include "simt/integers.h"

#include <numeric>

namespace engine::simt {

struct Reach {
    Buffer buffer;
    nb::object dtype, threads, addresses;
    int64_t low, high, count, first_thread;
    Ref<Arena> arena;

    // Null unless all the elements are aligned, and lie in an allocation of GM or of the core with that serial number.
    static Ref<Reach> of(const Ref<Arena>& arena, int64_t serial, nb::handle allocation, nb::handle dtype,
                         nb::handle of_threads, nb::handle of_addresses)
    {
        const auto lanes = Integers::of(of_addresses), threads = Integers::of(of_threads);
        if (!arena || !Buffer::is_one(allocation) || !PyArray_DescrCheck(dtype.ptr()))
            throw nb::type_error("no access");
        if (!lanes || !threads || lanes->type != Type::INT64 || threads->type != Type::INT64 || !lanes->count ||
            threads->count != lanes->count) {
            return {};
        }
        const Buffer buffer(allocation);
        const auto* at = static_cast<const int64_t*>(lanes->data);
        int64_t low = at[0], high = at[0], any_bits = 0, size = itemsize_of(dtype);
        for (int64_t lane = 0; lane < lanes->count; lane++)
            low = std::min(low, at[lane]), high = std::max(high, at[lane]), any_bits |= at[lane];
        if (buffer.is_local() ? buffer.owner() != serial : !buffer.is_in_gm()) return {};
        if (low < buffer.start() || Wide{high} + size > buffer.end() || buffer.is_freed() || any_bits & (size - 1))
            return {};
        return Ref<Reach>::make(Reach{buffer, nb::borrow(dtype), nb::borrow(of_threads), nb::borrow(of_addresses), low,
                                      high + size, lanes->count, *data_of<int64_t>(of_threads), arena});
    }

    const int64_t* address_data() const { return data_of<int64_t>(addresses); }
    const int64_t* thread_data() const { return data_of<int64_t>(threads); }

    // The live bytes [low, high), until the next call into the arena or into Python.
    uint8_t* memory() const { return buffer.is_local() ? buffer.memory().bytes(low, high) : arena->span(low, high); }

    // Before a write. Blocks that write whole pages of a large allocation mostly fill it between them.
    void prepare_pages() const
    {
        const int64_t chunk = low & -HUGE_PAGE, size = high - low;
        if (size < 4096 || buffer.is_local() || !is_row()) return;
        if (buffer.start() <= chunk && chunk + HUGE_PAGE <= buffer.end()) arena->file.fill(chunk, size);
    }

    nb::object bytes() const
    {
        if (buffer.is_local()) return buffer.object().attr("memory").attr("bytes")(low, high);
        const Mapped mapped = arena->file.hold(low, high);
        const npy_intp size = high - low;
        return array_over(mapped.bytes, byte_type(), 1, &size, nullptr, mapped.owner);
    }

    nb::object held() const
    {
        const Elements values = Elements::empty(dtype, count);
        const uint8_t* from = memory();
        const int64_t* at = address_data();
        with_width(values.width, [&](auto width) {
            for (int64_t lane = 0; lane < count; lane++)
                std::memcpy(values.data + lane * width, from + (at[lane] - low), width);
        });
        return values.array();
    }

    bool has_addresses_of(const Reach& other) const
    {
        return count == other.count && std::equal(address_data(), address_data() + count, other.address_data());
    }

    // Whether its elements lie in a row, in the order of the lanes.
    bool is_row() const { return are_evenly_spaced(address_data(), count, itemsize_of(dtype)); }

    bool is_ascending() const
    {
        const int64_t* end = address_data() + count;
        return std::adjacent_find(address_data(), end, std::greater_equal<>()) == end;
    }

    // With its lanes in the order of their keys, which are uint32.
    Reach sorted_by(const nb::bytes& keys) const
    {
        if (keys.size() != count * sizeof(uint32_t)) throw nb::value_error("there is not one key for each lane");
        std::vector<uint64_t> order(count); // each key, above its lane
        for (int64_t lane = 0; lane < count; lane++) {
            uint32_t key = 0;
            std::memcpy(&key, keys.c_str() + lane * sizeof key, sizeof key);
            order[lane] = uint64_t{key} << 32 | lane;
        }
        std::sort(order.begin(), order.end());
        const NewLanes<int64_t> new_threads(count), new_addresses(count);
        for (int64_t lane = 0; lane < count; lane++) {
            new_threads.data[lane] = thread_data()[static_cast<uint32_t>(order[lane])];
            new_addresses.data[lane] = address_data()[static_cast<uint32_t>(order[lane])];
        }
        Reach sorted = *this;
        sorted.threads = new_threads.array, sorted.addresses = new_addresses.array;
        return sorted;
    }

    // That of its runs in a `ThreadStep`.
    int64_t stride(bool is_plain_load) const
    {
        const int64_t size = itemsize_of(dtype), *at = address_data();
        const bool share_index = is_plain_load && count > 2 && at[0] == at[1] && at[1] == at[2]; // or each were a run
        return high - low == size || share_index ? 0 : size;
    }

    // An array for a whole block, with these values in its threads' places and zeros in the others.
    nb::object spread(nb::handle values, int64_t block_size) const
    {
        const Elements own(values, count);
        if (has_all_threads(block_size)) return own.array();
        const Elements all = Elements::empty(own.dtype, block_size);
        std::memset(all.data, 0, block_size * all.width);
        with_width(all.width, [&](auto width) {
            for (int64_t lane = 0; lane < count; lane++)
                std::memcpy(all.data + place(lane, block_size) * width, own.data + lane * width, width);
        });
        return all.array();
    }

    // Its threads' entries of an array for a whole block.
    nb::object taken(nb::handle values) const
    {
        const Elements all(values);
        if (PyDataType_REFCHK(as_dtype(all.dtype)) || PyArray_NDIM(as_array(all.array())) != 1) return values[threads];
        if (has_all_threads(all.count)) return all.array();
        const Elements own = Elements::empty(all.dtype, count);
        with_width(all.width, [&](auto width) {
            for (int64_t lane = 0; lane < count; lane++)
                std::memcpy(own.data + lane * width, all.data + place(lane, all.count) * width, width);
        });
        return own.array();
    }

private:
    // In their order.
    bool has_all_threads(int64_t size) const
    {
        return count == size && !thread_data()[0] && are_evenly_spaced(thread_data(), count, 1);
    }

    int64_t place(int64_t lane, int64_t block_size) const
    {
        const int64_t thread = thread_data()[lane];
        if (thread < 0 || thread >= block_size) throw nb::index_error("the array has no entry for a thread");
        return thread;
    }
};

} // namespace engine::simt
