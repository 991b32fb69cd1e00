// What the rule for waits does around each access of a block's threads. waits/simt/thread_accesses.py derives from this
// class. Python is called only for a read that repeats itself, and in a changed replay.
#pragma once

#include "simt/journal.h"
#include "simt/masked_lanes.h"
#include "simt/recent_accesses.h"
#include "waits/trail.h"

#include <map>

namespace engine::simt {

class AccessWatch {
public:
    bool is_discarded = false; // whether nothing takes the value of the running operation
    int64_t in_operation = 0;  // how many accesses that has made

    // The Python object keeps all the arguments alive. `waits` is a `WarpWaits`.
    AccessWatch(nb::handle self, RunningLanes& lanes, MaskedLanes& masked_lanes, Trail& spin, nb::handle waits,
                const nb::dict& counts)
        : self_(self),
          waits_(waits),
          counts_(counts),
          loops_(nb::cast<nb::list>(waits.attr("spinning"))),
          heartbeats_(nb::cast<nb::dict>(waits.attr("own_words"))),
          lanes_(lanes),
          masked_lanes_(masked_lanes),
          recent_(nb::cast<RecentAccesses&>(waits.attr("recent"))),
          spin_(spin)
    {
    }

    bool is_changed() const { return spin_.is_changed; }

    // Threads that are held come back to here.
    void begin_operation(bool discards) { is_discarded = discards, in_operation = 0, has_written_ = false; }

    // It may raise `Held`.
    void before(const Ref<Reach>& reach, int64_t site, Act act)
    {
        if (spin_.may_pause && !has_written_ && spin_.observer.is_none())
            waits_.attr(NAME("pause_if_due"))(accesses(), reach, act >= Act::STORE);
        if (act == Act::STORE || in_operation) return;
        const Ref<Access> last = recent_.last_like(*reach, site, static_cast<int>(act));
        if (last && !last->values.is_none()) waits_.attr(NAME("before_repeat"))(reach, last, boxed(act));
    }

    // `old` is what memory held. `changed` is None but for a write that has taken effect at once. Returns what is read.
    nb::object made(nb::handle step, const Ref<Reach>& reach, int64_t site, Act act, nb::object old, nb::handle changed)
    {
        const bool reads = act != Act::STORE, writes = act >= Act::STORE, is_used = reads && !(writes && is_discarded);
        const int64_t number = accesses();
        counts_[nb::int_(lanes_.core.number)] = number + 1;
        in_operation++, has_written_ |= writes;
        const nb::handle buffer = reach->buffer.object();
        if (is_used && act != Act::LOAD) {
            const nb::object found =
                masked_lanes_.writer_of(number, site, buffer, reach->threads, reach->addresses, old);
            if (!found.is_none()) self_.attr(NAME("_saw_masked_write"))(step, reach, found);
        }
        if (writes && lanes_.active < lanes_.size) {
            masked_lanes_.wrote(number, lanes_.mask(), buffer, reach->threads, reach->addresses, changed,
                                reads || !changed.is_none() ? nb::handle(old) : Py_None);
        }
        note(reach, site, act, is_used ? old : nb::none(), writes && (changed.is_none() || count(changed)));
        auto& span = spans_.try_emplace(site, reach->high, reach->low).first->second;
        const auto [low, high] = span;
        span = {std::min(low, reach->low), std::max(high, reach->high)};
        return spin_.is_changed ? self_.attr(NAME("_shown"))(number, step, reach, old, changed, low, high) : old;
    }

private:
    // How many the core has made.
    int64_t accesses() const
    {
        PyObject* found = PyDict_GetItem(counts_.ptr(), nb::int_(lanes_.core.number).ptr());
        return found ? integer_of(found) : 0;
    }

    // `values` are those that it has read, if the kernel may use them.
    void note(const Ref<Reach>& reach, int64_t site, Act act, const nb::object& values, bool has_changed)
    {
        const int64_t time = ++spin_.time;
        const bool is_new = recent_.note(reach, site, static_cast<int>(act), values, has_changed, time);
        const bool is_own = recent_.own_change == time, has_values = !values.is_none() && !is_own;
        if (is_own && reach->buffer.is_in_gm() && !reach->buffer.in_window() && itemsize_of(reach->dtype) >= 4)
            heartbeats_[nb::make_tuple(site, reach->low, reach->high)] = reach;
        if (has_changed) {
            spin_.effects++;
            if (!waits_.attr(NAME("rehearsal")).is_none()) waits_.attr(NAME("note_rescue"))(reach, site);
        }
        if (is_new) {
            PyDict_Clear(heartbeats_.ptr());
            if (PyList_GET_SIZE(loops_.ptr())) waits_.attr(NAME("end_loops"))();
            spin_.progressed();
            if (has_values) spin_.given_up = nb::none();
        } else if (!PyList_GET_SIZE(loops_.ptr()) && (!has_values || act == Act::LOAD)) {
            spin_.progressed(); // it is work, although on the same words
        }
    }

    nb::handle self_, waits_, counts_, loops_, heartbeats_;
    RunningLanes& lanes_;
    MaskedLanes& masked_lanes_;
    RecentAccesses& recent_;
    Trail& spin_;
    bool has_written_ = false;                             // in the running operation
    std::map<int64_t, std::pair<int64_t, int64_t>> spans_; // by site: the lowest and the highest address so far
};

} // namespace engine::simt
