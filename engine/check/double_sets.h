// Finds an event flag that is set twice with no wait between. It is one bit, so the second set is lost.
#pragma once

#include "machine/core.h"

namespace engine {

class DoubleSets : public Monitor {
public:
    DoubleSets(nb::handle owner, Core& core) : owner_(owner), core_(core) {}

    void synced(const Flag& flag, std::optional<int> site) override
    {
        const auto is_same = [&](const Set& set) {
            return set.events == core_.events->serial && set.flag == flag.key();
        };
        const auto earlier = std::find_if(unawaited_.begin(), unawaited_.end(), is_same);
        if (earlier == unawaited_.end()) {
            if (site) unawaited_.push_back({core_.events->serial, flag.key(), *site});
        } else if (site) {
            owner_.attr("set_twice")(Flag(flag), std::exchange(earlier->site, *site), *site);
        } else {
            unawaited_.erase(earlier);
        }
    }

private:
    struct Set {
        int64_t events;
        int flag, site;
    };

    nb::handle owner_;
    Core& core_;
    std::vector<Set> unawaited_;
};

} // namespace engine
