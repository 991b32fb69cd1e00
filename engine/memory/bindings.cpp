// Global memory, as Python sees it. commsim/_engine/memory.pyi describes it.
#include "memory/delivery.h"
#include "memory/dense.h"
#include "memory/outbox.h"

namespace engine {
namespace {

nb::bytes blank_bytes(int64_t size)
{
    return nb::steal<nb::bytes>(checked(PyBytes_FromStringAndSize(nullptr, size)).release());
}

uint8_t* contents(nb::bytes& blank) { return reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(blank.ptr())); }

nb::object tags_at(Arena& arena, nb::handle addresses, int64_t size)
{
    DenseAddresses at(addresses);
    npy_intp count = at.size;
    int64_t clean = 0; // most lanes share a granule with the one before
    while (clean < count && ((clean && at.data[clean - 1] / GRANULE == at.data[clean] / GRANULE &&
                              at.data[clean] % GRANULE + size <= GRANULE) ||
                             arena.is_clean(at.data[clean], at.data[clean] + size))) {
        clean++;
    }
    if (clean == count) return nb::none();
    nb::object result = checked(PyArray_ZEROS(1, &count, NPY_UINT32, false));
    Tag* into = static_cast<Tag*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(result.ptr())));
    std::vector<Tag> tags(size);
    bool has_any = false;
    for (int64_t lane = clean; lane < count; ++lane) {
        if (arena.is_clean(at.data[lane], at.data[lane] + size)) continue;
        if (!arena.shadow.read({at.data[lane], size}, tags.data())) continue;
        into[lane] = *std::max_element(tags.begin(), tags.end());
        has_any = true;
    }
    return has_any ? result : nb::none();
}

void clear_tags_at(Arena& arena, nb::handle addresses, int64_t size)
{
    DenseAddresses at(addresses);
    for (int64_t lane = 0; lane < at.size;) {
        const int64_t start = at.data[lane];
        int64_t end = start + size;
        while (++lane < at.size && at.data[lane] == end) end += size;
        if (!arena.is_clean(start, end)) arena.shadow.write({start, end - start}, nullptr);
    }
}

// Python's `arena.shadow`.
struct ShadowOf {
    Arena& arena;
};

void bind_shadow(nb::module_& module)
{
    nb::class_<ShadowOf>(module, "Shadow")
        .def("is_fresh",
             [](ShadowOf self, int64_t start, int64_t end) { return self.arena.shadow.is_fresh(start, end); })
        .def("mark_written",
             [](ShadowOf self, int64_t start, int64_t end) { self.arena.shadow.mark_written(start, end); })
        .def("read", [](ShadowOf self, Bursts footprint) { return self.arena.tags(footprint); })
        .def(
            "write",
            [](ShadowOf self, Bursts footprint, nb::handle tags) {
                self.arena.check(footprint);
                self.arena.shadow.write(footprint, DenseTags(tags, footprint.size()).data);
            },
            "footprint"_a, "tags"_a.none())
        .def("read_at",
             [](ShadowOf self, nb::handle addresses, uint8_t size) { return tags_at(self.arena, addresses, size); })
        .def("clear_at",
             [](ShadowOf self, nb::handle addresses, uint8_t size) { clear_tags_at(self.arena, addresses, size); });
}

nb::object locate_window(const Arena& arena, nb::handle number)
{
    int64_t address = 0;
    if (!nb::try_cast(number, address) || address < arena.windows_from || address >= arena.end) return nb::none();
    int64_t rest = (address - arena.windows_from) % arena.slot_bytes;
    int window = (rest >= arena.window_offsets[1]) + (rest >= arena.window_offsets[2]);
    int64_t slot = (address - arena.windows_from) / arena.slot_bytes;
    return nb::make_tuple(slot, window, rest - arena.window_offsets[window]);
}

void bind_arena(nb::module_& module)
{
    nb::class_<Arena>(module, "Arena")
        .def(nb::init<int, int64_t, int64_t>())
        .def_ro("private_bytes", &Arena::private_bytes)
        .def_ro("end", &Arena::end)
        .def_prop_ro("window_sizes",
                     [](Arena& self) {
                         return nb::make_tuple(self.window_sizes[0], self.window_sizes[1], self.window_sizes[2]);
                     })
        .def_prop_ro("descriptor", [](Arena& self) { return self.file.descriptor(); })
        .def_prop_ro("is_detached", [](Arena& self) { return self.file.is_private(); })
        .def_prop_ro(
            "shadow", [](Arena& self) { return ShadowOf{self}; }, nb::rv_policy::move, nb::keep_alive<0, 1>())
        .def("clear", [](Arena& self) { self.file.discard(0, self.file.size()); })
        .def("zero", [](Arena& self) { self.file.zero(self.private_from, self.file.size()); })
        .def_prop_ro("resident_bytes", [](Arena& self) { return self.file.resident_bytes(); })
        .def("detach", [](Arena& self) { self.file.make_private(); })
        .def("private_base", &Arena::private_base)
        .def("window_base", &Arena::window_base)
        .def("locate_window", locate_window)
        .def("span",
             [](Arena& self, int64_t start, int64_t end) {
                 Mapped memory = self.file.hold(start, end);
                 npy_intp size = end - start;
                 nb::object bytes = array_over(memory.bytes, byte_type(), 1, &size, nullptr, memory.owner);
                 return checked(PyMemoryView_FromObject(bytes.ptr()));
             })
        .def("prepare", [](Arena& self, int64_t start, int64_t end) { self.file.prepare(start, end); })
        .def("view", &Arena::view)
        .def("read",
             [](Arena& self, Bursts footprint) {
                 self.check(footprint);
                 nb::bytes result = blank_bytes(footprint.size());
                 self.read(footprint, contents(result));
                 return result;
             })
        .def("abandon", &Arena::abandon)
        .def("discard", &Arena::discard);
}

nb::list store_fields(nb::bytes packed)
{
    nb::list stores;
    each_store(packed.data(), packed.size(), [&](const Store& store) {
        nb::object payload = store.staged ? nb::cast(store.staged) : nb::bytes(store.payload(), store.carried);
        nb::object tags = nb::none(), atomic = nb::none();
        if (store.has_tags) tags = nb::bytes(store.tags(), sizeof(Tag) * store.footprint.size());
        if (store.atomic_type)
            atomic = nb::make_tuple(store.atomic_type, store.atomic_op, store.fresh_tag, store.starts_as_zeros);
        stores.append(nb::make_tuple(store.footprint, payload, tags, atomic, store.is_scatter));
    });
    return stores;
}

void bind_outbox(nb::module_& module)
{
    nb::class_<Outbox>(module, "Outbox")
        .def(nb::init<Arena&, int>(), nb::keep_alive<1, 2>())
        .def_ro("issued", &Outbox::issued)
        .def_ro("delivered", &Outbox::delivered)
        .def("post_scatter", &Outbox::post_scatter)
        .def("take_unsent", &Outbox::take_unsent)
        .def("undelivered", &Outbox::undelivered)
        .def("confirm", &Outbox::confirm)
        .def("detach", &Outbox::detach);
    module.def("store_fields", store_fields);
}

} // namespace

void bind_memory(nb::module_& module)
{
    module.attr("FIRST_ADDRESS") = FIRST_ADDRESS;
    module.attr("FLAG_BYTES") = FLAG_BYTES;
    module.attr("FRESH") = FRESH;
    module.attr("MAX_GROUPS") = MAX_GROUPS;
    module.attr("POISON_BYTE") = POISON_BYTE;
    module.attr("STATUS_BYTES") = STATUS_BYTES;
    module.def("touches", [](Bursts self, int64_t low, int64_t high) { return self.touches(low, high); });
    module.def("overlaps", [](Bursts self, Bursts other) { return self.overlaps(other); });
    module.def("is_flag_sized", is_flag_sized);
    bind_shadow(module);
    bind_arena(module);
    bind_outbox(module);
    bind_delivery(module);
}

} // namespace engine
