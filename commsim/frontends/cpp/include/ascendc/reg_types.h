// The 950's registers. They live in the engine, and these objects hold their numbers.
#pragma once

#include "reductions.h"
#include "commsim_registers.h" // generated from commsim.reg
#include "precision.h"

extern "C" void commsim_declare_register(const void* from);
extern "C" void commsim_end_vector_function(const void* from);

// Such a call is no frame of its own, so that a vector function that starts with it is still the caller.
#define COMMSIM_NO_FRAME __attribute__((always_inline)) inline

namespace commsim {

struct VectorScope {
    ~VectorScope() { commsim_end_vector_function(__builtin_return_address(0)); }
};

inline int64_t registers_declared;

struct RegisterNumber {
    COMMSIM_UNWATCHED RegisterNumber() : number(++registers_declared) {}
    int64_t number;
};

} // namespace commsim

#define __VEC_SCOPE__ if (__commsim_vector_scope __commsim_scope; true)
using __commsim_vector_scope = commsim::VectorScope;

namespace AscendC {

using commsim::CMPMODE;
using commsim::VECTOR_REG_WIDTH;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

enum class SpecialPurposeReg { AR };
template <SpecialPurposeReg>
int64_t GetSpr() { return commsim::reg::GetSpr(); }
template <SpecialPurposeReg>
void ClearSpr() { commsim::reg::ClearSpr(); }

namespace Reg {

using commsim::HighLowPart, commsim::LoadDist, commsim::MaskDist, commsim::MaskMergeMode, commsim::MaskPattern;
using commsim::MemType, AscendC::ReduceType, commsim::SatMode, commsim::StoreDist;
using AscendC::ClearSpr;
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class RegLayout { UNKNOWN, ZERO = UNKNOWN, ONE, TWO, THREE };
struct DefaultType {};

class MaskReg {
public:
    COMMSIM_UNWATCHED MaskReg() { commsim_declare_register(__builtin_return_address(0)); }
    operator commsim::Word() const { return {number, 0}; }

    // For an instruction's result. A mask in the engine never changes, so copies of this one keep the old value.
    commsim::Word Renewed() { return {number = commsim::engine::new_mask(), 0}; }

    int64_t number = 0;
};

// With two registers it has 64 lanes of 64 bits: the first holds their lower halves, and its masks are those of 32
// bits.
struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
class RegTensor {
public:
    using ActualT = T;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    COMMSIM_UNWATCHED RegTensor() { commsim_declare_register(__builtin_return_address(0)); }
    RegTensor(const RegTensor& other) : RegTensor() { *this = other; }

    RegTensor& operator=(const RegTensor& other)
    {
        for (int i = 0; i < REG_NUM; i++) commsim::engine::copy_register(As<uint32_t>(i),
            other.template As<uint32_t>(i));
        return *this;
    }

    template <typename U>
    commsim::Word As(int i = 0) const { return {reg[i].number, commsim::TYPE<U>}; }

    operator commsim::Word() const
    {
        static_assert(REG_NUM == 1, "commsim lacks this call for RegTraitNumTwo");
        return As<T>();
    }

    commsim::RegisterNumber reg[REG_NUM];
};

class UnalignReg {
public:
    COMMSIM_UNWATCHED UnalignReg() { commsim_declare_register(__builtin_return_address(0)); }
    operator commsim::Word() const { return {state.number, 0}; }

private:
    commsim::RegisterNumber state;
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    int64_t bytes;
};

// From pairs of a loop's index and its stride in elements.
template <typename T, typename... More>
AddrReg CreateAddrReg(uint16_t index, uint32_t stride, More... more)
{
    const int64_t bytes = sizeof(T) * index * static_cast<int32_t>(stride);
    if constexpr (sizeof...(more) == 0) return {bytes};
    else return {bytes + CreateAddrReg<T>(more...).bytes};
}

template <typename T, const RegTrait& trait>
using MaskType = commsim::Unsigned<sizeof(T) / trait.REG_NUM>;

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
COMMSIM_NO_FRAME MaskReg CreateMask()
{
    MaskReg mask;
    mask.number = commsim::engine::create_mask(commsim::TYPE<MaskType<T, trait>>, pattern);
    return mask;
}

template <typename T, const RegTrait& trait = RegTraitNumOne>
COMMSIM_NO_FRAME MaskReg UpdateMask(uint32_t& count)
{
    MaskReg mask;
    mask.number = commsim::engine::first_lanes(commsim::TYPE<MaskType<T, trait>>, count);
    count -= Std::min<uint32_t>(count, VECTOR_REG_WIDTH / sizeof(MaskType<T, trait>));
    return mask;
}

template <typename T>
COMMSIM_NO_FRAME MaskReg MoveMask()
{
    MaskReg mask;
    commsim::reg::MoveMask(mask.Renewed(), commsim::TYPE<T>);
    return mask;
}

template <MemType first, MemType second>
void LocalMemBar() { commsim::reg::LocalMemBar(first, second); }

} // namespace Reg

namespace MicroAPI = Reg;

// The whole call is one vector function, with the scalar accesses before its first register.
template <auto function, typename... Arguments>
void VF_CALL(Arguments&&... arguments)
{
    if (commsim::skips_vector_work()) return;
    commsim_declare_register(reinterpret_cast<const char*>(function) + 1);
    function(arguments...);
}

} // namespace AscendC

template <auto function, typename... Arguments>
void asc_vf_call(Arguments&&... arguments) { AscendC::VF_CALL<function>(arguments...); }

namespace commsim {

template <typename T>
constexpr bool IS_PAIR = false;
template <typename T>
constexpr bool IS_PAIR<AscendC::Reg::RegTensor<T, AscendC::Reg::RegTraitNumTwo>> = true;

// The first 32 lanes of a pair of registers or the last, as an operand of their own. Other operands stay as they are.
template <typename Operand>
auto half_of(const Operand& operand, int which)
{
    if constexpr (IS_PAIR<Operand>) {
        AscendC::Reg::RegTensor<typename Operand::ActualT> halves[2];
        reg::Interleave(halves[0].template As<uint32_t>(), halves[1].template As<uint32_t>(),
                        operand.template As<uint32_t>(0), operand.template As<uint32_t>(1));
        return Word(halves[which]);
    } else if constexpr (std::is_same_v<Operand, AscendC::Reg::MaskReg>) {
        AscendC::Reg::MaskReg wide;
        reg::MaskUnPack(wide.Renewed(), operand, HighLowPart(which));
        return Word(wide);
    } else if constexpr (std::is_convertible_v<Operand, Word>) {
        return Word(operand);
    } else {
        return operand;
    }
}

template <typename Pair>
void join_halves(Pair& dst, Word first, Word last)
{
    first.type = last.type = TYPE<uint32_t>;
    reg::DeInterleave(dst.template As<uint32_t>(0), dst.template As<uint32_t>(1), first, last);
}

// Runs an instruction whose lanes are independent: once, or for each half of a pair of registers.
template <typename Instruction, typename Register, typename... Operands>
void by_lane(Instruction instruction, Register& dst, const Operands&... operands)
{
    if constexpr (IS_PAIR<Register>) {
        const Word halves[] = {half_of(dst, 0), half_of(dst, 1)};
        for (int which = 0; which < 2; which++) instruction(halves[which], half_of(operands, which)...);
        join_halves(dst, halves[0], halves[1]);
    } else {
        instruction(dst, operands...);
    }
}

} // namespace commsim
