// How an operand travels from a kernel to the engine. wire.py is the other end.
#pragma once

#include "small_numbers.h"

// Leaves the engine's answer in the word that it returns. If the engine stops the core, it does not return.
namespace commsim {
struct Word;
}
extern "C" commsim::Word commsim_issue(int call, const void* from, const commsim::Word* operands, int count);
// The engine's number for the stack of calls that led to the running function.
extern "C" uint32_t commsim_frame();

namespace commsim {

// Holds every signed and every unsigned operand as it is, so that -1 and 2^64 - 1 stay apart.
using Integer = __int128;

// An element type, as NumPy's letter for its kind and its size. Whatever has no such name counts as bytes.
template <typename Qualified, typename T = std::remove_cv_t<Qualified>>
constexpr int64_t type_code()
{
    if constexpr (std::is_same_v<T, half> || std::is_floating_point_v<T>) return 'f' << 8 | sizeof(T);
    else if constexpr (std::is_same_v<T, bfloat16_t>) return 'V' << 8 | sizeof(T);
    else if constexpr (SMALL_KIND<T> >= 0) return 's' << 8 | SMALL_KIND<T>;
    else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>)
        return (std::is_signed_v<T> ? 'i' : 'u') << 8 | sizeof(T);
    else return 'u' << 8 | 1;
}
template <typename T>
inline constexpr int64_t TYPE = type_code<T>();

struct Word {
    int64_t bits;
    int64_t type; // for an integer, its upper half
};

COMMSIM_UNWATCHED inline Word word(Integer value)
{
    return {static_cast<int64_t>(value), static_cast<int64_t>(value >> 64)};
}

struct Address : Word {
    template <typename T>
    COMMSIM_UNWATCHED Address(T* pointer) : Word{reinterpret_cast<int64_t>(pointer), TYPE<T>} {}
    COMMSIM_UNWATCHED Address(std::nullptr_t) : Word{0, TYPE<void>} {}
};

// A scalar operand, which the instruction converts to its element type.
struct Number : Word {
    template <typename T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
    COMMSIM_UNWATCHED Number(T value) : Word(word(value)) {}
    COMMSIM_UNWATCHED Number(double value) : Word{__builtin_bit_cast(int64_t, value), TYPE<double>} {}
    template <int Mantissa>
    Number(const Float16<Mantissa>& value) : Number(static_cast<double>(static_cast<float>(value))) {}
    template <int kind>
    Number(Small<kind> value) : Number(value.data) {}
};

// A result that the engine gives as the bits of an element.
template <typename T>
COMMSIM_UNWATCHED T element(Word result) { return *reinterpret_cast<const T*>(&result.bits); }

// What the engine knows of a core, as far as the headers need it.
struct CorePlacement {
    uint64_t local_base; // the address of byte 0 of its local memory
    bool is_cube;
    bool is_mixed;
    void* pipe; // its TPipe, once it has one
    bool has_used_offsets;
    uint32_t mutex_ids; // those that AllocMutexID has handed out
    uint32_t last_sums[2]; // the 950's ReduceSum keeps its float and its half here, in place of ACC_VAL
    bool has_copy_loops; // whether SetLoopModePara has been called
    uint32_t load_repeats; // as SetLoadDataRepeat left them, with bit 31 set
    uint64_t nz_layout; // as asc_set_gm2l1_nz_para left it
    unsigned char* workspace; // with the vendor's part at its start
    const struct GroupContext* groups; // of an operator, in the order of its definition
};
CorePlacement& this_core();

} // namespace commsim
