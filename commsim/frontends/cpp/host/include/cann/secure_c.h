// The bounds-checked string functions of securec.h.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>

using errno_t = int;
#define EOK 0

namespace commsim::host {
constexpr errno_t TOO_LONG = 34;
}

inline errno_t memmove_s(void* to, size_t room, const void* from, size_t size)
{
    return to && from && size <= room ? (std::memmove(to, from, size), EOK) : commsim::host::TOO_LONG;
}
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size)
{
    return memmove_s(to, room, from, size);
}
inline errno_t memset_s(void* to, size_t room, int value, size_t size)
{
    return to && size <= room ? (std::memset(to, value, size), EOK) : commsim::host::TOO_LONG;
}

inline errno_t strncpy_s(char* to, size_t room, const char* from, size_t most)
{
    const size_t length = strnlen(from, most);
    return length < room ? (std::memmove(to, from, length), to[length] = 0) : commsim::host::TOO_LONG;
}
inline errno_t strcpy_s(char* to, size_t room, const char* from) { return strncpy_s(to, room, from, room); }
inline errno_t strcat_s(char* to, size_t room, const char* from)
{
    return strcpy_s(to + strlen(to), room - strlen(to), from);
}

inline int vsnprintf_s(char* to, size_t room, size_t most, const char* format, va_list values)
{
    const size_t limit = most < room ? most + 1 : room;
    const int length = std::vsnprintf(to, limit, format, values);
    return static_cast<size_t>(length) < limit ? length : -1;
}
inline int vsprintf_s(char* to, size_t room, const char* format, va_list values)
{
    return vsnprintf_s(to, room, room, format, values);
}
template <typename... Values>
int snprintf_s(char* to, size_t room, size_t most, const char* format, Values... values)
{
    const size_t limit = most < room ? most + 1 : room;
    const int length = std::snprintf(to, limit, format, values...);
    return static_cast<size_t>(length) < limit ? length : -1;
}
template <typename... Values>
int sprintf_s(char* to, size_t room, const char* format, Values... values)
{
    return snprintf_s(to, room, room, format, values...);
}
