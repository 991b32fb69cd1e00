// Which of a block's threads are running, and where. machine/simt/thread_context.py derives from this class.
#pragma once

#include "machine/core.h"
#include "simt/integers.h"

namespace engine::simt {

class RunningLanes {
public:
    static constexpr int64_t NO_SITE_YET = INT64_MIN;

    Core& core;
    const int64_t size;
    int64_t active = 0;
    int64_t* known_site = nullptr; // where the running operation keeps its site, if its front end has a place for that
    bool has_other_effects = false;

    RunningLanes(nb::handle self, Core& core, nb::object mask) : core(core), size(Flags(mask).size), self_(self)
    {
        activate(std::move(mask));
    }

    nb::handle object() const { return self_; }
    const nb::object& mask() const { return mask_; }

    void activate(nb::object mask)
    {
        if (mask.is(mask_)) return;
        if (Flags(mask).size != size) throw nb::value_error("the mask has not one entry for each lane");
        active = simt::count(mask), mask_ = std::move(mask);
        threads_.reset();
    }

    nb::object threads()
    {
        if (threads_) return threads_;
        const Flags flags(mask_);
        const NewLanes<int64_t> found(active);
        if (active == size) {
            fill_lanes(found.data, size, [](int64_t lane) { return lane; });
            return threads_ = found.array;
        }
        int64_t filled = 0;
        each_set(flags, [&](int64_t lane) {
            if (filled < active) found.data[filled++] = lane;
        });
        if (filled < active) throw nb::value_error("the mask has changed");
        return threads_ = found.array;
    }

    void count(int64_t instructions, bool are_together)
    {
        if ((core.instructions += instructions) >= core.slice_ends) self_.attr(NAME("_slice_is_up"))(are_together);
    }

    int64_t site()
    {
        int64_t* const known = known_site;
        if (known && *known != NO_SITE_YET) return *known;
        const int64_t found = integer_of(self_.attr(NAME("site"))());
        return known ? *known = found : found;
    }

private:
    nb::handle self_;
    nb::object mask_, threads_;
};

} // namespace engine::simt
