// Running the inner loop of a NumPy ufunc on local memory. A call of the ufunc itself takes longer than most loops.
#pragma once

#include "machine/operand.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

#include <array>

namespace engine {

// The arguments are the dense `sources`, and then the `scalars`. All have that type. False if it has done nothing: the
// function has no such loop, or the operands overlap in a way that a loop does not expect.
inline bool run_ufunc_loop(nb::handle function, nb::handle dtype, Operands sources, const nb::tuple& scalars,
                           const Operand& target)
{
    constexpr size_t MOST_ARGUMENTS = 3;
    static const nb::handle ufunc_type = imported("numpy", "ufunc");
    const PyArray_Descr& type = *as_dtype(dtype);
    const npy_intp count = target.pattern->elements, itemsize = itemsize_of(dtype);
    if (!function.type().is(ufunc_type) || !PyDataType_ISNUMBER(&type) || target.start % itemsize) return false;
    const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(function.ptr());
    const size_t arguments = sources.count + scalars.size() + 1;
    if (arguments > MOST_ARGUMENTS || arguments != static_cast<size_t>(ufunc.nargs) || ufunc.nout != 1) return false;

    std::array<char*, MOST_ARGUMENTS> places{};
    std::array<npy_intp, MOST_ARGUMENTS> steps{};
    std::array<npy_clongdouble, MOST_ARGUMENTS> values;
    size_t at = 0;
    for (const Operand& each : sources) {
        const bool is_shifted = each.is_near(target) && each.start != target.start;
        if (is_shifted || each.start % itemsize || each.pattern->elements != count) return false;
        places[at] = reinterpret_cast<char*>(each.bytes()), steps[at++] = itemsize;
    }
    for (const nb::handle each : scalars) {
        if (Py_TYPE(each.ptr()) != type.typeobj) return false;
        PyArray_ScalarAsCtype(each.ptr(), &values[at]);
        places[at] = reinterpret_cast<char*>(&values[at]), at++;
    }
    places[at] = reinterpret_cast<char*>(target.bytes()), steps[at] = itemsize;

    for (int loop = 0; loop < ufunc.ntypes; loop++) {
        const char* types = ufunc.types + loop * arguments;
        if (std::count(types, types + arguments, type.type_num) != ufunc.nargs || !ufunc.functions[loop]) continue;
        ufunc.functions[loop](places.data(), &count, steps.data(), ufunc.data ? ufunc.data[loop] : nullptr);
        return true;
    }
    return false;
}

} // namespace engine
