// CPython maps fresh pages for the Python frames of each greenlet, and unmaps them when it ends. A core is a greenlet
// that may run only a few hundred instructions, so those pages are kept for the next one.
#include "python.h"

#include <array>

namespace engine {
namespace {

constexpr size_t CHUNK_BYTES = 16 * 1024; // DATA_STACK_CHUNK_SIZE in CPython's pystate.c

PyObjectArenaAllocator of_python;
std::array<void*, 256> spare;
size_t spare_count = 0;

// A thread's state may be deleted by a thread that does not hold the GIL.
bool may_use_spare(size_t size) { return size == CHUNK_BYTES && PyGILState_Check(); }

void* take_pages(void*, size_t size)
{
    return may_use_spare(size) && spare_count ? spare[--spare_count] : of_python.alloc(of_python.ctx, size);
}

void return_pages(void*, void* pages, size_t size)
{
    if (!may_use_spare(size) || spare_count == spare.size()) return of_python.free(of_python.ctx, pages, size);
    spare[spare_count++] = pages;
}

} // namespace

void bind_frame_pages(nb::module_& module)
{
    module.def("reuse_frame_pages", [] {
        if (of_python.alloc) return;
        PyObjectArenaAllocator reusing{nullptr, take_pages, return_pages};
        PyObject_GetArenaAllocator(&of_python);
        PyObject_SetArenaAllocator(&reusing);
    });
}

} // namespace engine
