#include "simt/columns.h"
#include "simt/shared_pieces.h"
#include "simt/thread_port.h"

#include <nanobind/stl/array.h>

namespace engine {

void bind_simt_arithmetic(nb::module_&);
void bind_simt_interpreter(nb::module_&);
void bind_simt_past(nb::module_&);

static void bind_accesses(nb::module_& module)
{
    using namespace simt;
    nb::class_<RunningLanes>(module, "RunningLanes")
        .def("__init__", [](nb::pointer_and_handle<RunningLanes> self, Core& core,
                            nb::object mask) { new (self.p) RunningLanes(self.h, core, std::move(mask)); })
        .def_ro("size", &RunningLanes::size)
        .def_ro("active", &RunningLanes::active)
        .def_rw("has_other_effects", &RunningLanes::has_other_effects)
        .def_prop_ro("mask", &RunningLanes::mask)
        .def_prop_ro("threads", &RunningLanes::threads)
        .def("activate", &RunningLanes::activate)
        .def("count", &RunningLanes::count);
    nb::class_<JournalWriter>(module, "JournalWriter")
        .def("__init__", [](nb::pointer_and_handle<JournalWriter> self, RunningLanes& lanes,
                            int64_t key) { new (self.p) JournalWriter(self.h, lanes, key); })
        .def_rw("barriers", &JournalWriter::barriers)
        .def_ro("writes_gm", &JournalWriter::writes_gm)
        .def_rw("signals_in_gm", &JournalWriter::signals_in_gm);
    nb::class_<AccessWatch>(module, "AccessWatch")
        .def("__init__",
             [](nb::pointer_and_handle<AccessWatch> self, RunningLanes& lanes, MaskedLanes& masked_lanes, Trail& spin,
                nb::handle waits,
                const nb::dict& counts) { new (self.p) AccessWatch(self.h, lanes, masked_lanes, spin, waits, counts); })
        .def_ro("in_operation", &AccessWatch::in_operation)
        .def("begin_operation", &AccessWatch::begin_operation, "is_discarded"_a);
    nb::class_<WrittenBytes>(module, "WrittenBytes")
        .def(nb::init<>())
        .def_prop_ro("count", &WrittenBytes::count)
        .def_prop_ro("size", &WrittenBytes::size)
        .def("has_any_of", &WrittenBytes::has_any_of)
        .def("write_again", &WrittenBytes::write_again);
    const auto any = nb::arg().none();
    nb::class_<ThreadPort>(module, "ThreadPort")
        .def("__init__",
             [](nb::pointer_and_handle<ThreadPort> self, RunningLanes& lanes, JournalWriter& journal,
                AccessWatch& watch, Arena& arena, const nb::dict& sleepers) {
                 new (self.p) ThreadPort(self.h, lanes, journal, watch, Ref<Arena>(nb::find(arena)), sleepers);
             })
        .def_rw("last_sent", &ThreadPort::last_sent)
        .def_rw("last_fenced", &ThreadPort::last_fenced)
        .def_rw("written", &ThreadPort::written)
        .def("load", &ThreadPort::load, any, any, nb::arg() = false)
        .def("store", &ThreadPort::store, any, any, any)
        .def("atomic", &ThreadPort::atomic, any, any, any, any, any)
        .def("fence", &ThreadPort::fence)
        .def("share_fences", &ThreadPort::share_fences);
}

void bind_simt(nb::module_& module)
{
    using namespace simt;
    module.def("count_lanes", count);
    module.def("update_lanes", update_lanes, "memory"_a, "low"_a, "update"_a, "addresses"_a, "values"_a,
               "expected"_a.none());
    module.def("field_column", column);
    module.def("shared_pieces", shared_pieces);
    module.def("joined_fields", joined);
    module.def("places_in", places_in);
    module.def("reach_of", &Reach::of);
    nb::class_<Reach>(module, "Reach")
        .def_prop_ro("buffer", [](const Reach& self) { return self.buffer.object(); })
        .def_ro("dtype", &Reach::dtype)
        .def_ro("threads", &Reach::threads)
        .def_ro("addresses", &Reach::addresses)
        .def_ro("low", &Reach::low)
        .def_ro("high", &Reach::high)
        .def_ro("count", &Reach::count)
        .def("label",
             [](const Reach& self, int64_t lane) {
                 const int64_t address = integer_of(self.addresses.attr("item")(lane));
                 return self.buffer.object().attr("label")(address, address + itemsize_of(self.dtype));
             })
        .def("memory", &Reach::bytes)
        .def("held", &Reach::held)
        .def("has_addresses_of", &Reach::has_addresses_of)
        .def("sorted_by", &Reach::sorted_by)
        .def("taken", &Reach::taken);
    nb::class_<Access>(module, "ThreadAccess")
        .def_prop_ro("key", [](const Access& self) { return nb::tuple(nb::cast(self.key)); })
        .def_ro("reach", &Access::reach)
        .def_ro("site", &Access::site)
        .def_ro("values", &Access::values)
        .def_ro("time", &Access::time)
        .def_ro("barriers", &Access::barriers)
        .def_ro("repeats", &Access::repeats);
    nb::class_<RecentAccesses>(module, "RecentAccesses")
        .def(nb::init<int64_t>())
        .def_rw("barriers", &RecentAccesses::barriers)
        .def_ro("latest", &RecentAccesses::latest)
        .def_ro("own_change", &RecentAccesses::own_change)
        .def("last", &RecentAccesses::last)
        .def("progress_of", &RecentAccesses::progress_of)
        .def("since", &RecentAccesses::since);
    nb::class_<MaskedLanes>(module, "MaskedLanes").def(nb::init<int64_t>()).def("rejoined", &MaskedLanes::rejoined);
    bind_accesses(module);
    bind_simt_arithmetic(module);
    bind_simt_interpreter(module);
    bind_simt_past(module);
}

} // namespace engine
