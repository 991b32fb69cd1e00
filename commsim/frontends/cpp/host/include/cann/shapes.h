// Shapes, tensors and attributes, as shape inference and tiling functions read them.
#pragma once

#include "graph_types.h"

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& sizes)
    {
        for (int64_t size : sizes) AppendDim(size);
    }

    bool IsScalar() const { return !count; }
    void SetScalar() { count = 0; }
    size_t GetDimNum() const { return count; }
    void SetDimNum(size_t number) { count = number; }
    int64_t GetDim(size_t index) const { return index < kMaxDimNum ? dims[index] : kInvalidDimValue; }
    const int64_t& operator[](size_t index) const { return dims[index]; }
    int64_t& operator[](size_t index) { return dims[index]; }

    void SetDim(size_t index, int64_t size)
    {
        if (index >= kMaxDimNum) return;
        dims[index] = size;
        count = std::max(count, index + 1);
    }

    Shape& AppendDim(int64_t size)
    {
        SetDim(count, size);
        return *this;
    }

    int64_t GetShapeSize() const
    {
        int64_t size = 1;
        for (size_t i = 0; i < count; i++) {
            if (__builtin_mul_overflow(size, dims[i], &size)) return kInvalidDimValue;
        }
        return size;
    }

    bool operator==(const Shape& other) const
    {
        return count == other.count && std::equal(dims, dims + count, other.dims);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t count = 0;
    int64_t dims[kMaxDimNum] = {};
};

class StorageShape {
public:
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin(origin), storage(storage)
    {
    }
    const Shape& GetOriginShape() const { return origin; }
    const Shape& GetShape() const { return origin; }
    const Shape& GetStorageShape() const { return storage; }
    Shape& MutableOriginShape() { return origin; }
    Shape& MutableShape() { return origin; }
    Shape& MutableStorageShape() { return storage; }
    bool operator==(const StorageShape& other) const { return origin == other.origin && storage == other.storage; }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin, storage;
};

template <typename T>
struct Range {
    T* GetMin() const { return least; }
    T* GetMax() const { return most; }
    void SetMin(T* value) { least = value; }
    void SetMax(T* value) { most = value; }
    T *least = nullptr, *most = nullptr;
};

// An array of a job has no format but ND.
struct StorageFormat {
    ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }
    ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
};

struct CompileTimeTensorDesc : StorageFormat {
    ge::DataType GetDataType() const { return type; }
    void SetDataType(ge::DataType value) { type = value; }
    const StorageFormat& GetFormat() const { return *this; }
    ge::DataType type = ge::DT_UNDEFINED;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };

// It has data only if the operator says that its shapes or its tiling depend on the values.
struct Tensor : CompileTimeTensorDesc {
    const StorageShape& GetShape() const { return shape; }
    StorageShape& GetShape() { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type); }
    TensorPlacement GetPlacement() const { return data.empty() ? kOnDeviceHbm : kOnHost; }
    const void* GetAddr() const { return data.empty() ? nullptr : data.data(); }
    template <typename T>
    const T* GetData() const { return static_cast<const T*>(GetAddr()); }

    StorageShape shape;
    std::string data;
};

struct ContinuousVector {
    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return size; }
    const void* GetData() const { return data; }
    void* MutableData() { return data; }
    size_t size = 0;
    void* data = nullptr;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data); }
    T* MutableData() { return static_cast<T*>(data); }
};

struct ContinuousVectorVector {
    size_t GetSize() const { return rows.size(); }
    const ContinuousVector* Get(size_t index) const { return index < rows.size() ? &rows[index] : nullptr; }
    std::vector<ContinuousVector> rows;
};

// By their place in the definition. As in the vendor's, nothing checks the type that is asked for.
struct RuntimeAttrs {
    template <typename T>
    const T* GetAttrPointer(size_t index) const
    {
        return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
    }
    size_t GetAttrNum() const { return values.size(); }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
    std::vector<const void*> values;
};

} // namespace gert
