// The windows of one call, and the flags in them.
//
// Each call has a number, and a flag holds the number of the call that set it, so no flag is ever cleared. Calls use
// two areas in turn. A rank ends a call only after a flag from every rank, so nobody still reads the area before last.
#pragma once

#include "kernel_operator.h"
#include "tiny_moe_tiling.h"

using namespace AscendC;

enum Operation { DISPATCH, COMBINE };
constexpr uint32_t BLOCK_WORDS = BLOCK_BYTES / sizeof(int32_t);

template <HardEvent event>
__aicore__ inline void Sync()
{
    const TEventID id = GetTPipePtr()->FetchEventID(event);
    SetFlag<event>(id);
    WaitFlag<event>(id);
}

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

class Windows {
public:
    __aicore__ inline Windows(Operation operation, TPipe& pipe, uint64_t areaBytes) : areaBytes(areaBytes)
    {
        hccl.Init(GetHcclContext<HCCL_GROUP_ID_0>());
        TBuf<> polled;
        pipe.InitBuffer(polled, BLOCK_BYTES);
        block = polled.Get<int32_t>();

        // Each core counts its own calls, after the flags.
        const GlobalTensor<int32_t> counter = Block(hccl.GetRankId(), 4 * MOST_FLAGS + operation * 32 + GetBlockIdx());
        DataCopy(block, counter, BLOCK_WORDS);
        Sync<HardEvent::MTE2_S>();
        call = block.GetValue(0) + 1;
        block.SetValue(0, call);
        Sync<HardEvent::S_MTE3>();
        DataCopy(counter, block, BLOCK_WORDS);
        Sync<HardEvent::MTE3_MTE2>();
        area = 2 * operation + call % 2;
    }

    __aicore__ inline GM_ADDR Rows(uint32_t rank)
    {
        return hccl.GetWindowsInAddr(rank) + FLAG_BYTES + area * areaBytes;
    }

    // Word 0 of a flag is the call's number. Word 1 is free for a count.
    __aicore__ inline GlobalTensor<int32_t> Flag(uint32_t rank, uint32_t index)
    {
        return Block(rank, area * MOST_FLAGS + index);
    }

    // Returns word 1.
    __aicore__ inline int32_t WaitForFlag(uint32_t index)
    {
        do {
            DataCopy(block, Flag(hccl.GetRankId(), index), BLOCK_WORDS);
            Sync<HardEvent::MTE2_S>();
        } while (block.GetValue(0) != call);
        return block.GetValue(1);
    }

    int32_t call;

private:
    static constexpr uint32_t MOST_FLAGS = 1024;

    __aicore__ inline GlobalTensor<int32_t> Block(uint32_t rank, uint32_t index)
    {
        return TensorAt<int32_t>(hccl.GetWindowsInAddr(rank) + index * BLOCK_BYTES);
    }

    Hccl<HCCL_SERVER_TYPE_AICPU> hccl;
    const uint64_t areaBytes;
    LocalTensor<int32_t> block;
    uint32_t area;
};

// Copies `count` elements through `buffer`, and then lets the next load reuse that.
template <typename T>
__aicore__ inline void Move(GlobalTensor<T> to, GlobalTensor<T> from, LocalTensor<T> buffer, uint32_t count)
{
    const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    DataCopyPad(buffer, from, bytes, DataCopyPadExtParams<T>{false, 0, 0, 0});
    Sync<HardEvent::MTE2_MTE3>();
    DataCopyPad(to, buffer, bytes);
    Sync<HardEvent::MTE3_MTE2>();
}
