// An integer of a block's threads: an array with an entry for each, or one number for all.
#pragma once

#include "simt/lanes.h"

#include <numpy/arrayscalars.h>

#include <optional>

namespace engine::simt {

// In the order of C's usual arithmetic conversions, which take the later of two.
enum class Type { BOOL, INT32, UINT32, INT64, UINT64 };

// Calls `visit` with a zero of the type, which is not BOOL.
template <typename Visit>
auto with_type(Type type, const Visit& visit)
{
    if (type == Type::UINT64) return visit(uint64_t{});
    if (type == Type::INT64) return visit(int64_t{});
    if (type == Type::UINT32) return visit(uint32_t{});
    return visit(int32_t{});
}

template <typename T>
struct NewLanes {
    explicit NewLanes(npy_intp count)
        : array(count > 128 && count <= MOST_THREADS ? reused(count) : made(count)), data(data_of<T>(array))
    {
    }

    static int number()
    {
        if (std::is_same_v<T, bool>) return NPY_BOOL;
        if (std::is_signed_v<T>) return sizeof(T) == 4 ? NPY_INT32 : NPY_INT64;
        return sizeof(T) == 4 ? NPY_UINT32 : NPY_UINT64;
    }

    nb::object array;
    T* data;

private:
    static nb::object made(npy_intp count) { return checked(PyArray_SimpleNew(1, &count, number())); }

    // Most results are dropped at once, and `malloc` takes longer over one of this size than filling it does.
    static nb::object reused(npy_intp count)
    {
        static PyObject* recent[8];
        static size_t next = 0;
        for (PyObject* each : recent) {
            if (!each || Py_REFCNT(each) > 1) continue;
            auto* array = as_array(each);
            const bool fits = PyArray_NDIM(array) == 1 && PyArray_DIM(array, 0) == count;
            if (fits && PyArray_TYPE(array) == number() && PyArray_ISCARRAY(array)) return nb::borrow(each);
        }
        nb::object array = made(count);
        nb::handle(std::exchange(recent[next++ % std::size(recent)], array.inc_ref().ptr())).dec_ref();
        return array;
    }
};

class Integers {
public:
    // Nothing for any other value, such as a float or a narrow integer.
    static std::optional<Integers> of(nb::handle value)
    {
        Integers found;
        PyObject* object = value.ptr();
        if (PyLong_CheckExact(object)) {
            int overflow = 0;
            found.one = PyLong_AsLongLongAndOverflow(object, &overflow);
            found.type = found.one == static_cast<int32_t>(found.one) ? Type::INT32 : Type::INT64;
            found.is_plain = true;
            return overflow ? std::nullopt : std::optional(found);
        }
        if (PyArray_CheckExact(object)) {
            auto* array = reinterpret_cast<PyArrayObject*>(object);
            if (PyArray_NDIM(array) != 1 || !PyArray_ISCARRAY_RO(array)) return std::nullopt;
            found.data = PyArray_DATA(array), found.count = PyArray_SIZE(array);
            return found.typed(PyArray_TYPE(array));
        }
        if (PyArray_IsScalar(object, Int32))
            return found.one = PyArrayScalar_VAL(object, Int32), found.typed(NPY_INT32);
        if (PyArray_IsScalar(object, UInt32))
            return found.one = PyArrayScalar_VAL(object, UInt32), found.typed(NPY_UINT32);
        if (PyArray_IsScalar(object, Int64))
            return found.one = PyArrayScalar_VAL(object, Int64), found.typed(NPY_INT64);
        return std::nullopt;
    }

    // A Python number takes the type of the value beside it, if it fits.
    Type beside(const Integers& other) const
    {
        const bool fits = other.type == Type::UINT64 || (other.type == Type::UINT32 && one <= UINT32_MAX);
        return is_plain && one >= 0 && fits ? other.type : type;
    }

    // Calls `visit` with a function that gives each lane's number as a T.
    template <typename T, typename Visit>
    void read_as(const Visit& visit) const
    {
        if (!data) return visit([value = static_cast<T>(one)](int64_t) { return value; });
        std::optional<NewLanes<T>> converted;
        if (type == Type::BOOL || sizeof(T) != (type < Type::INT64 ? 4 : 8))
            convert_into(converted.emplace(count).data);
        visit([lanes = converted ? converted->data : static_cast<const T*>(data)](int64_t at) { return lanes[at]; });
    }

    template <typename T>
    void convert_into(T* to) const
    {
        with_lanes([&](const auto* from) { fill_lanes(to, count, [from](int64_t at) { return from[at]; }); });
    }

    // By NumPy's number for it.
    static std::optional<Type> type_numbered(int number)
    {
        constexpr int NUMBERS[] = {NPY_BOOL, NPY_INT32, NPY_UINT32, NPY_INT64, NPY_UINT64};
        const int* found = std::find(std::begin(NUMBERS), std::end(NUMBERS), number);
        return found == std::end(NUMBERS) ? std::nullopt : std::optional(static_cast<Type>(found - NUMBERS));
    }

    int64_t at(int64_t lane) const
    {
        int64_t value = one;
        if (data) with_lanes([&](const auto* lanes) { value = static_cast<int64_t>(lanes[lane]); });
        return value;
    }

    // Calls `visit` with the address of its array.
    template <typename Visit>
    void with_lanes(const Visit& visit) const
    {
        if (type == Type::BOOL) return visit(static_cast<const uint8_t*>(data));
        with_type(type, [&](auto zero) { visit(static_cast<const decltype(zero)*>(data)); });
    }

    Type type = Type::INT32;
    const void* data = nullptr; // null if there is only `one`
    int64_t count = 0, one = 0;
    bool is_plain = false;

private:
    std::optional<Integers> typed(int number)
    {
        const auto found = type_numbered(number);
        if (!found) return std::nullopt;
        type = *found;
        return *this;
    }
};

} // namespace engine::simt
