// Objects that both C++ and Python hold, and values that cross between the two.
#pragma once

#include "python.h"

#include <structmember.h>

#include <new>
#include <string_view>
#include <utility>

namespace engine {

// Holds every signed and unsigned 64-bit operand, and any sum of a few.
using Wide = __int128;

// A shared object of a bound class. Python owns it, so it keeps its identity there.
template <typename T>
class Ref {
public:
    Ref() = default;
    explicit Ref(nb::handle object) : object_(nb::borrow(object)), value_(&nb::cast<T&>(object)) {}
    template <typename Derived>
    Ref(const Ref<Derived>& other) : object_(other.object()), value_(other.get())
    {
    }

    // `type` is T's, or a Python class that derives from it.
    template <typename... Arguments>
    static Ref make_as(nb::handle type, Arguments&&... arguments)
    {
        Ref made;
        made.object_ = nb::inst_alloc(type);
        made.value_ = new (nb::inst_ptr<T>(made.object_)) T(std::forward<Arguments>(arguments)...);
        nb::inst_mark_ready(made.object_);
        return made;
    }

    template <typename... Arguments>
    static Ref make(Arguments&&... arguments)
    {
        static const nb::handle type = nb::type<T>();
        return make_as(type, std::forward<Arguments>(arguments)...);
    }

    explicit operator bool() const { return object_.is_valid(); }
    T* get() const { return value_; }
    T* operator->() const { return value_; }
    T& operator*() const { return *value_; }
    const nb::object& object() const { return object_; }

private:
    nb::object object_;
    T* value_ = nullptr;
};

// A field of a Python class with `__slots__`, which is read in a tenth of the time that a look-up takes.
class Slot {
public:
    Slot(nb::handle type, const char* name)
        : offset_(reinterpret_cast<PyMemberDescrObject*>(nb::object(type.attr(name)).ptr())->d_member->offset)
    {
    }

    nb::handle of(nb::handle object) const
    {
        return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object.ptr()) + offset_);
    }

    void set(nb::handle object, nb::object value) const
    {
        auto& held = *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object.ptr()) + offset_);
        nb::handle(std::exchange(held, value.release().ptr())).dec_ref();
    }

private:
    Py_ssize_t offset_;
};

inline int64_t integer_of(nb::handle number)
{
    const int64_t value = PyLong_AsLongLong(number.ptr());
    if (value == -1 && PyErr_Occurred()) throw nb::python_error();
    return value;
}

inline std::string_view text_of(nb::handle text)
{
    Py_ssize_t size = 0;
    const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (!data) throw nb::python_error();
    return {data, static_cast<size_t>(size)};
}

// Between a Python `int` and its bytes, least significant first. False if it does not fit.
inline bool integer_to_bytes(PyObject* number, void* bytes, size_t size, bool is_signed) noexcept
{
    if (!PyLong_Check(number)) return false;
    auto* digits = reinterpret_cast<PyLongObject*>(number);
#if PY_VERSION_HEX >= 0x030D0000
    const int failed = _PyLong_AsByteArray(digits, static_cast<unsigned char*>(bytes), size, 1, is_signed, 1);
#else
    const int failed = _PyLong_AsByteArray(digits, static_cast<unsigned char*>(bytes), size, 1, is_signed);
#endif
    if (failed) PyErr_Clear();
    return !failed;
}

inline PyObject* integer_from_bytes(const void* bytes, size_t size, bool is_signed) noexcept
{
    return _PyLong_FromByteArray(static_cast<const unsigned char*>(bytes), size, 1, is_signed);
}

// As `operator.index`. False for any other object, and beyond 100 bits.
inline bool index_of(nb::handle object, Wide& value) noexcept
{
    PyObject* number = PyLong_Check(object.ptr()) ? Py_NewRef(object.ptr()) : PyNumber_Index(object.ptr());
    if (!number) return PyErr_Clear(), false;
    int overflow = 0;
    value = PyLong_AsLongLongAndOverflow(number, &overflow);
    const bool fits =
        !overflow || (integer_to_bytes(number, &value, sizeof value, true) && value >> 100 == value >> 127);
    Py_DECREF(number);
    return fits;
}

inline PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
inline PyArray_Descr* as_dtype(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }
inline int64_t itemsize_of(nb::handle dtype) { return PyDataType_ELSIZE(as_dtype(dtype)); }

inline nb::object numpy_type(int number)
{
    return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number)));
}

inline nb::object new_array(nb::handle dtype, int axes, const npy_intp* shape)
{
    return checked(PyArray_Empty(axes, shape, as_dtype(dtype.inc_ref()), 0));
}

// The array itself if its elements lie in a row, and else a copy.
inline nb::object dense_array(nb::handle array, nb::handle dtype = {})
{
    if (!dtype && PyArray_CheckExact(array.ptr()) && PyArray_ISCARRAY_RO(as_array(array))) return nb::borrow(array);
    PyArray_Descr* type = dtype ? as_dtype(dtype.inc_ref()) : nullptr;
    return checked(PyArray_FromAny(array.ptr(), type, 0, 0, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST, nullptr));
}

template <typename T = uint8_t>
T* data_of(nb::handle array)
{
    return static_cast<T*>(PyArray_DATA(as_array(array)));
}

inline int64_t bytes_in(nb::handle array) { return PyArray_NBYTES(as_array(array)); }

// For a function that C calls, which no exception may leave. False if it has set Python's error.
template <typename Function>
bool guarded(Function&& function) noexcept
{
    try {
        function();
        return true;
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return false;
}

} // namespace engine

// The members of a caster between `Type` and a Python value, which the two functions `load` and `make` convert.
#define CASTER_OF(Type, name)                                                                  \
    NB_TYPE_CASTER(Type, const_name(name))                                                     \
    bool from_python(handle source, uint32_t, cleanup_list*) noexcept { return load(source); } \
    static handle from_cpp(const Type& from, rv_policy, cleanup_list*) noexcept { return make(from); }

namespace nanobind::detail {

template <>
struct type_caster<engine::Wide> {
    CASTER_OF(engine::Wide, "int")
    bool load(handle source) { return engine::index_of(source, value); }
    static handle make(engine::Wide number)
    {
        const auto narrow = static_cast<long long>(number);
        return narrow == number ? PyLong_FromLongLong(narrow)
                                : engine::integer_from_bytes(&number, sizeof number, true);
    }
};

// None stands for no object.
template <typename T>
struct type_caster<engine::Ref<T>> {
    CASTER_OF(engine::Ref<T>, "object")
    bool load(handle source)
    {
        if (source.is_none()) return true;
        if (!isinstance<T>(source) || !inst_ready(source)) return false;
        value = engine::Ref<T>(source);
        return true;
    }
    static handle make(const engine::Ref<T>& from) { return from ? from.object().inc_ref() : none().release(); }
};

} // namespace nanobind::detail
