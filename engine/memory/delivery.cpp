#include "memory/delivery.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace engine {

Delivery::Delivery(Arena& arena, bool tracks_awaited)
    : sleepers(arena.ranks),
      landing(arena),
      windows_from_(arena.windows_from),
      tracks_awaited_(tracks_awaited),
      senders_(arena.ranks)
{
}

void Delivery::post(int rank, nb::bytes packed)
{
    Sender& sender = senders_.at(rank);
    if (!packed.size()) return;
    each_store(packed.data(), packed.size(), [&](const Store& store) {
        sender.queue.push_back({&store, packed});
        ++queued_count_;
        landing.expect(rank, store);
        if (store.footprint.start >= windows_from_) sender.last_shared = issued(rank);
        if (tracks_awaited_ && sleepers.is_watched(store.footprint)) sender.awaited.push(issued(rank));
    });
    waiting_.insert(rank);
    unindexed_.insert(rank);
}

void Delivery::watch(int rank, Watches watches)
{
    std::vector<Bursts> added = sleepers.watch(rank, std::move(watches));
    if (!tracks_awaited_ || added.empty()) return;
    index_queued();
    for (const Bursts& footprint : added) {
        queued_.each_overlapping(footprint, [&](StoreId id) {
            if (id.second > visible(id.first)) senders_[id.first].awaited.push(id.second);
        });
    }
}

void Delivery::index_queued()
{
    if (queued_.size() > 2 * queued_count_) {
        queued_.clear();
        unindexed_ = waiting_;
        for (int rank : waiting_) senders_[rank].indexed = 0;
    }
    for (int rank : std::exchange(unindexed_, {})) {
        Sender& sender = senders_[rank];
        for (int64_t number = std::max(sender.indexed, sender.visible) + 1; number <= issued(rank); ++number)
            queued_.add({rank, number}, sender.store(number).footprint);
        sender.indexed = issued(rank);
    }
}

int64_t Delivery::first_held(int rank) const
{
    auto found = held_from.find(rank);
    return found == held_from.end() ? INT64_MAX : found->second;
}

std::vector<int> Delivery::backlogged() const
{
    std::vector<int> ranks;
    for (int rank : waiting_)
        if (visible(rank) + 1 < first_held(rank)) ranks.push_back(rank);
    return ranks;
}

std::pair<int64_t, std::vector<Sleeper>> Delivery::first_awaited(int rank)
{
    Sender& sender = senders_.at(rank);
    for (auto& awaited = sender.awaited; !awaited.empty(); awaited.pop()) {
        if (awaited.top() <= sender.visible) continue;
        if (awaited.top() >= first_held(rank)) break;
        std::vector<Sleeper> watching = sleepers.watching(sender.store(awaited.top()).footprint);
        if (!watching.empty()) return {awaited.top(), std::move(watching)};
    }
    return {};
}

void Delivery::deliver_up_to(int rank, int64_t last)
{
    Sender& sender = senders_.at(rank);
    last = std::min({last, issued(rank), first_held(rank) - 1});
    if (last <= sender.visible) return;
    for (; sender.visible < last; ++sender.visible, ++total, --queued_count_) {
        deliver({rank, sender.visible + 1}, *sender.queue.front().store);
        sender.queue.pop_front();
    }
    if (sender.queue.empty()) waiting_.erase(rank);
    stir(rank);
}

void Delivery::deliver(StoreId id, const Store& store)
{
    auto [rank, number] = id;
    for (auto [call, end] = before_delivery.equal_range(id); call != end; ++call) {
        landing.finish();
        call->second();
    }
    std::vector<Sleeper> watching = sleepers.watching(store.footprint);
    bool has_changed = false;
    if (store.is_scatter) {
        nb::object old;
        std::tie(has_changed, old) = landing.land_scatter(rank, store);
        if (!old.is_none())
            fetched.attr("setdefault")(rank, nb::dict())[nb::int_(number)] =
                IMPORTED("memory.stores", "Fetched")(old, total);
    } else if (auto injected = times.find(id); injected != times.end()) {
        has_changed = landing.land(rank, store, injected->second);
    } else if (watching.empty()) {
        landing.land_soon(rank, store);
    } else {
        has_changed = landing.land(rank, store, 1);
    }
    if (!has_changed) return;
    for (auto [owner, core] : watching) {
        sleepers.woken[owner].insert(core);
        stir(owner);
    }
}

void Delivery::stir(int rank)
{
    if (!std::exchange(senders_[rank].is_stirred, true)) stirred_.push_back(rank);
}

std::vector<int> Delivery::take_stirred()
{
    for (int rank : stirred_) senders_[rank].is_stirred = false;
    return std::exchange(stirred_, {});
}

void bind_delivery(nb::module_& module)
{
    nb::class_<Delivery>(module, "Delivery")
        .def(nb::init<Arena&, bool>(), nb::keep_alive<1, 2>())
        .def_ro("total", &Delivery::total)
        .def_ro("fetched", &Delivery::fetched)
        .def("post", &Delivery::post)
        .def("watch", &Delivery::watch)
        .def("visible", &Delivery::visible)
        .def("issued", &Delivery::issued)
        .def("is_private", &Delivery::is_private)
        .def("backlogged", &Delivery::backlogged)
        .def("first_awaited", &Delivery::first_awaited)
        .def("deliver_up_to", &Delivery::deliver_up_to)
        .def("deliver_all", [](Delivery& self, int rank) { self.deliver_up_to(rank, INT64_MAX); })
        .def("take_stirred", &Delivery::take_stirred)
        .def("take_log_entries", [](Delivery& self) { return self.landing.take_entries(); })
        .def("watching", [](Delivery& self, Bursts footprint) { return self.sleepers.watching(footprint); })
        .def("is_woken",
             [](Delivery& self, int rank, int core) { return self.sleepers.woken.at(rank).count(core) > 0; })
        .def("has_woken", [](Delivery& self, int rank) { return !self.sleepers.woken.at(rank).empty(); })
        .def("take_woken",
             [](Delivery& self, int rank) {
                 std::set<int> cores = std::exchange(self.sleepers.woken.at(rank), {});
                 return std::vector<int>(cores.begin(), cores.end());
             })
        .def("hold", [](Delivery& self, std::map<int, int64_t> firsts) { self.held_from = std::move(firsts); })
        .def("repeat", [](Delivery& self, Delivery::StoreId id, int times) { self.times[id] = times; })
        .def("call_before",
             [](Delivery& self, Delivery::StoreId id, nb::callable call) { self.before_delivery.emplace(id, call); });
}

} // namespace engine
