// One instruction of a block's threads, lane by lane. NumPy would take a dozen calls for each of these.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "memory/dense.h"

namespace engine::simt {

constexpr int WARP_SIZE = 32;

using Indices = Dense<int64_t, NPY_INT64>;
using Flags = Dense<bool, NPY_BOOL>;

// Elements of any type, as bits.
class Elements {
public:
    explicit Elements(nb::handle source) : array_(checked(PyArray_FROM_OF(source.ptr(), NPY_ARRAY_C_CONTIGUOUS)))
    {
        auto* array = reinterpret_cast<PyArrayObject*>(array_.ptr());
        data = PyArray_BYTES(array);
        count = PyArray_SIZE(array);
        width = PyArray_ITEMSIZE(array);
        dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(array));
        kind = PyArray_DESCR(array)->kind;
    }

    Elements(nb::handle source, int64_t expected) : Elements(source)
    {
        if (count != expected) throw nb::value_error("the array has not one element for each lane");
    }

    static Elements empty(nb::handle dtype, npy_intp count)
    {
        return Elements(checked(PyArray_Empty(1, &count, reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr()), 0)));
    }

    char* at(int64_t lane) const { return data + lane * width; }
    nb::object array() const { return array_; }

    // Of a wider element, the first eight bytes.
    uint64_t bits(int64_t lane) const
    {
        uint64_t value = 0;
        copy(&value, at(lane), std::min<int64_t>(width, sizeof value));
        return value;
    }

    static void copy(void* to, const void* from, int64_t size)
    {
        if (size == 4) {
            std::memcpy(to, from, 4);
        } else if (size == 8) {
            std::memcpy(to, from, 8);
        } else {
            std::memcpy(to, from, size);
        }
    }

    static bool are_same(const void* one, const void* other, int64_t size)
    {
        return !(size == 4   ? std::memcmp(one, other, 4)
                 : size == 8 ? std::memcmp(one, other, 8)
                             : std::memcmp(one, other, size));
    }

    char* data;
    int64_t count, width;
    nb::handle dtype;
    char kind;

private:
    nb::object array_;
};

// Live bytes that start at an address.
class Cells {
public:
    Cells(nb::handle memory, int64_t low) : low_(low)
    {
        if (PyObject_GetBuffer(memory.ptr(), &view_, PyBUF_WRITABLE) < 0) throw nb::python_error();
    }
    Cells(const Cells&) = delete;
    ~Cells() { PyBuffer_Release(&view_); }

    char* at(int64_t address, int64_t width) const
    {
        const uint64_t offset = static_cast<uint64_t>(address) - static_cast<uint64_t>(low_);
        if (view_.len < width || offset > static_cast<uint64_t>(view_.len - width)) {
            throw nb::index_error("a lane's address is outside the memory");
        }
        return static_cast<char*>(view_.buf) + offset;
    }

private:
    Py_buffer view_;
    int64_t low_;
};

template <typename T>
nb::bytes as_bytes(const std::vector<T>& values)
{
    return nb::bytes(values.data(), values.size() * sizeof(T));
}

inline nb::tuple extent(nb::handle lanes)
{
    const Indices addresses(lanes);
    int64_t low = INT64_MAX, high = INT64_MIN, any_bits = 0;
    for (int64_t lane = 0; lane < addresses.size; lane++) {
        low = std::min(low, addresses.data[lane]);
        high = std::max(high, addresses.data[lane]);
        any_bits |= addresses.data[lane];
    }
    return nb::make_tuple(low, high, any_bits);
}

inline int64_t count(nb::handle mask)
{
    const Flags flags(mask);
    const auto* bytes = reinterpret_cast<const uint8_t*>(flags.data);
    int64_t found = 0, lane = 0;
    for (uint64_t eight; lane + 8 <= flags.size; lane += 8) { // NumPy's booleans are 0 or 1
        std::memcpy(&eight, bytes + lane, 8);
        found += eight * 0x0101010101010101 >> 56;
    }
    for (; lane < flags.size; lane++) found += bytes[lane];
    return found;
}

inline void stamp_warps(nb::handle times, nb::handle of_threads, int64_t time)
{
    const Indices threads(of_threads);
    const Cells cells(times, 0);
    for (int64_t lane = 0; lane < threads.size; lane++) {
        std::memcpy(cells.at(threads.data[lane] / WARP_SIZE * sizeof time, sizeof time), &time, sizeof time);
    }
}

inline bool is_ascending(nb::handle lanes)
{
    const Indices addresses(lanes);
    const int64_t* end = addresses.data + addresses.size;
    return std::adjacent_find(addresses.data, end, std::greater_equal<>()) == end;
}

inline nb::tuple runs(nb::handle of_threads, nb::handle of_addresses, int64_t stride)
{
    const Indices threads(of_threads), addresses(of_addresses, threads.size);
    std::vector<int16_t> firsts, counts;
    std::vector<int64_t> starts;
    for (int64_t lane = 0; lane < threads.size; lane++) {
        if (lane && threads.data[lane] == threads.data[lane - 1] + 1 &&
            (!addresses.data || addresses.data[lane] - addresses.data[lane - 1] == stride)) {
            counts.back()++;
            continue;
        }
        firsts.push_back(static_cast<int16_t>(threads.data[lane]));
        counts.push_back(1);
        if (addresses.data) starts.push_back(addresses.data[lane]);
    }
    return nb::make_tuple(as_bytes(firsts), as_bytes(counts), as_bytes(starts));
}

inline nb::bytes flag_values(nb::handle values, int64_t most)
{
    const Elements stored(values);
    int64_t equal = 0;
    while (equal < stored.count && stored.bits(equal) == stored.bits(0)) equal++;
    std::vector<uint64_t> words(equal == stored.count ? std::min<int64_t>(equal, 1)
                                                      : stored.count * (stored.count <= most));
    for (size_t lane = 0; lane < words.size(); lane++) words[lane] = stored.bits(lane);
    return as_bytes(words);
}

inline nb::object gather(nb::handle memory, int64_t low, nb::handle lanes, nb::handle dtype)
{
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("a dtype is needed");
    const Indices addresses(lanes);
    const Cells cells(memory, low);
    const Elements values = Elements::empty(dtype, addresses.size);
    for (int64_t lane = 0; lane < addresses.size; lane++) {
        Elements::copy(values.at(lane), cells.at(addresses.data[lane], values.width), values.width);
    }
    return values.array();
}

} // namespace engine::simt
