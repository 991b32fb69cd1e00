// Allocations, and typed addresses that remember theirs.
#pragma once

#include "objects.h"

namespace engine {

class LocalMemory;

// A `Buffer` or a `LocalBuffer` of Python's.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(nb::handle object) : object_(nb::borrow(object)) {}

    static bool is_one(nb::handle object)
    {
        return object.type().is(fields().global) || object.type().is(fields().local);
    }

    explicit operator bool() const { return object_.is_valid(); }
    bool operator==(const Buffer& other) const { return object_.is(other.object_); }
    const nb::object& object() const { return object_; }

    bool is_local() const { return object_.type().is(fields().local); }
    std::string_view space() const { return text_of(fields().space.of(object_)); }
    bool is_in_gm() const { return space() == "gm"; }
    // The empty buffer of a wild address lies at that address, which may take all 64 bits.
    Wide start() const { return address_in(fields().start); }
    Wide end() const { return address_in(fields().end); }
    int64_t owner() const { return integer_of(fields().owner.of(object_)); }
    int64_t id() const { return integer_of(fields().id.of(object_)); }
    bool in_window() const { return fields().in_window.of(object_).ptr() == Py_True; }
    bool starts_as_zeros() const { return fields().starts_as_zeros.of(object_).ptr() == Py_True; }
    bool is_freed() const { return !fields().freed_at.of(object_).is_none(); }

    // These two are a local buffer's.
    LocalMemory& memory() const { return *nb::inst_ptr<LocalMemory>(fields().memory.of(object_)); }
    int64_t limit() const { return integer_of(fields().limit.of(object_)); }

private:
    struct Fields {
        nb::handle global = imported("commsim.memory.buffer", "Buffer");
        nb::handle local = imported("commsim.machine.local_memory", "LocalBuffer");
        Slot space{global, "space"}, start{global, "start"}, end{global, "end"}, owner{global, "owner"};
        Slot id{global, "id"}, in_window{global, "in_window"}, starts_as_zeros{global, "starts_as_zeros"};
        Slot freed_at{global, "freed_at"}, memory{local, "memory"}, limit{local, "limit"};
    };

    Wide address_in(const Slot& slot) const
    {
        int overflow = 0;
        const int64_t address = PyLong_AsLongLongAndOverflow(slot.of(object_).ptr(), &overflow);
        return address == -1 ? (PyErr_Clear(), nb::cast<Wide>(slot.of(object_))) : address;
    }

    static const Fields& fields()
    {
        static const Fields found;
        return found;
    }

    nb::object object_;
};

constexpr int64_t MOST_ELEMENT_BYTES = 32;

struct Pointer {
    Buffer buffer;
    Wide address = 0;
    nb::object dtype;

    int64_t itemsize() const { return itemsize_of(dtype); }

    static nb::handle type() { return IMPORTED("machine.pointer", "Pointer"); }
    static const Pointer* in(nb::handle object)
    {
        return object.type().is(type()) && nb::inst_ready(object) ? nb::inst_ptr<Pointer>(object) : nullptr;
    }
    nb::object boxed() const { return Ref<Pointer>::make_as(type(), *this).object(); }
};

// No memory lies so far out. Nearer addresses fit 64 bits, also with an operand's span.
inline bool is_wild(Wide address) { return address >> 61 != address >> 127; }

} // namespace engine

namespace nanobind::detail {

template <>
struct type_caster<engine::Buffer> {
    CASTER_OF(engine::Buffer, "Buffer")
    bool load(handle source) { return value = engine::Buffer(source), engine::Buffer::is_one(source); }
    static handle make(const engine::Buffer& buffer) { return buffer.object().inc_ref(); }
};

} // namespace nanobind::detail
