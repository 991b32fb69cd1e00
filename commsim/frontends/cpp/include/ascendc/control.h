// The bits of the CTRL register, and the calls that stand for some of them.
#pragma once

#include "tensors.h"

namespace AscendC {

enum class SaturationMode : uint8_t { FLOAT, FLOAT8, INT, CAST };
enum class OverrideStrategy : uint8_t { USE_API, USE_GLOBAL };
enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

} // namespace AscendC

namespace commsim {

constexpr uint64_t bit_range(int first, int last) { return ~0ULL >> (63 - last) >> first << first; }

constexpr int saturation_bit(AscendC::SaturationMode mode)
{
    constexpr int BITS[] = {48, 50, 53, 59};
    return BITS[static_cast<int>(mode)];
}

} // namespace commsim

namespace AscendC {

template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value) { set_ctrl((get_ctrl() & ~commsim::bit_range(first, last)) | value << first); }
template <int8_t first, int8_t last>
int64_t GetCtrlSpr() { return (get_ctrl() & commsim::bit_range(first, last)) >> first; }
template <int8_t first, int8_t last>
void ResetCtrlSpr() { SetCtrlSpr<first, last>((commsim::FIRST_CTRL & commsim::bit_range(first, last)) >> first); }

// Only the bit for integers is set to saturate.
template <SaturationMode mode, int bit = commsim::saturation_bit(mode)>
void SetSaturationFlag(bool saturates) { SetCtrlSpr<bit, bit>(saturates == (mode == SaturationMode::INT)); }
template <SaturationMode mode, int bit = commsim::saturation_bit(mode)>
bool GetSaturationFlag() { return GetCtrlSpr<bit, bit>() == (mode == SaturationMode::INT); }

template <OverrideStrategy strategy>
void SetSaturationStrategy() { SetCtrlSpr<60, 60>(strategy == OverrideStrategy::USE_GLOBAL); }
inline OverrideStrategy GetSaturationStrategy() { return OverrideStrategy(GetCtrlSpr<60, 60>()); }

inline void SetHF32Mode(bool isOn) { SetCtrlSpr<46, 46>(isOn); }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool tiesAway) { SetCtrlSpr<47, 47>(tiesAway); }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }
inline void SetMMLayoutTransform(bool isRowMajor) { SetCtrlSpr<51, 51>(isRowMajor); }
inline void SetMMRowMajor() { SetMMLayoutTransform(true); }
inline void SetMMColumnMajor() { SetMMLayoutTransform(false); }

} // namespace AscendC

inline uint64_t sbitset0(uint64_t word, int bit) { return word & ~(1ULL << bit); }
inline uint64_t sbitset1(uint64_t word, int bit) { return word | 1ULL << bit; }
