// Global memory, as Python sees it.
#include "python.h"

namespace engine {

void bind_memory(nb::module_&) {}

} // namespace engine
