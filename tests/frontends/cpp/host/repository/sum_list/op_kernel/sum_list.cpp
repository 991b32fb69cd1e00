#include "kernel_operator_list_tensor_intf.h"
#include "sum_list_key.h"

template <typename T, int TIMES>
__global__ __aicore__ void sum_list(GM_ADDR terms, GM_ADDR, GM_ADDR, GM_ADDR total, GM_ADDR, GM_ADDR)
{
    if ASCEND_IS_AIV return; // so the launch must have a cube core
    AscendC::ListTensorDesc list(terms);
    for (uint32_t i = 0; i < list.GetSize(); i++) {
        uint64_t shape[1];
        AscendC::TensorDesc<T> each;
        each.SetShapeAddr(shape);
        list.GetDesc(each, i);
        for (uint64_t k = 0; k < each.GetShape(0); k++) *(__gm__ T*)total += TIMES * each.GetDataPtr()[k];
    }
}
