// The settings that a core keeps from one launch to the next: the vector mask and the atomic mode.
#pragma once

#include "objects.h"

#include <array>
#include <optional>

namespace engine {

// As `Setting` in machine/modes.py.
enum Setting : int { MASK, MASK_MODE, ATOMIC_TYPE, ATOMIC_OP, SETTINGS };

// The 128-bit mask register, and how it is read.
struct Mask {
    uint64_t low = ~uint64_t{0}, high = ~uint64_t{0};
    bool counts = false;

    nb::object boxed() const
    {
        return IMPORTED("machine.modes", "Mask")(checked(integer_from_bytes(this, 2 * sizeof low, false)), counts);
    }
};

struct Modes {
    Mask mask;
    int atomic_type = 0; // unless it is 0, the writes of the core's pipes are `GM = op(GM, data)`
    int atomic_op = 0;
    std::array<std::optional<int>, SETTINGS>
        set_at;                                // for each setting that is not at its default, the site that set it
    std::array<bool, SETTINGS> is_inherited{}; // whether an earlier launch left it, and this one has not set it
    bool has_own_arithmetic = false;           // whether this launch has changed how results are computed

    void start_launch()
    {
        for (int each = 0; each < SETTINGS; each++) is_inherited[each] = set_at[each].has_value();
        has_own_arithmetic = false;
    }
};

} // namespace engine
