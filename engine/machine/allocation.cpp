// Allocations in a core's local memories.
#include "machine/core.h"

namespace engine {

Ref<LocalMemory> Core::memory(nb::handle space) const
{
    PyObject* found = PyDict_GetItem(nb::dict(self.attr(NAME("memories"))).ptr(), space.ptr());
    return Ref<LocalMemory>(found ? nb::borrow(found) : self.attr(NAME("memory"))(space));
}

Buffer Core::allocate(nb::handle space, nb::handle name, Wide start, Wide count, nb::handle dtype, bool is_static)
{
    static const nb::handle keywords = nb::make_tuple(NAME("memory"), NAME("limit")).release();
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("no dtype");
    const Ref<LocalMemory> in = memory(space);
    const int site = locate();
    const Wide end = start + count * itemsize_of(dtype);
    if (start % in->alignment) REFUSE("misplaced_buffer", name, space, start, in->alignment);
    if (is_static && in->usable < end && end <= in->size) {
        report(IMPORTED("machine.operand_errors", "in_reserved_ub")(name, end, in->usable));
    } else if (end > in->usable || is_wild(start)) {
        REFUSE("memory_full", name, space, start, end, self.attr("device").attr("chip").attr("name"), in->usable);
    }
    const int64_t limit = std::min(aligned(static_cast<int64_t>(end), std::max(in->alignment, BLOCK)), in->size);
    const nb::tuple fields =
        nb::make_tuple(name, space, start, end, dtype, nb::make_tuple(count), site, serial, in, limit);
    const nb::object buffer =
        checked(PyObject_Vectorcall(IMPORTED("machine.local_memory", "LocalBuffer").ptr(),
                                    &PyTuple_GET_ITEM(fields.ptr(), 0), fields.size() - 2, keywords.ptr()));
    in->buffers.append(buffer);
    in->top = std::max(in->top, static_cast<int64_t>(end));
    return Buffer(buffer);
}

} // namespace engine
