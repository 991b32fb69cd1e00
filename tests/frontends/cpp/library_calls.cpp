#include "kernel_operator.h"
using namespace AscendC;

template <typename T>
LocalTensor<T> Load(TPipe& pipe, __gm__ T* from, uint32_t count)
{
    TBuf<> buffer;
    pipe.InitBuffer(buffer, count * sizeof(T));
    GlobalTensor<T> source;
    source.SetGlobalBuffer(from);
    if (from) DataCopy(buffer.Get<T>(), source, count);
    PipeBarrier<PIPE_ALL>();
    return buffer.Get<T>();
}

template <typename T>
void Store(__gm__ T* to, LocalTensor<T> from, uint32_t count)
{
    GlobalTensor<T> target;
    target.SetGlobalBuffer(to);
    PipeBarrier<PIPE_ALL>();
    DataCopy(target, from, count);
}

template <typename T>
void SortAll(__gm__ T* scores, __gm__ uint32_t* indices, uint32_t count)
{
    TPipe pipe;
    LocalTensor<T> values = Load(pipe, scores, count), joined;
    const LocalTensor<uint32_t> places = Load(pipe, indices, count);
    const LocalTensor<T> sorted = Load<T>(pipe, nullptr, GetSortLen<T>(count)),
                         work = Load<T>(pipe, nullptr, GetSortLen<T>(count));
    Concat(joined, values, work, count / 32);
    Sort<T, true>(sorted, joined, places, work, count / 32);
    Extract(values, places, sorted, count / 32);
    Store(scores, values, count);
    Store(indices, places, count);
}

extern "C" void sort_float(__gm__ float* scores, __gm__ uint32_t* indices, uint32_t count)
{
    SortAll(scores, indices, count);
}
extern "C" void sort_half(__gm__ half* scores, __gm__ uint32_t* indices, uint32_t count)
{
    SortAll(scores, indices, count);
}

// Two lists of four records each. The merge stops when one runs out.
extern "C" void merge(__gm__ float* records, __gm__ uint32_t* taken)
{
    TPipe pipe;
    const LocalTensor<float> lists = Load(pipe, records, 16), merged = Load(pipe, records, 16);
    const uint16_t lengths[] = {4, 4, 0, 0};
    uint32_t counts[4];
    MrgSort<float, true>(merged, MrgSortSrcList<float>(lists, lists[8], lists, lists), lengths, counts, 3, 1);
    Store(records, merged, 16);
    for (int i = 0; i < 4; i++) taken[i] = counts[i];
}

constexpr CumSumConfig ALONG{true, false, false}, DOWN{false, false, true};

extern "C" void running_sums(__gm__ half* along, __gm__ float* down, __gm__ float* last)
{
    TPipe pipe;
    const LocalTensor<half> a = Load(pipe, along, 96);
    const LocalTensor<float> b = Load(pipe, down, 96), row = Load<float>(pipe, nullptr, 32);
    CumSum<half, ALONG>(a, a, a, CumSumInfo{3, 32});
    CumSum<float, DOWN>(b, row, b, CumSumInfo{3, 32});
    DumpTensor(row, 7, 2);
    asc_dump_ubuf<float>((__ubuf__ float*)row.GetPhyAddr() + 2, 8, 1);
    Store(along, a, 96);
    Store(down, b, 96);
    Store(last, row, 32);
}

extern "C" void sum_of_three(__gm__ float* terms)
{
    TPipe pipe;
    const LocalTensor<float> row = Load(pipe, terms, 8), sum = Load(pipe, terms, 8);
    Sum(sum, row, SumParams{1, 3, 3});
    Store(terms, sum, 8);
}

// Two pools share their memory. Unless `waits`, the second is filled while the first is still being stored.
extern "C" void pools(__gm__ float* out, bool waits, uint32_t bytes)
{
    TPipe pipe;
    TBufPool<TPosition::VECCALC> first, second;
    pipe.InitBufPool(first, 256);
    pipe.InitBufPool(second, 256, first);
    GlobalTensor<float> target;
    target.SetGlobalBuffer(out);

    TQue<TPosition::VECOUT, 1> queue;
    first.InitBuffer(queue, 1, bytes);
    LocalTensor<float> ones = queue.AllocTensor<float>();
    Duplicate(ones, 1.0f, 64);
    queue.EnQue(ones);
    DataCopy(target, queue.DeQue<float>(), 64); // stores
    queue.FreeTensor(ones);
    if (waits) first.Reset();

    TBuf<> buffer;
    second.InitBuffer(buffer, 256);
    Duplicate(buffer.Get<float>(), 2.0f, 64); // fills
    Store(out + 64, buffer.Get<float>(), 64);
    first.Reset();
}
