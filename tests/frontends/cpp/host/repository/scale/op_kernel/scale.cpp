#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;

template <typename T>
void OnlyForKey3() { static_assert(!sizeof(T), "key 3 is compiled"); }

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR unused, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    assert(!unused && data.cores == 48 && workspace == GetSysWorkSpacePtr() + (16 << 20));
    assert(GetUserWorkspace(workspace) == workspace);
    if (TILING_KEY_IS(1)) {
        GlobalTensor<DTYPE_X> in, out;
        in.SetGlobalBuffer((__gm__ DTYPE_X*)x + 64 * GetBlockIdx());
        out.SetGlobalBuffer((__gm__ DTYPE_Y*)y + 64 * GetBlockIdx());
        const LocalTensor<DTYPE_X> row(TPosition::VECCALC, 0, 64);
        DataCopy(row, in, 64);
        PipeBarrier<PIPE_ALL>();
        Muls(row, row, DTYPE_X(data.terms.factor), 64);
        Adds(row, row, DTYPE_X(data.terms.offsets[0]), 64);
        PipeBarrier<PIPE_ALL>();
        DataCopy(out, row, 64);
    } else if (TILING_KEY_IS(2)) {
        using Operand = matmul::MatmulType<TPosition::GM, CubeFormat::ND, half>;
        matmul::Matmul<Operand, Operand, Operand> product;
        product.IterateAll(y); // refused
    } else if (TILING_KEY_IS(3)) {
        OnlyForKey3<int>();
    }
}
