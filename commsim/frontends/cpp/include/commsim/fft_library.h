// The helpers of the vendor's FFT and signal libraries. Each becomes global only in a source that needs it; see
// on_demand.py.
#pragma once

#include "../kernel_operator.h"
#include "built_ins.h"

namespace commsim::on_demand {

template <pipe_t pipe, uint8_t mode>
void FftsCrossCoreSync(uint16_t id) { AscendC::CrossCoreSetFlag<mode, pipe>(id); }
inline void WaitFlagDev(uint16_t id) { AscendC::CrossCoreWaitFlag(id); }

enum class ArchType { ASCEND_V220 };
enum class BufferType {
    ASCEND_UB = int(AscendC::TPosition::VECCALC),
    ASCEND_CB = int(AscendC::TPosition::A1),
    ASCEND_L0A = int(AscendC::TPosition::A2),
    ASCEND_L0B = int(AscendC::TPosition::B2),
    ASCEND_L0C = int(AscendC::TPosition::CO1),
};

template <ArchType>
struct AsdopsBuffer {
    // The kernels of these libraries count on their caller to have chosen one matrix for each copy out of L0C.
    AsdopsBuffer()
    {
        if (ASCEND_IS_AIC) set_nd_para(1);
    }

    // A view from a byte of one memory to that memory's end.
    template <BufferType kind, typename T = half>
    AscendC::LocalTensor<T> GetBuffer(uint32_t offset) const
    {
        AscendC::LocalTensor<T> view;
        view.SetAddr({0, offset, nullptr, static_cast<uint8_t>(kind)});
        return view;
    }
};

// Copies `batch` row-major matrices into tiles of tileRows by tileColumns, in bands of `bandRows` rows. In a band,
// each group of C0 columns is stored whole. So one band makes the zN layout, and bands of 16 rows make zZ.
template <typename T>
void load_bands(AscendC::LocalTensor<T> dst, AscendC::GlobalTensor<T> src, int64_t tileRows, int64_t tileColumns,
                int64_t rows, int64_t columns, int64_t pitch, int64_t batch, int64_t matrixPitch, int64_t bandRows)
{
    constexpr int64_t C0 = 32 / sizeof(T), FIELD = 65536;
    const int64_t band = bandRows * tileColumns;
    int64_t row = 0;
    if (batch == 1 && pitch >= FIELD) {
        for (; row < rows; row++) {
            const AscendC::DataCopyParams blocks((columns + C0 - 1) / C0, 1, 0, bandRows - 1);
            AscendC::DataCopy(dst[row / bandRows * band + row % bandRows * C0], src[row * pitch], blocks);
        }
    } else if (batch == 1 && rows > bandRows && bandRows * pitch < FIELD) {
        row = rows - rows % bandRows;
        const AscendC::Nd2NzParams bands(rows / bandRows, bandRows, columns, bandRows * pitch, pitch, bandRows, 1,
                                         band);
        AscendC::DataCopy(dst, src, bands);
    }
    for (; row < rows; row += bandRows) {
        const AscendC::Nd2NzParams matrices(batch, MIN(rows - row, bandRows), columns, batch > 1 ? matrixPitch : 0,
                                            pitch, bandRows, 1, batch > 1 ? tileRows * tileColumns : 0);
        AscendC::DataCopy(dst[row * tileColumns], src[row * pitch], matrices);
    }
}

template <typename T>
void load_matrix_zN(AscendC::LocalTensor<T> dst, AscendC::GlobalTensor<T> src, int64_t tileRows, int64_t tileColumns,
                    int64_t rows, int64_t columns, int64_t pitch, int64_t batch = 1, int64_t matrixPitch = 1)
{
    load_bands(dst, src, tileRows, tileColumns, rows, columns, pitch, batch, matrixPitch, tileRows);
}

template <typename T>
void load_matrix_zZ(AscendC::LocalTensor<T> dst, AscendC::GlobalTensor<T> src, int64_t tileRows, int64_t tileColumns,
                    int64_t rows, int64_t columns, int64_t pitch, int64_t batch = 1, int64_t matrixPitch = 1)
{
    load_bands(dst, src, tileRows, tileColumns, rows, columns, pitch, batch, matrixPitch, BLOCK_SIZE);
}

} // namespace commsim::on_demand
