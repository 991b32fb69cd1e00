// The items of the host's Python containers, which a rank keeps for its replays. commsim/_engine/memory.pyi describes
// it.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "python.h"

namespace engine {
namespace {

constexpr size_t COMPARED_BYTES = 128;
constexpr Py_ssize_t MOST_PACKED_LETTERS = 64;
constexpr Py_ssize_t MOST_PACKED_MEMBERS = 8;
constexpr int DEEPEST_PACKED_TUPLE = 2;

// A list's items are the addresses of its objects.
std::string_view item_bytes(nb::handle items)
{
    PyObject* object = items.ptr();
    if (PyByteArray_Check(object)) return {PyByteArray_AS_STRING(object), static_cast<size_t>(Py_SIZE(object))};
    if (!PyList_Check(object)) throw nb::type_error("neither a list nor a bytearray");
    return {reinterpret_cast<char*>(PySequence_Fast_ITEMS(object)), Py_SIZE(object) * sizeof(PyObject*)};
}

bool has_same_items(nb::handle one, nb::handle other) { return item_bytes(one) == item_bytes(other); }

bool has_same_bytes(nb::handle one, nb::handle other)
{
    const auto bytes = [](nb::handle each) {
        auto* array = reinterpret_cast<PyArrayObject*>(each.ptr());
        if (!PyArray_Check(each.ptr()) || !PyArray_IS_C_CONTIGUOUS(array)) throw nb::type_error("no dense array");
        return std::string_view(PyArray_BYTES(array), PyArray_NBYTES(array));
    };
    return bytes(one) == bytes(other);
}

bool has_same_entries(const nb::dict& entries, const nb::list& keys, const nb::list& values)
{
    if (entries.size() != keys.size() || entries.size() != values.size()) return false;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t place = 0, at = 0; PyDict_Next(entries.ptr(), &place, &key, &value); ++at) {
        if (key != PyList_GET_ITEM(keys.ptr(), at) || value != PyList_GET_ITEM(values.ptr(), at)) return false;
    }
    return true;
}

nb::list changed_spans(nb::handle items, nb::handle earlier)
{
    nb::list bounds; // first, since making it may run the collector, and so any code
    const std::string_view now = item_bytes(items), before = item_bytes(earlier);
    const size_t item_size = PyList_Check(items.ptr()) ? sizeof(PyObject*) : 1;
    bool is_within = false;
    for (size_t at = 0; at < now.size(); at += COMPARED_BYTES) {
        const size_t size = std::min(COMPARED_BYTES, now.size() - at);
        const bool differs = at + size > before.size() || std::memcmp(&now[at], &before[at], size) != 0;
        if (differs != is_within) bounds.append(at / item_size);
        is_within = differs;
    }
    if (is_within) bounds.append(now.size() / item_size);
    return bounds;
}

// An item is packed as a word in base 128, whose lowest bits hold its form.
enum Form : uint8_t { HELD, WHOLE, NEGATIVE, REAL, TEXT, TUPLE };
constexpr int FORM_BITS = 3;
constexpr int64_t LARGEST_PACKED = INT64_MAX >> FORM_BITS;

struct Packer {
    nb::dict places;
    nb::list held;
    std::string bytes;

    void word(Form form, uint64_t number)
    {
        for (number = number << FORM_BITS | form; number >= 0x80; number >>= 7) {
            bytes.push_back(static_cast<char>(number | 0x80));
        }
        bytes.push_back(static_cast<char>(number));
    }

    bool by_value(PyObject* item, int depth)
    {
        if (PyLong_CheckExact(item)) {
            int overflow = 0;
            const int64_t value = PyLong_AsLongLongAndOverflow(item, &overflow);
            if (overflow || value > LARGEST_PACKED || value < -LARGEST_PACKED) return false;
            word(value < 0 ? NEGATIVE : WHOLE, std::abs(value));
        } else if (PyFloat_CheckExact(item) && !std::isnan(PyFloat_AS_DOUBLE(item))) { // a NaN is found by its identity
            const double value = PyFloat_AS_DOUBLE(item);
            word(REAL, 0);
            bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        } else if (PyUnicode_CheckExact(item) && PyUnicode_IS_COMPACT_ASCII(item) && !PyUnicode_CHECK_INTERNED(item) &&
                   PyUnicode_GET_LENGTH(item) <= MOST_PACKED_LETTERS) {
            word(TEXT, PyUnicode_GET_LENGTH(item));
            bytes.append(static_cast<const char*>(PyUnicode_DATA(item)), PyUnicode_GET_LENGTH(item));
        } else if (PyTuple_CheckExact(item) && Py_SIZE(item) <= MOST_PACKED_MEMBERS && depth < DEEPEST_PACKED_TUPLE) {
            word(TUPLE, Py_SIZE(item));
            for (Py_ssize_t at = 0; at < Py_SIZE(item); ++at) add(PyTuple_GET_ITEM(item, at), depth + 1);
        } else {
            return false;
        }
        return true;
    }

    void add(PyObject* item, int depth)
    {
        if (by_value(item, depth)) return;
        const nb::object address = checked(PyLong_FromVoidPtr(item));
        const nb::int_ next(held.size());
        PyObject* place = PyDict_SetDefault(places.ptr(), address.ptr(), next.ptr());
        if (!place) throw nb::python_error();
        const size_t number = PyLong_AsSize_t(place);
        if (number == held.size()) held.append(nb::handle(item));
        word(HELD, number);
    }
};

nb::bytes pack_items(const nb::list& items, const nb::list& held, const nb::dict& places)
{
    Packer packer{places, held, {}};
    for (const nb::handle item : items) packer.add(item.ptr(), 0);
    return nb::bytes(packer.bytes.data(), packer.bytes.size());
}

struct Unpacker {
    std::string_view rest;
    nb::list held;

    const char* take(size_t size)
    {
        if (size > rest.size()) throw std::out_of_range("packed items are cut short");
        const char* start = rest.data();
        rest.remove_prefix(size);
        return start;
    }

    nb::object next()
    {
        uint64_t word = 0;
        for (int shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7) {
            byte = static_cast<uint8_t>(*take(1));
            word |= static_cast<uint64_t>(byte & 0x7f) << shift;
        }
        const auto number = static_cast<Py_ssize_t>(word >> FORM_BITS);
        switch (word % (1 << FORM_BITS)) {
            case WHOLE:
                return nb::int_(number);
            case NEGATIVE:
                return nb::int_(-number);
            case REAL: {
                double value = 0;
                std::memcpy(&value, take(sizeof value), sizeof value);
                return nb::float_(value);
            }
            case TEXT:
                return nb::str(take(number), number);
            case TUPLE: {
                nb::object tuple = checked(PyTuple_New(number));
                for (Py_ssize_t at = 0; at < number; ++at) PyTuple_SET_ITEM(tuple.ptr(), at, next().release().ptr());
                return tuple;
            }
            default:
                return checked(PySequence_GetItem(held.ptr(), number));
        }
    }
};

nb::list unpack_items(const nb::bytes& packed, const nb::list& held)
{
    Unpacker unpacker{{packed.c_str(), packed.size()}, held};
    nb::list items;
    while (!unpacker.rest.empty()) items.append(unpacker.next());
    return items;
}

} // namespace

void bind_kept_items(nb::module_& module)
{
    module.def("has_same_items", has_same_items);
    module.def("has_same_entries", has_same_entries);
    module.def("has_same_bytes", has_same_bytes);
    module.def("changed_spans", changed_spans);
    module.def("pack_items", pack_items);
    module.def("unpack_items", unpack_items);
}

} // namespace engine
