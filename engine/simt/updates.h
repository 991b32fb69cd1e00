// Stores and integer atomics with one address for each lane. They take effect one by one, in the order of the lanes.
#pragma once

#include <algorithm>
#include <iterator>
#include <string_view>

#include "simt/lanes.h"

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

inline nb::tuple update_lanes(nb::handle memory, const char* name, nb::handle lanes, nb::handle given,
                              nb::handle compared)
{
    const Update update = update_named(name);
    const Indices addresses(lanes);
    const Cells cells(memory, 0);
    const Elements values(given, addresses.size), expected(compared.is_none() ? given : compared, addresses.size);
    const Elements old = Elements::empty(values.dtype, addresses.size);
    const Elements changed =
        Elements::empty(checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_BOOL))), addresses.size);
    const int64_t width = values.width;
    if (expected.width != width || (update > Update::CAS && width > 8)) throw nb::type_error("wrong element type");
    for (int64_t lane = 0; lane < addresses.size; lane++) {
        char* cell = cells.at(addresses.data[lane], width);
        Elements::copy(old.at(lane), cell, width);
        if (update > Update::CAS) {
            const uint64_t sign = uint64_t{values.kind == 'i'} << (8 * width - 1);
            const uint64_t result = updated(update, old.bits(lane), values.bits(lane), sign);
            Elements::copy(cell, &result, width);
        } else if (update != Update::CAS || Elements::are_same(cell, expected.at(lane), width)) {
            Elements::copy(cell, values.at(lane), width);
        }
        *changed.at(lane) = !Elements::are_same(cell, old.at(lane), width);
    }
    return nb::make_tuple(old.array(), changed.array());
}

} // namespace engine::simt
