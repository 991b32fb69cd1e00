// printf. The vendor's goes by the types of the values, so `%f` takes a half and `%d` an integer of 64 bits.
#pragma once

#include <cstdio>

#include "commsim/prelude.h"

namespace commsim {

template <typename T>
constexpr bool IS_SHORT_FLOAT = std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>;
template <typename T>
constexpr bool IS_LONG_INTEGER = std::is_integral_v<T> && sizeof(T) == 8;

// Puts `ll` into the conversions of such integers, unless they say their length.
COMMSIM_UNWATCHED inline void lengthen(char* to, const char* format, const bool* is_long, size_t values)
{
    const auto is_among = [](char letter, const char* letters) COMMSIM_UNWATCHED {
        while (*letters && *letters != letter) letters++;
        return *letters != 0;
    };
    for (size_t value = 0; (*to++ = *format);) {
        if (*format++ != '%') continue;
        for (; is_among(*format, "-+ #.*0123456789"); *to++ = *format++) value += *format == '*';
        if (value < values && is_long[value] && is_among(*format, "diuxXo")) *to++ = 'l', *to++ = 'l';
        if (*format == '%') *to++ = *format++;
        else value++;
    }
}

} // namespace commsim

template <typename... Values>
std::enable_if_t<((commsim::IS_SHORT_FLOAT<Values> || commsim::IS_LONG_INTEGER<Values>) || ...), int>
printf(const char* format, Values... values)
{
    size_t length = 0;
    while (format[length++]) {}
    char* changed = static_cast<char*>(__builtin_alloca(length + 2 * sizeof...(values)));
    const bool is_long[] = {commsim::IS_LONG_INTEGER<Values>...};
    commsim::lengthen(changed, format, is_long, sizeof...(values));
    return std::printf(changed, static_cast<std::conditional_t<commsim::IS_SHORT_FLOAT<Values>, float,
        Values>>(values)...);
}

// The message of a failed assertion, if it has one.
template <typename... Values>
void __commsim_say(Values... values)
{
    if constexpr (sizeof...(values) > 0) printf(values...);
}

namespace AscendC {

using ::printf;
template <typename... Values>
void PRINTF(const char* format, Values... values) { printf(format, values...); }

// There is no profiler to tell.
inline void PrintTimeStamp(uint32_t) {}
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
template <pipe_t, uint16_t...>
void MarkStamp(uint16_t = 0) {}

} // namespace AscendC
