// Ascend C as the vendor's source has it. Each case is a kernel; test_conformance.py has what it must give.
#include <new>

#include "kernel_operator.h"
using namespace AscendC;

template <typename T, typename U>
LocalTensor<T> as(const LocalTensor<U>& tensor) { return tensor.template ReinterpretCast<T>(); }

void drain() { PipeBarrier<PIPE_ALL>(); }

// x holds 0, 1, 2, ..., and y and work hold zeros. The first 64 elements of y are the result.
struct Scene {
    Scene(float* in, float* result)
    {
        source.SetGlobalBuffer(in, 4096);
        out.SetGlobalBuffer(result, 64);
        for (auto& buffer : buffers) pipe.InitBuffer(buffer, 4096 * sizeof(float));
        x = buffers[0].Get<float>(), y = buffers[1].Get<float>(), work = buffers[2].Get<float>();
        DataCopy(x, source, 4096);
        Duplicate(y, 0.0f, 4096);
        Duplicate(work, 0.0f, 4096);
        drain();
    }

    LocalTensor<float> Small(uint32_t count)
    {
        TBuf<> small;
        pipe.InitBuffer(small, count * sizeof(float));
        return small.Get<float>();
    }

    void Store() { DataCopy(out, y, 64); }
    void Finish() { drain(), Store(); }
    void ShowMask() { drain(), Duplicate<float, false>(y, 1.0f, MASK_PLACEHOLDER, 1, 1, 8), Finish(); }

    TPipe pipe;
    TBuf<> buffers[3];
    GlobalTensor<float> source, out;
    LocalTensor<float> x, y, work;
};

#define BARE(name) extern "C" __global__ __aicore__ void name(__gm__ float* in, __gm__ float* out, __gm__ int32_t* zeros)
#define CASE(name, ...) BARE(name) { Scene s(in, out); auto x = s.x, y = s.y, work = s.work; __VA_ARGS__; }

GlobalTensor<int32_t> global(int32_t* start)
{
    GlobalTensor<int32_t> tensor;
    tensor.SetGlobalBuffer(start);
    return tensor;
}

// Barriers between cores.
BARE(sync_all_of_both_without_cubes) { SyncAll<false>(); }
BARE(own_flag_14_at_sync_all) { CrossCoreSetFlag<0, PIPE_MTE3>(14); SyncAll(); CrossCoreWaitFlag(14); }
BARE(own_flag_14_around_sync_all)
{
    for (int i = 0; i < 2; i++) CrossCoreSetFlag<0, PIPE_MTE3>(14), CrossCoreWaitFlag(14), SyncAll();
}
BARE(own_flag_13_at_sync_all_of_both)
{
    if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(13);
    SyncAll<false>();
    if ASCEND_IS_AIV CrossCoreWaitFlag(13);
}
CASE(software_sync_all,
     const int me = GetBlockIdx();
     if (me == 3) return;
     for (int turn = 0; turn < 3; turn++) {
         DataCopy(s.out[8 * ((me + turn) % 3)], x[8 * me], 8);
         SyncAll(global(zeros), as<int32_t>(work), 3);
     })
CASE(software_sync_all_not_zeroed, if (GetBlockIdx()) return; zeros[8] = 100; dcci(zeros, SINGLE_CACHE_LINE);
     SyncAll(global(zeros), as<int32_t>(work)))
CASE(software_sync_all_small_workspace, SyncAll(global(zeros), as<int32_t>(s.Small(8))))
BARE(software_sync_all_skips_cubes)
{
    GlobalTensor<float> board;
    board.SetGlobalBuffer(out);
    if ASCEND_IS_AIC *out = 1, dcci(out, SINGLE_CACHE_LINE);
    SyncAll<false>(global(zeros), ASCEND_IS_AIC ? LocalTensor<int32_t>() : LocalTensor<int32_t>(TPosition::VECCALC, 0, 16));
    if ASCEND_IS_AIV DataCopy(LocalTensor<float>(TPosition::VECCALC, 64, 8), board, 8);
}
BARE(mode_2_is_not_mode_4)
{
    if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(1);
    else CrossCoreWaitFlag<4, PIPE_S>(1);
}

CASE(dsb_follows_barrier, s.Store(); PipeBarrier<PIPE_MTE3>(); DataSyncBarrier<MemDsbT::DDR>(); y(0) = out[0])
CASE(dsb_alone_does_not, s.Store(); DataSyncBarrier<MemDsbT::DDR>(); y(0) = out[0])
BARE(a_seen_flag_brings_its_line)
{
    if (GetBlockIdx()) return *zeros = 1, dcci(zeros, SINGLE_CACHE_LINE);
    const LocalTensor<int32_t> block(TPosition::VECCALC, 0, 8);
    do DataCopy(block, global(zeros), 8), drain();
    while (block(0) != 1);
    Duplicate(block, 0, 8), drain(), DataCopy(global(zeros), block, 8);
}

// Comparisons and selection.
CASE(compare_drops_tail, CompareScalar(as<uint8_t>(y), x, 0.0f, CMPMODE::GE, 72); s.Finish())
CASE(compare_with_mask, Compare(as<uint8_t>(work), x, x, CMPMODE::EQ, 8, 1, {}); drain();
     y(0) = as<uint8_t>(work)(1); drain(); Duplicate<float, false>(y[8], 1.0f, MASK_PLACEHOLDER, 1, 1, 8); s.Finish())
CASE(select_overwrites_184_kib, LocalTensor<float> parked(TPosition::VECCALC, 184 << 10, 8); Duplicate(parked, 1.0f, 8);
     drain(); Select(y, as<uint8_t>(work), x, 5.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64); drain(); y(0) = parked(0))
CASE(select_mode_0_has_no_barrier_before, Compare(as<uint8_t>(work), x, x, CMPMODE::EQ, 64);
     Select(y, as<uint8_t>(work), x, x, SELMODE::VSEL_CMPMASK_SPR, 64))
CASE(select_of_tensors_ends_in_barrier, Select(y, as<uint8_t>(work), x, x[1024], SELMODE::VSEL_TENSOR_TENSOR_MODE, 2);
     Adds(y, y, 1.0f, 2); s.Finish())
CASE(select_of_scalar_does_not, Select(y, as<uint8_t>(work), x, 5.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 2);
     Adds(y, y, 1.0f, 2))
CASE(through_cmpmask, Duplicate(work, 2.0f, 64); drain(); Compare(x, work, CMPMODE::LT, 4, {}); drain();
     Select<float, SELMODE::VSEL_CMPMASK_SPR>(y, x, work, 1, {}); s.Finish())
CASE(spare_lanes_are_ignored, auto lanes = s.Small(64); Duplicate(lanes, 1.0f, 12); drain();
     CompareScalar(as<uint8_t>(work), lanes, 1.0f, CMPMODE::EQ, 64); drain();
     y(0) = __builtin_popcountll(as<uint64_t>(work)(0) & 0xFFF); s.Finish())
CASE(only_spare_lanes, CompareScalar(as<uint8_t>(work), s.Small(64), 1.0f, CMPMODE::EQ, 64); drain();
     y(0) = as<uint64_t>(work)(0))

// Conversions and arithmetic.
CASE(cast_to_bf16_without_rounding, Cast(as<bfloat16_t>(y), x, RoundMode::CAST_NONE, 16))
CASE(cast_to_int_without_rounding, Cast(as<int32_t>(y), x, RoundMode::CAST_NONE, 16))
CASE(exact_cast_with_rounding, Cast(y, as<half>(work), RoundMode::CAST_RINT, 16))
CASE(shift_left_keeps_sign, auto h = as<int16_t>(work); Duplicate(h, int16_t(0xAAAA), 16); drain();
     ShiftLeft(h, h, int16_t(1), 16); drain(); y(0) = uint16_t(h(0)); s.Finish())
CASE(and_of_int32, And(as<int32_t>(y), as<int32_t>(x), as<int32_t>(x), 6); s.Finish())
CASE(mask_above_128, Adds(y, x, 1.0f, 200, 1, {}); s.Finish())
CASE(more_spellings, auto h = as<half>(work); auto n = as<int32_t>(work[64]); Duplicate(h, half(3), 16);
     Duplicate(n, 7, 8); Muls<float, float>(y, x, 2.0f, 2); drain(); Axpy(y, h, half(2), 2); drain();
     MulAddDst(y, h, h, 2); ShiftRight(n, n, 1, 8, 1, {}, true); drain(); y(2) = n(0); y(3) = GetSFFValue<1>(8); s.Finish())

// Reductions.
CASE(sum_needs_work, ReduceSum(y, x, s.Small(8), 64, 9, 8))
CASE(max_needs_work, ReduceMax(y, x, s.Small(8), 5 * 64))
CASE(index_needs_more_work, ReduceMax(y, x, s.Small(8), 2 * 64, true))
CASE(just_enough_work, auto small = s.Small(8); ReduceMin(y, x[8], small, 4 * 64 + 5); ReduceSum(y[1], x, small, 4096);
     ReduceMax(y[2], x, s.Small(16), 2, 3, 16, true); drain(); y(3) = as<int32_t>(y)(3); s.Finish())
CASE(index_of_one_repeat_has_no_flags, ReduceMax(y, x, work, 64, true); s.Store())
CASE(max_has_flags, ReduceMax(y, x, work, 64); s.Store())
CASE(sum_by_mask_has_flags, ReduceSum(y, x, work, 4, 2, 8); s.Store())
CASE(sum_by_count_waits, ReduceSum(work, x, work, 4); y(0) = work(0); s.Finish())
CASE(sums_add_as_tree_or_in_order, Duplicate(x, 0.0f, 256); drain(); x(0) = 1 << 24; x(128) = x(192) = 1; drain();
     ReduceSum(y, x, work, 64, 4, 8); ReduceSum(y[1], x, work, 256); ReduceSum(y[2], x[256], work, 1, 300, 0); s.Finish())
CASE(newer_reductions, ReduceRepeat<ReduceType::SUM>(y, x, 4, 1, 1, 1, 8); drain();
     ReduceDataBlock<ReduceType::MAX>(y[8], x, 16, 1, 1, 1, 8); s.Finish())

// Indices, gathers and copies.
CASE(index_has_no_flag_before, Duplicate(y, 1.0f, 8); CreateVecIndex(y, 0.0f, 8))
CASE(index_ends_in_barrier, CreateVecIndex(work, 1.0f, 128); Adds(y, work[120], 0.0f, 2); s.Finish())
CASE(index_with_tail_does_not, CreateVecIndex(work, 1.0f, 72); Adds(y, work[64], 0.0f, 2))
CASE(gather_in_place, Gather(x, x, as<uint32_t>(work), 0, 64))
CASE(gather_in_place_across_repeats, Gather(x, x, as<uint32_t>(work), 0, 128))
CASE(index_past_table, const LocalTensor<float> table(TPosition::VECCALC, 0, 12);
     Duplicate(as<int32_t>(work), 4 * 12, 8); drain(); Gather(y, table, as<uint32_t>(work), 0, 8))
CASE(copy_overlaps_in_part, DataCopy(x[8], x, 16))
CASE(brcb_in_place, Brcb(x, x, 1, {1, 8}))
CASE(wide_padding, GlobalTensor<int64_t> wide; wide.SetGlobalBuffer((int64_t*)in);
     DataCopyPad(as<int64_t>(y), wide, {1, 8, 0, 0, 0}, {true, 0, 3, 7}))
CASE(narrow_pattern, uint64_t kept; GatherMask(y, x, as<uint16_t>(work), false, 0, {1, 1, 8, 8}, kept))
CASE(copy_counts_each_repeat, SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(2);
     Copy<float, false>(y, x, MASK_PLACEHOLDER, 2, CopyRepeatParams(1, 1, 1, 8)); s.Finish())
CASE(copy_strides_default_to_0, y(0) = CopyRepeatParams().dstStride + CopyRepeatParams().srcStride + 1; s.Finish())
CASE(brcb_fills_the_mask, SetVectorMask<float>(1); Brcb(work, x, 1, {1, 8}); s.ShowMask())
CASE(gather_mask_leaves_its_count, uint64_t kept; GatherMask(work, x, 1, true, 5, GatherMaskParams(1, 1, 8, 8), kept);
     s.ShowMask())
CASE(gather_leaves_its_last_mask, Gather(work[1024], x, as<uint32_t>(work), 0, 67); s.ShowMask())
CASE(copy_drops_tail, DataCopy(y, s.source, 12); s.Finish())
CASE(fill_ends_in_barrier, Fill(s.out, 64, 2.0f); s.Store())
CASE(unsized_tensor,
     GlobalTensor<float> unsized;
     unsized.SetGlobalBuffer(in);
     y(0) = unsized[8].GetSize() + s.source.GetSize();
     s.Finish())

// TPipe, queues and flags.
CASE(tbufs_count, for (int i = 0; i < 62; i++) s.Small(8))
CASE(depth_0_takes_ids, TQue<TPosition::VECIN, 0> queue; s.pipe.InitBuffer(queue, 3, 32); LocalTensor<float> t;
     for (int i = 0; i < 4; i++) queue.AllocTensor(t), queue.EnQue(t), queue.DeQue(t), queue.FreeTensor(t);
     y(0) = s.pipe.FetchEventID(HardEvent::MTE2_V); y(1) = s.pipe.FetchEventID(HardEvent::V_MTE2); s.Finish())
BARE(cube_keeps_three_ids) { TPipe pipe; *out = pipe.FetchEventID(HardEvent::M_MTE1); }
CASE(event_id_8, SetFlag<HardEvent::V_S>(8))
CASE(reset_restores_modes, SetAtomicMax<float>(); SetMaskCount(); SetVectorMask<float>(0, 1); s.pipe.Reset();
     y(0) = -1; drain(); Duplicate<float, false>(y[8], 1.0f, MASK_PLACEHOLDER, 1, 1, 8); s.Finish())
CASE(queues_follow_memories, TQueBind<TPosition::VECOUT, TPosition::VECIN, 1> through;
     TQueBind<TPosition::GM, TPosition::VECOUT, 1> inward; TQueBind<TPosition::VECIN, TPosition::GM, 1> outward;
     s.pipe.InitBuffer(through, 1, 32); s.pipe.InitBuffer(inward, 1, 32); s.pipe.InitBuffer(outward, 1, 32);
     auto a = through.AllocTensor<float>(), b = inward.AllocTensor<float>(), c = outward.AllocTensor<float>();
     DataCopy(a, s.source, 8); through.EnQue(a); DataCopy(s.out, through.DeQue<float>(), 8);
     DataCopy(b, s.source, 8); inward.EnQue(b); Adds(c, inward.DeQue<float>(), 8.0f, 8); outward.EnQue(c);
     DataCopy(s.out[8], outward.DeQue<float>(), 8))
CASE(tbuf_as_queue_orders_nothing, Duplicate(y, 1.0f, 8); s.buffers[1].EnQue(y);
     DataCopy(s.out, s.buffers[1].DeQue<float>(), 8))
CASE(destroy_without_barrier, Duplicate(y, 1.0f, 8); s.pipe.DestroyWithoutPipeAll(); s.Store())
BARE(fixpipe_follows_fixpipe)
{
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer(in);
    const LocalTensor<float> c(TPosition::CO1, 0, 256);
    for (int i = 0; i < 2; i++) Fixpipe(gm, c, FixpipeParamsV220(16, 16, 16, 16, false));
    SetFlag<HardEvent::FIX_FIX>(0), WaitFlag<HardEvent::FIX_FIX>(0);
}
BARE(tables_of_4_kib) { LocalTensor<float>(TPosition::C2, 0, 1024), LocalTensor<float>(TPosition::C2PIPE2GM, 0, 1024); }

template <typename E, typename = void>
constexpr int ABSENT = 0;
template <typename E>
constexpr int ABSENT<E, std::void_t<decltype(E::S_M)>> = 1;
template <typename E, typename = void>
constexpr int ALSO_ABSENT = 0;
template <typename E>
constexpr int ALSO_ABSENT<E, std::void_t<decltype(E::S_FIX)>> = 1;
template <typename E, typename = void>
constexpr int THIRD_ABSENT = 0;
template <typename E>
constexpr int THIRD_ABSENT<E, std::void_t<decltype(E::MTE3_FIX)>> = 1;
BARE(three_events_are_absent) { *out = 1 + ABSENT<HardEvent> + ALSO_ABSENT<HardEvent> + THIRD_ABSENT<HardEvent>; }

// C++ itself.
struct Pair { float a, b; };
struct Row { float values[12]; };
Pair pair(float a) { return drain(), Pair{a, a + 1}; }
Row row(float first)
{
    Row made;
    for (int i = 0; i < 12; i++) made.values[i] = first + i, drain();
    return made;
}
CASE(results_initialise_ub, auto* at = (__ubuf__ float*)y.GetPhyAddr(); new (at) Pair(pair(1)); new (at + 2) Row(row(3));
     new (at + 14) Pair{at[0], 0}; s.Finish())
BARE(results_initialise_gm) { new (out) Pair(pair(1)); new (out + 2) Row(row(3)); }
BARE(initialisations_race) { new (out) Pair(pair(GetBlockIdx())); }

int64_t own_block;
BARE(globals_are_per_core)
{
    static int calls, blocks = GetBlockNum();
    own_block = GetBlockIdx();
    calls++;
    SyncAll();
    out[16 * GetBlockIdx()] = 5 * blocks * calls + own_block;
}
