// What one thread follows at one step, found by searching back through its acquires as far as is needed.
// check/offline/simt/publication.py states the rule, and has the columns and the order between functions.
#include "objects.h"
#include "simt/meetings.h"

#include <nanobind/stl/vector.h>

#include <unordered_set>

namespace engine {
namespace simt {
namespace {

constexpr int64_t PLACE_BITS = 30, ATOMIC = 3; // as in Python

struct Column : Indices {
    Column(nb::handle owner, const char* name) : Indices(owner.attr(name)) {}

    int64_t operator[](int64_t row) const
    {
        if (row < 0 || row >= size) throw nb::index_error("the column has no such row");
        return data[row];
    }
};

// One of Python's `EventIndex`.
struct Events {
    explicit Events(nb::handle index) : keys(index, "keys"), events(index, "events") {}

    // That of the owner's first event from a place on.
    int64_t row(int64_t owner, int64_t place) const
    {
        return std::lower_bound(keys.data, keys.data + keys.size, owner << PLACE_BITS | place) - keys.data;
    }

    int64_t last_before(int64_t owner, int64_t place) const
    {
        const int64_t found = row(owner, place) - 1;
        return found >= 0 && keys[found] >> PLACE_BITS == owner ? events[found] : -1;
    }

    Column keys, events;
};

// A `Publication`, as all searches in it read it.
struct Accesses {
    Accesses(nb::handle publication, nb::handle elements, nb::handle steps, nb::handle actors, nb::handle fences,
             nb::handle are_wide)
        : source(elements, "source"),
          step(elements, "step"),
          actor(elements, "actor"),
          act(steps, "act"),
          issued(steps, "issued"),
          answered(steps, "answered"),
          barriers(steps, "barriers"),
          function(steps, "function"),
          begin(steps, "begin"),
          entries(static_cast<int64_t>(nb::cast<nb::list>(steps.attr("entries")).size())),
          acquires(publication.attr("acquires")),
          block_acquires(publication.attr("block_acquires")),
          wide_fences(publication.attr("fences")[0]),
          meetings(actors, fences, are_wide)
    {
        const Indices fence(fences);
        const Flags is_wide(are_wide, fence.size);
        for (int64_t each = 0; each < fence.size; each++) {
            if (is_wide.data[each] && (!each || fence.data[each] != fence.data[each - 1]))
                fenced_phases[function[fence.data[each]]].push_back(barriers[fence.data[each]]);
        }
    }

    Column source, step, actor;                       // by element
    Column act, issued, answered, barriers, function; // by step
    Column begin;                                     // by function
    int64_t entries;
    Events acquires, block_acquires, wide_fences;
    Meetings meetings;
    // For each function, the counts of barriers at which a thread has published to all.
    std::unordered_map<int64_t, std::vector<int64_t>> fenced_phases;
    int64_t work = 0; // how many acquires the searches have visited
};

class Past {
public:
    // Nothing from before the step `since` will be asked about.
    Past(nb::object publication, Accesses& all, int64_t actor, int64_t step, int64_t since)
        : publication_(std::move(publication)),
          all_(all),
          function_(actor / MOST_THREADS),
          since_(all.issued[since]),
          first_record_(all.begin[all.function[since]]),
          first_step_(std::lower_bound(all.issued.data, all.issued.data + all.entries, since_) - all.issued.data)
    {
        reach(actor, step);
        threads_.erase(actor); // so that the answers hold for every thread with the same acquires
    }

    // Those of the elements that are not ordered before the step. It looks ever more rarely, and at the end.
    std::vector<int64_t> unordered(std::vector<int64_t> firsts)
    {
        for (size_t pause = 2; !firsts.empty(); pause *= 4) {
            search(pause);
            firsts.erase(std::remove_if(firsts.begin(), firsts.end(), [&](int64_t each) { return covers(each); }),
                         firsts.end());
            if (pending_.empty()) break;
        }
        return firsts;
    }

    // A write through which it follows an element, and which a fence would have made publish that; or None.
    nb::object flag_after(int64_t first) const
    {
        const int64_t step = all_.step[first], actor = all_.actor[first];
        for (const int64_t other : flaggers_) {
            const int64_t flag = flags_.at(other), at = all_.step[flag];
            const bool is_in_warp = other / WARP_SIZE == actor / WARP_SIZE;
            if (other / MOST_THREADS != actor / MOST_THREADS) continue;
            if (is_in_warp ? at > step : all_.barriers[at] > all_.barriers[step]) return nb::int_(flag);
        }
        return nb::none();
    }

private:
    using Numbers = std::unordered_map<int64_t, int64_t>;

    static int64_t get(const Numbers& numbers, int64_t key, int64_t otherwise)
    {
        const auto found = numbers.find(key);
        return found == numbers.end() ? otherwise : found->second;
    }

    // Until it has seen so many writes.
    void search(size_t most)
    {
        while (!pending_.empty() && seen_.size() < most) {
            const int64_t write = all_.source[pending_.back()];
            pending_.pop_back();
            if (write < 0 || !seen_.insert(write).second) continue;
            all_.work++;
            const int64_t step = all_.step[write], actor = all_.actor[write];
            if (all_.act[step] == ATOMIC && all_.answered[step] >= since_) pending_.push_back(write);
            if (step <= get(threads_, actor, -1)) continue;
            if (flags_.insert_or_assign(actor, write).second) flaggers_.push_back(actor);
            reach(actor, step);
        }
    }

    void reach(int64_t actor, int64_t step)
    {
        reach_alone(actor, step);
        all_.meetings.before(actor, step, first_step_, [&](int64_t other, int64_t fence) {
            if (fence > get(threads_, other, -1)) reach_alone(other, fence);
        });
    }

    void reach_alone(int64_t actor, int64_t step)
    {
        const int64_t function = actor / MOST_THREADS, phase = all_.barriers[step], issued = all_.issued[step];
        if (phases_.try_emplace(function, 0).second) {
            functions_.push_back(function);
            for (nb::handle other : publication_.attr(NAME("acquiring_before"))(function, first_record_))
                push(all_.block_acquires, integer_of(other), 0, (1 << PLACE_BITS) - 1);
        }
        if (int64_t& known = phases_[function]; phase > known) {
            push(all_.block_acquires, function, std::exchange(known, phase), phase);
            const std::vector<int64_t>& fenced = all_.fenced_phases[function];
            const auto found = std::lower_bound(fenced.begin(), fenced.end(), phase);
            note_fence(function, found == fenced.begin() ? 0 : found[-1]);
        }
        const int64_t known = get(threads_, actor, -1);
        push(all_.acquires, actor, known < 0 ? 0 : all_.issued[known], issued);
        threads_[actor] = step;
        warps_[actor / WARP_SIZE] = std::max(step, get(warps_, actor / WARP_SIZE, -1));
        if (const int64_t fence = phase ? all_.wide_fences.last_before(actor, issued) : -1; fence >= 0)
            note_fence(function, all_.barriers[fence]);
    }

    // An owner's reads at the places [low, high).
    void push(const Events& reads, int64_t owner, int64_t low, int64_t high)
    {
        for (int64_t row = reads.row(owner, low); reads.keys[row] < (owner << PLACE_BITS | high); row++) {
            if (all_.answered[all_.step[reads.events[row]]] >= since_) pending_.push_back(reads.events[row]);
        }
    }

    void note_fence(int64_t function, int64_t phase) { fenced_[function] = std::max(get(fenced_, function, 0), phase); }

    bool covers(int64_t first) const
    {
        const int64_t step = all_.step[first], actor = all_.actor[first], function = actor / MOST_THREADS;
        if (seen_.count(first) || all_.barriers[step] < get(fenced_, function, 0)) return true;
        if (phases_.count(function) && follows_a_fence_after(actor, step)) return true;
        const nb::object precedes = publication_.attr(NAME("precedes"));
        return std::any_of(functions_.begin(), functions_.end(),
                           [&](int64_t other) { return nb::bool_(precedes(function, other)).ptr() == Py_True; });
    }

    bool follows_a_fence_after(int64_t actor, int64_t step) const
    {
        const int64_t function = actor / MOST_THREADS, warp = actor / WARP_SIZE;
        const int64_t phase = phases_.at(function), last = get(warps_, warp, -1);
        bool follows = false;
        all_.meetings.after(actor, step, [&](const Meeting& fence) {
            const bool is_before_barrier = all_.barriers[fence.step] < phase;
            if (fence.is_wide || function == function_) {
                follows = is_before_barrier;
                each_actor(warp, fence.lanes, [&](int64_t lane) { follows |= get(threads_, lane, -1) >= fence.step; });
            }
            return !follows && (fence.step <= last || is_before_barrier);
        });
        return follows;
    }

    nb::object publication_; // which keeps `all_` alive
    Accesses& all_;
    const int64_t function_, since_, first_record_, first_step_;
    Numbers threads_;                           // the last step that it follows
    Numbers warps_;                             // the last of those, for any of its lanes
    Numbers phases_;                            // by function: it follows all that came before so many barriers
    Numbers fenced_;                            // by function: all that came before so many barriers is published
    Numbers flags_;                             // by thread: the write through which it was last reached
    std::vector<int64_t> functions_, flaggers_; // the keys of `phases_` and `flags_`, in the order of their discovery
    std::unordered_set<int64_t> seen_;
    std::vector<int64_t> pending_;
};

} // namespace
} // namespace simt

void bind_simt_past(nb::module_& module)
{
    using simt::Accesses, simt::Past;
    using H = nb::handle;
    nb::class_<Accesses>(module, "PublishedAccesses").def(nb::init<H, H, H, H, H, H>()).def_ro("work", &Accesses::work);
    nb::class_<Past>(module, "Past")
        .def("__init__",
             [](Past* self, nb::object publication, int64_t actor, int64_t step, int64_t since) {
                 Accesses& all = nb::cast<Accesses&>(publication.attr(NAME("accesses")));
                 new (self) Past(std::move(publication), all, actor, step, since);
             })
        .def("unordered", &Past::unordered)
        .def("flag_after", &Past::flag_after);
}

} // namespace engine
