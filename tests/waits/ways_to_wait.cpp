// The protocols of ways_to_wait.py, in the same order.
#include "comm_context.h"
#include "kernel_operator.h"

constexpr int FLAG = 0, ACK = 4, DATA = 8, SPARE = 16, WORDS = 16;

struct Io {
    __gm__ int32_t* window;
    __gm__ int32_t* out;
    bool is_writer, by_scalar;
    __ubuf__ int32_t* block = (__ubuf__ int32_t*)get_imm(0);
    __ubuf__ int32_t* row = (__ubuf__ int32_t*)get_imm(512);

    void send(__gm__ int32_t* to, int value, int blocks)
    {
        for (int i = 0; i < blocks; i++) ((__ubuf__ int64_t*)block)[4 * i] = int64_t(value) << 32 | uint32_t(value);
        pipe_barrier(PIPE_ALL);
        copy_ubuf_to_gm(to, block, 0, blocks, 1, 0, 1);
        pipe_barrier(PIPE_ALL);
    }
    void put(int word, int value) { send(window + WORDS * word, value, 1); }
    void result(int value) { send(out += 8, value, 1); }
    void get_row(int word, int blocks)
    {
        copy_gm_to_ubuf(row, window + WORDS * word, 0, blocks, 1, 1, 0);
        pipe_barrier(PIPE_ALL);
    }
    int get(int word)
    {
        if (!by_scalar) return get_row(word, 1), row[0];
        dcci(window + WORDS * word, SINGLE_CACHE_LINE);
        return window[WORDS * word];
    }
    void wait(int word, int at_least)
    {
        while (get(word) < at_least) {}
    }
    void publish()
    {
        put(DATA, 5);
        put(FLAG, 1);
    }
};

static void counted_read(Io& io, int a, int b, int)
{
    if (io.is_writer) return io.publish();
    if (a % 2) io.wait(FLAG, 1);
    int total = 0;
    for (int i = 0; i < 2 + b; i++) total += io.get(DATA);
    io.result(total / (2 + b));
}

static void read_inside_wait(Io& io, int a, int, int)
{
    if (io.is_writer) return io.publish();
    int ready = 0, value = 0;
    while (!ready) {
        if (a % 2) value = io.get(DATA);
        ready = io.get(FLAG);
        if (a % 2 == 0) value = io.get(DATA);
    }
    io.result(value);
}

static void own_flag(Io& io, int a, int b, int)
{
    for (int turn = 0, old = 0, value; turn < 2; turn++) {
        if (io.is_writer) {
            if (b) io.wait(ACK, turn);
            io.put(DATA, 5 + turn);
            continue;
        }
        while ((value = io.get(DATA)) == old) {}
        io.result(value);
        if (a % 3 == 0) io.put(DATA, 0);
        old = a % 3 == 1 ? value : 0;
        io.put(ACK, turn + 1);
    }
}

static void flag_in_row(Io& io, int a, int b, int)
{
    if (io.is_writer) return io.send(io.window + WORDS * DATA, 5, 3);
    for (bool is_whole = false; !is_whole;) {
        io.get_row(DATA, 3);
        is_whole = true;
        for (int n = 0; n < 3; n++) is_whole &= !((a + 1) >> n & 1) || io.row[8 * n + 1];
    }
    io.result(io.row[8 * b]);
}

static void fast_path(Io& io, int a, int b, int)
{
    if (io.is_writer) return io.publish();
    if (io.get(FLAG) != 1) {
        if (b) io.put(ACK, 9);
        if (a % 2) io.wait(FLAG, 1);
    }
    io.result(io.get(DATA));
}

static void sweep(Io& io, int a, int b, int)
{
    for (int i = 0; io.is_writer && i < 2; i++) {
        io.put(DATA + (b + i) % 2, 5);
        io.put(FLAG + (b + i) % 2, 1);
    }
    for (int pending = io.is_writer ? 0 : 3, n = 0; pending; n = 1 - n) {
        if ((pending >> n & 1) && io.get(FLAG + n)) {
            io.result(io.get(DATA + (a % 2 || b % 2 == 0 ? n : pending != 3)));
            pending ^= 1 << n;
        }
    }
}

static void seqlock(Io& io, int a, int, int)
{
    if (io.is_writer) {
        if (a != 0) io.put(FLAG, 1);
        io.put(DATA, 7);
        io.put(DATA + 1, 3);
        return io.put(FLAG, 2);
    }
    int count, x, y;
    do {
        count = io.get(FLAG);
        x = io.get(DATA);
        y = io.get(DATA + 1);
    } while ((a != 1 && count % 2) || (a != 2 && io.get(FLAG) != count));
    io.result(x + y);
}

static void ring(Io& io, int a, int b, int)
{
    for (int item = 0; item <= a; item++) {
        const int slot = DATA + item % (b == 0 ? 2 : 3);
        if (io.is_writer) {
            while ((item + 1) % 3 == io.get(ACK)) {}
            io.put(slot, item + 1);
            io.put(FLAG, (item + 1) % 3);
            continue;
        }
        while (item % 3 == io.get(FLAG)) {}
        if (b < 2) io.put(ACK, (item + 1) % 3);
        io.result(io.get(slot));
        if (b == 2) io.put(ACK, (item + 1) % 3);
    }
}

static void repeated_wait(Io& io, int a, int, int many)
{
    if (io.is_writer) {
        io.put(FLAG, 1);
        io.put(DATA, 5);
        return io.put(FLAG, 2);
    }
    for (int i = 0; i < many; i++) io.wait(FLAG, 1 + a % 2);
    io.result(io.get(DATA));
}

static void after_tries(Io& io, int a, bool is_up)
{
    if (!is_up && a % 3 == 2) __builtin_abort();
    io.result(!is_up && a % 3 == 1 ? -1 : io.get(DATA));
}

static void time_out(Io& io, int a, int b, int many)
{
    if (io.is_writer) return io.publish();
    int tries = 0, is_up;
    const int64_t start = b == 2 ? AscendC::GetSystemCycle() : 0;
    while (!(is_up = io.get(FLAG))) {
        if ((b == 2 ? (AscendC::GetSystemCycle() - start) / 1000 : ++tries) >= many) break;
    }
    after_tries(io, a, is_up);
}

static void nested_time_out(Io& io, int a, int b, int many)
{
    if (io.is_writer) return io.publish();
    int is_up = 0;
    for (int low = 0, high = 0; !is_up && high < many; high += low == 0) {
        for (int n = 0; b && n < many && !is_up; n++) is_up = io.get(FLAG);
        if (!b) is_up = io.get(FLAG), low = (low + 1) % many;
    }
    after_tries(io, a, is_up);
}

static void few_tries(Io& io, int a, int b, int)
{
    for (int signal = 0; io.is_writer && signal < 3; signal++) {
        if (signal == 2 && a != 1) io.put(DATA, 5);
        io.put(FLAG + (b ? signal % 2 : 0), signal + 1);
    }
    if (io.is_writer) return a == 1 ? io.put(DATA, 5) : void();
    for (int tries = 0; tries < 2 + a / 3; tries++) {
        const int other = b ? io.get(FLAG + 1) : 2;
        if (io.get(FLAG) == 3 && other == 2) return after_tries(io, 2, true);
    }
    after_tries(io, 2, false);
}

static void confirmed_read(Io& io, int a, int b, int)
{
    if (io.is_writer) return io.publish();
    if (a % 2) io.wait(FLAG, 1);
    int value = -1, again = b == 0 ? io.get(DATA) : -2;
    while (value != again) {
        value = b == 1 ? io.get(DATA) : again;
        again = io.get(DATA);
    }
    io.result(value);
}

static void bound_of_a_count(Io& io, int a, int b, int)
{
    if (io.is_writer) return io.publish();
    if (a % 2) io.wait(FLAG, 1);
    int count = 0;
    while (count < io.get(DATA)) count += 1 + 2 * b;
    io.result(count < 5 ? count : 5);
}

extern "C" __global__ __aicore__ void run(__gm__ int64_t* contexts, __gm__ int32_t* window, __gm__ int32_t* out,
                                          int kind, int a, int b, int many, int delay, int load)
{
    auto* context = (__gm__ TileOp::CommContext*)contexts[0];
    const uint64_t offset = TileOp::Distributed::DecodeShmemAddrOffset((uint64_t)window);
    Io io{(__gm__ int32_t*)(context->winAddr[1] + offset), out, context->rankId == 0, load == 1};
    copy_gm_to_ubuf(io.block, out, 0, 1, 3, 0, 0);
    pipe_barrier(PIPE_ALL);
    for (int step = 0; step < delay; step++) {
        io.put(SPARE + io.is_writer, step + 1);
        io.get(SPARE + io.is_writer);
    }
    void (*const ways[])(Io&, int, int, int) = {counted_read, read_inside_wait, own_flag, flag_in_row, fast_path,
                                                sweep, seqlock, ring, repeated_wait, time_out, nested_time_out,
                                                few_tries, confirmed_read, bound_of_a_count};
    ways[kind](io, a, b, many);
}
