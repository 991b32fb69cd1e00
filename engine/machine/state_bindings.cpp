// Clocks, local memory, settings and the log's writer, as Python sees them. commsim/_engine/machine.pyi has the types.
#include "machine/core.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

nb::tuple as_tuple(const std::vector<npy_intp>& numbers) { return nb::tuple(nb::cast(numbers)); }

void bind_clocks(nb::module_& module)
{
    module.def("entry", [](const Clock& clock, int timeline) { return clock.at(timeline); });
    module.def("with_entry",
               [](const Clock& clock, int at, uint32_t count) { return clock.with(checked_timeline(at), count); });
    module.def("join", [](Clock a, const Clock& b) { return a.join(b); });
    module.def("pack", [](const std::vector<uint32_t>& counts) {
        Clock clock;
        for (size_t each = 0; each < counts.size(); each++) clock.at(each) = counts[each];
        return clock;
    });
    nb::class_<Counts>(module, "Counts").def(nb::init<>()).def_prop_ro("total", [](const Counts& counts) {
        int64_t total = 0;
        for (const uint32_t each : counts.begun) total += each;
        return total;
    });
    nb::class_<Ordering>(module, "Ordering")
        .def(nb::init<const Ref<Counts>&, bool>())
        .def_ro("at_issue", &Ordering::at_issue)
        .def("count", [](const Ordering& order, int at) { return order.count(checked_timeline(at)); })
        .def("begin", [](Ordering& order, int at, const Clock& issued,
                         int site) { return order.begin(checked_timeline(at), issued, site); })
        .def("scalar_load", &Ordering::scalar_load)
        .def("scalar_store", &Ordering::scalar_store)
        .def("scalar_clock", &Ordering::scalar_clock)
        .def("write_back", &Ordering::write_back)
        .def("dsb", &Ordering::dsb)
        .def("release",
             [](Ordering& order, int at, const Clock& issued) { return order.release(checked_timeline(at), issued); })
        .def("acquire",
             [](Ordering& order, int at, const Clock& carried) { order.acquire(checked_timeline(at), carried); })
        .def("pipe_barrier", [](Ordering& order, int at) { order.pipe_barrier(checked_timeline(at)); })
        .def("barrier_all", &Ordering::barrier_all);
}

void bind_log(nb::module_& module)
{
    nb::class_<Locator>(module, "Locator").def("__call__", &Locator::site);
    nb::class_<FrameWalker, Locator>(module, "FrameWalker").def(nb::init<>());
    nb::class_<LogWriter>(module, "LogWriter")
        .def(nb::init<int>())
        .def_ro("rank", &LogWriter::rank)
        .def_ro("count", &LogWriter::count)
        .def_rw("launch", &LogWriter::launch)
        .def_rw("is_followed", &LogWriter::is_followed)
        .def_prop_ro("last_buffer_id", &LogWriter::last_buffer)
        .def("access", &LogWriter::access)
        .def("sync", &LogWriter::sync, "op"_a, "what"_a, "core"_a, "step"_a, "key"_a, "flag_id"_a = 0)
        .def("take_packed", &LogWriter::take);
}

void bind_sources(nb::module_& module)
{
    nb::class_<Source>(module, "Source");
    nb::class_<Loaded, Source>(module, "Loaded")
        .def_ro("record", &Loaded::record)
        .def_ro("size", &Loaded::size)
        .def("tell", &Loaded::tell)
        .def("checked", [](const Loaded& load) {
            std::vector<Range> found;
            for (const auto& [is_checked, low, high] : load.told) {
                if (is_checked) found.emplace_back(low, high);
            }
            return found;
        });
    nb::class_<Derived, Source>(module, "Derived").def(nb::init<Parts>()).def_ro("parts", &Derived::parts);
    nb::class_<Taint>(module, "Taint").def("parts", &Taint::parts).def("checked", &Taint::checked);
    module.def("parts_of", [](const std::vector<Operand>& operands) { return Operands(operands).parts(); });
    module.def("consume", &consume, "log"_a, "parts"_a, "checked"_a);
}

void bind_local_memory(nb::module_& module)
{
    nb::class_<Pattern>(module, "Pattern", nb::is_weak_referenceable())
        .def_ro("itemsize", &Pattern::itemsize)
        .def_ro("span", &Pattern::span)
        .def_ro("is_dense", &Pattern::is_dense)
        .def_prop_ro("shape", [](const Pattern& pattern) { return as_tuple(pattern.shape); })
        .def_prop_ro("strides", [](const Pattern& pattern) { return as_tuple(pattern.strides); })
        .def_prop_ro("index", [](const Pattern& pattern) { return pattern.index ? pattern.index : nb::none(); })
        .def_prop_ro("runs", &Pattern::runs);
    module.def("dense", &dense);
    module.def("indexed", [](int64_t itemsize, nb::handle offsets) { return Ref<Pattern>::make(itemsize, offsets); });
    module.def("strided", [](int64_t itemsize, const nb::args& given) {
        std::vector<Axis> axes;
        for (const nb::handle each : given) axes.push_back({integer_of(each[0]), integer_of(each[1])});
        return strided(itemsize, axes.data(), axes.size());
    });
    const auto part = [](uint8_t* LocalMemory::*bytes) {
        return [bytes](nb::pointer_and_handle<LocalMemory> memory, int64_t start, int64_t end) {
            const npy_intp size = (memory.p->bytes(start, end), end - start);
            return array_over(memory.p->*bytes + start, byte_type(), 1, &size, nullptr, memory.h);
        };
    };
    nb::class_<LocalMemory>(module, "LocalMemory")
        .def(nb::init<const char*, int64_t, int64_t, int64_t>())
        .def_ro("space", &LocalMemory::space)
        .def_ro("size", &LocalMemory::size)
        .def_ro("usable", &LocalMemory::usable)
        .def_ro("touched", &LocalMemory::touched)
        .def_ro("top", &LocalMemory::top)
        .def_ro("buffers", &LocalMemory::buffers)
        .def_ro("notes", &LocalMemory::notes)
        .def_ro("taint", &LocalMemory::taint)
        .def("bytes", part(&LocalMemory::data))
        .def("valid_bytes", part(&LocalMemory::valid))
        .def("reset", [](LocalMemory& memory) {
            for (const nb::handle buffer : memory.buffers) nb::setattr(buffer, NAME("owner"), nb::int_(-1));
            memory.reset();
        });
    nb::class_<Operand>(module, "Operand")
        .def("__init__",
             [](Operand* operand, const Buffer& buffer, Wide start, const Ref<Pattern>& pattern) {
                 if (!buffer.is_local() || !pattern)
                     throw nb::type_error("an operand needs a local buffer and a pattern");
                 if (is_wild(start)) REFUSE("out_of_bounds", "an operand", buffer, start, start + pattern->span);
                 new (operand) Operand(buffer, static_cast<int64_t>(start), pattern);
             })
        .def_ro("buffer", &Operand::buffer)
        .def_ro("pattern", &Operand::pattern)
        .def_ro("start", &Operand::start)
        .def_ro("end", &Operand::end)
        .def_prop_ro("memory",
                     [](const Operand& operand) -> nb::object { return operand.buffer.object().attr(NAME("memory")); })
        .def_prop_ro(
            "label",
            [](const Operand& operand) { return operand.buffer.object().attr("label")(operand.start, operand.end); })
        .def("__eq__", &Operand::operator==, nb::is_operator())
        .def("__hash__", [](const Operand& operand) { return operand.start; })
        .def("overlaps", &Operand::overlaps)
        .def("get", &Operand::get)
        .def("put", &Operand::put, "values"_a, "tags"_a.none() = nb::none())
        .def("mark", &Operand::mark, "tags"_a.none())
        .def("is_valid", &Operand::is_valid)
        .def("raw_tags", &Operand::raw_tags, "fresh"_a = FRESH)
        .def("set_source", &Operand::set_source, "source"_a.none());
}

void bind_settings(nb::module_& module)
{
    nb::class_<Flag>(module, "Flag")
        .def_ro("source", &Flag::source)
        .def_ro("target", &Flag::target)
        .def_ro("event_id", &Flag::event_id)
        .def(
            "__eq__", [](const Flag& a, const Flag& b) { return a.key() == b.key(); }, nb::is_operator())
        .def("__hash__", &Flag::key);
    nb::class_<Events>(module, "Events")
        .def(nb::init<>())
        .def("is_raised", [](Events& events, const Flag& flag) { return events[flag].is_raised(); })
        .def("is_queued", [](Events& events, const Flag& flag) { return events[flag].queued > 0; })
        .def("lower", [](Events& events, const Flag& flag) { return events[flag].lower(); })
        .def("used", [](const Events& events) {
            std::vector<std::pair<Flag, std::optional<int>>> found;
            for (const Events::State& each : events.used) {
                found.emplace_back(each.flag, each.is_raised() ? std::optional(each.raised.back().site) : std::nullopt);
            }
            return found;
        });
    nb::class_<Modes>(module, "Modes")
        .def(nb::init<>())
        .def_prop_ro("mask", [](const Modes& modes) { return modes.mask.boxed(); })
        .def_prop_rw(
            "mask_counts", [](const Modes& modes) { return modes.mask.counts; },
            [](Modes& modes, bool counts) { modes.mask.counts = counts; })
        .def_rw("atomic_type", &Modes::atomic_type)
        .def_rw("atomic_op", &Modes::atomic_op)
        .def_rw("has_own_arithmetic", &Modes::has_own_arithmetic)
        .def_ro("set_at", &Modes::set_at)
        .def("start_launch", &Modes::start_launch)
        .def("copy", [](const Modes& modes) { return modes; })
        .def("restore_mask", [](Modes& modes, const Modes& saved) {
            modes.mask = saved.mask, modes.set_at = saved.set_at, modes.inherited = saved.inherited;
        });
}

} // namespace

void bind_state(nb::module_& module)
{
    bind_clocks(module);
    bind_log(module);
    bind_sources(module);
    bind_local_memory(module);
    bind_settings(module);
}

} // namespace engine
