// AscendC::Std, the vendor's part of the C++ library. <tuple> alone would add a tenth to a small kernel's build.
#pragma once

#include <utility>

#include "commsim/prelude.h"

namespace AscendC::Std {

using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_volatile, std::add_volatile_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_rvalue_reference, std::add_rvalue_reference_t;
using std::add_pointer, std::add_pointer_t, std::decay, std::decay_t, std::declval, std::forward, std::move,
    std::void_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::is_same, std::is_same_v;
using std::index_sequence, std::integer_sequence, std::make_index_sequence, std::make_integer_sequence;
using std::is_array, std::is_array_v, std::is_base_of, std::is_base_of_v, std::is_const, std::is_const_v;
using std::is_convertible, std::is_convertible_v, std::is_integral, std::is_integral_v, std::is_void, std::is_void_v;
using std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer,
    std::remove_pointer_t;
using std::remove_reference, std::remove_reference_t, std::remove_volatile, std::remove_volatile_t;

template <typename T, typename U>
using IsSame = std::is_same<T, U>;
template <typename T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <size_t value>
using Int = integral_constant<size_t, value>;
template <typename T, typename... Choices>
constexpr bool is_one_of_v = (is_same_v<T, Choices> || ...);
template <typename T>
constexpr bool is_floating_point_v = std::is_floating_point_v<T> || is_one_of_v<remove_cv_t<T>, half, bfloat16_t>;
template <typename T>
using is_floating_point = bool_constant<is_floating_point_v<T>>;

template <typename T>
constexpr T min(T a, T b) { return b < a ? b : a; }
template <typename T>
constexpr T max(T a, T b) { return a < b ? b : a; }
template <typename T>
constexpr T abs(T value) { return value < T(0) ? T(-value) : value; }
template <typename T>
T sqrt(T value) { return __builtin_sqrt(value); }

template <typename... Types>
struct tuple {};

template <typename First, typename... Rest>
struct tuple<First, Rest...> {
    constexpr tuple() : first(), rest() {}
    constexpr tuple(const First& first, const Rest&... rest) : first(first), rest(rest...) {}

    First first;
    tuple<Rest...> rest;
};

template <typename... Types>
constexpr tuple<decay_t<Types>...> make_tuple(Types&&... values) { return {values...}; }

template <typename T>
constexpr bool is_tuple_v = false;
template <typename... Types>
constexpr bool is_tuple_v<tuple<Types...>> = true;

template <size_t place, typename Tuple, typename = enable_if_t<is_tuple_v<remove_cvref_t<Tuple>>>>
constexpr auto& get(Tuple&& values)
{
    if constexpr (place == 0) return values.first;
    else return get<place - 1>(values.rest);
}

template <typename Tuple>
struct tuple_size : tuple_size<remove_cv_t<Tuple>> {};
template <typename... Types>
struct tuple_size<tuple<Types...>> : Int<sizeof...(Types)> {};
template <typename Tuple>
constexpr size_t tuple_size_v = tuple_size<Tuple>::value;

template <size_t place, typename Tuple>
struct tuple_element {
    using type = remove_reference_t<decltype(get<place>(declval<Tuple&>()))>;
};

} // namespace AscendC::Std
