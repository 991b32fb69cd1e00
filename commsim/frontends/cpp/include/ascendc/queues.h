// TQue and TQueBind.
//
// A queue is a pair of flags. EnQue sets the one from the producing pipe to the consuming pipe, and DeQue waits
// for it. FreeTensor sets the reverse one, and the AllocTensor that next takes that buffer waits for it.
#pragma once

#include "tpipe.h"

namespace AscendC {

using TBufType = commsim::Slot;

template <TPosition from, TPosition to, int32_t depth, auto config = 0>
class TQueBind {
public:
    template <typename T>
    LocalTensor<T> AllocTensor()
    {
        commsim::require(pipe, "queue-without-memory");
        commsim::require(HasIdleBuffer(), "no-free-queue-buffer");
        while (slots[cursor].is_taken) cursor = (cursor + 1) % slotCount;
        commsim::Slot& slot = slots[cursor];
        cursor = (cursor + 1) % slotCount;
        slot.is_taken = true;
        pipe->Lower(slot.freed);
        return LocalTensor<T>::At(POSITION, slot.address, bytes);
    }

    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }

    template <TPosition userFrom, TPosition userTo, typename T>
    bool EnQue(const LocalTensor<T>& tensor)
    {
        commsim::Slot& slot = SlotOf(tensor);
        commsim::require(VacantInQue(), "queue-full");
        slot.filled = pipe->Raise(commsim::producer(userFrom, userTo), commsim::consumer(userFrom, userTo),
            slot.fill_id);
        waiting[(head + waitingCount++) % CAPACITY] = &slot;
        return true;
    }

    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor) { return EnQue<from, to>(tensor); }

    template <typename T>
    LocalTensor<T> DeQue()
    {
        commsim::require(waitingCount, "queue-empty");
        commsim::Slot& slot = *waiting[head];
        head = (head + 1) % CAPACITY;
        waitingCount--;
        pipe->Lower(slot.filled);
        return LocalTensor<T>::At(POSITION, slot.address, bytes);
    }

    template <TPosition, TPosition, typename T>
    LocalTensor<T> DeQue() { return DeQue<T>(); }

    template <typename T>
    void DeQue(LocalTensor<T>& tensor) { tensor = DeQue<T>(); }

    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor)
    {
        commsim::Slot& slot = SlotOf(tensor);
        slot.is_taken = false;
        slot.freed = pipe->Raise(CONSUMER, PRODUCER, slot.free_id);
    }

    void FreeAllEvent()
    {
        for (int i = 0; i < slotCount; i++) pipe->Lower(slots[i].freed);
    }

    bool HasIdleBuffer() const
    {
        for (int i = 0; i < slotCount; i++) {
            if (!slots[i].is_taken) return true;
        }
        return false;
    }

    bool VacantInQue() const { return waitingCount < CAPACITY; }
    bool HasTensorInQue() const { return waitingCount; }
    int32_t GetTensorCountInQue() const { return waitingCount; }

    void InitStartBufHandle(TBufHandle first, uint8_t number, uint32_t size)
    {
        const auto slot = reinterpret_cast<commsim::Slot*>(first);
        for (int i = 0; i < number; i++) slot[i] = {};
        Attach(static_cast<TPipe*>(commsim::this_core().pipe), slot, number, size);
    }

    template <typename Pool>
    void InitBufHandle(Pool*, uint32_t, TBufHandle handle, uint32_t start, uint32_t size)
    {
        reinterpret_cast<commsim::Slot*>(handle)->address = commsim::allocate(commsim::space_of(POSITION), start, size);
    }

private:
    friend class TPipe;
    template <TPosition, uint32_t>
    friend class TBufPool;
    static constexpr TPosition POSITION = to == TPosition::GM || to == TPosition::CO2 ? from : to;
    static constexpr pipe_t PRODUCER = commsim::producer(from, to), CONSUMER = commsim::consumer(from, to);
    static constexpr int CAPACITY = depth ? depth : TPipe::MOST_SLOTS;

    void Attach(TPipe* owner, commsim::Slot* first, int number, uint32_t size)
    {
        pipe = owner;
        slots = first;
        slotCount = number;
        bytes = size;
        cursor = head = waitingCount = 0;
        for (int i = 0; i < number && depth == 0; i++) {
            slots[i].fill_id = pipe->Hold(HardEvent(commsim::event(PRODUCER, CONSUMER)));
            slots[i].free_id = pipe->Hold(HardEvent(commsim::event(CONSUMER, PRODUCER)));
            slots[i].freed = pipe->Raise(CONSUMER, PRODUCER, slots[i].free_id);
        }
    }

    template <typename T>
    commsim::Slot& SlotOf(const LocalTensor<T>& tensor)
    {
        int i = 0;
        while (i < slotCount && tensor.address_.bufferAddr - static_cast<uint32_t>(slots[i].address) >= bytes) i++;
        commsim::require(i < slotCount && slots[i].is_taken, "foreign-tensor");
        return slots[i];
    }

    TPipe* pipe = nullptr;
    commsim::Slot* slots = nullptr;
    commsim::Slot* waiting[CAPACITY] = {};
    int slotCount = 0, cursor = 0, head = 0, waitingCount = 0;
    uint32_t bytes = 0;
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<commsim::start_of(position), commsim::end_of(position), depth, config> {};

template <TPosition from, int32_t depth = 1, auto config = 0>
using TSCM = TQueBind<from, TPosition::TSCM, depth, config>;

} // namespace AscendC
