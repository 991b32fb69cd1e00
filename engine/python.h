// What the engine needs of Python and NumPy.
//
// Cores are greenlets, and any call into Python may switch to another. So none is made in a `catch` block or a
// destructor, and no core may hold the address of something on another core's stack.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL commsim_numpy
#ifndef COMMSIM_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <cstdint>

namespace nb = nanobind;
using namespace nb::literals;

// An interned string, made once.
#define NAME(text)                                                       \
    ([] {                                                                \
        static const nb::handle made = PyUnicode_InternFromString(text); \
        return made;                                                     \
    }())
// A member of one of commsim's Python modules, looked up on first use.
#define IMPORTED(module, name)                                                     \
    ([] {                                                                          \
        static const nb::handle found = engine::imported("commsim." module, name); \
        return found;                                                              \
    }())

namespace engine {

inline nb::handle imported(const char* module, const char* name)
{
    return nb::object(nb::module_::import_(module).attr(name)).release();
}

// Takes over the result of a function of CPython's, which is null after an error.
inline nb::object checked(PyObject* result)
{
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

[[noreturn]] inline void raise(nb::handle error)
{
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
}

// The words for `code` are in diagnostics/faults. Facts are given as `"name"_a = value`.
template <typename... Facts>
[[noreturn]] void fail(const char* code, Facts&&... facts)
{
    raise(IMPORTED("errors", "Fault")(code, std::forward<Facts>(facts)...));
}

// A writeable NumPy view of `data`, which `owner` keeps alive. Without `strides` it is dense.
inline nb::object array_over(void* data, nb::handle dtype, int axes, const npy_intp* shape, const npy_intp* strides,
                             nb::handle owner)
{
    auto* type = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
    nb::object view =
        checked(PyArray_NewFromDescr(&PyArray_Type, type, axes, shape, strides, data, NPY_ARRAY_WRITEABLE, nullptr));
    PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(view.ptr()), owner.inc_ref().ptr());
    return view;
}

inline nb::handle byte_type()
{
    static const nb::handle type = reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_UINT8));
    return type;
}

} // namespace engine
