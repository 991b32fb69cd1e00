// Two to four numbers that a thread loads and stores as one. Arithmetic works on each of them.
#pragma once

#include "../commsim/numbers.h"

namespace commsim {

template <typename T, int count>
struct ShortVector;
template <typename T>
struct alignas(2 * sizeof(T)) ShortVector<T, 2> {
    T x, y;
};
template <typename T>
struct ShortVector<T, 3> { // the vendor gives no layout, so it is assumed to have no padding
    T x, y, z;
};
template <typename T>
struct alignas(4 * sizeof(T)) ShortVector<T, 4> {
    T x, y, z, w;
};

template <typename T>
using Pair = ShortVector<T, 2>;

template <typename T, int count, typename Function, typename... Others>
ShortVector<T, count> for_each(Function function, ShortVector<T, count> first, Others... others)
{
    ShortVector<T, count> result;
    result.x = function(first.x, others.x...), result.y = function(first.y, others.y...);
    if constexpr (count > 2) result.z = function(first.z, others.z...);
    if constexpr (count > 3) result.w = function(first.w, others.w...);
    return result;
}

#define COMMSIM_OPERATOR(op)                                                                                  \
    template <typename T, int count>                                                                          \
    ShortVector<T, count> operator op(ShortVector<T, count> a, ShortVector<T, count> b)                       \
    {                                                                                                         \
        return for_each([](T x, T y) { return x op y; }, a, b);                                               \
    }                                                                                                         \
    template <typename T, int count>                                                                          \
    ShortVector<T, count>& operator op##=(ShortVector<T, count>& a, ShortVector<T, count> b) { return a = a op b; }
COMMSIM_OPERATOR(+)
COMMSIM_OPERATOR(-)
COMMSIM_OPERATOR(*)
COMMSIM_OPERATOR(/)
#undef COMMSIM_OPERATOR

} // namespace commsim

#define COMMSIM_VECTORS(name, T)                                                                              \
    using name##2 = commsim::ShortVector<T, 2>;                                                               \
    using name##3 = commsim::ShortVector<T, 3>;                                                               \
    using name##4 = commsim::ShortVector<T, 4>;                                                               \
    COMMSIM_GIVES_WAY name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    COMMSIM_GIVES_WAY name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    COMMSIM_GIVES_WAY name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
COMMSIM_VECTORS(char, signed char)
COMMSIM_VECTORS(uchar, unsigned char)
COMMSIM_VECTORS(short, short)
COMMSIM_VECTORS(ushort, unsigned short)
COMMSIM_VECTORS(int, int)
COMMSIM_VECTORS(uint, unsigned)
COMMSIM_VECTORS(long, long)
COMMSIM_VECTORS(ulong, unsigned long)
COMMSIM_VECTORS(longlong, long long)
COMMSIM_VECTORS(ulonglong, unsigned long long)
COMMSIM_VECTORS(float, float)
#undef COMMSIM_VECTORS

using half2 = commsim::Pair<half>;
using bfloat16x2_t = commsim::Pair<bfloat16_t>;
