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

// The bytes of all items in a row, as elements of that type.
inline nb::object joined(const nb::list& items, const char* name, nb::handle dtype)
{
    if (!PyArray_DescrCheck(dtype.ptr()) || !PyDataType_ISINTEGER(as_dtype(dtype)))
        throw nb::type_error("no type of integers");
    npy_intp size = 0;
    each_field(items, name, [&](nb::handle field) {
        if (!PyBytes_Check(field.ptr())) throw nb::type_error("those are no bytes");
        size += PyBytes_GET_SIZE(field.ptr());
    });
    if (size % itemsize_of(dtype)) throw nb::value_error("those are no whole elements");
    const Elements all = Elements::empty(dtype, size / itemsize_of(dtype));
    char* to = all.data;
    each_field(items, name, [&](nb::handle field) {
        to = std::copy_n(PyBytes_AS_STRING(field.ptr()), PyBytes_GET_SIZE(field.ptr()), to);
    });
    return all.array();
}

// `np.searchsorted`, where each next value lies mostly just beyond the last.
inline nb::object places_in(nb::handle of_keys, nb::handle of_values)
{
    const Indices keys(of_keys), values(of_values);
    const NewLanes<int64_t> found(values.size);
    for (int64_t each = 0, low = 0; each < values.size; each++) {
        const int64_t value = values.data[each];
        int64_t high = low, step = 1;
        for (; low > 0 && keys.data[low - 1] >= value; step *= 2) high = low, low = std::max<int64_t>(low - step, 0);
        for (; high < keys.size && keys.data[high] < value; step *= 2)
            low = high, high = std::min(high + step, keys.size);
        found.data[each] = low = std::lower_bound(keys.data + low, keys.data + high, value) - keys.data;
    }
    return found.array;
}

} // namespace engine::simt
