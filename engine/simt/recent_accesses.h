// A block's last access of each kind, by which waits/simt/warp_waits.py tells that warps repeat themselves.
#pragma once

#include "simt/reach.h"
#include "table.h"

#include <list>

namespace engine::simt {

// One instruction's.
struct Access {
    // Equal for accesses of the same threads, from one call stack, to the same span of addresses.
    using Key = std::array<int64_t, 6>;

    Key key;
    Ref<Reach> reach;
    int64_t site;
    nb::object values; // those that it has read, unless its own threads keep changing them; or None
    int64_t time, barriers, repeats;
};

class RecentAccesses {
public:
    int64_t barriers = 0;
    int64_t latest = 0;     // the time of the last new access
    int64_t own_change = 0; // that of the last plain load of what its threads had written since the one before

    explicit RecentAccesses(int64_t warps) : progress_(warps) {}

    Ref<Access> last(const Access::Key& key) const
    {
        const auto found = known_.find(key);
        return found == known_.end() ? Ref<Access>() : *found->second;
    }

    Ref<Access> last_like(const Reach& reach, int64_t site, int64_t act) const
    {
        return last(key_of(reach, site, act));
    }

    // Returns whether the access is new.
    bool note(const Ref<Reach>& reach, int64_t site, int64_t act, nb::object values, bool writes, int64_t time)
    {
        if (!reach) throw nb::type_error("no access");
        const Access::Key key = key_of(*reach, site, act);
        const Ref<Access> before = last(key);
        bool is_new = !before || !before->reach->has_addresses_of(*reach);
        if (before && act == PLAIN_LOAD && written_at(key) > before->time) {
            values = nb::none(), own_change = time;
        } else if (!is_new && !values.is_none() && !before->values.is_none()) {
            is_new = !are_same(before->values, values);
        }
        if (before) forget(key);
        const int64_t repeats = is_new ? 0 : before->repeats + 1;
        order_.push_back(Ref<Access>::make(Access{key, reach, site, std::move(values), time, barriers, repeats}));
        known_[key] = std::prev(order_.end());
        for (lanes_ += reach->count; lanes_ > MOST_LANES;) {
            const Access::Key oldest = order_.front()->key;
            written_.erase(span_of(oldest));
            forget(oldest);
        }
        if (writes) written_[span_of(key)] = time;
        if (!is_new) return false;
        latest = time;
        const int64_t* threads = reach->thread_data();
        uint64_t warps = 0;
        for (int64_t lane = 0, end = reach->count; lane < end; lane++)
            warps |= uint64_t{1} << (static_cast<uint64_t>(threads[lane]) / WARP_SIZE % 64);
        for (; warps; warps &= warps - 1) progress_.at(__builtin_ctzll(warps)) = time;
        return true;
    }

    // The time of the last new access of any of its warps.
    int64_t progress_of(const Reach& reach) const
    {
        int64_t time = 0;
        for (int64_t lane = 0; lane < reach.count; lane++)
            time = std::max(time, progress_.at(reach.thread_data()[lane] / WARP_SIZE));
        return time;
    }

    // The oldest first.
    nb::list since(int64_t time) const
    {
        nb::list found;
        for (auto each = order_.rbegin(); each != order_.rend() && (*each)->time >= time; ++each)
            found.append(each->object());
        found.reverse();
        return found;
    }

private:
    static constexpr int64_t MOST_LANES = 1 << 18; // a turn with more is work, not a wait
    static constexpr int64_t PLAIN_LOAD = 0;       // as in `Act`
    using Span = std::array<int64_t, 4>;

    static Access::Key key_of(const Reach& reach, int64_t site, int64_t act)
    {
        return {site, act, reach.low, reach.high, reach.count, reach.first_thread};
    }

    static Span span_of(const Access::Key& key) { return {key[2], key[3], key[4], key[5]}; }

    static bool are_same(nb::handle one, nb::handle other)
    {
        const Elements left(one), right(other);
        const int64_t size = left.count * left.width;
        return size == right.count * right.width && !std::memcmp(left.data, right.data, size);
    }

    int64_t written_at(const Access::Key& key) const
    {
        const auto found = written_.find(span_of(key));
        return found == written_.end() ? 0 : found->second;
    }

    void forget(const Access::Key& key)
    {
        const auto place = known_.at(key);
        lanes_ -= (*place)->reach->count;
        known_.erase(key);
        order_.erase(place);
    }

    std::list<Ref<Access>> order_; // the latest last
    Table<Access::Key, std::list<Ref<Access>>::iterator> known_;
    Table<Span, int64_t> written_; // times
    std::vector<int64_t> progress_;
    int64_t lanes_ = 0;
};

} // namespace engine::simt
