// Lists of tensors, printing, and the vendor's inner helpers that operators call.
#pragma once

#include "vector.h"

namespace AscendC {

struct AscendCUtils {
    template <typename T, bool isSetMask = true>
    static void SetMask(uint64_t high, uint64_t low)
    {
        if (isSetMask && !commsim::this_core().is_cube) set_vector_mask(high, low);
    }

    // The first `count` lanes. As in the vendor's, a whole repeat of 64-bit elements sets all bits.
    template <typename T, bool isSetMask = true>
    static void SetMask(int32_t count)
    {
        const auto ones = [](int32_t number) {
            return number <= 0 ? 0 : number < 64 ? (1ULL << number) - 1 : FULL_MASK;
        };
        count = count != 64 && count * commsim::SIZE<T> == ONE_REPEAT_BYTE_SIZE ? 128 : count;
        SetMask<T, isSetMask>(ones(count - 64), ones(count));
    }

    static void ResetMask() { SetMask<uint8_t>(FULL_MASK, FULL_MASK); }
};

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* sizes) { shape = sizes; }
    uint64_t GetDim() const { return dims; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t dim) const { return shape[dim]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const
    {
        GlobalTensor<T> tensor;
        uint64_t count = 1;
        for (uint32_t dim = 0; dim < dims; dim++) count *= shape[dim];
        tensor.SetGlobalBuffer(data, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t *shape = nullptr, dims = 0, index = 0;
    T* data = nullptr;
};

// Reads a table of 64-bit words: the byte at which the addresses start; for each tensor its number of dimensions, with
// its index above it, and its sizes; and then the addresses. The list's length may take the place of the first index.
class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(void* list, uint32_t = ~0U, uint32_t = ~0U) { Init(list); }
    void Init(void* list, uint32_t = ~0U, uint32_t = ~0U) { words = static_cast<const uint64_t*>(list); }
    uint32_t GetSize() const
    {
        const uint32_t dims = words[1], length = words[1] >> 32;
        return length ? length : (words[words[0] / sizeof *words - (dims ? 1 + dims : 2)] >> 32) + 1;
    }

    template <typename T>
    T* GetDataPtr(uint32_t index) const
    {
        commsim::require(index < GetSize(), "list-index");
        return reinterpret_cast<T*>(words[words[0] / sizeof *words + index]);
    }

    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const
    {
        desc.data = GetDataPtr<T>(index);
        desc.index = index;
        desc.dims = static_cast<uint32_t>(words[1]);
        for (uint32_t dim = 0; dim < desc.dims; dim++) desc.shape[dim] = words[2 + index * (1 + desc.dims) + dim];
    }

private:
    const uint64_t* words = nullptr;
};

} // namespace AscendC
