// Cores, pointers and the way to GM, as Python sees them. commsim/_engine/machine.pyi has the types.
#include "machine/gm_port.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

template <typename T>
using Self = nb::pointer_and_handle<T>;

nb::tuple as_tuple(const Fetched& found) { return nb::make_tuple(found.data, found.tags, found.load); }

Wide element_at(const Pointer& pointer, nb::handle element)
{
    Wide index = 0;
    if (!index_of(element, index)) fail("bad-index", "element"_a = element);
    return pointer.address + index * pointer.itemsize();
}

// Integers are converted here, as an assignment in C does it, and the rest by machine/scalar.py.
bool holds_integers(const Pointer& pointer) { return PyDataType_ISINTEGER(as_dtype(pointer.dtype)); }

nb::object load_element(const Pointer& pointer, nb::handle element)
{
    const nb::object actor = Core::issuing_core();
    Core& core = Core::of(actor);
    const Wide address = element_at(pointer, element);
    const int64_t size = pointer.itemsize();
    std::array<uint8_t, MOST_ELEMENT_BYTES> bytes;
    core.load_scalar(pointer.buffer, address, size, bytes.data());
    nb::object value =
        holds_integers(pointer)
            ? checked(integer_from_bytes(bytes.data(), size, PyDataType_ISSIGNED(as_dtype(pointer.dtype))))
            : IMPORTED("machine.scalar", "codec")(pointer.dtype).attr(NAME("decode"))(nb::bytes(bytes.data(), size));
    return core.scalar_watch.is_none() ? value : core.scalar_watch(pointer.buffer, address, pointer.dtype, value);
}

void store_element(const Pointer& pointer, nb::handle element, nb::handle value)
{
    const nb::object actor = Core::issuing_core();
    std::array<uint8_t, MOST_ELEMENT_BYTES> bytes;
    if (holds_integers(pointer) && PyLong_Check(value.ptr())) {
        const uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
        std::memcpy(bytes.data(), &bits, sizeof bits);
    } else {
        const nb::bytes encoded(IMPORTED("machine.scalar", "to_store")(value, pointer.dtype));
        std::memcpy(bytes.data(), encoded.data(), std::min(encoded.size(), bytes.size()));
    }
    Core::of(actor).store_scalar(pointer.buffer, element_at(pointer, element), pointer.itemsize(), bytes.data());
}

nb::object moved(const Pointer& pointer, nb::handle elements)
{
    Wide index = 0;
    if (!index_of(checked(PyNumber_Index(elements.ptr())), index)) fail("bad-index", "element"_a = elements);
    const Wide address = pointer.address + index * pointer.itemsize();
    if (address >> 100 != address >> 127) fail("bad-index", "element"_a = elements);
    return Pointer{pointer.buffer, address, pointer.dtype}.boxed();
}

void bind_pointer(nb::module_& module)
{
    nb::class_<Pointer>(module, "Pointer")
        .def("__init__",
             [](Pointer* pointer, const Buffer& buffer, Wide address, nb::handle dtype) {
                 if (!PyArray_DescrCheck(dtype.ptr()) || itemsize_of(dtype) > MOST_ELEMENT_BYTES)
                     fail("not-a-numeric-type", "dtype"_a = dtype);
                 new (pointer) Pointer{buffer, address, nb::borrow(dtype)};
             })
        .def_ro("_buffer", &Pointer::buffer)
        .def_ro("_address", &Pointer::address)
        .def_ro("dtype", &Pointer::dtype)
        .def("__int__", [](const Pointer& pointer) { return pointer.address; })
        .def("__add__", &moved, "elements"_a.none())
        .def("__radd__", &moved, "elements"_a.none())
        .def("__getitem__", &load_element, "element"_a.none())
        .def("__setitem__", &store_element, "element"_a.none(), "value"_a.none());
}

void bind_global_memory_access(nb::module_& module)
{
    nb::class_<GmWrite>(module, "GmWrite")
        .def(nb::init<Buffer, Bursts, int, int>())
        .def_ro("buffer", &GmWrite::buffer)
        .def_ro("footprint", &GmWrite::footprint)
        .def_ro("atomic_type", &GmWrite::atomic_type)
        .def_ro("atomic_op", &GmWrite::atomic_op);
    nb::class_<GmPort>(module, "GmPort")
        .def("__init__", [](Self<GmPort> port, Core& core, Arena& arena,
                            Outbox& outbox) { new (port.p) GmPort(port.h, core, arena, outbox); })
        .def_rw("horizon", &GmPort::horizon)
        .def(
            "footprint",
            [](const GmPort& port, const char* name, nb::handle given, Wide length, Wide number, Wide pitch,
               int64_t alignment) {
                const Pointer& pointer = pointer_in(name, given);
                return port.footprint(name, pointer.buffer, pointer.address, length, number, pitch, alignment);
            },
            "name"_a, "pointer"_a.none(), "length"_a, "number"_a = 1, "pitch"_a = 0, "alignment"_a = 1)
        .def("destination", &GmPort::destination)
        .def("load", [](GmPort& port, const Buffer& buffer, const Bursts& at,
                        const Step& step) { return as_tuple(port.load(buffer, at, step)); })
        .def("observe",
             [](GmPort& port, const Buffer& buffer, const Bursts& at, const Step& step, const nb::object& data,
                int64_t delivered) {
                 return port
                     .observe(
                         buffer, at, step,
                         [&] {
                             return Fetched{data, nb::none()};
                         },
                         0, delivered)
                     .load;
             })
        .def("fetch",
             [](GmPort& port, const Bursts& at) {
                 const Fetched found = port.fetch(at);
                 return nb::make_tuple(found.data, found.tags);
             })
        .def("shown", &GmPort::shown)
        .def("store", &GmPort::store, "to"_a, "step"_a, "data"_a, "tags"_a.none() = nb::none())
        .def("log_store", &GmPort::log_store)
        .def("await_own", &GmPort::await_own);
    nb::class_<DataCache>(module, "DataCache")
        .def("preload",
             [](DataCache& cache, const Buffer& buffer, int64_t address) { cache.line_to_write(buffer, address); })
        .def("flush", [](DataCache& cache,
                         Wide address) { is_wild(address) ? void() : cache.flush(static_cast<int64_t>(address)); })
        .def("flush_all", &DataCache::flush_all, "at_kernel_end"_a = false)
        .def("dirty", [](const DataCache& cache) {
            nb::list found;
            for (const Line* line : cache.dirty_lines()) {
                for (const auto& [low, high, writer] : line->runs()) {
                    if (writer)
                        found.append(
                            nb::make_tuple(writer->site, line->start + low, nb::bytes(&line->data[low], high - low)));
                }
            }
            return found;
        });
}

std::array<nb::object*, 5> links_of(Core& core)
{
    return {&core.waits, &core.stalled, &core.locate_call, &core.in_function, &core.scalar_watch};
}

int visit_core(PyObject* self, visitproc visit, void* arg)
{
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const nb::object* link : links_of(*nb::inst_ptr<Core>(self))) Py_VISIT(link->ptr());
    return 0;
}

int clear_core(PyObject* self)
{
    if (!nb::inst_ready(self)) return 0;
    nb::inst_ptr<Core>(self)->set_locate(nb::none());
    for (nb::object* link : links_of(*nb::inst_ptr<Core>(self))) *link = nb::none();
    return 0;
}

void bind_core(nb::module_& module)
{
    static PyType_Slot slots[] = {
        {Py_tp_traverse, reinterpret_cast<void*>(visit_core)}, {Py_tp_clear, reinterpret_cast<void*>(clear_core)}, {}};
    nb::class_<Queued>(module, "Queued").def("__call__", [](const Queued& work) { work.run(); });
    nb::class_<Monitor>(module, "Monitor");
    nb::class_<PythonMonitor, Monitor>(module, "PythonMonitor").def(nb::init<nb::handle>());
    nb::class_<Core>(module, "Core", nb::type_slots(slots))
        .def("__init__",
             [](Self<Core> core, int number, int64_t serial, bool is_cube, bool is_950, const Ordering& order,
                const Ref<LogWriter>& log, const nb::dict& stalled) {
                 new (core.p) Core(core.h, number, serial, is_cube, is_950, order);
                 core.p->log = log, core.p->stalled = stalled;
             })
        .def_ro("number", &Core::number)
        .def_ro("serial", &Core::serial)
        .def_ro("is_950", &Core::is_950)
        .def_ro("order", &Core::order)
        .def_ro("cache", &Core::cache)
        .def_rw("instructions", &Core::instructions)
        .def_rw("scalar_reads", &Core::scalar_reads)
        .def_rw("slice_ends", &Core::slice_ends)
        .def_rw("has_given_way", &Core::has_given_way)
        .def_rw("events", &Core::events)
        .def_rw("modes", &Core::modes)
        .def_rw("issuing", &Core::issuing)
        .def_prop_rw(
            "waits", [](const Core& core) { return core.waits; },
            [](Core& core, const Ref<WaitPolicy>& waits) { core.waits = waits.object(), core.policy = waits.get(); })
        .def_rw("in_function", &Core::in_function, nb::for_setter(nb::arg().none()))
        .def_rw("scalar_watch", &Core::scalar_watch)
        .def_prop_rw(
            "locate", [](const Core& core) { return core.locate_call; }, &Core::set_locate)
        .def("allocate", &Core::allocate)
        .def("drop_parts",
             [](Core& core) {
                 core.monitors.clear(), core.port = nullptr, core.policy = nullptr;
                 core.waits = nb::none();
             })
        .def("watch", [](Core& core, const Ref<Monitor>& monitor) { core.monitors.push_back(monitor); })
        .def(
            "operand",
            [](Core& core, const char* name, nb::handle pointer, const Ref<Pattern>& pattern, std::string_view space,
               int64_t alignment) { return core.operand(name, pointer_in(name, pointer), pattern, space, alignment); },
            "name"_a, "pointer"_a.none(), "pattern"_a, "space"_a = "ub", "alignment"_a = BLOCK)
        .def("issue", static_cast<void (Core::*)(nb::handle)>(&Core::issue))
        .def("execute", static_cast<void (Core::*)(nb::handle, const Clock&, int)>(&Core::execute))
        .def("touch", [](Core& core, const Step& step, const std::vector<Operand>& reads,
                         const std::vector<Operand>& writes) { core.touch(step, reads, writes); })
        .def("note_barrier",
             [](const Core& core, nb::handle pipe) {
                 for (const auto& monitor : core.monitors) monitor->barrier(pipe);
             })
        .def("note_mode", [](Core& core, int setting,
                             bool is_default) { core.note_mode(static_cast<Setting>(setting), is_default); })
        .def(
            "mask_in_use", [](const Core& core, bool has_lanes) { return core.mask_in_use(has_lanes).boxed(); },
            "has_lanes"_a = true)
        .def(
            "read_scalar",
            [](Core& core, const Operand& operand, bool is_interlocked) {
                return nb::bytes(core.read_scalar(operand, is_interlocked), operand.end - operand.start);
            },
            "operand"_a, "is_interlocked"_a = false)
        .def("store_scalar", [](Core& core, const Buffer& buffer, Wide address, const nb::bytes& data) {
            core.store_scalar(buffer, address, static_cast<int64_t>(data.size()),
                              static_cast<const uint8_t*>(data.data()));
        });
    module.def("current_actor", &Core::current_actor);
    module.def("issuing_core", &Core::issuing_core);
}

} // namespace

void bind_core_and_pointers(nb::module_& module)
{
    bind_pointer(module);
    bind_core(module);
    bind_global_memory_access(module);
}

} // namespace engine
