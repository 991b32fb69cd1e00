// Allocations in a core's local memories.
#include "machine/core.h"

namespace engine {

namespace {

// Of an object that has nothing but slots.
nb::object copy_of(nb::handle object)
{
    PyTypeObject* type = Py_TYPE(object.ptr());
    nb::object copy = checked(type->tp_alloc(type, 0));
    auto **from = reinterpret_cast<PyObject**>(object.ptr() + 1), **to = reinterpret_cast<PyObject**>(copy.ptr() + 1);
    const size_t slots = (type->tp_basicsize - sizeof(PyObject)) / sizeof(PyObject*);
    std::transform(from, from + slots, to, [](PyObject* each) { return Py_XNewRef(each); });
    return copy;
}

// Every core makes dozens, and Python's constructor would take most of that time.
struct LocalBuffers {
    nb::handle type = imported("commsim.machine.local_memory", "LocalBuffer");
    nb::handle blank = type("", "", 0, 0, nb::none(), nb::none(), 0, "memory"_a = nb::none(), "limit"_a = 0).release();
    Slot name{type, "name"}, space{type, "space"}, start{type, "start"}, end{type, "end"}, dtype{type, "dtype"};
    Slot shape{type, "shape"}, site{type, "site"}, owner{type, "owner"}, memory{type, "memory"}, limit{type, "limit"};
};

} // namespace

Ref<LocalMemory> Core::memory(nb::handle space) const
{
    PyObject* found = PyDict_GetItem(nb::dict(self.attr(NAME("memories"))).ptr(), space.ptr());
    return Ref<LocalMemory>(found ? nb::borrow(found) : self.attr(NAME("memory"))(space));
}

Buffer Core::allocate(nb::handle space, nb::handle name, Wide start, Wide count, nb::handle dtype, bool is_static)
{
    static const LocalBuffers all;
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
    const nb::object buffer = copy_of(all.blank);
    all.name.set(buffer, nb::borrow(name)), all.space.set(buffer, nb::borrow(space));
    all.start.set(buffer, nb::int_(static_cast<int64_t>(start)));
    all.end.set(buffer, nb::int_(static_cast<int64_t>(end))), all.limit.set(buffer, nb::int_(limit));
    all.dtype.set(buffer, nb::borrow(dtype)), all.shape.set(buffer, nb::make_tuple(count));
    all.site.set(buffer, nb::int_(site)), all.owner.set(buffer, nb::int_(serial)), all.memory.set(buffer, in.object());
    in->buffers.append(buffer);
    in->top = std::max(in->top, static_cast<int64_t>(end));
    return Buffer(buffer);
}

} // namespace engine
