// The conversions that every row of an MoE passes through. They have no branches, so the compiler vectorises them.
#include "isa/conversions.h"

#include "objects.h"

#include <cstring>

namespace engine {
namespace {

float as_float(uint32_t bits)
{
    float number = 0;
    std::memcpy(&number, &bits, sizeof number);
    return number;
}

uint32_t bits_of(float number)
{
    uint32_t bits = 0;
    std::memcpy(&bits, &number, sizeof bits);
    return bits;
}

uint32_t from_bf16(uint16_t bits) { return uint32_t{bits} << 16; }

// A subnormal is its fraction times 2^-24. An infinity or a NaN keeps its fraction.
uint32_t from_f16(uint16_t bits)
{
    const uint32_t magnitude = bits & 0x7FFFU, sign = (bits & 0x8000U) << 16;
    const uint32_t subnormal = bits_of(static_cast<float>(static_cast<int32_t>(magnitude)) * as_float(103U << 23));
    const uint32_t other = (magnitude << 13) + ((magnitude >= 0x7C00 ? 224U : 112U) << 23);
    const uint32_t is_subnormal = -static_cast<uint32_t>(magnitude < 0x400);
    return sign | (subnormal & is_subnormal) | (other & ~is_subnormal);
}

// To nearest. Any NaN gives the quiet one of its sign.
template <bool TIES_AWAY>
uint16_t to_bf16(uint32_t bits)
{
    const uint32_t half = TIES_AWAY ? 0x8000 : 0x7FFF + (bits >> 16 & 1);
    const bool is_nan = static_cast<int32_t>(bits & 0x7FFFFFFF) > 0x7F800000;
    return (is_nan ? (bits & 0x80000000) | 0x7FC00000 : bits + half) >> 16;
}

template <typename From, typename To, To (*convert)(From)>
void convert_all(const void* from, void* to, int64_t count)
{
    const auto* __restrict source = static_cast<const From*>(from);
    auto* __restrict result = static_cast<To*>(to);
    for (int64_t each = 0; each < count; each++) result[each] = convert(source[each]);
}

#ifdef __x86_64__
template <typename From, typename To, To (*convert)(From)>
[[gnu::target("avx2"), gnu::flatten]] void convert_with_avx2(const void* from, void* to, int64_t count)
{
    convert_all<From, To, convert>(from, to, count);
}
#endif

template <typename From, typename To, To (*convert)(From)>
Conversion conversion()
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return {sizeof(From), sizeof(To), convert_with_avx2<From, To, convert>};
#endif
    return {sizeof(From), sizeof(To), convert_all<From, To, convert>};
}

nb::object converted(const Conversion& conversion, nb::handle values, nb::handle dtype)
{
    const nb::object source = dense_array(values);
    PyArrayObject* array = as_array(source);
    if (PyArray_ITEMSIZE(array) != conversion.from_bytes || !PyArray_DescrCheck(dtype.ptr()) ||
        itemsize_of(dtype) != conversion.to_bytes) {
        throw nb::type_error("elements of the wrong size");
    }
    nb::object result = new_array(dtype, PyArray_NDIM(array), PyArray_DIMS(array));
    conversion.run(data_of(source), data_of(result), PyArray_SIZE(array));
    return result;
}

} // namespace

void bind_conversions(nb::module_& module)
{
    nb::class_<Conversion>(module, "CompiledConversion").def("__call__", &converted);
    module.attr("bf16_to_f32") = conversion<uint16_t, uint32_t, from_bf16>();
    module.attr("f16_to_f32") = conversion<uint16_t, uint32_t, from_f16>();
    module.attr("f32_to_bf16_even") = conversion<uint32_t, uint16_t, to_bf16<false>>();
    module.attr("f32_to_bf16_away") = conversion<uint32_t, uint16_t, to_bf16<true>>();
}

} // namespace engine
