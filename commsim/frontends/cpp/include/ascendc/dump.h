// DumpTensor, which prints a tensor's first elements. As the vendor's, it waits for all pipes.
#pragma once

#include "copies.h"
#include "reg_types.h"

namespace AscendC {

// With a shape, it prints a row to a line, and no more elements than the shape has.
template <typename T, template <typename> class Tensor>
void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& info = {})
{
    if constexpr (std::is_same_v<Tensor<T>, LocalTensor<T>>) {
        if (commsim::skips(tensor)) return;
    }
    pipe_barrier(PIPE_ALL);
    if (info.shapeDim) count = Std::min<uint64_t>(count, GetShapeSize(info));
    commsim::engine::dump(tensor.Pointer(), count, label, info.shapeDim ? info.shape[info.shapeDim - 1] : 0);
}

template <typename T, template <typename> class Tensor>
void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t offset, uint32_t count)
{
    DumpTensor(tensor[offset], label, count);
}

} // namespace AscendC

// The same for a pointer. The vendor has a name for each memory too.
#define COMMSIM_DUMP(name)                                                                                    \
    template <typename T>                                                                                     \
    void name(T* start, uint32_t label, uint32_t count)                                                       \
    {                                                                                                         \
        pipe_barrier(PIPE_ALL);                                                                               \
        commsim::engine::dump(start, count, label, 0);                                                        \
    }
COMMSIM_DUMP(asc_dump)
COMMSIM_DUMP(asc_dump_gm)
COMMSIM_DUMP(asc_dump_ubuf)
COMMSIM_DUMP(asc_dump_l1buf)
COMMSIM_DUMP(asc_dump_cbuf)
#undef COMMSIM_DUMP

// And for a register of the 950, in a vector function. `T` is the type that its lanes are read as.
template <typename T = void, typename Register, typename Own = typename Register::ActualT>
void asc_dump_reg(const Register& input, uint32_t label, uint32_t count)
{
    commsim::engine::dump_register(input.template As<std::conditional_t<std::is_void_v<T>, Own, T>>(), count, label);
}

template <typename T = void, typename Register, typename = typename Register::ActualT>
void asc_dump(const Register& input, uint32_t label, uint32_t count) { asc_dump_reg<T>(input, label, count); }
