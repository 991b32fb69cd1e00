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

#ifdef COMMSIM_AUTO_SYNC
constexpr bool AUTO_SYNC = true;
#else
constexpr bool AUTO_SYNC = false;
#endif

// For the flags that a call implies. The vendor keeps this id from kernels for that purpose.
inline void join(pipe_t from, pipe_t to)
{
    set_flag(from, to, EVENT_ID7);
    wait_flag(from, to, EVENT_ID7);
}

inline constexpr pipe_t PIPES_OF_UB[] = {PIPE_V, PIPE_MTE2, PIPE_MTE3};

// What --cce-auto-sync puts before a tensor's scalar access: a wait for each pipe that is still at that element.
inline void await_element(const void* element, size_t size, bool is_write)
{
    for (pipe_t pipe : PIPES_OF_UB) {
        if (engine::is_in_flight(element, size, pipe, is_write)) join(pipe, PIPE_S);
    }
}

} // namespace commsim

namespace AscendC {

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    uint8_t logicPos = 0;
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

    static LocalTensor At(TPosition position, uint64_t address, uint32_t bytes)
    {
        LocalTensor tensor;
        tensor.position = position;
        tensor.address = address;
        tensor.bytes = bytes;
        return tensor;
    }

    void SetAddr(const TBuffAddr& place)
    {
        const auto where = static_cast<TPosition>(place.logicPos);
        *this = At(where, commsim::allocate(commsim::space_of(where), place.bufferAddr, -1), place.dataLen);
    }

    // On an NPU this is an integer, which kernels cast to a pointer; such casts work here too.
    T* GetPhyAddr(uint32_t offset = 0) const { return reinterpret_cast<T*>(address) + offset; }
    int32_t GetPosition() const { return static_cast<int32_t>(position); }
    uint32_t GetSize() const { return bytes / sizeof(T); }
    uint32_t GetLength() const { return bytes; }
    void SetSize(uint32_t count) { bytes = count * sizeof(T); }
    void SetBufferLen(uint32_t length) { bytes = length; }
    commsim::Space GetSpace() const { return commsim::space_of(position); }

    LocalTensor operator[](uint32_t offset) const
    {
        const uint64_t skipped = offset * sizeof(T);
        return At(position, address + skipped, skipped < bytes ? bytes - skipped : 0);
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>::At(position, address, bytes); }

    T& operator()(uint32_t offset) const
    {
        if (commsim::AUTO_SYNC) commsim::await_element(GetPhyAddr(offset), sizeof(T), false);
        return *GetPhyAddr(offset);
    }

    T GetValue(uint32_t offset) const { return commsim::skips_vector_work() ? T{} : (*this)(offset); }

    template <typename U>
    void SetValue(uint32_t offset, const U value) const
    {
        if (commsim::skips_vector_work()) return;
        if (commsim::AUTO_SYNC) commsim::await_element(GetPhyAddr(offset), sizeof(T), true);
        *GetPhyAddr(offset) = static_cast<T>(value);
        if (commsim::AUTO_SYNC) {
            for (pipe_t pipe : commsim::PIPES_OF_UB) commsim::join(PIPE_S, pipe);
        }
    }

private:
    uint64_t address = 0;
    uint32_t bytes = 0;
    TPosition position = TPosition::VECCALC;
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <typename T>
class GlobalTensor {
public:
    using PrimType = T;

    void SetGlobalBuffer(T* buffer, uint64_t count = 0)
    {
        start = buffer;
        size = count;
    }

    T* GetPhyAddr(uint64_t offset = 0) const { return start + offset; }
    uint64_t GetSize() const { return size; }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest;
        rest.SetGlobalBuffer(start + offset, offset < size ? size - offset : 0);
        return rest;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(start), size * sizeof(T) / sizeof(U));
        return other;
    }

    T& operator()(uint64_t offset) const { return start[offset]; }
    T GetValue(uint64_t offset) const { return start[offset]; }
    void SetValue(uint64_t offset, T value) const { start[offset] = value; }

    // The L2 cache is coherent, so a hint changes no result.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

private:
    T* start = nullptr;
    uint64_t size = 0;
};

} // namespace AscendC
