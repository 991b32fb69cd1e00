// The C API's calls of the scalar unit: bits, casts and the data cache.
#pragma once

#include "../ascendc/control.h"
#include "../ascendc/scalar_casts.h"
#include "control.h"

inline int64_t asc_clz(uint64_t word) { return AscendC::CountLeadingZero(word); }
inline int64_t asc_sflbits(int64_t word) { return AscendC::CountBitsCntSameAsSignBit(word); }
inline int64_t asc_ffs(uint64_t word) { return AscendC::GetSFFValue<1>(word); }
inline int64_t asc_ffz(uint64_t word) { return AscendC::GetSFFValue<0>(word); }
inline int64_t asc_popc(uint64_t word) { return AscendC::GetBitCount<1>(word); }
inline int64_t asc_zero_bits_cnt(uint64_t word) { return AscendC::GetBitCount<0>(word); }
inline uint64_t asc_set_nthbit(uint64_t word, int64_t bit) { return sbitset1(word, bit); }
inline uint64_t asc_clear_nthbit(uint64_t word, int64_t bit) { return sbitset0(word, bit); }

inline int32_t asc_float2int32_rn(float value) { return AscendC::Cast<float, int32_t, AscendC::RoundMode::CAST_RINT>(value); }
inline int32_t asc_float2int32_rna(float value) { return AscendC::Cast<float, int32_t, AscendC::RoundMode::CAST_ROUND>(value); }
inline int32_t asc_float2int32_rd(float value) { return AscendC::Cast<float, int32_t, AscendC::RoundMode::CAST_FLOOR>(value); }
inline int32_t asc_float2int32_ru(float value) { return AscendC::Cast<float, int32_t, AscendC::RoundMode::CAST_CEIL>(value); }

template <typename T>
void asc_store_dev(T* address, commsim::Exactly<T> value) { st_dev(value, address); }
inline void asc_datacache_preload(uint64_t* address, int64_t bytes) { commsim::engine::preload(reinterpret_cast<uint8_t*>(address) + bytes); }
inline void asc_dcci_single(void* address) { dcci(address, SINGLE_CACHE_LINE); }
inline void asc_dcci_entire_all() { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_ALL); }
inline void asc_dcci_entire_out() { dcci(nullptr, ENTIRE_DATA_CACHE, CACHELINE_OUT); }
