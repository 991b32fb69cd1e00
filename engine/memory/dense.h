// The contents of a NumPy array that Python has passed, in one piece.
#pragma once

#include "python.h"

namespace engine {

template <typename T, int NUMPY_TYPE>
class Dense {
public:
    // None gives null.
    explicit Dense(nb::handle source)
    {
        if (source.is_none()) return;
        auto* given = reinterpret_cast<PyArrayObject*>(source.ptr());
        const bool fits = PyArray_CheckExact(given) && PyArray_TYPE(given) == NUMPY_TYPE && PyArray_ISCARRAY_RO(given);
        array_ = fits ? nb::borrow(source)
                      : checked(PyArray_FROM_OTF(source.ptr(), NUMPY_TYPE, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST));
        auto* array = reinterpret_cast<PyArrayObject*>(array_.ptr());
        data = static_cast<const T*>(PyArray_DATA(array));
        size = PyArray_SIZE(array);
    }

    Dense(nb::handle source, int64_t expected) : Dense(source)
    {
        if (data && size != expected) throw nb::value_error("the array is not as large as the footprint");
    }

    const T* data = nullptr;
    int64_t size = 0;

private:
    nb::object array_;
};

using DenseTags = Dense<uint32_t, NPY_UINT32>;
using DenseAddresses = Dense<int64_t, NPY_INT64>;

} // namespace engine
