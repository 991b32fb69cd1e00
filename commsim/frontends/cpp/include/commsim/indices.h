// Where a SIMT thread finds itself. The runtime sets these before it lets one run.
#pragma once

#include <cstdint>

namespace commsim {

struct dim3 {
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
    uint32_t x, y, z;
};

struct Indices {
    dim3 thread, threads, block, blocks;
    int32_t lane = 0;
};

} // namespace commsim

extern __attribute__((visibility("hidden"))) commsim::Indices commsim_indices;

// Kernels often have variables of these names, so each is global only where it is needed; see on_demand.py.
namespace commsim::on_demand {
inline constexpr const dim3 &threadIdx = commsim_indices.thread, &blockDim = commsim_indices.threads;
inline constexpr const dim3 &blockIdx = commsim_indices.block, &gridDim = commsim_indices.blocks;
constexpr int32_t warpSize = 32;
} // namespace commsim::on_demand
