#include "simt/lanes.h"
#include "simt/masked_lanes.h"
#include "simt/recent_accesses.h"
#include "simt/updates.h"

#include <nanobind/stl/array.h>

namespace engine {

void bind_simt_arithmetic(nb::module_&);
void bind_simt_interpreter(nb::module_&);

void bind_simt(nb::module_& module)
{
    using namespace simt;
    module.def("count_lanes", count);
    module.def("lane_runs", runs);
    module.def("lane_bitmap", bitmap);
    module.def("lane_flag_values", flag_values);
    module.def("update_lanes", update_lanes, "memory"_a, "low"_a, "update"_a, "addresses"_a, "values"_a,
               "expected"_a.none());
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
        .def("is_ascending", &Reach::is_ascending)
        .def("sorted_by", &Reach::sorted_by)
        .def("logged", &Reach::logged)
        .def("spread", &Reach::spread)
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
        .def("last_like", &RecentAccesses::last_like)
        .def("note", &RecentAccesses::note, "reach"_a, "site"_a, "act"_a, "values"_a.none(), "writes"_a, "time"_a)
        .def("progress_of", &RecentAccesses::progress_of)
        .def("since", &RecentAccesses::since);
    nb::class_<MaskedLanes>(module, "MaskedLanes")
        .def(nb::init<int64_t>())
        .def("wrote", &MaskedLanes::wrote, "number"_a, "mask"_a, "buffer"_a, "threads"_a, "addresses"_a,
             "changed"_a.none(), "old"_a.none())
        .def("rejoined", &MaskedLanes::rejoined)
        .def("writer_of", &MaskedLanes::writer_of);
    bind_simt_arithmetic(module);
    bind_simt_interpreter(module);
}

} // namespace engine
