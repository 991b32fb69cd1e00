// Core p sends to rank p, and receives from it. A window has a run of slots for each local expert and source.
// A slot holds a row, and then a block with its source, token and k.
#include "../../common/tiny_moe_windows.h"

template <typename T>
class Dispatch {
public:
    __aicore__ inline Dispatch(const TinyMoeTiling& sizes)
        : sizes(sizes), windows(DISPATCH, pipe, sizes.areaBytes), peer(GetBlockIdx())
    {
        TBuf<> rowBuffer, noteBuffer;
        pipe.InitBuffer(rowBuffer, sizes.hidden * sizeof(T));
        pipe.InitBuffer(noteBuffer, BLOCK_BYTES);
        row = rowBuffer.Get<T>();
        note = noteBuffer.Get<int32_t>();
    }

    __aicore__ inline void Send(GlobalTensor<T> x, GlobalTensor<int32_t> ids)
    {
        for (uint32_t expert = 0; expert < sizes.localExperts; expert++) {
            const uint32_t run = expert * sizes.ranks + sizes.rank;
            uint32_t count = 0;
            for (uint32_t i = 0; i < sizes.tokens * sizes.topK; i++) {
                if (ids.GetValue(i) != peer * sizes.localExperts + expert) continue;
                GM_ADDR slot = Slot(peer, run, count++);
                Move(TensorAt<T>(slot), x[i / sizes.topK * sizes.hidden], row, sizes.hidden);
                Write(TensorAt<int32_t>(slot + sizes.hidden * sizeof(T)), 3, sizes.rank, i / sizes.topK,
                      i % sizes.topK);
            }
            Write(windows.Flag(peer, run), 2, windows.call, count); // the flag protects the slots of this run
        }
    }

    __aicore__ inline void Receive(GlobalTensor<T> rows, GlobalTensor<int32_t> origins,
                                   GlobalTensor<int32_t> expertRows, GlobalTensor<int32_t> runEnds)
    {
        uint32_t end = 0;
        for (uint32_t expert = 0; expert < sizes.localExperts; expert++) {
            const uint32_t expertStart = end;
            for (uint32_t source = 0; source < sizes.ranks; source++) {
                const uint32_t run = expert * sizes.ranks + source, start = end;
                end += windows.WaitForFlag(run);
                if (source != peer) continue;
                for (uint32_t i = start; i < end; i++) {
                    GM_ADDR slot = Slot(sizes.rank, run, i - start);
                    Move(rows[i * sizes.hidden], TensorAt<T>(slot), row, sizes.hidden);
                    Move(origins[3 * i], TensorAt<int32_t>(slot + sizes.hidden * sizeof(T)),
                         row.template ReinterpretCast<int32_t>(), 3);
                }
                Write(runEnds[run], 1, end);
            }
            if (peer == 0) Write(expertRows[2 * expert], 2, end - expertStart, 0); // an int64
        }
    }

private:
    __aicore__ inline GM_ADDR Slot(uint32_t rank, uint32_t run, uint32_t index)
    {
        return windows.Rows(rank) + uint64_t{run * sizes.mostTokens + index} * (sizes.hidden * sizeof(T) + BLOCK_BYTES);
    }

    // Stores up to three words, and waits until they and all earlier stores have arrived.
    __aicore__ inline void Write(GlobalTensor<int32_t> to, uint32_t words, int32_t a, int32_t b = 0, int32_t c = 0)
    {
        note.SetValue(0, a);
        note.SetValue(1, b);
        note.SetValue(2, c);
        Sync<HardEvent::S_MTE3>();
        DataCopyPad(to, note, DataCopyExtParams{1, static_cast<uint32_t>(words * sizeof(int32_t)), 0, 0, 0});
        Sync<HardEvent::MTE3_S>();
    }

    const TinyMoeTiling sizes;
    TPipe pipe;
    Windows windows;
    const uint32_t peer;
    LocalTensor<T> row;
    LocalTensor<int32_t> note;
};

extern "C" __global__ __aicore__ void tiny_dispatch(GM_ADDR x, GM_ADDR expertIds, GM_ADDR expandX, GM_ADDR assistInfo,
                                                    GM_ADDR expertTokenNums, GM_ADDR epRecvCount, GM_ADDR workspace,
                                                    GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(TinyMoeTiling);
    GET_TILING_DATA(sizes, tiling);
    Dispatch<DTYPE_X> dispatch(sizes);
    dispatch.Send(TensorAt<DTYPE_X>(x), TensorAt<int32_t>(expertIds));
    dispatch.Receive(TensorAt<DTYPE_X>(expandX), TensorAt<int32_t>(assistInfo), TensorAt<int32_t>(expertTokenNums),
                     TensorAt<int32_t>(epRecvCount));
}
