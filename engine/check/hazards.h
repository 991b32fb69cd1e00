// Races within one core: each access to local memory is compared with those that may still be in flight.
//
// Two accesses race if they overlap, one writes, and the later one's vector clock does not count the earlier one. As in
// FastTrack (Flanagan and Freund, 2009), an access is remembered by its own number alone. Accesses are kept as ranges,
// since a shadow for each byte of a row would cost twenty times as much. check/online/hazards.py reports the races.
#pragma once

#include "machine/core.h"

#include <list>

namespace engine {

struct Access {
    Operand operand;
    Step step;
    bool is_write;
};

// The reads, or the writes, of one timeline in one memory.
class AccessesOfTimeline {
public:
    // An access replaces one to the same bytes from the same line, which it outlasts.
    void add(const Access& access)
    {
        const auto [place, is_new] = places_.try_emplace(key_of(access));
        if (is_new) {
            place.value() = accesses_.insert(accesses_.end(), access);
        } else {
            *place->second = access;
            accesses_.splice(accesses_.end(), accesses_, place->second);
        }
        const auto& [operand, step, is_write] = access;
        if (step.seq > newest_ && newest_ <= step.clock[step.timeline]) {
            since_ = newest_, low_ = operand.start, high_ = operand.end;
        } else {
            low_ = std::min(low_, operand.start), high_ = std::max(high_, operand.end);
        }
        newest_ = step.seq;
    }

    const Access* last() const { return accesses_.empty() ? nullptr : &accesses_.back(); }

    void remove_last()
    {
        places_.erase(key_of(accesses_.back()));
        accesses_.pop_back();
    }

    // Those after number `complete` that overlap the operand, the newest first.
    void find(const Operand& operand, uint32_t complete, std::vector<Access>& found) const
    {
        if (newest_ <= complete || (since_ <= complete && (operand.end <= low_ || high_ <= operand.start))) return;
        for (auto each = accesses_.rbegin(); each != accesses_.rend() && each->step.seq > complete; ++each) {
            if (each->operand.overlaps(operand)) found.push_back(*each);
        }
    }

private:
    using Key = std::array<int64_t, 3>;

    static Key key_of(const Access& access)
    {
        return {access.operand.start, reinterpret_cast<int64_t>(access.operand.pattern.get()), access.step.site};
    }

    std::list<Access> accesses_; // oldest first
    Table<Key, std::list<Access>::iterator> places_;
    // All accesses after number `since_` lie in [low_, high_), so a run of copies into one array needs no search.
    uint32_t newest_ = 0, since_ = 0;
    int64_t low_ = 0, high_ = 0;
};

// The accesses to one memory.
struct InFlight : LocalMemory::Notes {
    std::array<AccessesOfTimeline, TIMELINES> reads, writes;

    static InFlight& of(const Operand& operand)
    {
        auto& notes = operand.memory->in_flight;
        if (!notes) notes = std::make_unique<InFlight>();
        return static_cast<InFlight&>(*notes);
    }

    static void add(const Access& access)
    {
        (access.is_write ? of(access.operand).writes : of(access.operand).reads)[access.step.timeline].add(access);
    }
};

class Hazards : public Monitor {
public:
    bool has_neighbours = false;    // whether another core has written this one's memory
    bool is_beside_threads = false; // whether its pipes exchange flags with a SIMT function

    Hazards(nb::handle owner, Core& core) : owner_(owner), core_(core) {}

    // The accesses with which one of `operand` would race, if it had this clock.
    std::vector<Access> conflicts(const Operand& operand, const Clock& clock, bool is_write) const
    {
        std::vector<Access> found;
        if (clock.covers(is_write ? touched_ : written_)) return found; // as it mostly does
        const InFlight& in_flight = InFlight::of(operand);
        for (int each = 0; each < TIMELINES; each++) in_flight.writes[each].find(operand, clock[each], found);
        for (int each = 0; is_write && each < TIMELINES; each++)
            in_flight.reads[each].find(operand, clock[each], found);
        return found;
    }

    void executed(const Step& begun, Operands reads, Operands writes) override
    {
        Step step = begun;
        show_to_others(step, reads, writes);
        if (step.timeline == MTE1 && !writes.empty() && repeats_load(reads, writes)) step.clock[MTE1] = step.seq;
        for (const Operand& each : reads) compare(each, step, false);
        for (const Operand& each : writes) compare(each, step, true);
        for (const Operand& each : reads) remember({each, step, false});
        for (const Operand& each : writes) remember({each, step, true});
    }

    // It is complete at once, so only a write that was issued earlier, and is still queued, can follow it.
    void scalar_read(const Operand& operand, const Step& step) override
    {
        show_to_others(step, operand, {});
        if (step.seq) remember({operand, step, false});
        compare(operand, step, false);
    }

    // A loop that fills an array is one access, as long as no flag has published a part of it.
    void scalar_write(const Operand& operand, const Step& step) override
    {
        show_to_others(step, {}, operand);
        compare(operand, step, true);
        AccessesOfTimeline& earlier = InFlight::of(operand).writes[step.timeline];
        const Access* last = earlier.last();
        if (!last || last->step.seq <= core_.order.published || last->step.site != step.site ||
            last->operand.end != operand.start || !(last->operand.buffer == operand.buffer)) {
            return remember({operand, step, true});
        }
        const int64_t start = last->operand.start;
        earlier.remove_last();
        remember({Operand(operand.buffer, start, dense(1, operand.end - start)), step, true});
    }

private:
    static constexpr size_t MOST_LOADS = 256;

    void remember(const Access& access)
    {
        touched_[access.step.timeline] = access.step.seq;
        if (access.is_write) written_[access.step.timeline] = access.step.seq;
        InFlight::add(access);
    }

    void compare(const Operand& operand, Step step, bool is_write)
    {
        for (const Access& other : conflicts(operand, step.clock, is_write)) {
            if (step.site == UNKNOWN_SITE) step.site = core_.locate();
            owner_.attr(NAME("raced"))(nb::make_tuple(Operand(other.operand), other.step, other.is_write),
                                       nb::make_tuple(Operand(operand), step, is_write));
        }
    }

    void show_to_others(const Step& step, Operands reads, Operands writes) const
    {
        if (is_beside_threads) owner_.attr(NAME("beside_threads"))(step, reads.boxed(), writes.boxed());
        if (has_neighbours)
            owner_.attr(NAME("compare_with_neighbours"))(core_.self, step, reads.boxed(), writes.boxed());
    }

    // The last write of MTE1 to these bytes brought the same fractals, so the order of the two does not matter.
    bool repeats_load(Operands reads, Operands writes)
    {
        std::vector<Operand> load(writes.begin(), writes.end());
        load.insert(load.end(), reads.begin(), reads.end());
        if (!reads.empty() && std::find(loads_.begin(), loads_.end(), load) != loads_.end()) return true;
        if (loads_.size() > MOST_LOADS) loads_.pop_front();
        loads_.remove_if([&](const std::vector<Operand>& earlier) { return earlier[0].overlaps(load[0]); });
        loads_.push_back(std::move(load));
        return false;
    }

    nb::handle owner_;
    Core& core_;
    Clock written_, touched_; // the numbers of each timeline's last write, and of its last access
    std::list<std::vector<Operand>> loads_;
};

} // namespace engine
