// Kernels on the bare instructions. A comment at the end of a line names what a test expects there.
#include <algorithm>
#include <cassert>
#include <cstring>

#include "comm_context.h"

#define KERNEL extern "C" __global__ __aicore__ void

struct Record {
    int32_t id;
    int16_t low : 4, high : 12;
    int16_t spare;
    float weight;
};
struct Tiling {
    uint8_t kind;
    int64_t total;
    float scales[2];
    __gm__ int32_t* table;
};
struct Pair {
    int32_t count;
    float scale;
};
enum class Mode : uint16_t { A, B };

static void order(pipe_t first, pipe_t then)
{
    set_flag(first, then, EVENT_ID0);
    wait_flag(first, then, EVENT_ID0);
}

template <typename T>
T* on_rank(__gm__ int64_t* contexts, T* buffer, uint64_t rank)
{
    const uint64_t offset = TileOp::Distributed::DecodeShmemAddrOffset((uint64_t)buffer);
    return (T*)(((__gm__ TileOp::CommContext*)contexts[0])->winAddr[rank] + offset);
}

namespace inner {
KERNEL numbers(__gm__ double* out, int8_t a, uint64_t b, float c, double d, bool e, half f, bfloat16_t g, Mode h,
               int64_t i, int32_t j, __gm__ float* absent)
{
    const double values[] = {double(a), double(b), c,         d,         double(e),      f,
                             g,         double(h), double(i), double(j), double(!absent)};
    std::copy(values, values + 11, out);
}
} // namespace inner

KERNEL structs(__gm__ float* out, Tiling tiling, Pair pair)
{
    out[0] = tiling.kind + tiling.total * tiling.scales[1] + tiling.table[1];
    out[1] = pair.count * pair.scale;
}

KERNEL narrow(__gm__ float* x, __gm__ half* h, __gm__ bfloat16_t* b, __gm__ float* back, int count)
{
    for (int i = 0; i < count; i++) {
        h[i] = x[i];
        b[i] = x[i];
        back[2 * i] = h[i] + h[i];
        back[2 * i + 1] = b[i];
    }
}

// Every block uses the same addresses in UB, and blocks in the middle of a copy of a struct.
KERNEL records(__gm__ Record* from, __gm__ Record* to)
{
    auto* kept = (__ubuf__ Record*)get_imm(64);
    const int64_t block = get_block_idx();
    kept[0] = from[block];
    kept[1] = kept[0];
    kept[1].high = kept[1].high + 100;
    kept[1].id++;
    kept[1] = kept[1];
    std::memset(kept + 2, 0, sizeof(Record));
    std::memmove((char*)kept + 24, (char*)kept + 12, 12);
    sync_all();
    to[16 * block] = kept[2];
    dcci(to + 16 * block, SINGLE_CACHE_LINE);
    to[16 * block + 1] = to[16 * block];
}

struct Row {
    int32_t words[6];
};
union Bits {
    half number;
    uint16_t bits;
};
static int32_t last(Row row) { return row.words[5]; }
static int32_t count_of(Pair pair) { return pair.count; }
static Row filled(int32_t word) { return {{word, word, word, word, word, word}}; }
static Pair paired(int32_t count) { return {count, 0}; }

// `in` holds 0, 1, 2 and so on. Each line reads bytes that no other has touched.
KERNEL by_value(__gm__ int32_t* in, __gm__ int32_t* out)
{
    auto* kept = (__ubuf__ Row*)get_imm(0);
    out[0] = last(*(__gm__ Row*)in);
    out[1] = count_of(*(__gm__ Pair*)(in + 8));
    *(__gm__ Pair*)(out + 2) = paired(7);
    *kept = filled(9);
    out[4] = last(*kept);
    __builtin_memcpy(out + 5, in + 16, 12);
    __builtin_memset(out + 8, 1, 4);
    const Bits one{1}, copy = one;
    out[9] = copy.bits;
    static const int32_t once = in[20];
    out[10] = once;
}

KERNEL early_copy(__gm__ float* x)
{
    struct Local {
        int32_t words[3];
    } local;
    auto* row = (__ubuf__ Row*)get_imm(0);
    copy_gm_to_ubuf(row, x, 0, 1, 1, 0, 0);
    last(*row); // passed too early
    local = *(__ubuf__ Local*)row; // assigned too early
}

KERNEL forgets_dcci(__gm__ int64_t* contexts, __gm__ int32_t* flag, int me)
{
    __gm__ int32_t* word = on_rank(contexts, flag, 1);
    if (me == 0) {
        *word = 1;
        dcci(word, SINGLE_CACHE_LINE);
    }
    while (*word != 1) {}
}

KERNEL long_loop(__gm__ int32_t* count, __gm__ int64_t* out)
{
    int64_t total = 0;
    for (int i = 0; i < count[0]; i++) {
        for (int j = 0; j < 100; j++) total += j;
    }
    auto* turns = (__ubuf__ int32_t*)get_imm(0);
    for (*turns = 0; *turns < count[0] / 3; ++*turns) {}
    out[0] = total + *turns;
}

template <typename Word>
int32_t count_up_to(__gm__ Word* bound)
{
    int32_t turns = 0;
    while (turns < *bound) turns++; // reads the bound
    return turns;
}

KERNEL early_bound(__gm__ int64_t* contexts, __gm__ int32_t* count, __gm__ int32_t* out, int me, bool is_volatile)
{
    __gm__ int32_t* word = on_rank(contexts, count, 1);
    if (me == 0) {
        *word = 3; // sends the bound
        dcci(word, SINGLE_CACHE_LINE);
    } else {
        *out = is_volatile ? count_up_to<volatile int32_t>(word) : count_up_to(word);
    }
}

// Nothing keeps a rank's second signal from coming before its peer has looked at the first.
KERNEL overtakes(__gm__ int64_t* contexts, __gm__ int32_t* flag, volatile __gm__ int32_t* table, int me)
{
    for (int turn = 1; turn <= 2; turn++) {
        *on_rank(contexts, flag, 1 - me) = turn + table[turn] * table[turn];
        dcci(on_rank(contexts, flag, 1 - me), SINGLE_CACHE_LINE);
        dsb(DSB_DDR);
        do {
            dcci(on_rank(contexts, flag, me), SINGLE_CACHE_LINE);
        } while (*on_rank(contexts, flag, me) != turn); // overtaken
    }
}

KERNEL scalar_poll(__gm__ int64_t* contexts, __gm__ int32_t* data, __gm__ int32_t* flag, __gm__ int32_t* out, int me,
                   bool has_dsb)
{
    if (me == 0) {
        *on_rank(contexts, data, 1) = 7; // scalar data
        dcci(on_rank(contexts, data, 1), SINGLE_CACHE_LINE);
        if (has_dsb) dsb(DSB_DDR);
        *on_rank(contexts, flag, 1) = 1;
        dcci(on_rank(contexts, flag, 1), SINGLE_CACHE_LINE);
        return;
    }
    do {
        dcci(0, ENTIRE_DATA_CACHE);
    } while (*on_rank(contexts, flag, 1) != 1); // scalar poll
    *out = *on_rank(contexts, data, 1); // scalar read
}

template <typename T>
TILEOP void fill(__ubuf__ T* block)
{
    block[0] = 1; // innermost
}

template <typename T>
__aicore__ inline void stage(__ubuf__ T* block)
{
    fill(block); // middle
}

KERNEL unpublished(__gm__ float* x)
{
    auto* block = (__ubuf__ float*)get_imm(0);
    vector_dup(block, 0, 1, 1, 1, 8, 8);
    order(PIPE_V, PIPE_S);
    stage(block); // outer
    copy_ubuf_to_gm( // copied out
        x, block, 0, 1, 1, 0, 0);
}

KERNEL early_read(__gm__ float* x)
{
    auto* block = (__ubuf__ float*)get_imm(0);
    copy_gm_to_ubuf(block, x, 0, 1, 1, 0, 0); // copied in
    x[16] = block[3]; // read too early
}

static int recurse(int depth) { return recurse(depth + 1) + 1; } // recursion
static int forget(int value) { if (value) return 1; } // no return

KERNEL null_load(__gm__ float* x) { x[0] = *(__gm__ float*)nullptr; } // null_load
KERNEL wild_store(__gm__ float*) { *(__gm__ int*)0xDEADBEEF0000 = 1; } // wild_store
KERNEL huge_address(__gm__ float* x) { x[0] = *(__gm__ float*)-4; } // huge_address
KERNEL past_gm(__gm__ float* x) { x[64] = 1; } // past_gm
KERNEL past_ub(__gm__ float*) { *(__ubuf__ int*)get_imm(192 * 1024) = 1; } // past_ub
KERNEL before_ub(__gm__ float* x) { x[0] = ((__ubuf__ float*)get_imm(0))[-1]; } // before_ub
KERNEL wild_copy(__gm__ float*) { copy_gm_to_ubuf((__ubuf__ void*)0, (__gm__ void*)64, 0, 1, 1, 0, 0); } // wild_copy
KERNEL from_stack(__gm__ float* x) { float a[8]; copy_ubuf_to_gm(x, a, 0, 1, 1, 0, 0); } // from_stack
KERNEL on_heap(__gm__ float*) { *new int = 1; } // on_heap
KERNEL wild_memset(__gm__ float* x) { std::memset(x, 0, size_t(1) << 40); } // wild_memset
KERNEL odd_load(__gm__ float* x) { x[0] = *(__gm__ float*)((__gm__ char*)x + 2); } // odd_load
KERNEL swapped(__gm__ float* x) { copy_gm_to_ubuf(x, (__ubuf__ float*)get_imm(0), 0, 1, 1, 0, 0); } // swapped
KERNEL unwritten(__gm__ float* x) { x[0] = *(__ubuf__ float*)get_imm(32); } // unwritten
KERNEL divide(__gm__ float* x) { x[0] = 1 / int(x[1]); } // divide
KERNEL local_array(__gm__ float* x) { int a[4] = {}; x[0] = a[int(x[1]) + 4]; } // local_array
KERNEL asserts(__gm__ float* x) { assert(x[0] == 1); } // asserts
KERNEL wild_call(__gm__ float*) { ((void (*)())64)(); } // wild_call
KERNEL recursion(__gm__ float* x) { x[0] = recurse(0); }
KERNEL no_return(__gm__ float* x) { x[0] = forget(0); }
KERNEL fine(__gm__ float* x) { x[0] = 1; }

KERNEL empty_loop(__gm__ float*) { while (true) {} } // empty_loop
KERNEL busy_loop(__gm__ float*) { for (uint64_t i = 0; i != 1; i += 2) {} } // busy_loop
KERNEL stale_poll(volatile __gm__ float* x) { while (x[0] == 0) {} } // stale_poll
KERNEL no_reload(__gm__ float*) { auto* p = (__ubuf__ int*)get_imm(0); *p = 0; while (!*p) {} } // no_reload

KERNEL gives_up(volatile __gm__ float* x)
{
    for (int tries = 0; tries < 300 && x[1] == 0; tries++) {}
    auto* block = (__ubuf__ char*)get_imm(0);
    std::memset(block, 0, 1 << 17);
    x[0] = 1 + std::memcmp(block, block, 1 << 17);
}
