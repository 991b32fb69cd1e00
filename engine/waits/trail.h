// What a core has loaded and stored, and which of that was new. waits/spin.py says when that amounts to a spin, and is
// called only for a load that repeats itself.
//
// New is a GM access with a new call stack or address, or a changed value.
#pragma once

#include "machine/core.h"
#include "waits/access_table.h"

#include <map>
#include <memory>
#include <set>

namespace engine {

// The last load from one call stack and footprint. Few are ever shown to Python.
struct Load : std::enable_shared_from_this<Load> {
    int site;
    Bursts footprint;
    nb::object seen = nb::none(); // its bytes, if they were kept
    nb::object held = nb::none(); // what GM held then; it differs from `seen` only behind a stale cache line
    nb::object dtype = nb::str("");
    Ref<Loaded> loaded{};
    bool is_first = true;
    bool is_repeated = false; // whether it is part of a spin that goes on
    int64_t epoch = -1, position = -1, reads = -1, effects = -1, time = -1;

    Load(int site, const Bursts& footprint) : site(site), footprint(footprint) {}
};

// It grows while the cores of a rank do anything but repeat themselves.
struct Progress {
    int64_t count = 0;
};

class Trail : public WaitPolicy {
public:
    int64_t time = 0;     // in loads, and in accesses of SIMT threads
    int64_t effects = 0;  // stores and signals, new or not
    int64_t last_new = 0; // the core's count of instructions then
    bool is_new = false;  // of the last load: whether its call stack had not loaded these bytes before
    bool has_repeats = false;
    nb::object observer = nb::none(), given_up = nb::none();

    Trail(nb::handle self, Core& core, Ref<Progress> progress) : self_(self), core_(core), rank_(std::move(progress)) {}

    bool before_load(int site, const Bursts& footprint, nb::handle data, bool is_cached) override;
    Ref<Loaded> loaded(nb::handle data, bool is_cached) override;
    void logged(const Ref<Loaded>& load) override;
    void stored(int site, const Bursts& footprint, nb::handle data) override;

    void progressed();
    void signalled();
    // Other cores may have changed anything, so the loop is no spin. But that alone is no progress either.
    void passed_barrier();

    // The loads since the last new thing.
    std::vector<std::shared_ptr<Load>> since(size_t position) const;
    size_t length() const { return trail_.size(); }
    void restart_with(std::vector<std::shared_ptr<Load>> loads);
    // Those that were first made last, and have all been made since `load`; the latest first.
    std::vector<std::shared_ptr<Load>> made_with(const Load& load) const;
    std::set<int> sites_of_stores_after(int64_t moment) const;
    // Whether GM holds other bytes than it did at that load.
    bool has_news(const Load& load) const;
    nb::bytes held(const Bursts& footprint) const;

private:
    bool may_repeat(const Load& load, nb::handle data, bool is_cached) const;
    bool is_held(const Bursts& word, nb::handle bytes) const;
    bool differ(const Load& load, nb::handle before, nb::handle now) const;
    void had_effect(int site, const Bursts& footprint, nb::handle data, bool is_new_store);

    nb::handle self_;
    Core& core_;
    Ref<Progress> rank_;
    int64_t epoch_ = 0; // grows with each new thing
    AccessTable<std::shared_ptr<Load>> loads_;
    std::vector<Load*> in_order_; // of their first times
    std::vector<Load*> trail_;
    Load* loading_ = nullptr;
    AccessTable<std::optional<int64_t>> stores_; // the last epoch in which each counted as a beat
    std::map<int, int64_t> store_times_;
    std::vector<Bursts> beats_; // the stores of less than a block since the last new thing
};

} // namespace engine
