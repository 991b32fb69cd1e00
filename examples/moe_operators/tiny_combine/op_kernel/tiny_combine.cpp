// Core p returns the rows that came from rank p. A window has a slot for each token and k, and a flag for each rank.
// This kernel has a fault, unless FIXED is defined: its flag can arrive before its last row.
#include "../../common/tiny_moe_windows.h"

template <typename T>
class Combine {
public:
    __aicore__ inline Combine(const TinyMoeTiling& sizes)
        : sizes(sizes), windows(COMBINE, pipe, sizes.areaBytes), peer(GetBlockIdx())
    {
        TBuf<> rowBuffer, termBuffer, sumBuffer, flagBuffer;
        pipe.InitBuffer(rowBuffer, sizes.hidden * sizeof(T));
        pipe.InitBuffer(termBuffer, sizes.hidden * sizeof(float));
        pipe.InitBuffer(sumBuffer, sizes.hidden * sizeof(float));
        pipe.InitBuffer(flagBuffer, BLOCK_BYTES);
        row = rowBuffer.Get<T>();
        term = termBuffer.Get<float>();
        sum = sumBuffer.Get<float>();
        flag = flagBuffer.Get<int32_t>();
    }

    __aicore__ inline void Send(GlobalTensor<T> rows, GlobalTensor<int32_t> origins, GlobalTensor<int32_t> runEnds)
    {
        Duplicate(flag, windows.call, BLOCK_WORDS);
        Sync<HardEvent::V_MTE3>();
        for (uint32_t run = peer; run < sizes.localExperts * sizes.ranks; run += sizes.ranks) {
            const uint32_t end = runEnds.GetValue(run);
            for (uint32_t i = run ? runEnds.GetValue(run - 1) : 0; i < end; i++) {
                Move(Slot(peer, origins.GetValue(3 * i + 1), origins.GetValue(3 * i + 2)), rows[i * sizes.hidden], row,
                     sizes.hidden);
            }
        }
#ifdef FIXED
        PipeBarrier<PIPE_MTE3>();
#endif
        DataCopy(windows.Flag(peer, sizes.rank), flag, BLOCK_WORDS); // it protects all rows from this rank
    }

    __aicore__ inline void Receive(GlobalTensor<T> x, GlobalTensor<float> weights)
    {
        for (uint32_t source = 0; source < sizes.ranks; source++) windows.WaitForFlag(source);
        for (uint32_t token = peer; token < sizes.tokens; token += sizes.ranks) {
            Duplicate(sum, 0.0f, sizes.hidden);
            for (uint32_t k = 0; k < sizes.topK; k++) {
                DataCopy(row, Slot(sizes.rank, token, k), sizes.hidden);
                Sync<HardEvent::MTE2_V>();
                Cast(term, row, RoundMode::CAST_NONE, sizes.hidden);
                Sync<HardEvent::V_MTE2>();
                Muls(term, term, weights.GetValue(token * sizes.topK + k), sizes.hidden);
                Add(sum, sum, term, sizes.hidden);
            }
            Cast(row, sum, RoundMode::CAST_RINT, sizes.hidden);
            Sync<HardEvent::V_MTE3>();
            DataCopy(x[token * sizes.hidden], row, sizes.hidden);
            Sync<HardEvent::MTE3_MTE2>();
        }
    }

private:
    __aicore__ inline GlobalTensor<T> Slot(uint32_t rank, uint32_t token, uint32_t k)
    {
        return TensorAt<T>(windows.Rows(rank))[uint64_t{token * sizes.topK + k} * sizes.hidden];
    }

    const TinyMoeTiling sizes;
    TPipe pipe;
    Windows windows;
    const uint32_t peer;
    LocalTensor<T> row;
    LocalTensor<float> term, sum;
    LocalTensor<int32_t> flag;
};

extern "C" __global__ __aicore__ void tiny_combine(GM_ADDR expandX, GM_ADDR expertIds, GM_ADDR assistInfo,
                                                   GM_ADDR epSendCounts, GM_ADDR expertScales, GM_ADDR x,
                                                   GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(TinyMoeTiling);
    GET_TILING_DATA(sizes, tiling);
    Combine<DTYPE_X> combine(sizes);
    combine.Send(TensorAt<DTYPE_X>(expandX), TensorAt<int32_t>(assistInfo), TensorAt<int32_t>(epSendCounts));
    combine.Receive(TensorAt<DTYPE_X>(x), TensorAt<float>(expertScales));
}
