// commsim._engine: the parts of commsim that run for every instruction and every byte.
// The folders here have the names of the Python packages that they serve. commsim/_engine has the types.
#define COMMSIM_IMPORTS_NUMPY
#include "python.h"

namespace engine {
void bind_memory(nb::module_&);
void bind_kept_items(nb::module_&);
void bind_simt(nb::module_&);
void bind_state(nb::module_&);
void bind_core_and_pointers(nb::module_&);
void bind_frame_pages(nb::module_&);
void bind_checks(nb::module_&);
void bind_waits(nb::module_&);
void bind_instruction(nb::module_&);
void bind_sync(nb::module_&);
void bind_copies(nb::module_&);
void bind_vector(nb::module_&);
void bind_conversions(nb::module_&);
void bind_folds(nb::module_&);
void bind_cpp_kernels(nb::module_&);
} // namespace engine

NB_MODULE(_engine, module)
{
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    nb::set_leak_warnings(false); // cores that a hang has left blocked are never freed
    engine::bind_memory(module);
    engine::bind_kept_items(module);
    engine::bind_simt(module);
    engine::bind_state(module);
    engine::bind_core_and_pointers(module);
    engine::bind_frame_pages(module);
    engine::bind_checks(module);
    engine::bind_waits(module);
    engine::bind_instruction(module);
    engine::bind_sync(module);
    engine::bind_copies(module);
    engine::bind_vector(module);
    engine::bind_conversions(module);
    engine::bind_folds(module);
    engine::bind_cpp_kernels(module);
}
