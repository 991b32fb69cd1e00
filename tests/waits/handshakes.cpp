// Runs a table of a flag protocol's steps, with a choice of ways to wait and to read.
#include "comm_context.h"

enum Kind { WRITE, SET, ADD, READ, AT_LEAST, EXACTLY };
enum Load { BY_COPY, PLAIN, VOLATILE };
enum Wait { WHILE, PRIMED, TIME_OUT, IN_TURN };
enum Read { COPIED_ON, LOADED, AS_BOUND };

struct Step {
    int32_t kind, owner, word, value;

    bool accepts(int32_t held) const { return kind == EXACTLY ? held == value : held >= value; }
};

static void order(pipe_t first, pipe_t then)
{
    set_flag(first, then, EVENT_ID0);
    wait_flag(first, then, EVENT_ID0);
}

struct Runner {
    __gm__ TileOp::CommContext* context;
    uint64_t offset;
    Load how;
    __ubuf__ int32_t* block = (__ubuf__ int32_t*)get_imm(0);

    __gm__ int32_t* at(const Step& step)
    {
        return (__gm__ int32_t*)(context->winAddr[step.owner] + offset) + step.word;
    }

    void put(const Step& step)
    {
        for (int i = 0; i < 8; i++) block[i] = step.value;
        order(PIPE_S, PIPE_MTE3);
        if (step.kind == ADD) set_atomic_s32();
        copy_ubuf_to_gm(at(step), block, 0, 1, 1, 0, 0);
        set_atomic_none();
        order(PIPE_MTE3, PIPE_S);
    }

    int32_t load(const Step& step)
    {
        if (how == BY_COPY) {
            copy_gm_to_ubuf(block, at(step), 0, 1, 1, 0, 0);
            order(PIPE_MTE2, PIPE_S);
            return block[0];
        }
        dcci(at(step), SINGLE_CACHE_LINE);
        return how == PLAIN ? *at(step) : *(volatile __gm__ int32_t*)at(step);
    }

    void read(const Step& step, Read style, __gm__ int32_t* out)
    {
        if (style == LOADED) {
            load(step);
        } else if (style == AS_BOUND) {
            __gm__ int32_t* bound = at(step);
            dcci(bound, SINGLE_CACHE_LINE);
            for (int32_t turn = 0; turn < *bound; turn++) {}
        } else {
            copy_gm_to_ubuf(block, at(step), 0, 1, 1, 0, 0);
            order(PIPE_MTE2, PIPE_MTE3);
            copy_ubuf_to_gm(out, block, 0, 1, 1, 0, 0);
            order(PIPE_MTE3, PIPE_S);
        }
    }

    // Returns how many steps it has done. IN_TURN goes round all the waits that come next.
    int wait(const Step* steps, int left, Wait style)
    {
        int count = 1;
        if (style == WHILE) {
            while (!steps->accepts(load(*steps))) {}
        } else if (style == PRIMED) {
            int32_t held = load(*steps);
            while (!steps->accepts(held)) held = load(*steps);
        } else if (style == TIME_OUT) {
            for (int turns = 0; !steps->accepts(load(*steps)); turns++) {
                if (turns == 1000000) __builtin_abort();
            }
        } else {
            while (count < left && steps[count].kind >= AT_LEAST) count++;
            for (uint32_t open = (1 << count) - 1, i = 0; open; i = (i + 1) % count) {
                if (open >> i & 1 && steps[i].accepts(load(steps[i]))) open ^= 1 << i;
            }
        }
        return count;
    }
};

extern "C" __global__ __aicore__ void run(__gm__ int64_t* contexts, __gm__ int32_t* window, __gm__ int32_t* out,
                                          __gm__ int32_t* table, int count, Load load, Wait wait, Read read)
{
    const uint64_t offset = TileOp::Distributed::DecodeShmemAddrOffset((uint64_t)window);
    Runner runner{(__gm__ TileOp::CommContext*)contexts[0], offset, load};
    const auto* steps = (__gm__ Step*)table;
    for (int i = 0; i < count;) {
        if (steps[i].kind >= AT_LEAST) i += runner.wait(steps + i, count - i, wait);
        else if (steps[i].kind == READ) runner.read(steps[i++], read, out);
        else runner.put(steps[i++]);
    }
}
