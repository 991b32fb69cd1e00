// TBufPool: a part of a TPipe's memory that hands out buffers itself, and that several pools may share.
#pragma once

#include "queues.h"

namespace AscendC {

template <TPosition position, uint32_t mostBuffers = 4>
class TBufPool {
public:
    static constexpr TPosition poolPos = position;

    ~TBufPool() { Reset(); }

    template <TPosition place>
    bool InitBuffer(TBuf<place>& buffer, uint32_t bytes)
    {
        buffer.bytes = TPipe::WholeBlocks(bytes);
        buffer.address = NewSlot(buffer.bytes)->address;
        return true;
    }

    template <typename Queue>
    bool InitBuffer(Queue& queue, uint8_t number, uint32_t bytes)
    {
        commsim::require(number, "queue-without-buffers");
        for (int i = 0; i < number; i++) NewSlot(TPipe::WholeBlocks(bytes));
        queue.Attach(pipe, slots + slotCount - number, number, TPipe::WholeBlocks(bytes));
        return true;
    }

    template <typename Pool>
    bool InitBufPool(Pool& pool, uint32_t bytes)
    {
        return pool.__as_pool().Cover(pipe, Take(TPipe::WholeBlocks(bytes)), bytes);
    }

    template <typename Pool, typename Other>
    bool InitBufPool(Pool& pool, uint32_t bytes, Other& shared)
    {
        return pool.__as_pool().Share(shared.__as_pool(), bytes);
    }

    // Waits for the buffers that were freed, and orders nothing else. The pool's memory can then be handed out again.
    void Reset()
    {
        while (slotCount) pipe->Lower(slots[--slotCount].freed);
        top = start;
    }

    // What EXTERN_IMPL_BUFPOOL gives to a pool of the kernel's own.
    TBufPool& __as_pool() { return *this; }
    TBufHandle __handle(uint8_t index)
    {
        commsim::require(index < mostBuffers, "too-many-pool-buffers most", mostBuffers);
        return reinterpret_cast<TBufHandle>(slots + index);
    }
    uint32_t& __top() { return top; }
    uint32_t& __count() { return slotCount; }

private:
    friend class TPipe;
    template <TPosition, uint32_t>
    friend class TBufPool;

    bool Cover(TPipe* owner, uint64_t address, uint32_t bytes)
    {
        pipe = owner;
        top = start = address;
        end = start + TPipe::WholeBlocks(bytes);
        return true;
    }

    template <typename Other>
    bool Share(const Other& other, uint32_t bytes)
    {
        commsim::require(other.start + bytes <= other.end, "shared-pool-too-small bytes", bytes);
        return Cover(other.pipe, other.start, bytes);
    }

    uint64_t Take(uint32_t bytes)
    {
        commsim::require(top + bytes <= end, "pool-full bytes left", bytes, end - top);
        top += bytes;
        return commsim::allocate(commsim::space_of(position), top - bytes, bytes);
    }

    commsim::Slot* NewSlot(uint32_t bytes)
    {
        commsim::require(slotCount < mostBuffers, "too-many-pool-buffers most", mostBuffers);
        slots[slotCount] = {Take(bytes)};
        return slots + slotCount++;
    }

    TPipe* pipe = nullptr;
    commsim::Slot slots[mostBuffers];
    uint32_t slotCount = 0, start = 0, top = 0, end = 0;
};

} // namespace AscendC

#define EXTERN_IMPL_BUFPOOL(__Name, __position, __most)                                                                \
public:                                                                                                                \
    static constexpr ::AscendC::TPosition poolPos = __position;                                                        \
    void Init() {}                                                                                                     \
    void Reset() { __pool.Reset(); }                                                                                   \
    ::AscendC::TBufHandle GetBufHandle(uint8_t __index) { return __pool.__handle(__index); }                           \
    uint32_t GetCurAddr() { return __pool.__top(); }                                                                   \
    void SetCurAddr(uint32_t __address) { __pool.__top() = __address; }                                                \
    uint8_t GetCurBufSize() { return __pool.__count(); }                                                               \
    void SetCurBufSize(uint8_t __number) { __pool.__count() = __number; }                                              \
    auto& __as_pool() { return __pool; }                                                                               \
                                                                                                                       \
private:                                                                                                               \
    ::AscendC::TBufPool<__position, __most> __pool
