// The stores that wait in the hub until it delivers them, which makes them visible.
//
// Each rank's stores are numbered from 1, and delivered in that order. The schedule decides only how far, and when.
// commsim/_engine/memory.pyi describes the methods.
#pragma once

#include <deque>
#include <queue>

#include "memory/landing.h"
#include "memory/sleepers.h"

namespace engine {

class Delivery {
public:
    Delivery(Arena& arena, bool tracks_awaited);
    Delivery(const Delivery&) = delete;

    void post(int rank, nb::bytes packed);
    void watch(int rank, Watches watches);
    void deliver_up_to(int rank, int64_t last);

    int64_t visible(int rank) const { return senders_.at(rank).visible; }
    int64_t issued(int rank) const { return visible(rank) + senders_[rank].queue.size(); }
    bool is_private(int rank) const { return senders_.at(rank).last_shared <= visible(rank); }
    std::vector<int> backlogged() const;
    std::pair<int64_t, std::vector<Sleeper>> first_awaited(int rank);
    std::vector<int> take_stirred();

    using StoreId = std::pair<int, int64_t>; // a rank and a number

    int64_t total = 0;
    Sleepers sleepers;
    Landing landing;
    nb::dict fetched;
    std::map<int, int64_t> held_from;
    std::map<StoreId, int> times;
    std::multimap<StoreId, nb::callable> before_delivery;

private:
    struct Queued {
        const Store* store;
        nb::bytes owner;
    };

    struct Sender {
        int64_t visible = 0;
        int64_t last_shared = 0; // the number of its last store to a window
        int64_t indexed = 0;     // its stores up to this number are in `queued_`, or visible
        std::deque<Queued> queue;
        std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> awaited; // some may be so no longer
        bool is_stirred = false;

        const Store& store(int64_t number) const { return *queue[number - visible - 1].store; }
    };

    int64_t first_held(int rank) const;
    void deliver(StoreId id, const Store& store);
    void index_queued();
    void stir(int rank);

    int64_t windows_from_;
    bool tracks_awaited_;
    std::vector<Sender> senders_;
    std::set<int> waiting_;   // the ranks whose queues are not empty
    std::set<int> unindexed_; // and those of which `queued_` may lack some stores
    std::vector<int> stirred_;
    FootprintIndex<StoreId> queued_; // it may still hold stores that are visible
    size_t queued_count_ = 0;
};

void bind_delivery(nb::module_& module);

} // namespace engine
