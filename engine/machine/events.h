// The event flags between the pipes of one core. The k-th set of a flag answers its k-th wait.
#pragma once

#include "machine/clock.h"

#include <list>
#include <vector>

namespace engine {

constexpr int EVENT_IDS = 8;

// From one pipe to another. Automatic synchronisation has flags of its own, since the compiler picks free ids.
struct Flag {
    int source = S, target = S, event_id = 0;
    bool is_automatic = false;

    int key() const { return ((source * TIMELINES + target) * EVENT_IDS + event_id) * 2 + is_automatic; }
};

// Those of a kernel, or of a subroutine.
class Events {
public:
    struct Set {
        Clock clock;
        int site;
    };

    struct State {
        Flag flag;
        std::vector<Set> raised{}; // from `taken` on, the sets that no wait has taken yet
        size_t taken = 0;
        int queued = 0; // sets that are stuck behind a wait of their own pipe

        bool is_raised() const { return taken < raised.size(); }

        Clock lower()
        {
            const Clock carried = raised.at(taken++).clock;
            if (!is_raised()) raised.clear(), taken = 0;
            return carried;
        }
    };

    const int64_t serial = next_serial();
    std::list<State> used; // in the order of their first use

    State& operator[](const Flag& flag)
    {
        for (State& each : used) {
            if (each.flag.key() == flag.key()) return each;
        }
        return used.emplace_back(State{flag});
    }

private:
    static int64_t next_serial()
    {
        static int64_t last = 0;
        return ++last;
    }
};

} // namespace engine
