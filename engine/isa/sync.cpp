// Event flags and barriers within a core, and the vector mask. isa/sync.py and isa/vector/state.py declare them.
#include "isa/instruction.h"

namespace engine {
namespace {

constexpr int PIPE_ALL = 6, PIPE_FIX = 10; // the other pipes have the numbers of their timelines

// Nothing for a pipe that this kind of core lacks.
std::optional<int> timeline_of(bool is_cube, const Value& pipe)
{
    if (pipe.kind != Value::INTEGER) return {};
    if (pipe.integer == S || pipe.integer == MTE2 || pipe.integer == MTE3) return static_cast<int>(pipe.integer);
    if (is_cube && pipe.integer == PIPE_FIX) return FIX;
    if (is_cube ? pipe.integer == M || pipe.integer == MTE1 : pipe.integer == V) return static_cast<int>(pipe.integer);
    return {};
}

int own_timeline(const Core& core, const Value& pipe)
{
    if (const auto timeline = timeline_of(core.is_cube, pipe)) return *timeline;
    raise(IMPORTED("isa.sync", "no_such_pipe")(core.self, pipe.boxed()));
}

// The hardware keeps the low three bits of an id.
Flag flag_of(const Core& core, const Value* operands)
{
    const int source = own_timeline(core, operands[0]), target = own_timeline(core, operands[1]);
    const int event_id = operands[2].field<int>("event_id", UINT32_MAX) & (EVENT_IDS - 1);
    if (source == target || (std::min(source, target) == M && std::max(source, target) == MTE3)) {
        raise(IMPORTED("isa.sync", "no_such_flag")(source, target));
    }
    return {source, target, event_id};
}

void set_flag(Core& core, const Value* operands) { core.set_flag(flag_of(core, operands)); }
void wait_flag(Core& core, const Value* operands) { core.wait_flag(flag_of(core, operands)); }

void pipe_barrier(Core& core, const Value* operands)
{
    const Value& pipe = operands[0];
    const nb::object named = pipe.boxed();
    for (const auto& monitor : core.monitors) monitor->barrier(named);
    if (pipe.kind == Value::INTEGER && pipe.integer == PIPE_ALL) {
        return core.has_stalled_pipe() ? void(core.self.attr(NAME("drain"))()) : core.order.barrier_all();
    }
    if (!timeline_of(core.is_cube, pipe) && timeline_of(!core.is_cube, pipe)) return; // that pipe is idle here
    const int timeline = own_timeline(core, pipe);
    if (timeline == S) fail("scalar-barrier");
    if (!core.is_stalled(timeline)) return core.order.pipe_barrier(timeline);
    IMPORTED("isa.sync", "queue_barrier")(core.self, timeline);
}

void set_vector_mask(Core& core, const Value* operands)
{
    const auto high = operands[0].field<uint64_t>("high", UINT64_MAX, INT64_MIN);
    const auto low = operands[1].field<uint64_t>("low", UINT64_MAX, INT64_MIN);
    core.modes->mask.high = high, core.modes->mask.low = low;
    core.note_mode(MASK, (high & low) == UINT64_MAX);
}

template <bool COUNTS>
void set_mask_mode(Core& core, const Value*)
{
    core.modes->mask.counts = COUNTS;
    core.note_mode(MASK_MODE, !COUNTS);
}

} // namespace

void bind_sync(nb::module_& module)
{
    module.attr("set_flag") = Body{3, set_flag};
    module.attr("wait_flag") = Body{3, wait_flag};
    module.attr("pipe_barrier") = Body{1, pipe_barrier};
    module.attr("set_vector_mask") = Body{2, set_vector_mask};
    module.attr("set_mask_count") = Body{0, set_mask_mode<true>};
    module.attr("set_mask_norm") = Body{0, set_mask_mode<false>};
    module.def(
        "timeline_of", [](const Core& core, nb::handle pipe) { return own_timeline(core, Value(pipe)); }, "core"_a,
        "pipe"_a.none());
}

} // namespace engine
