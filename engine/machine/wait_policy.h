// The machine's side of the rule that decides which loads are waits: the hooks that run for every access to GM.
// machine/wait_policy.py has the others.
#pragma once

#include "machine/taint.h"

#include <optional>

namespace engine {

// One core's. Bytes are NumPy arrays.
struct WaitPolicy {
    bool may_pause = false;                     // whether Python's `before_access` is to be called
    bool is_changed = false;                    // and its `shown`
    std::optional<std::set<int>> changed_sites; // if that is only for the loads at some
    int64_t other_loads = 0;                    // than those
    bool is_polling = false;                    // whether the kernel has declared its loads to be polls

    virtual ~WaitPolicy() = default;
    bool may_change(int site) const { return is_changed && (!changed_sites || changed_sites->count(site)); }
    // A load would return `data`. The policy may block the core, and then returns true to have it load again.
    virtual bool before_load(int site, const Bursts& footprint, nb::handle data, bool is_cached) = 0;
    // That load has been made. Returns the earlier one, if it only repeats that.
    virtual Ref<Loaded> loaded(nb::handle data, bool is_cached) = 0;
    // That load has got a record of its own.
    virtual void logged(const Ref<Loaded>& load) = 0;
    virtual void stored(int site, const Bursts& footprint, nb::handle data) = 0;
};

} // namespace engine
