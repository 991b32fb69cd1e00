// Makes a `ThreadStep` for each instruction of a block. machine/simt/journal.py derives from this class.
#pragma once

#include "simt/reach.h"
#include "simt/running_lanes.h"

namespace engine::simt {

// As in log/thread_steps.py.
enum class Act { LOAD, VOLATILE_LOAD, STORE, ATOMIC, FENCE, BLOCK_FENCE };

inline nb::handle boxed(Act act)
{
    static const nb::handle all = nb::tuple(IMPORTED("log.thread_steps", "Act")).release();
    return PyTuple_GET_ITEM(all.ptr(), static_cast<int>(act));
}

class JournalWriter {
public:
    int64_t barriers = 0;
    bool writes_gm = false;
    bool signals_in_gm = false; // whether a write there has come first after a fence

    JournalWriter(nb::handle self, RunningLanes& lanes, int64_t key) : self_(self), lanes_(lanes), key_(key) {}

    void fence(Act act)
    {
        const Indices threads(lanes_.threads());
        const Runs runs(threads.data, nullptr, threads.size, 0);
        add(lanes_.site(), act, runs.firsts(), runs.counts());
    }

    // `stored` has the values of a plain store.
    nb::object access(Act act, const Ref<Reach>& reach, int64_t site, nb::handle stored = {})
    {
        const int64_t size = itemsize_of(reach->dtype), stride = reach->stride(act == Act::LOAD);
        const Runs runs(reach->thread_data(), reach->address_data(), reach->count, stride);
        nb::object step = add(site, act, runs.firsts(), runs.counts(), runs.starts(), size, stride,
                              target_of(reach->buffer.object()));
        if (stored) {
            static const int64_t flag_bytes = integer_of(IMPORTED("memory.stores", "FLAG_BYTES"));
            step.attr(NAME("values")) = flag_values(stored, stride ? runs.size * flag_bytes / size : reach->count);
        }
        if (reach->buffer.is_local()) {
            self_.attr(NAME("_accessed_ub"))(step, reach);
        } else if (act == Act::LOAD) {
            step.attr(NAME("cache")) = self_.attr(NAME("_cache_epoch"))();
        } else {
            writes_gm |= act >= Act::STORE;
        }
        return step;
    }

private:
    template <typename... Fields>
    nb::object add(int64_t site, Act act, Fields&&... fields)
    {
        const Core& core = lanes_.core;
        nb::object step = IMPORTED("log.thread_steps", "ThreadStep")(key_, core.log->count, site, boxed(act), barriers,
                                                                     std::forward<Fields>(fields)...);
        step.attr(NAME("landed")) = core.self.attr(NAME("device")).attr(NAME("delivered"));
        nb::cast<nb::list>(core.log.object().attr(NAME("chunk")).attr(NAME("threads"))).append(step);
        return step;
    }

    nb::object target_of(nb::handle buffer)
    {
        if (PyObject* known = PyDict_GetItem(targets_.ptr(), buffer.ptr())) return nb::borrow(known);
        nb::object target = self_.attr(NAME("_describe"))(buffer);
        targets_[buffer] = target;
        return target;
    }

    nb::handle self_;
    RunningLanes& lanes_;
    int64_t key_;
    nb::dict targets_; // by buffer
};

} // namespace engine::simt
