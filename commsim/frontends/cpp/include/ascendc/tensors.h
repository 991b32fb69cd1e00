// Typed views of local and global memory.
#pragma once

#include "kernel.h"
#include "layouts.h"

namespace commsim {

constexpr Space space_of(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    switch (position) {
    case P::A1: case P::B1: case P::C1: case P::TSCM: case P::SPM: return Space::L1;
    case P::A2: return Space::L0A;
    case P::B2: return Space::L0B;
    case P::CO1: return Space::L0C;
    case P::C2: return Space::BT;
    case P::C2PIPE2GM: return Space::FB;
    default: return Space::UB;
    }
}

// The bytes of so many elements, and the reverse. Elements of 4 bits are counted one by one.
template <typename T>
constexpr int64_t bytes_of(int64_t count) { return BITS<T> == 4 ? count / 2 : count * (BITS<T> / 8); }
template <typename T>
constexpr uint64_t count_in(uint64_t bytes) { return bytes * 8 / BITS<T>; }

// Reads and writes one element, which may be half of the byte that holds it.
template <typename T>
T element_of(const T& holder, uint64_t index)
{
    if constexpr (BITS<T> == 4) return __builtin_bit_cast(T, uint8_t(bits_of(holder) >> index % 2 * 4 & 15));
    else return holder;
}

template <typename T>
void set_element(T& holder, uint64_t index, T value)
{
    if constexpr (BITS<T> == 4) {
        const int shift = index % 2 * 4;
        holder = __builtin_bit_cast(T, uint8_t((bits_of(holder) & 0xF0 >> shift) | (bits_of(value) & 15) << shift));
    } else {
        holder = value;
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

template <typename Work>
struct Expression {
    Work work;
};

// For the flags that a call implies. The vendor keeps this id from kernels for that purpose.
inline void join(pipe_t from, pipe_t to)
{
    set_flag(from, to, EVENT_ID7);
    wait_flag(from, to, EVENT_ID7);
}

} // namespace commsim

namespace AscendC {

using TBufHandle = uint8_t*;
using TTagType = int32_t;

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    TBufHandle bufferHandle = nullptr;
    uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
};

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

constexpr Hardware GetPhyType(TPosition position)
{
    const bool isGlobal = position == TPosition::GM || position == TPosition::CO2;
    return isGlobal ? Hardware::GM : Hardware(1 + static_cast<int>(commsim::space_of(position)));
}

template <typename T>
class LocalTensor : public commsim::Described<T> {
public:
    using PrimType = PrimT<T>;

    LocalTensor() = default;
    LocalTensor(TPosition position, uint32_t address, uint32_t count)
    {
        const uint32_t bytes = commsim::bytes_of<T>(count);
        *this = At(position, commsim::engine::place(static_cast<int>(commsim::space_of(position)), address, bytes),
            bytes);
    }

    template <typename Trait = T, typename = typename Trait::LiteLayoutType>
    LocalTensor(uint32_t address, const typename Trait::LiteLayoutType& layout = {})
        : LocalTensor(Trait::tPos, address, layout.GetSize())
    {
        this->SetTensorTrait(Trait(layout));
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

    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& other, uint32_t offset)
    {
        *this = other[offset].template ReinterpretCast<T>();
    }

    // What commsim's headers hand to an instruction. It remembers the buffer, unless the kernel has set `address_`.
    PrimType* Pointer(uint32_t offset = 0) const
    {
        const bool is_known = known && static_cast<uint32_t>(known) == address_.bufferAddr;
        const uint64_t start =
            is_known ? known : commsim::this_core().local_base + commsim::PLACED + address_.bufferAddr;
        return reinterpret_cast<PrimType*>(start + static_cast<int32_t>(commsim::bytes_of<T>(offset)));
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const
    {
        commsim::engine::expose(reinterpret_cast<uint64_t>(Pointer()));
        return address_.bufferAddr + commsim::bytes_of<T>(offset);
    }

    int32_t GetPosition() const { return address_.logicPos; }
    uint32_t GetSize() const { return commsim::count_in<T>(address_.dataLen); }
    uint32_t GetLength() const { return address_.dataLen; }
    void SetSize(uint32_t count) { address_.dataLen = commsim::bytes_of<T>(count); }
    void SetBufferLen(uint32_t length) { address_.dataLen = length; }
    commsim::Space GetSpace() const { return commsim::space_of(static_cast<TPosition>(address_.logicPos)); }

    LocalTensor operator[](uint32_t offset) const
    {
        const uint64_t skipped = commsim::bytes_of<T>(offset), bytes = address_.dataLen;
        LocalTensor rest = View<T>(offset, skipped < bytes ? bytes - skipped : 0);
        rest.Describe(*this);
        return rest;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return View<U>(0, address_.dataLen); }

    PrimType& operator()(uint32_t offset) const
    {
        const uint64_t mark = commsim::AUTO_SYNC ? commsim::ELEMENT_MARK : 0;
        return *reinterpret_cast<PrimType*>(reinterpret_cast<uint64_t>(Pointer(offset)) + mark);
    }

    PrimType GetValue(uint32_t offset) const
    {
        return commsim::skips_vector_work() ? PrimType{} : commsim::element_of((*this)(offset), offset);
    }

    template <typename U>
    void SetValue(uint32_t offset, const U value) const
    {
        if (!commsim::skips_vector_work()) commsim::set_element((*this)(offset), offset, static_cast<PrimType>(value));
    }

    // The tag belongs to the queue's buffer, and so travels through EnQue and DeQue.
    void SetUserTag(TTagType tag) const { commsim::engine::set_tag(Pointer(), tag); }
    TTagType GetUserTag() const { return commsim::engine::tag(Pointer()); }

    // As in `dst = a + b`; see tensor_operators.h.
    template <typename Work>
    void operator=(const commsim::Expression<Work>& expression) const { expression.work(*this); }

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
class GlobalTensor : public commsim::Described<T> {
public:
    using PrimType = PrimT<T>;

    void SetGlobalBuffer(PrimType* buffer, uint64_t count)
    {
        address_ = buffer;
        bufferSize_ = count;
        unsizedAt = 0;
    }

    void SetGlobalBuffer(PrimType* buffer)
    {
        SetGlobalBuffer(buffer, 0);
        unsizedAt = commsim_frame();
    }

    PrimType* Pointer(uint64_t offset = 0) const { return address_ + (commsim::BITS<T> == 4 ? offset / 2 : offset); }
    PrimType* GetPhyAddr(uint64_t offset = 0) const { return Pointer(offset); }

    uint64_t GetSize() const
    {
        if (unsizedAt) commsim::engine::report_unsized(unsizedAt);
        return bufferSize_;
    }

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor rest = *this;
        rest.address_ = Pointer(offset);
        rest.bufferSize_ = offset < bufferSize_ ? bufferSize_ - offset : 0;
        return rest;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<PrimT<U>*>(address_), bufferSize_ * commsim::BITS<T> / commsim::BITS<U>);
        other.unsizedAt = unsizedAt;
        return other;
    }

    PrimType& operator()(uint64_t offset) const
    {
        // A pointer near null would pass for an offset in UB.
        commsim::require(reinterpret_cast<uint64_t>(Pointer(offset)) >> 31, "null-tensor");
        return *Pointer(offset);
    }

    PrimType GetValue(uint64_t offset) const { return commsim::element_of((*this)(offset), offset); }
    void SetValue(uint64_t offset, PrimType value) const { commsim::set_element((*this)(offset), offset, value); }

    // The L2 cache is coherent, so a hint changes no result.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

    PrimType* address_ = nullptr;
    uint64_t bufferSize_ = 0;

private:
    template <typename>
    friend class GlobalTensor;

    uint32_t unsizedAt = 0; // the call that gave it no size
};

// Hands out the bytes of one memory from its start, with no gaps.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return head; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count)
    {
        static_assert(GetPhyType(position) == memory, "this position lies in another memory than the allocator's");
        head += commsim::bytes_of<T>(count);
        return LocalTensor<T>(position, head - commsim::bytes_of<T>(count), count);
    }

    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc() { return Alloc<position, T>(count); }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count) { return Alloc<POSITIONS[static_cast<int>(memory)], T>(count); }
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc() { return Alloc<T>(count); }

    template <typename Trait>
    LocalTensor<Trait> Alloc(const typename Trait::LiteLayoutType& layout = {})
    {
        LocalTensor<Trait> tensor = Alloc<Trait::tPos, Trait>(layout.GetSize());
        tensor.SetTensorTrait(Trait(layout));
        return tensor;
    }

private:
    static constexpr TPosition POSITIONS[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                              TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
    uint32_t head = 0;
};

} // namespace AscendC
