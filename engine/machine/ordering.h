// The ordering rules within one core, R1 to R13 of the manual. Nothing else moves a clock.
//
// An operation happens before another of its core if the other's clock counts it. Whatever is absent here orders
// nothing: two instructions of one pipe (R7, R8), or an atomic and its neighbours (R13). GM and local memory follow the
// same clocks (R12), and an instruction captures its settings when it is issued (R11).
#pragma once

#include "machine/clock.h"

namespace engine {

// The operations begun in each timeline. They go on from a core's earlier launches.
struct Counts {
    Clock begun;
};

inline bool reaches_gm(int timeline) { return timeline == MTE2 || timeline == MTE3 || timeline == FIX; }

// `issued` arguments are the value that `at_issue` had when the instruction was issued.
class Ordering {
public:
    Clock at_issue;     // what is complete before the next instruction is issued
    uint32_t published; // the scalar stores that a flag or a barrier has carried so far

    Ordering(const Ref<Counts>& counts, bool orders_vector_pipe)
        : at_issue(counts->begun),
          published(at_issue[SCALAR_STORE]),
          owner_(counts),
          counts_(counts->begun),
          behind_barrier_(at_issue),
          in_order_(orders_vector_pipe ? V : -1)
    {
        pipes_.fill(at_issue);
    }

    uint32_t count(int timeline) const { return counts_[timeline]; }

    // Start an instruction on a pipe. R7: on the 950, a vector instruction follows the one before.
    Step begin(int timeline, const Clock& issued, int site)
    {
        if (timeline == in_order_) pipe_barrier(timeline);
        return {timeline, ++counts_[timeline], at_start(timeline, issued), site};
    }

    // R5: a scalar load, like a wait of the scalar unit, is complete before anything later is issued.
    Step scalar_load(int site)
    {
        const Clock clock = scalar_clock();
        return {S, at_issue[S] = ++counts_[S], clock, site};
    }

    // R4: a scalar store does not enter `at_issue`, so issue order does not publish it.
    Step scalar_store(int site)
    {
        const Clock clock = scalar_clock();
        return {SCALAR_STORE, ++counts_[SCALAR_STORE], clock, site};
    }

    // R6: scalar accesses to local memory keep their program order.
    Clock scalar_clock() const { return at_issue.with(SCALAR_STORE, counts_[SCALAR_STORE]); }

    // R4: as a flag from S to every other pipe.
    void publish_scalar_stores() { published = at_issue[SCALAR_STORE] = counts_[SCALAR_STORE]; }

    // A cached line can reach GM at any time after `since`, and has surely done so only after a `dsb`.
    Step write_back(const Clock& since, int site) { return {WRITE_BACK, ++counts_[WRITE_BACK], since, site}; }

    // It also waits for the copies that a barrier of their own pipe follows.
    void dsb() { at_issue.join(behind_barrier_)[WRITE_BACK] = counts_[WRITE_BACK]; }

    // R1: a set carries all earlier work of its pipe, and all that the pipe has waited for. It does not hold back that
    // pipe's later work (R9). R4: a set on S carries the scalar stores.
    Clock release(int timeline, const Clock& issued)
    {
        if (timeline != S) return at_start(timeline, issued).with(timeline, counts_[timeline]);
        published = counts_[SCALAR_STORE];
        return scalar_clock();
    }

    // R2: a wait on S stalls issue, and so every pipe. R3: any other wait holds its own pipe alone.
    void acquire(int timeline, const Clock& carried) { (timeline == S ? at_issue : pipes_[timeline]).join(carried); }

    // R7, R8: a pipe's later instructions follow its earlier ones.
    void pipe_barrier(int timeline)
    {
        pipes_[timeline][timeline] = counts_[timeline];
        if (reaches_gm(timeline)) behind_barrier_.join(pipes_[timeline]);
    }

    // R10: everything before it, on every timeline, precedes everything after it.
    void barrier_all()
    {
        published = counts_[SCALAR_STORE];
        at_issue = counts_;
    }

private:
    // R2: issuing an instruction hands the pipe all that the scalar unit has waited for.
    const Clock& at_start(int timeline, const Clock& issued) { return pipes_[timeline].join(issued); }

    Ref<Counts> owner_;
    Clock& counts_;
    std::array<Clock, TIMELINES> pipes_;
    Clock behind_barrier_;
    int in_order_;
};

} // namespace engine
