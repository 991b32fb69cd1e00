// Loads that unoptimised C++ repeats without waiting for anything.
//
// It reads `tiling->count` anew in every turn of a loop. From an unchanged cache line that tells nothing new, so it is
// taken for a wait only once the loop stands still, or after very long.
#pragma once

#include "machine/core.h"
#include "waits/access_table.h"

namespace engine {

// The variables of a running C++ kernel, at its last call into the engine.
struct KernelStack {
    int64_t low = 0, high = 0;
    bool is_new = false;

    // Only once for each call: during a long one, such as a `memcpy`, the stack stands still.
    std::optional<std::string_view> take()
    {
        if (!std::exchange(is_new, false) || !low) return {};
        return std::string_view(reinterpret_cast<const char*>(low), high - low);
    }
};

class Rereads {
public:
    // `frame` tells apart the loads of one line of source. `stores` is how many the kernel has made through pointers.
    struct Access {
        int site;
        int64_t frame, address, size;
        bool is_volatile;
        int64_t stores;
    };

    Rereads(Core& core, KernelStack& stack) : core_(core), stack_(stack) {}

    // Puts the word in `to`. `make` does that by a load of the machine, if one is needed.
    template <typename Make>
    void load(const Access& access, uint8_t* to, const Make& make)
    {
        const Bursts word{access.address, access.size};
        Seen* seen = seen_.find(access.site, word);
        const Line* line = seen ? core_.cache.resident(access.address) : nullptr;
        if (line && line->serial == seen->serial && held(*line, access) == seen->held) {
            if (!is_quiet(*seen, access)) return make();
            std::memcpy(to, seen->returned.data(), access.size);
            return;
        }
        make();
        if (!(line = core_.cache.resident(access.address))) return;
        const std::string returned(reinterpret_cast<const char*>(to), access.size);
        seen_.find_or_add(access.site, word).first = {line->serial, std::string(held(*line, access)), returned,
                                                      access.frame};
    }

private:
    static constexpr int64_t QUIET_REREADS = 200'000;
    // In instructions, so that a trial soon gives up on a loop whose bound it has made huge.
    static constexpr int64_t FED_REREAD_COST = 10;

    // The kernel's, at a load's last repeat.
    struct State {
        int64_t frame;
        int64_t stores = -1; // if there is none
        std::string stack{};
    };

    // What one line of source loads from one address in the data cache.
    struct Seen {
        int64_t serial;
        std::string held, returned;
        int64_t first_frame;
        std::vector<State> states{}; // once it has been repeated
        int64_t quiet_repeats = QUIET_REREADS;
    };

    static std::string_view held(const Line& line, const Access& access)
    {
        return std::string_view(reinterpret_cast<const char*>(line.data.data()), LINE)
            .substr(access.address - line.start, access.size);
    }

    // A trial's bytes can make a loop's bound huge, so there no number of repeats shows a wait.
    bool is_quiet(Seen& seen, const Access& access)
    {
        if (seen.states.empty()) seen.states.push_back({seen.first_frame});
        const auto is_own = [&](const State& state) { return state.frame == access.frame; };
        const auto state = std::find_if(seen.states.begin(), seen.states.end(), is_own);
        if (state == seen.states.end()) { // as in `*p * *p`, which would otherwise pass for two turns of a loop
            seen.states.push_back({access.frame});
            return true;
        }
        const bool is_fed = !core_.waits.attr(NAME("observer")).is_none();
        if (!seen.quiet_repeats || (access.is_volatile && !is_fed)) return false;
        if (is_fed && seen.returned != seen.held) core_.instructions += FED_REREAD_COST;
        seen.quiet_repeats -= !is_fed;
        if (!nb::cast<bool>(core_.waits.attr(NAME("variables")).attr(NAME("is_visible")))) return true;
        const std::string_view stack = stack_.take().value_or("");
        if (state->stores == access.stores && state->stack == stack) seen.quiet_repeats = 0;
        state->stores = access.stores, state->stack = stack;
        return true;
    }

    Core& core_;
    KernelStack& stack_;
    AccessTable<Seen> seen_;
};

} // namespace engine
