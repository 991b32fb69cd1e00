// The operators on threads' 32-bit and 64-bit integers, with C's conversions. NumPy would convert in a pass of its own,
// and take longer to choose a loop than to run it. frontends/simt/operators.py has those of all other values.
#include "simt/integers.h"

#include <nanobind/stl/string_view.h>

namespace engine {
namespace simt {
namespace {

struct Operands {
    Integers left, right;
    int64_t count;

    static std::optional<Operands> of(nb::handle a, nb::handle b)
    {
        const auto left = Integers::of(a), right = left ? Integers::of(b) : std::nullopt;
        if (!right || !(left->data || right->data) || std::max(left->type, right->type) == Type::BOOL) return {};
        if (left->data && right->data && left->count != right->count) return {};
        return Operands{*left, *right, std::max(left->count, right->count)};
    }

    Type usual() const { return std::max(left.beside(right), right.beside(left)); }

    // The array of `function(left, right, lane)`.
    template <typename T, typename Function>
    nb::object map(const Function& function) const
    {
        const NewLanes<decltype(function(T{}, T{}, 0))> result(count);
        left.read_as<T>([&](auto a) {
            right.read_as<T>([&](auto b) {
                auto* __restrict to = result.data;
                for (int64_t lane = 0, end = count; lane < end; lane++) to[lane] = function(a(lane), b(lane), lane);
            });
        });
        return result.array;
    }
};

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

// They round down, as Python does. Most numbers are small, and a narrow division takes a third of the time.
template <bool IS_REMAINDER>
nb::object dividing(const Operands& operands)
{
    const int64_t divisor = operands.right.one;
    if (operands.right.data || divisor < 1 || divisor > INT32_MAX) return {};
    return with_type(operands.usual(), [&](auto zero) {
        using T = decltype(zero);
        return operands.map<T>([](T a, T b, int64_t) -> T {
            T quotient = static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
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
            [compiled = compiled, otherwise](nb::handle a, nb::handle b) {
                const auto operands = Operands::of(a, b);
                nb::object result = operands ? compiled(*operands) : nb::object();
                return result ? result : otherwise(a, b);
            },
            nb::arg().none(), nb::arg().none());
    }
    return otherwise;
}

nb::object merge(nb::handle of_threads, nb::handle chosen, nb::handle others)
{
    const auto operands = Operands::of(chosen, others);
    const Flags mask(of_threads);
    if (!operands || operands->count != mask.size) return nb::none();
    const auto* is_chosen = reinterpret_cast<const uint8_t*>(mask.data);
    return with_type(operands->usual(), [&](auto zero) {
        using T = decltype(zero);
        return operands->map<T>(
            [=](T a, T b, int64_t lane) { return b ^ ((a ^ b) & -static_cast<T>(is_chosen[lane])); });
    });
}

nb::object addresses(nb::handle base, nb::handle index, uint64_t size, nb::handle of_threads)
{
    const auto operands = Operands::of(base, index);
    if (!operands) return nb::none();
    const auto address = [size](uint64_t a, uint64_t b, int64_t) { return static_cast<int64_t>(a + b * size); };
    const Indices threads(of_threads);
    if (!threads.data || threads.size == operands->count) return operands->map<int64_t>(address);
    const NewLanes<int64_t> result(threads.size);
    operands->left.read_as<int64_t>([&](auto a) {
        operands->right.read_as<int64_t>([&](auto b) {
            for (int64_t lane = 0; lane < threads.size; lane++) {
                const int64_t thread = threads.data[lane];
                if (thread < 0 || thread >= operands->count) throw nb::index_error("a thread has no address");
                result.data[lane] = address(a(thread), b(thread), 0);
            }
        });
    });
    return result.array;
}

} // namespace
} // namespace simt

void bind_simt_arithmetic(nb::module_& module)
{
    module.def("with_integer_lanes", simt::with_integers);
    module.def("merge_integer_lanes", simt::merge, nb::arg(), nb::arg().none(), nb::arg().none());
    module.def("lane_addresses", simt::addresses, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
}

} // namespace engine
