// One field of each of a log's `ThreadStep`s, as a column. check/offline/simt/steps.py needs a dozen of them.
#pragma once

#include "objects.h"
#include "simt/integers.h"

namespace engine::simt {

// Calls `visit` with the field of each item. All are of one class with slots, as msgspec makes them.
template <typename Visit>
void each_field(const nb::list& items, const char* name, const Visit& visit)
{
    if (!items.size()) return;
    const nb::handle type = items[0].type();
    if (!Py_IS_TYPE(type.attr(name).ptr(), &PyMemberDescr_Type)) throw nb::type_error("that is no slot");
    const Slot slot(type, name);
    for (nb::handle item : items) {
        if (!item.type().is(type) || !slot.of(item)) throw nb::type_error("an item lacks the field");
        visit(slot.of(item));
    }
}

// Of bytes it has their lengths.
inline nb::object column(const nb::list& items, const char* name)
{
    const NewLanes<int64_t> found(static_cast<npy_intp>(items.size()));
    int64_t* next = found.data;
    each_field(items, name, [&](nb::handle field) {
        if (!PyBytes_Check(field.ptr()) && !PyLong_Check(field.ptr())) throw nb::type_error("that is no number");
        *next++ = PyBytes_Check(field.ptr()) ? PyBytes_GET_SIZE(field.ptr()) : integer_of(field);
    });
    return found.array;
}

} // namespace engine::simt
