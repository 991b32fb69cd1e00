// Stores and integer atomics with one address for each lane. They take effect one by one, in the order of the lanes.
#pragma once

#include <algorithm>
#include <iterator>
#include <string_view>

#include "objects.h"
#include "simt/integers.h"

namespace engine::simt {

enum class Update { STORE, EXCH, CAS, ADD, SUB, MAX, MIN, AND, OR, XOR, INC, DEC };

inline Update update_named(std::string_view name)
{
    constexpr std::string_view NAMES[] = {"store", "exch", "cas", "add", "sub", "max",
                                          "min",   "and",  "or",  "xor", "inc", "dec"};
    const auto* found = std::find(std::begin(NAMES), std::end(NAMES), name);
    if (found == std::end(NAMES)) throw nb::value_error("there is no such update");
    return static_cast<Update>(found - NAMES);
}

// `sign` is the bit that makes a number negative, or 0. With it flipped, signed numbers compare as unsigned ones.
inline uint64_t updated(Update update, uint64_t old, uint64_t value, uint64_t sign)
{
    switch (update) {
        case Update::ADD:
            return old + value;
        case Update::SUB:
            return old - value;
        case Update::MAX:
            return std::max(old ^ sign, value ^ sign) ^ sign;
        case Update::MIN:
            return std::min(old ^ sign, value ^ sign) ^ sign;
        case Update::AND:
            return old & value;
        case Update::OR:
            return old | value;
        case Update::XOR:
            return old ^ value;
        case Update::INC:
            return (old ^ sign) >= (value ^ sign) ? 0 : old + 1;
        case Update::DEC:
            return old == 0 || (old ^ sign) > (value ^ sign) ? value : old - 1;
        default:
            return value;
    }
}

// `memory` starts at the address `low`.
inline nb::tuple update_lanes(nb::handle memory, int64_t low, const char* name, nb::handle lanes, nb::handle given,
                              nb::handle compared)
{
    const Update update = update_named(name);
    const Indices addresses(lanes);
    const Elements values(given, addresses.size), expected(compared.is_none() ? given : compared, addresses.size);
    const Elements old = Elements::empty(values.dtype, addresses.size);
    const NewLanes<bool> changed(addresses.size);
    if (!PyArray_Check(memory.ptr()) || !PyArray_ISCARRAY(as_array(memory))) throw nb::type_error("no memory");
    if (expected.width != values.width || (update > Update::CAS && values.width > 8))
        throw nb::type_error("wrong element type");
    uint8_t* const cells = data_of(memory);
    const int64_t last = bytes_in(memory) - values.width;
    const bool fills = addresses.size && addresses.data[0] == low && bytes_in(memory) == addresses.size * values.width;
    if (update == Update::STORE && fills && are_evenly_spaced(addresses.data, addresses.size, values.width)) {
        std::memcpy(old.data, cells, bytes_in(memory)), std::memmove(cells, values.data, bytes_in(memory));
        with_width(values.width, [&](auto width) {
            fill_lanes(changed.data, addresses.size, [=, before = old.data](int64_t lane) {
                return std::memcmp(cells + lane * width, before + lane * width, width) != 0;
            });
        });
        return nb::make_tuple(old.array(), changed.array);
    }
    if (bytes_in(memory) > 64 * addresses.size) { // they are scattered, and each would wait for its own line
        for (int64_t lane = 0; lane < addresses.size; lane++)
            __builtin_prefetch(
                cells + std::min<uint64_t>(addresses.data[lane] - static_cast<uint64_t>(low), bytes_in(memory)), 1);
    }
    with_width(values.width, [&](auto width) {
        for (int64_t lane = 0; lane < addresses.size; lane++) {
            const auto offset = static_cast<int64_t>(static_cast<uint64_t>(addresses.data[lane]) - low);
            if (offset < 0 || offset > last) throw nb::index_error("a lane's address is outside the memory");
            uint8_t* cell = cells + offset;
            std::memcpy(old.data + lane * width, cell, width);
            if (update > Update::CAS) {
                const uint64_t sign = uint64_t{values.kind == 'i'} << (8 * width - 1);
                const uint64_t result = updated(update, old.bits(lane), values.bits(lane), sign);
                std::memcpy(cell, &result, width);
            } else if (update != Update::CAS || !std::memcmp(cell, expected.data + lane * width, width)) {
                std::memcpy(cell, values.data + lane * width, width);
            }
            changed.data[lane] = std::memcmp(cell, old.data + lane * width, width) != 0;
        }
    });
    return nb::make_tuple(old.array(), changed.array);
}

} // namespace engine::simt
