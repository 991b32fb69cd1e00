// The compiled monitors. Each has an owner in check/online, which keeps it and hears of what it finds.
#include "check/bounds.h"
#include "check/double_sets.h"
#include "check/hazards.h"

namespace engine {

void bind_checks(nb::module_& module)
{
    nb::class_<Bounds, Monitor>(module, "Bounds").def(nb::init<nb::handle>());
    nb::class_<DoubleSets, Monitor>(module, "DoubleSets").def(nb::init<nb::handle, Core&>());
    nb::class_<Hazards, Monitor>(module, "Hazards")
        .def(nb::init<nb::handle, Core&>())
        .def_rw("has_neighbours", &Hazards::has_neighbours)
        .def_rw("is_beside_threads", &Hazards::is_beside_threads)
        .def("conflicts", [](const Hazards& hazards, const Operand& operand, const Clock& clock, bool is_write) {
            nb::list found;
            for (const Access& each : hazards.conflicts(operand, clock, is_write)) {
                found.append(nb::make_tuple(Operand(each.operand), each.step, each.is_write));
            }
            return found;
        });
}

} // namespace engine
