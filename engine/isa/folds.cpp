// The balanced trees of the reductions. isa/vector/reductions.py lays their lanes out.
//
// The nodes are computed by NumPy's own inner loops, so every type rounds as it does in the element-wise instructions.
#include "objects.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

#include <algorithm>

namespace engine {
namespace {

// Combines each pair of adjacent elements.
nb::object pairs_of(nb::handle combine, nb::handle values)
{
    PyArray_Descr* type = PyArray_DESCR(as_array(values));
    const nb::handle dtype = reinterpret_cast<PyObject*>(type);
    const npy_intp count = PyArray_SIZE(as_array(values)) / 2, size = itemsize_of(dtype);
    const npy_intp steps[] = {2 * size, 2 * size, size};
    char* from = data_of<char>(values);
    const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(combine.ptr());
    for (int loop = 0; loop < ufunc.ntypes && PyDataType_ISNUMBER(type); loop++) {
        if (std::count(ufunc.types + 3 * loop, ufunc.types + 3 * loop + 3, type->type_num) < 3) continue;
        nb::object results = new_array(dtype, 1, &count);
        char* operands[] = {from, from + size, data_of<char>(results)};
        ufunc.functions[loop](operands, &count, steps, ufunc.data ? ufunc.data[loop] : nullptr);
        return results;
    }
    throw nb::type_error("NumPy has no loop for this type");
}

// `values` holds rows of `count` lanes. Each is padded with `neutral` to a power of two, and to twice that if it is
// then below `width`. `after_level` is None, or changes the results of each level.
nb::object fold_rows(nb::handle combine, nb::handle values, npy_intp count, npy_intp width, nb::handle neutral,
                     nb::handle after_level)
{
    static const nb::handle ufunc = imported("numpy", "ufunc");
    nb::object level = dense_array(values);
    const npy_intp elements = PyArray_SIZE(as_array(level)), size = PyArray_ITEMSIZE(as_array(level));
    const bool is_binary = combine.type().is(ufunc) && reinterpret_cast<PyUFuncObject*>(combine.ptr())->nargs == 3;
    if (!is_binary || count < 1 || count > elements || elements % count) throw nb::value_error("no rows to fold");
    npy_intp padded = 1;
    while (padded < count) padded *= 2;
    if (padded < width) padded *= 2; // one half of padding does all that several would
    if (padded != count || PyArray_NDIM(as_array(level)) != 1) {
        const nb::handle dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(level)));
        const npy_intp all = elements / count * padded;
        const nb::object filler = dense_array(neutral, dtype), rows = new_array(dtype, 1, &all);
        if (bytes_in(filler) != size) throw nb::value_error("no neutral value");
        uint8_t* to = data_of(rows);
        for (npy_intp at = 0; at < elements; at += count) {
            to = std::copy_n(data_of(level) + at * size, count * size, to);
            for (npy_intp lane = count; lane < padded; lane++) to = std::copy_n(data_of(filler), size, to);
        }
        level = rows;
    }
    for (; padded > 1; padded /= 2) {
        level = pairs_of(combine, level);
        if (!after_level.is_none()) level = dense_array(after_level(level));
    }
    return level;
}

} // namespace

void bind_folds(nb::module_& module)
{
    module.def("fold_rows", &fold_rows, "combine"_a, "values"_a, "count"_a, "width"_a, "neutral"_a,
               "after_level"_a.none());
}

} // namespace engine
