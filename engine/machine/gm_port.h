// A core's way to global memory. Every load and store is checked, logged and timed here.
//
// machine/gm_port.py derives from this class. It has what is rare: waiting for deliveries, and uninitialised data.
#pragma once

#include "machine/core.h"
#include "memory/outbox.h"

namespace engine {

// Where an instruction writes GM, with the atomic mode at its issue.
struct GmWrite {
    Buffer buffer;
    Bursts footprint;
    int atomic_type = 0, atomic_op = 0;
};

// Arrays of bytes, one row a burst, and of their tags. `tags` is None if all bytes are initialised.
struct Fetched {
    nb::object data, tags;
    Ref<Loaded> load{};
};

class GmPort {
public:
    nb::handle self;
    int64_t horizon = 0; // the rank's stores up to this number precede the core's loads, whichever core issued them

    GmPort(nb::handle self, Core& core, Arena& arena, Outbox& outbox)
        : self(self), core_(core), arena_(arena), outbox_(outbox)
    {
        core.port = this;
    }

    // The bytes of a GM operand of `number` bursts, which may not overlap.
    Bursts footprint(const char* name, const Buffer& buffer, Wide start, Wide length, Wide number, Wide pitch,
                     int64_t alignment) const;
    GmWrite destination(const Buffer& buffer, const Bursts& footprint) const;

    // The bytes may be a view of GM, so copy them before the core next blocks.
    Fetched load(const Buffer& buffer, const Bursts& footprint, const Step& step);
    // A load of whatever `fetch` shows. With `delivered`, that is GM as it was when so many stores had been delivered.
    Fetched observe(const Buffer& buffer, const Bursts& footprint, const Step& step,
                    const std::function<Fetched()>& fetch, int detail, std::optional<int64_t> delivered);
    Fetched fetch(const Bursts& footprint) { return {arena_.view(footprint), arena_.tags(footprint)}; }
    // The live bytes of one burst, or null if any is uninitialised.
    const uint8_t* initialised(const Bursts& burst)
    {
        return arena_.is_clean(burst.start, burst.end()) ? arena_.span(burst.start, burst.end()) : nullptr;
    }
    // What a load that bypasses the cache would return now.
    nb::object shown(const Bursts& footprint)
    {
        const Fetched found = fetch(footprint);
        return found.tags.is_none() ? found.data : self.attr(NAME("as_loaded"))(footprint, found.data, found.tags);
    }

    // `data` and `tags` hold one entry a byte, in the order of the bursts.
    void store(const GmWrite& to, const Step& step, nb::handle data, nb::object tags);
    int64_t post(const Bursts& footprint, const uint8_t* data, nb::handle tags, nb::handle atomic);
    void log_store(int op, int detail, const Buffer& buffer, const Bursts& footprint, const Step& step, nb::handle data,
                   int64_t number);

    // Until the stores that a load of these bytes must see have been delivered.
    void await_own(const Bursts& footprint);
    // How many stores of the whole job had been delivered when this round began.
    int64_t delivered() const { return integer_of(core_.self.attr(NAME("device")).attr(NAME("delivered"))); }
    // Lets the wait policy pause the core, in a run that has pauses.
    void before_access(const Step& step, const Bursts& footprint) const;

private:
    void log_value(int64_t record, const Bursts& footprint, nb::handle data, bool is_wanted) const;

    Core& core_;
    Arena& arena_;
    Outbox& outbox_;
};

} // namespace engine
