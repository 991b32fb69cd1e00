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
    using Sites = std::array<std::optional<int>, SETTINGS>;
    Sites set_at;                    // for each setting that is not at its default, the site that set it
    Sites inherited;                 // those that an earlier launch left, and that this one has not set
    bool has_own_arithmetic = false; // whether this launch has changed how results are computed

    // A block can get any core, so it may also inherit what was left `elsewhere`.
    void start_launch(const Sites& elsewhere)
    {
        for (int each = 0; each < SETTINGS; each++) inherited[each] = set_at[each] ? set_at[each] : elsewhere[each];
        has_own_arithmetic = false;
    }
};

} // namespace engine
