// One instruction of a block's threads, lane by lane. NumPy would take a dozen calls for each of these.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "memory/dense.h"

namespace engine::simt {

constexpr int WARP_SIZE = 32, MOST_THREADS = 2048;

using Indices = Dense<int64_t, NPY_INT64>;
using Flags = Dense<bool, NPY_BOOL>;

// Calls `visit` with the width, as a constant if it is a common one.
template <typename Visit>
void with_width(int64_t width, const Visit& visit)
{
    if (width == 4) return visit(std::integral_constant<int64_t, 4>{});
    if (width == 8) return visit(std::integral_constant<int64_t, 8>{});
    visit(width);
}

#if defined(__x86_64__)
template <typename T, typename Function>
__attribute__((target("avx2"), flatten)) void fill_with_avx2(T* __restrict to, int64_t count, Function function)
{
    for (int64_t lane = 0; lane < count; lane++) to[lane] = static_cast<T>(function(lane));
}
#endif

// With the widest vectors that the host has. Those of every x86 can neither multiply nor compare most integers.
template <typename T, typename Function>
void fill_lanes(T* __restrict to, int64_t count, Function function)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) return fill_with_avx2(to, count, function);
#endif
    for (int64_t lane = 0; lane < count; lane++) to[lane] = static_cast<T>(function(lane));
}

// Whether each number is `step` more than the one before.
inline bool are_evenly_spaced(const int64_t* numbers, int64_t count, uint64_t step)
{
    const auto* bits = reinterpret_cast<const uint64_t*>(numbers);
    if (count > 1 && bits[count - 1] - bits[0] != (count - 1) * step) return false;
    uint64_t differences = 0;
    for (int64_t lane = 1; lane < count; lane++) differences |= (bits[lane] - bits[lane - 1]) ^ step;
    return !differences;
}

// Elements of any type, as bits.
class Elements {
public:
    explicit Elements(nb::handle source)
    {
        const bool is_dense =
            PyArray_CheckExact(source.ptr()) && PyArray_IS_C_CONTIGUOUS(reinterpret_cast<PyArrayObject*>(source.ptr()));
        array_ = is_dense ? nb::borrow(source) : checked(PyArray_FROM_OF(source.ptr(), NPY_ARRAY_C_CONTIGUOUS));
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
        with_width(std::min<int64_t>(width, sizeof value), [&](auto size) { std::memcpy(&value, at(lane), size); });
        return value;
    }

    char* data;
    int64_t count, width;
    nb::handle dtype;
    char kind;

private:
    nb::object array_;
};

template <typename T>
nb::bytes as_bytes(const std::vector<T>& values)
{
    return nb::bytes(values.data(), values.size() * sizeof(T));
}

inline int64_t count(nb::handle mask)
{
    const Flags flags(mask);
    const auto* bytes = reinterpret_cast<const uint8_t*>(flags.data);
    int64_t found = 0, lane = 0;
    for (; lane + 128 <= flags.size; lane += 128) {
        uint8_t sum = 0; // NumPy's booleans are 0 or 1
        for (int each = 0; each < 128; each++) sum += bytes[lane + each];
        found += sum;
    }
    for (; lane < flags.size; lane++) found += bytes[lane];
    return found;
}

// Calls `visit` with each lane that is set. Most masks are sparse, or full.
template <typename Visit>
void each_set(const Flags& flags, const Visit& visit)
{
    int64_t lane = 0;
    for (uint64_t eight; lane + 8 <= flags.size; lane += 8) {
        std::memcpy(&eight, flags.data + lane, 8);
        for (eight &= 0x0101010101010101; eight; eight &= eight - 1) visit(lane + __builtin_ctzll(eight) / 8);
    }
    for (; lane < flags.size; lane++) {
        if (flags.data[lane]) visit(lane);
    }
}

// Within each, every next thread accesses the address `stride` bytes further on.
class Runs {
public:
    Runs(const int64_t* threads, const int64_t* addresses, int64_t count, int64_t stride)
    {
        if (count > MOST_THREADS) throw nb::value_error("no block has so many threads");
        const bool is_one =
            are_evenly_spaced(threads, count, 1) && (!addresses || are_evenly_spaced(addresses, count, stride));
        for (int64_t lane = 0, first = 0; lane < count; first = lane, size++) {
            if (is_one) lane = count - 1;
            while (++lane < count && threads[lane] == threads[lane - 1] + 1 &&
                   (!addresses || addresses[lane] - addresses[lane - 1] == stride)) {
            }
            firsts_[size] = static_cast<int16_t>(threads[first]), counts_[size] = static_cast<int16_t>(lane - first);
            starts_[size] = addresses ? addresses[first] : 0;
        }
    }

    nb::bytes firsts() const { return nb::bytes(firsts_, size * sizeof *firsts_); }
    nb::bytes counts() const { return nb::bytes(counts_, size * sizeof *counts_); }
    nb::bytes starts() const { return nb::bytes(starts_, size * sizeof *starts_); }

    int64_t size = 0;

private:
    int16_t firsts_[MOST_THREADS], counts_[MOST_THREADS];
    int64_t starts_[MOST_THREADS];
};

// A bit for each lane, or None if all are set.
inline nb::object bitmap(nb::handle lanes)
{
    if (const Flags flags(lanes); count(lanes) < flags.size) {
        std::vector<uint8_t> bits((flags.size + 7) / 8);
        for (int64_t lane = 0; lane < flags.size; lane += 8) {
            uint64_t eight = 0;
            with_width(std::min<int64_t>(flags.size - lane, 8),
                       [&](auto size) { std::memcpy(&eight, flags.data + lane, size); });
            bits[lane / 8] = eight * 0x0102040810204080 >> 56;
        }
        return as_bytes(bits);
    }
    return nb::none();
}

// As uint64: one if all are equal, or else all if there are at most so many.
inline nb::bytes flag_values(nb::handle values, int64_t most)
{
    const Elements stored(values);
    const int64_t rest = (stored.count - 1) * stored.width;
    int64_t equal = rest > 0 && !std::memcmp(stored.data, stored.at(1), rest) ? stored.count : 0;
    while (equal < stored.count && stored.bits(equal) == stored.bits(0)) equal++;
    std::vector<uint64_t> words(equal == stored.count ? std::min<int64_t>(equal, 1)
                                                      : stored.count * (stored.count <= most));
    for (size_t lane = 0; lane < words.size(); lane++) words[lane] = stored.bits(lane);
    return as_bytes(words);
}

} // namespace engine::simt
