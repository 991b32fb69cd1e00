// A pointer to local memory is an offset, as on an NPU. No process may map such low addresses, so the engine keeps a
// scalar access's bytes at `local_base + offset`. The access faults, and the handler moves its base register there.
#pragma once

#include <stdint.h>
#include <ucontext.h>

namespace {

// One that is a little below 0 counts too, so that it is reported as an access before the memory's start.
bool is_offset(uint64_t address) { return address + (1 << 20) < 1U << 31; }

// Makes the interrupted load or store reach `distance` bytes further. False if it has no register for its address.
// Unoptimised code loads a pointer again for each use, so the register need not be restored.
bool move_access(void* context, uint64_t distance)
{
    mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    static constexpr int BY_NUMBER[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const uint8_t* code = reinterpret_cast<const uint8_t*>(state.gregs[REG_RIP]);
    while (*code == 0x66 || *code == 0xF2 || *code == 0xF3) code++;
    const int rex = *code >> 4 == 4 ? *code++ : 0, opcode = *code++;
    const bool is_movs = (opcode | 1) == 0xA5, is_stos = (opcode | 1) == 0xAB;
    if (is_movs || is_stos) {
        state.gregs[is_movs && is_offset(state.gregs[REG_RSI]) ? REG_RSI : REG_RDI] += distance;
        return true;
    }
    if (opcode == 0x0F) code += *code == 0x38 || *code == 0x3A ? 2 : 1;
    const int mod = code[0] >> 6, base = (code[0] & 7) == 4 ? code[1] & 7 : code[0] & 7;
    if (mod == 3 || (mod == 0 && base == 5)) return false;
    state.gregs[BY_NUMBER[(rex & 1) << 3 | base]] += distance;
#else
    const uint32_t base = *reinterpret_cast<const uint32_t*>(state.pc) >> 5 & 31;
    if (base == 31) return false;
    state.regs[base] += distance;
#endif
    return true;
}

} // namespace
