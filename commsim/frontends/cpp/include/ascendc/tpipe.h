// TPipe, which owns a core's local memory and its event ids, and TBuf.
#pragma once

#include "copies.h"
#include "sync.h"

namespace commsim {

// A flag that has been set, or none.
struct Raised {
    AscendC::HardEvent event{};
    int id = -1;
    bool keeps_id = false;
};

// One buffer of a queue.
struct Slot {
    uint64_t address = 0;
    bool is_taken = false;
    Raised filled, freed;
    int fill_id = -1, free_id = -1; // which a queue of depth 0 keeps for good
};

// The flags follow the two memories, and not the positions' names. A buffer that stays in UB goes from GM to GM.
constexpr bool is_within_ub(AscendC::TPosition from, AscendC::TPosition to)
{
    using P = AscendC::TPosition;
    return from != P::GM && to != P::GM && space_of(from) == Space::UB && space_of(to) == Space::UB;
}

constexpr pipe_t producer(AscendC::TPosition from, AscendC::TPosition to)
{
    using P = AscendC::TPosition;
    if (from == P::GM || is_within_ub(from, to)) return PIPE_MTE2;
    if (space_of(from) == Space::L1) return to == P::C2PIPE2GM ? PIPE_FIX : PIPE_MTE1;
    if (from == P::CO1) return PIPE_M;
    return space_of(to) == Space::L1 ? PIPE_MTE3 : PIPE_V;
}

constexpr pipe_t consumer(AscendC::TPosition from, AscendC::TPosition to)
{
    using P = AscendC::TPosition;
    if (from == P::CO1 || to == P::C2PIPE2GM) return PIPE_FIX;
    if (to == P::GM || is_within_ub(from, to)) return PIPE_MTE3;
    if (space_of(to) == Space::L1) return PIPE_MTE1;
    return space_of(to) == Space::UB ? PIPE_V : PIPE_M;
}

// The two ends of the path that a TQue of one position stands for.
constexpr AscendC::TPosition start_of(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    if (position == P::VECIN || space_of(position) == Space::L1) return P::GM;
    return space_of(position) == Space::UB || position == P::CO1 ? position : P::A1;
}

constexpr AscendC::TPosition end_of(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    return position == P::VECOUT || position == P::CO1 ? P::GM : position;
}

} // namespace commsim

namespace AscendC {

template <TPosition, uint32_t>
class TBufPool;

// These let the vendor's compiler simplify a queue's code.
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition position = TPosition::VECCALC>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get() const { return Get<T>(commsim::count_in<T>(bytes)); }

    template <typename T>
    LocalTensor<T> Get(uint32_t count) const { return GetWithOffset<T>(count, 0); }

    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset) const
    {
        commsim::require(address, "tbuf-without-memory");
        return LocalTensor<T>::At(position, address + byteOffset, commsim::bytes_of<T>(count));
    }

    template <typename T>
    LocalTensor<T> AllocTensor() const { return Get<T>(); }

    template <typename T>
    void FreeTensor(const LocalTensor<T>&) const {}

    template <typename T>
    void EnQue(const LocalTensor<T>&) const {}

    template <typename T>
    LocalTensor<T> DeQue() const { return Get<T>(); }

    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t size) { bytes = size; }

    template <typename Pool>
    void InitBufHandle(Pool*, uint32_t, TBufHandle, uint32_t start, uint32_t size)
    {
        address = commsim::allocate(commsim::space_of(position), start, size);
    }

private:
    friend class TPipe;
    template <TPosition, uint32_t>
    friend class TBufPool;
    uint64_t address = 0;
    uint32_t bytes = 0;
};

class TPipe {
public:
    TPipe()
    {
        InitSocState();
        Init();
    }

    TPipe(const TPipe&) = delete;

    ~TPipe()
    {
        if (!isDestroyed) Destroy();
    }

    void Init()
    {
        commsim::this_core().pipe = this;
        isDestroyed = false;
        FreeAll();
        for (int i = 0; i < KeptForMatmul(); i++) SetFlag<HardEvent::M_MTE1>(Hold(HardEvent::M_MTE1));
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position>& buffer, uint32_t bytes)
    {
        commsim::require(slotCount < MOST_SLOTS, "too-many-pipe-buffers number", slotCount + 1);
        buffer.bytes = WholeBlocks(bytes);
        buffer.address = Take(position, buffer.bytes);
        slots[slotCount++] = {buffer.address};
        return true;
    }

    template <typename Queue>
    bool InitBuffer(Queue& queue, uint8_t number, uint32_t bytes)
    {
        commsim::require(number, "queue-without-buffers");
        commsim::require(slotCount + number <= MOST_SLOTS, "too-many-pipe-buffers number", slotCount + number);
        for (int i = 0; i < number; i++) slots[slotCount + i] = {Take(Queue::POSITION, WholeBlocks(bytes))};
        queue.Attach(this, slots + slotCount, number, WholeBlocks(bytes));
        slotCount += number;
        return true;
    }

    // Each of the queue's buffers lies where a pair of an address and a size says.
    template <typename Queue, typename Address, typename Size, typename... More>
    bool InitBuffer(Queue& queue, const Std::tuple<Address, Size>& first, const More&... more)
    {
        constexpr int number = 1 + sizeof...(more);
        commsim::require(slotCount + number <= MOST_SLOTS, "too-many-pipe-buffers number", slotCount + number);
        const auto place = [this](const auto& at) {
            slots[slotCount++] = {commsim::allocate(commsim::space_of(Queue::POSITION), Std::get<0>(at),
                Std::get<1>(at))};
        };
        place(first), (place(more), ...);
        queue.Attach(this, slots + slotCount - number, number, Std::get<1>(first));
        return true;
    }

    template <typename Pool>
    bool InitBufPool(Pool& pool, uint32_t bytes)
    {
        return pool.__as_pool().Cover(this, Take(Pool::poolPos, WholeBlocks(bytes)), bytes);
    }

    template <typename Pool, typename Other>
    bool InitBufPool(Pool& pool, uint32_t bytes, Other& shared)
    {
        return pool.__as_pool().Share(shared.__as_pool(), bytes);
    }

    // The first id that nothing holds. Unlike AllocEventID, it leaves the id free.
    TEventID FetchEventID(HardEvent event)
    {
        const uint8_t held = heldIds[static_cast<int>(event)];
        commsim::require(held != 0xFF, "no-free-event-id");
        return __builtin_ctz(~held);
    }

    template <HardEvent event>
    TEventID FetchEventID() { return FetchEventID(event); }

    template <HardEvent event>
    TEventID AllocEventID() { return Hold(event); }

    template <HardEvent event>
    void ReleaseEventID(TEventID id) { heldIds[static_cast<int>(event)] &= ~(1 << id); }

    MutexID AllocMutexID() { return AscendC::AllocMutexID(); }
    void ReleaseMutexID(MutexID id) { AscendC::ReleaseMutexID(id); }

    // Frees all memory, and restores the mask and the atomic mode. It waits for the buffers that were freed, and
    // orders nothing else.
    void Reset()
    {
        AwaitFreed();
        InitSocState();
        FreeAll();
    }

    // UB that no buffer has yet, for a call's own use. The next InitBuffer takes the same bytes.
    template <typename T>
    LocalTensor<T> Spare(uint32_t count) const
    {
        return LocalTensor<T>(TPosition::VECCALC, Top(TPosition::VECCALC), WholeBlocks(count * sizeof(T)) / sizeof(T));
    }

    uint32_t Top(TPosition position) const { return tops[static_cast<int>(commsim::space_of(position))]; }

    void DestroyWithoutPipeAll()
    {
        isDestroyed = true;
        AwaitFreed();
        for (int id = 0; id < KeptForMatmul(); id++) WaitFlag<HardEvent::M_MTE1>(id);
    }

    void Destroy()
    {
        DestroyWithoutPipeAll();
        pipe_barrier(PIPE_ALL);
    }

private:
    template <TPosition, TPosition, int32_t, auto>
    friend class TQueBind;
    template <TPosition, uint32_t>
    friend class TBufPool;
    static constexpr int MOST_SLOTS = 64;

    static uint32_t WholeBlocks(uint32_t bytes) { return DivCeil(bytes, ONE_BLK_SIZE) * ONE_BLK_SIZE; }

    // So many ids from M to MTE1 stay set for the vendor's Matmul.
    static int KeptForMatmul() { return commsim::this_core().is_cube && !commsim::engine::is_950() ? 3 : 0; }

    void AwaitFreed()
    {
        for (int i = 0; i < slotCount; i++) Lower(slots[i].freed);
    }

    void FreeAll()
    {
        slotCount = 0;
        for (uint32_t& top : tops) top = 0;
        for (uint8_t& held : heldIds) held = 0;
        commsim::engine::forget_exposed();
    }

    uint64_t Take(TPosition position, uint32_t bytes)
    {
        const commsim::Space space = commsim::space_of(position);
        uint32_t& top = tops[static_cast<int>(space)];
        const uint64_t address = commsim::engine::allocate_next(static_cast<int>(space), top, bytes);
        top = static_cast<uint32_t>(address) + bytes;
        return address;
    }

    TEventID Hold(HardEvent event)
    {
        const TEventID id = FetchEventID(event);
        heldIds[static_cast<int>(event)] |= 1 << id;
        return id;
    }

    commsim::Raised Raise(pipe_t from, pipe_t to, int keptId)
    {
        const auto event = HardEvent(commsim::event(from, to));
        const TEventID id = keptId < 0 ? Hold(event) : keptId;
        commsim::set_event(event, id);
        return {event, id, keptId >= 0};
    }

    void Lower(commsim::Raised& flag)
    {
        if (flag.id < 0) return;
        commsim::wait_event(flag.event, flag.id);
        if (!flag.keeps_id) heldIds[static_cast<int>(flag.event)] &= ~(1 << flag.id);
        flag.id = -1;
    }

    commsim::Slot slots[MOST_SLOTS];
    int slotCount = 0;
    bool isDestroyed = false;
    uint32_t tops[8] = {};
    uint8_t heldIds[commsim::PIPES * commsim::PIPES] = {};
};

} // namespace AscendC

inline AscendC::TPipe* GetTPipePtr()
{
    commsim::require(commsim::this_core().pipe, "no-tpipe");
    return static_cast<AscendC::TPipe*>(commsim::this_core().pipe);
}

namespace AscendC {

using ::GetTPipePtr;

// All of UB that the TPipe has not handed out, apart from the 128 bytes of a message at its end.
template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor)
{
    const uint32_t top = GetTPipePtr()->Top(position);
    tensor = LocalTensor<T>(position, top, commsim::count_in<T>(GetRuntimeUBSize() - 128 - top));
    return true;
}

} // namespace AscendC
