// The two operands of an operator on threads' integers.
#pragma once

#include "simt/integers.h"

namespace engine::simt {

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
    template <typename T, typename Result = void, typename Function>
    nb::object map(const Function& function) const
    {
        using Own = decltype(function(T{}, T{}, 0));
        const NewLanes<std::conditional_t<std::is_void_v<Result>, Own, Result>> result(count);
        left.read_as<T>([&](auto a) {
            right.read_as<T>([&](auto b) {
                fill_lanes(result.data, count, [=](int64_t lane) { return function(a(lane), b(lane), lane); });
            });
        });
        return result.array;
    }
};

// `chosen` for the threads of the mask, and `others` for the rest. None unless they are integers that differ.
inline nb::object merge(nb::handle of_threads, nb::handle chosen, nb::handle others)
{
    auto operands = Operands::of(chosen, others);
    const Flags mask(of_threads);
    if (!operands && PyLong_CheckExact(chosen.ptr()) && PyLong_CheckExact(others.ptr())) {
        const auto left = Integers::of(chosen), right = Integers::of(others);
        if (left && right && left->one != right->one) operands = Operands{*left, *right, mask.size};
    }
    if (!operands || operands->count != mask.size) return nb::none();
    const auto* is_chosen = reinterpret_cast<const uint8_t*>(mask.data);
    return with_type(operands->usual(), [&](auto zero) {
        using T = decltype(zero);
        return operands->map<T>(
            [=](T a, T b, int64_t lane) { return b ^ ((a ^ b) & -static_cast<T>(is_chosen[lane])); });
    });
}

} // namespace engine::simt
