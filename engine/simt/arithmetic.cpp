// The operators on threads' 32-bit and 64-bit integers, with C's conversions. NumPy would convert in a pass of its own,
// and take longer to choose a loop than to run it. frontends/simt/operators.py has those of all other values.
#include "simt/pointers.h"

#include <nanobind/stl/string_view.h>

namespace engine {
namespace simt {
namespace {

// Each gives the result, or nothing for operands that it leaves to Python.
using Operator = nb::object (*)(const Operands&);

// Signed numbers wrap round.
template <typename Function>
nb::object wrapping(const Operands& operands)
{
    return with_type(operands.usual(), [&](auto zero) {
        using T = decltype(zero);
        return operands.map<T>([](std::make_unsigned_t<T> a, std::make_unsigned_t<T> b, int64_t) {
            return static_cast<T>(Function{}(a, b));
        });
    });
}

template <typename Function>
nb::object comparing(const Operands& operands)
{
    return with_type(operands.usual(), [&](auto zero) {
        return operands.map<decltype(zero)>([](auto a, auto b, int64_t) { return Function{}(a, b); });
    });
}

// As in NumPy, a count beyond the type's width shifts all bits out.
template <bool IS_LEFT>
nb::object shifting(const Operands& operands)
{
    if (operands.right.data) return {};
    return with_type(std::max(operands.left.type, Type::INT32), [&](auto zero) {
        using T = decltype(zero);
        using Bits = std::make_unsigned_t<T>;
        const auto by = static_cast<Bits>(operands.right.one);
        if (by >= 8 * sizeof(T)) return nb::object();
        return operands.map<T>(
            [by](T a, T, int64_t) { return IS_LEFT ? static_cast<T>(static_cast<Bits>(a) << by) : a >> by; });
    });
}

// They round down, as Python does. Most numbers fit 32 bits, and are multiplied by the reciprocal, which is exact for
// those (Lemire, Kaser and Kurz, 2019).
template <bool IS_REMAINDER>
nb::object dividing(const Operands& operands)
{
    const int64_t divisor = operands.right.one;
    if (operands.right.data || divisor < 2 || divisor > INT32_MAX) return {};
    const uint64_t reciprocal = UINT64_MAX / divisor + 1;
    return with_type(operands.usual(), [&](auto zero) {
        using T = decltype(zero);
        return operands.map<T>([reciprocal](T a, T b, int64_t) -> T {
            auto quotient = static_cast<T>(static_cast<unsigned __int128>(reciprocal) * static_cast<uint32_t>(a) >> 64);
            if (static_cast<uint64_t>(a) > UINT32_MAX) quotient = a / b - (a / b * b > a);
            using Bits = std::make_unsigned_t<T>;
            return IS_REMAINDER ? static_cast<T>(static_cast<Bits>(a) - static_cast<Bits>(quotient) * b) : quotient;
        });
    });
}

constexpr std::pair<std::string_view, Operator> OPERATORS[] = {
    {".Add", wrapping<std::plus<>>},
    {".Sub", wrapping<std::minus<>>},
    {".Mult", wrapping<std::multiplies<>>},
    {".BitAnd", wrapping<std::bit_and<>>},
    {".BitOr", wrapping<std::bit_or<>>},
    {".BitXor", wrapping<std::bit_xor<>>},
    {".Eq", comparing<std::equal_to<>>},
    {".NotEq", comparing<std::not_equal_to<>>},
    {".Lt", comparing<std::less<>>},
    {".LtE", comparing<std::less_equal<>>},
    {".Gt", comparing<std::greater<>>},
    {".GtE", comparing<std::greater_equal<>>},
    {".LShift", shifting<true>},
    {".RShift", shifting<false>},
    {".FloorDiv", dividing<false>},
    {".Mod", dividing<true>},
};

nb::object with_integers(std::string_view name, const nb::object& otherwise)
{
    for (const auto& [known, compiled] : OPERATORS) {
        if (known != name) continue;
        return nb::cpp_function(
            [compiled = compiled, otherwise, is_sum = name == ".Add"](nb::handle a, nb::handle b) {
                const auto operands = Operands::of(a, b);
                nb::object result = operands ? compiled(*operands) : nb::object();
                if (const auto pointer = is_sum && !operands ? Pointed::of(a) : std::nullopt) result = pointer->plus(b);
                return result ? result : otherwise(a, b);
            },
            nb::arg().none(), nb::arg().none());
    }
    return otherwise;
}

// `astype`, for a NumPy type that `with_type` has. None for all other values and types.
nb::object converted(nb::handle value, nb::handle dtype)
{
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("that is no type");
    const auto from = Integers::of(value);
    const auto type = Integers::type_numbered(as_dtype(dtype)->type_num);
    if (!from || !from->data || !type || *type == Type::BOOL) return nb::none();
    if (*type == from->type) return nb::borrow(value);
    return with_type(*type, [&](auto zero) {
        const NewLanes<decltype(zero)> result(from->count);
        from->convert_into(result.data);
        return result.array;
    });
}

} // namespace
} // namespace simt

void bind_simt_arithmetic(nb::module_& module)
{
    module.def("with_integer_lanes", simt::with_integers);
    module.def("merge_integer_lanes", simt::merge, nb::arg(), nb::arg().none(), nb::arg().none());
    module.def("convert_integer_lanes", simt::converted, nb::arg().none(), nb::arg());
    module.def("lane_addresses", simt::addresses, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
}

} // namespace engine
