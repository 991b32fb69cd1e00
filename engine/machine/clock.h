// A core's vector clock: for each timeline, how many of its operations are complete.
//
// In Python a clock is one integer with 32 bits a timeline, and a step is a tuple.
#pragma once

#include "objects.h"

#include <algorithm>
#include <array>

namespace engine {

// As `Timeline` in pipes.py.
enum Timeline : int { S, V, M, MTE1, MTE2, MTE3, FIX, SCALAR_STORE, WRITE_BACK, TIMELINES };

inline int checked_timeline(int64_t timeline)
{
    if (timeline < 0 || timeline >= TIMELINES) throw nb::value_error("no such timeline");
    return static_cast<int>(timeline);
}

struct Clock : std::array<uint32_t, TIMELINES> {
    Clock() : array{} {}

    Clock with(int timeline, uint32_t count) const
    {
        Clock changed = *this;
        changed[timeline] = count;
        return changed;
    }

    // Whether no entry of `other` is larger.
    bool covers(const Clock& other) const
    {
        bool is_behind = false;
        for (int each = 0; each < TIMELINES; each++) is_behind |= (*this)[each] < other[each];
        return !is_behind;
    }

    Clock& join(const Clock& other)
    {
        for (int each = 0; each < TIMELINES; each++) (*this)[each] = std::max((*this)[each], other[each]);
        return *this;
    }
};

constexpr int NO_SITE = -1;
// In a step, for the running instruction. Finding its site takes time, so that is left to whoever needs it.
constexpr int UNKNOWN_SITE = -2;

// One operation of a core.
struct Step {
    int timeline = S;
    uint32_t seq = 0; // its number in that timeline
    Clock clock;      // at its start
    int site = NO_SITE;
};

} // namespace engine

namespace nanobind::detail {

template <>
struct type_caster<engine::Clock> {
    CASTER_OF(engine::Clock, "int")
    bool load(handle source) { return engine::integer_to_bytes(source.ptr(), value.data(), sizeof value, false); }
    static handle make(const engine::Clock& clock) { return engine::integer_from_bytes(&clock, sizeof clock, false); }
};

template <>
struct type_caster<engine::Step> {
    CASTER_OF(engine::Step, "Step")
    bool load(handle source)
    {
        if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) != 4) return false;
        const auto field = [&](int place) { return handle(PyTuple_GET_ITEM(source.ptr(), place)); };
        return try_cast(field(0), value.timeline) && try_cast(field(1), value.seq) && try_cast(field(2), value.clock) &&
               try_cast(field(3), value.site) && value.timeline >= 0 && value.timeline < engine::TIMELINES;
    }
    static handle make(const engine::Step& step)
    {
        return Py_BuildValue("iINi", step.timeline, step.seq, type_caster<engine::Clock>::make(step.clock).ptr(),
                             step.site);
    }
};

} // namespace nanobind::detail
