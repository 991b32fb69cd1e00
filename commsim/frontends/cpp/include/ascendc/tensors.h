// Typed views of local and global memory.
#pragma once

#include "kernel.h"

namespace AscendC {

enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, TSCM, C2PIPE2GM, MAX,
};
using QuePosition = TPosition;

} // namespace AscendC

namespace commsim {

constexpr Space space_of(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    switch (position) {
    case P::A1: case P::B1: case P::C1: case P::TSCM: return Space::L1;
    case P::A2: return Space::L0A;
    case P::B2: return Space::L0B;
    case P::CO1: return Space::L0C;
    case P::C2: return Space::BT;
    case P::C2PIPE2GM: return Space::FB;
    default: return Space::UB;
    }
}

// A negative `start` counts from the memory's end, and a negative `size` takes all that follows.
inline uint64_t allocate(Space space, int64_t start, int64_t size)
{
    return engine::allocate(static_cast<int>(space), start, size);
}

#ifdef COMMSIM_NO_AUTO_SYNC
constexpr bool AUTO_SYNC = false;
#else
constexpr bool AUTO_SYNC = true;
#endif

// Added to `local_base`, it gives the start of local memory as a whole, whatever buffers lie there.
constexpr uint64_t PLACED = 1ULL << 32;

// For the flags that a call implies. The vendor keeps this id from kernels for that purpose.
inline void join(pipe_t from, pipe_t to)
{
    set_flag(from, to, EVENT_ID7);
    wait_flag(from, to, EVENT_ID7);
}

} // namespace commsim

namespace AscendC {

using TBufHandle = uint8_t*;

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    TBufHandle bufferHandle = nullptr;
    uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
};

template <typename T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(TPosition position, uint32_t address, uint32_t count)
        : LocalTensor(At(position, commsim::allocate(commsim::space_of(position), address, count * sizeof(T)),
                         count * sizeof(T)))
    {
    }

    // `address` is the engine's, and names an allocation.
    static LocalTensor At(TPosition position, uint64_t address, uint32_t bytes)
    {
        LocalTensor tensor;
        tensor.address_ = {bytes, static_cast<uint32_t>(address), nullptr, static_cast<uint8_t>(position)};
        tensor.known = address;
        return tensor;
    }

    void SetAddr(const TBuffAddr& place)
    {
        const auto where = static_cast<TPosition>(place.logicPos);
        *this = At(where, commsim::allocate(commsim::space_of(where), place.bufferAddr, -1), place.dataLen);
    }

    // What commsim's headers hand to an instruction. It remembers the buffer, unless the kernel has set `address_`.
    T* Pointer(uint32_t offset = 0) const
    {
        const bool is_known = known && static_cast<uint32_t>(known) == address_.bufferAddr;
        const uint64_t start = is_known ? known : commsim::this_core().local_base + commsim::PLACED + address_.bufferAddr;
        return reinterpret_cast<T*>(start + static_cast<int32_t>(offset * sizeof(T)));
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const
    {
        commsim::engine::expose(reinterpret_cast<uint64_t>(Pointer()));
        return address_.bufferAddr + offset * sizeof(T);
    }

    int32_t GetPosition() const { return address_.logicPos; }
    uint32_t GetSize() const { return address_.dataLen / sizeof(T); }
    uint32_t GetLength() const { return address_.dataLen; }
    void SetSize(uint32_t count) { address_.dataLen = count * sizeof(T); }
    void SetBufferLen(uint32_t length) { address_.dataLen = length; }
    commsim::Space GetSpace() const { return commsim::space_of(static_cast<TPosition>(address_.logicPos)); }

    LocalTensor operator[](uint32_t offset) const
    {
        const uint64_t skipped = offset * sizeof(T), bytes = address_.dataLen;
        return View<T>(offset, skipped < bytes ? bytes - skipped : 0);
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return View<U>(0, address_.dataLen); }

    T& operator()(uint32_t offset) const
    {
        const uint64_t mark = commsim::AUTO_SYNC ? commsim::ELEMENT_MARK : 0;
        return *reinterpret_cast<T*>(reinterpret_cast<uint64_t>(Pointer(offset)) + mark);
    }

    T GetValue(uint32_t offset) const { return commsim::skips_vector_work() ? T{} : (*this)(offset); }

    template <typename U>
    void SetValue(uint32_t offset, const U value) const
    {
        if (!commsim::skips_vector_work()) (*this)(offset) = static_cast<T>(value);
    }

    TBuffAddr address_;

private:
    template <typename U>
    LocalTensor<U> View(uint32_t offset, uint32_t bytes) const
    {
        const auto position = static_cast<TPosition>(address_.logicPos);
        return LocalTensor<U>::At(position, reinterpret_cast<uint64_t>(Pointer(offset)), bytes);
    }

    uint64_t known = 0;
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t count)
    {
        start = buffer;
        size = count;
        unsizedAt = 0;
    }

    void SetGlobalBuffer(T* buffer)
    {
        SetGlobalBuffer(buffer, 0);
        unsizedAt = commsim_frame();
    }

    T* Pointer(uint64_t offset = 0) const { return start + offset; }
    T* GetPhyAddr(uint64_t offset = 0) const { return start + offset; }

    uint64_t GetSize() const
    {
        if (unsizedAt) commsim::engine::report_unsized(unsizedAt);
        return size;
    }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.SetGlobalBuffer(start + offset, offset < size ? size - offset : 0);
        rest.unsizedAt = unsizedAt;
        return rest;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(start), size * sizeof(T) / sizeof(U));
        other.unsizedAt = unsizedAt;
        return other;
    }

    T& operator()(uint64_t offset) const
    {
        // A pointer near null would pass for an offset in UB.
        commsim::require(reinterpret_cast<uint64_t>(start + offset) >> 31, "null-tensor");
        return start[offset];
    }

    T GetValue(uint64_t offset) const { return (*this)(offset); }
    void SetValue(uint64_t offset, T value) const { (*this)(offset) = value; }

    // The L2 cache is coherent, so a hint changes no result.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

private:
    template <typename>
    friend class GlobalTensor;

    uint32_t unsizedAt = 0; // the call that gave it no size
    T* start = nullptr;
    uint64_t size = 0;
};

} // namespace AscendC
