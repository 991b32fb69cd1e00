// What becomes of loaded bytes: whether they reach the scalar unit, or are moved on to GM.
//
// Only bytes that reach the scalar unit can decide a wait, so only they can act as a flag. Each range of local memory
// remembers its source, which is a load or an instruction that read other sources.
#pragma once

#include "log/writer.h"

#include <set>
#include <tuple>
#include <vector>

namespace engine {

struct Source {
    bool is_load;
};

struct Part {
    Ref<Source> source;
    int64_t low, high;
};
using Parts = std::vector<Part>;

// A load from GM whose bursts lie at `base`, `base + pitch`, ...; with no pitch, they lie anywhere.
struct Loaded : Source {
    int64_t record, size, base = 0, length = 0, pitch = 0;
    std::set<std::tuple<bool, int64_t, int64_t>> told;

    Loaded(int64_t record, int64_t size) : Source{true}, record(record), size(size) {}

    void tell(LogWriter& log, bool is_checked, int64_t low, int64_t high)
    {
        low = pitch ? in_payload(low) : 0;
        high = pitch ? in_payload(high) : size;
        if (low < high && told.insert({is_checked, low, high}).second) log.use(record, is_checked, low, high);
    }

    int64_t in_payload(int64_t address) const
    {
        const int64_t distance = std::max<int64_t>(address - base, 0);
        return std::min(distance / pitch * length + std::min(distance % pitch, length), size);
    }
};

// An instruction's result. Each of its bytes may depend on all that the instruction read.
struct Derived : Source {
    Parts parts;
    bool is_moved = false;

    explicit Derived(Parts parts) : Source{false}, parts(std::move(parts)) {}

    // A sum of a million terms is a chain of a million results, so they are not freed by recursion.
    ~Derived()
    {
        static auto& unfreed = *new std::vector<Parts>;
        static bool is_freeing = false;
        unfreed.push_back(std::move(parts));
        if (std::exchange(is_freeing, true)) return;
        while (!unfreed.empty()) {
            const Parts last = std::move(unfreed.back());
            unfreed.pop_back();
        }
        is_freeing = false;
    }
};

// Log that the parts have reached the scalar unit (`is_checked`) or GM.
inline void consume(LogWriter& log, Parts pending, bool is_checked)
{
    while (!pending.empty()) {
        const Part part = std::move(pending.back());
        pending.pop_back();
        if (part.source->is_load) {
            static_cast<Loaded&>(*part.source).tell(log, is_checked, part.low, part.high);
        } else if (auto& result = static_cast<Derived&>(*part.source); is_checked || !result.is_moved) {
            pending.insert(pending.end(), result.parts.begin(), result.parts.end());
            if (is_checked) result.parts.clear(); // checked bytes are flags whatever else becomes of them
            result.is_moved |= !is_checked;
        }
    }
}

// The sources of one memory, as sorted and disjoint spans.
class Taint {
public:
    void add_parts(int64_t low, int64_t high, Parts& found) const
    {
        for (size_t each = first_after(low); each < spans_.size() && spans_[each].low < high; each++) {
            found.push_back({spans_[each].source, std::max(low, spans_[each].low), std::min(high, spans_[each].high)});
        }
    }

    Parts parts(int64_t low, int64_t high) const
    {
        Parts found;
        add_parts(low, high, found);
        return found;
    }

    // The scalar unit reads these bytes.
    void checked(LogWriter& log, int64_t low, int64_t high) const { consume(log, parts(low, high), true); }

    void assign(int64_t low, int64_t high, const Ref<Source>& source)
    {
        auto first = spans_.begin() + static_cast<ptrdiff_t>(first_after(low));
        if (first != spans_.end() && first->low < low) {
            first = spans_.insert(first, {first->source, first->low, low}) + 1;
            first->low = low;
        }
        auto last = first;
        while (last != spans_.end() && last->high <= high) ++last;
        if (last != spans_.end()) last->low = std::max(last->low, high);
        if (source && first == last) {
            spans_.insert(first, {source, low, high});
            return;
        }
        if (source) *first++ = {source, low, high};
        spans_.erase(first, last);
    }

private:
    size_t first_after(int64_t address) const
    {
        const auto is_before = [&](const Part& span) { return span.high <= address; };
        return std::partition_point(spans_.begin(), spans_.end(), is_before) - spans_.begin();
    }

    Parts spans_;
};

} // namespace engine

namespace nanobind::detail {

template <>
struct type_caster<engine::Part> {
    CASTER_OF(engine::Part, "Part")
    bool load(handle source)
    {
        if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) != 3) return false;
        const auto field = [&](int place) { return handle(PyTuple_GET_ITEM(source.ptr(), place)); };
        return try_cast(field(0), value.source) && value.source && try_cast(field(1), value.low) &&
               try_cast(field(2), value.high);
    }
    static handle make(const engine::Part& part)
    {
        return Py_BuildValue("Oll", part.source.object().ptr(), part.low, part.high);
    }
};

} // namespace nanobind::detail
