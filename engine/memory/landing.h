// Stores taking effect in the arena, and the log's entries that say what they changed.
#pragma once

#include "memory/bulk_copies.h"

namespace engine {

class Landing {
public:
    explicit Landing(Arena& arena) : arena_(arena), bulk_(arena) {}

    void expect(int rank, const Store& store) { bulk_.expect(rank, store); }
    // The store takes effect so many `times`. Returns whether that changed anything.
    bool land(int rank, const Store& store, int times);
    // For a store of which nobody asks that. Its bytes may be moved as late as `finish`.
    void land_soon(int rank, const Store& store);
    // Also gives the values that a scattered atomic found, or None.
    std::pair<bool, nb::object> land_scatter(int rank, const Store& store);

    void finish();
    // A `log.records.DeliveredStore` for each store since the last call.
    nb::list take_entries();

private:
    using Bytes = std::vector<uint8_t>;

    void show(const Bursts& footprint, Bytes& into);
    void apply(const Store& store);
    const Tag* combine(const Store& store);
    nb::object entry(int rank, const Bursts& footprint, nb::handle changed, bool has_result);

    Arena& arena_;
    BulkCopies bulk_;
    nb::list entries_;
    Bytes old_, new_, bitmap_;
    std::vector<Tag> tags_;
};

} // namespace engine
