// DumpTensor, which prints a tensor's first elements. As the vendor's, it waits for all pipes.
#pragma once

#include "tensors.h"

namespace AscendC {

template <typename T, template <typename> class Tensor, typename... Shape>
void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, const Shape&...)
{
    pipe_barrier(PIPE_ALL);
    commsim::engine::dump(tensor.Pointer(), count, label);
}

template <typename T, template <typename> class Tensor>
void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t offset, uint32_t count)
{
    DumpTensor(tensor[offset], label, count);
}

} // namespace AscendC
