// What a tensor can say of itself beyond its address: a position, a shape, or a layout in its type.
#pragma once

#include "std_library.h"

namespace AscendC {

enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, C2PIPE2GM,
    C2PIPE2LOCAL, MAX,
};
using QuePosition = TPosition;
using int4b_t = commsim::Nibble;

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
constexpr int32_t K_MAX_DIM = 8;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t dims, const uint32_t* sizes, DataFormat format = DataFormat::ND)
        : ShapeInfo(dims, sizes, dims, sizes, format) {}
    ShapeInfo(uint8_t dims, const uint32_t* sizes, uint8_t originalDims, const uint32_t* originalSizes,
        DataFormat format)
        : shapeDim(dims), originalShapeDim(originalDims), dataFormat(format)
    {
        for (int dim = 0; dim < dims; dim++) shape[dim] = sizes[dim];
        for (int dim = 0; dim < originalDims; dim++) originalShape[dim] = originalSizes[dim];
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
};

inline uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t count = 1;
    for (int dim = 0; dim < info.shapeDim; dim++) count *= info.shape[dim];
    return count;
}

template <typename... Sizes>
using Shape = Std::tuple<Sizes...>;
template <typename... Sizes>
using Stride = Std::tuple<Sizes...>;
template <typename... Places>
using Coord = Std::tuple<Places...>;

template <typename... Sizes>
constexpr Shape<Sizes...> MakeShape(const Sizes&... sizes) { return {sizes...}; }
template <typename... Sizes>
constexpr Stride<Sizes...> MakeStride(const Sizes&... sizes) { return {sizes...}; }
template <typename... Places>
constexpr Coord<Places...> MakeCoord(const Places&... places) { return {places...}; }

} // namespace AscendC

namespace commsim {

// These walk over nested tuples, in which the first size of a group varies fastest.
template <typename T>
constexpr bool is_empty_tuple = std::is_same_v<T, AscendC::Std::tuple<>>;

template <typename Sizes>
constexpr int64_t product(const Sizes& sizes)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) return sizes;
    else if constexpr (is_empty_tuple<Sizes>) return 1;
    else return product(sizes.first) * product(sizes.rest);
}

template <typename Sizes, typename Strides>
constexpr int64_t extent(const Sizes& sizes, const Strides& strides)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) return sizes * strides;
    else if constexpr (is_empty_tuple<Sizes>) return 0;
    else return AscendC::Std::max(extent(sizes.first, strides.first), extent(sizes.rest, strides.rest));
}

template <typename Place, typename Sizes, typename Strides>
constexpr int64_t index_of(const Place& place, const Sizes& sizes, const Strides& strides)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) return place * strides;
    else if constexpr (is_empty_tuple<Sizes>) return 0;
    else if constexpr (AscendC::Std::is_tuple_v<Place>)
        return index_of(place.first, sizes.first, strides.first) + index_of(place.rest, sizes.rest, strides.rest);
    else if constexpr (is_empty_tuple<decltype(sizes.rest)>) return index_of(place, sizes.first, strides.first);
    else return index_of(AscendC::MakeCoord(place % product(sizes.first)), AscendC::MakeShape(sizes.first), strides) +
                index_of(place / product(sizes.first), sizes.rest, strides.rest);
}

template <size_t... places, typename Tuple>
constexpr auto chosen(const Tuple& values)
{
    if constexpr (sizeof...(places) == 0) return values;
    else return AscendC::Std::make_tuple(AscendC::Std::get<places>(values)...);
}

} // namespace commsim

namespace AscendC {

template <typename Sizes, typename Strides>
class Layout {
public:
    static constexpr size_t size = commsim::extent(Sizes(), Strides()); // 0 unless all numbers are in the types

    constexpr Layout(const Sizes& shape = {}, const Strides& stride = {}) : shape(shape), stride(stride) {}
    constexpr int64_t GetSize() const { return commsim::extent(shape, stride); }
    constexpr const Layout& layout() const { return *this; }
    template <size_t... places>
    constexpr auto GetShape() const { return commsim::chosen<places...>(shape); }
    template <size_t... places>
    constexpr auto GetStride() const { return commsim::chosen<places...>(stride); }
    template <typename Place>
    constexpr int64_t operator()(const Place& place) const { return commsim::index_of(place, shape, stride); }

private:
    Sizes shape;
    Strides stride;
};

template <typename Sizes, typename Strides>
constexpr Layout<Sizes, Strides> MakeLayout(const Sizes& shape, const Strides& stride) { return {shape, stride}; }
template <typename Place, typename Sizes, typename Strides>
constexpr int64_t Crd2Idx(const Place& place, const Layout<Sizes, Strides>& layout) { return layout(place); }
template <typename Place, typename Sizes, typename Strides>
constexpr int64_t Crd2Idx(const Place& place, const Sizes& shape, const Strides& stride)
{
    return commsim::index_of(place, shape, stride);
}

template <typename T, TPosition position = TPosition::GM, typename Form = Layout<Shape<>, Stride<>>>
class TensorTrait {
public:
    using LiteType = T;
    using LiteLayoutType = Form;
    static constexpr TPosition tPos = position;

    TensorTrait(const Form& layout = {}) : layout(layout) {}
    Form& GetLayout() { return layout; }
    const Form& GetLayout() const { return layout; }
    void SetLayout(const Form& other) { layout = other; }
    auto GetShape() const { return layout.GetShape(); }
    auto GetStride() const { return layout.GetStride(); }

private:
    Form layout;
};

template <typename T, TPosition position, typename Form>
TensorTrait<T, position, Form> MakeTensorTrait(const Form& layout) { return layout; }

template <typename T>
struct is_layout : Std::false_type {};
template <typename Sizes, typename Strides>
struct is_layout<Layout<Sizes, Strides>> : Std::true_type {};
template <typename T>
constexpr bool is_layout_v = is_layout<T>::value;

template <typename T>
struct is_tensorTrait : Std::false_type {
    using Element = T;
};
template <typename T, TPosition position, typename Form>
struct is_tensorTrait<TensorTrait<T, position, Form>> : Std::true_type {
    using Element = T;
};
template <typename T>
constexpr bool is_tensorTrait_v = is_tensorTrait<T>::value;

template <typename T>
using PrimT = typename is_tensorTrait<T>::Element;

} // namespace AscendC

namespace commsim {

// The type of a tensor's elements. A parameter of this type takes no part in deducing T.
template <typename T>
using Exactly = AscendC::PrimT<T>;

template <typename T>
constexpr int SIZE = sizeof(Exactly<T>);
template <typename T>
constexpr int BITS = SMALL_KIND<Exactly<T>> >= SMALL_KIND<fp4x2_e2m1_t> ? 4 : 8 * SIZE<T>;

// The part of a tensor that holds its shape, or the layout of its trait.
template <typename T>
class Described {
public:
    void SetShapeInfo(const AscendC::ShapeInfo& info) { shapeInfo_ = info; }
    AscendC::ShapeInfo GetShapeInfo() const { return shapeInfo_; }

    AscendC::ShapeInfo shapeInfo_;

protected:
    void Describe(const Described& other) { shapeInfo_ = other.shapeInfo_; }
};

template <typename T, AscendC::TPosition position, typename Form>
class Described<AscendC::TensorTrait<T, position, Form>> {
public:
    using Trait = AscendC::TensorTrait<T, position, Form>;
    Trait& GetTensorTrait() { return trait; }
    const Trait& GetTensorTrait() const { return trait; }
    void SetTensorTrait(const Trait& other) { trait = other; }

protected:
    void Describe(const Described& other) { trait = other.trait; }

private:
    Trait trait;
};

} // namespace commsim

using AscendC::int4b_t;
