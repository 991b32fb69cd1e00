#include "simt/lanes.h"
#include "simt/masked_lanes.h"
#include "simt/updates.h"

namespace engine {

void bind_simt_arithmetic(nb::module_&);
void bind_simt_interpreter(nb::module_&);

void bind_simt(nb::module_& module)
{
    using namespace simt;
    module.def("count_lanes", count);
    module.def("stamp_warps", stamp_warps);
    module.def("lane_extent", extent);
    module.def("lanes_ascend", is_ascending);
    module.def("lane_runs", runs, "threads"_a, "addresses"_a.none(), "stride"_a);
    module.def("lane_flag_values", flag_values);
    module.def("gather_lanes", gather);
    module.def("update_lanes", update_lanes, "memory"_a, "update"_a, "addresses"_a, "values"_a, "expected"_a.none());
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
