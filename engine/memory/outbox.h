// A rank's stores that are not yet delivered. They are numbered from 1, and arrive in that order.
#pragma once

#include <deque>

#include "memory/arena.h"
#include "memory/store.h"

namespace engine {

class Outbox {
public:
    Outbox(Arena& arena, int rank) : arena_(arena), staging_end_(arena.staging_base(rank) + STAGING_BYTES) {}

    // Queues dense `data`, for which there must be `room`, and returns the store's number.
    // `tags` is an array and `atomic` a `memory.stores.Atomic`; either may be None.
    int64_t post(int core, Bursts footprint, const uint8_t* data, nb::handle tags, nb::handle atomic);
    int64_t post_scatter(int core, Bursts span, nb::bytes scatter);
    // The last pending store that a load must see: its core's own, or any up to `horizon`; else 0.
    int64_t awaited_by(int core, int64_t horizon, Bursts footprint);

    nb::bytes take_unsent();
    nb::bytes undelivered();
    // The hub has delivered the stores up to this number.
    void confirm(int64_t number);
    // For a copy of a process: from now on stores count as delivered at once, and go nowhere.
    void detach();

    int64_t issued = 0, delivered = 0;
    int64_t room = STAGING_BYTES; // what is left of the staging area

private:
    struct Pending {
        size_t offset; // in `packed_`
        int core;
    };

    const Store& store(const Pending& each) const { return *reinterpret_cast<const Store*>(&packed_[each.offset]); }
    void stage(int64_t address, const uint8_t* data, int64_t size);
    void write_gathered();
    int64_t append(int core, const Store& store, const uint8_t* payload, const Tag* tags);

    Arena& arena_;
    int64_t staging_end_;
    bool is_detached_ = false;
    std::vector<uint8_t> gathered_; // small payloads, which belong at `gathered_at_`
    int64_t gathered_at_ = 0;
    std::vector<uint8_t> packed_;
    size_t sent_bytes_ = 0;
    std::deque<Pending> pending_;   // the stores after `delivered`
    FootprintIndex<int64_t> index_; // their numbers up to `indexed_`, and some that have been delivered
    int64_t indexed_ = 0;
};

} // namespace engine
