"""The parts of Ascend C that commsim does not have, so that a compile error can say which one a source needs."""

import re

_NAMES = {
    "the high-level library of mathematics": (
        r"A?(Cos|Sin|Tan)h?|A(cos|sin|tan)h?|SinCos|Bitwise(And|Not|Or|Xor)|Clamp(Max|Min)?|Ceil|Digamma|Erfc?|Floor|Fma"
        r"|Fmod|Frac|Hypot|Is(Finite|Inf|Nan)|Lgamma|Log(2|10)?|Logical(Ands?|Not|Ors?|Xor)|Power|Rint|Round|Sign|Trunc"
        r"|Where|Xor"
    ),
    "the high-level library of activations": (
        r"\w*Soft[Mm]ax\w*|(Faster)?Gelu(V2)?|GeGLU|ReGlu|Sigmoid|Silu|SwiGLU|Swish"
    ),
    "the high-level library of normalisations": r"(Batch|Deep|Group|Layer|Rms)Norm\w*|Normalize|Welford\w+",
    "the high-level library of quantisation": r"Ascend(AntiQuant|Dequant|Quant)\w*|(Anti)?Quantize|Dequantize",
    "the high-level library of reductions and sorting": r"Mean|Reduce(All|Any|Mean|Prod|XorSum)|Top[Kk]\w*",
    "the high-level library of tensor shapes": r"Broad[Cc]ast|TransData|(Un)?Pad|DropOut|PhiloxRandom|Arange",
    "the high-level Matmul library": r"\w*Matmul\w*|matmul(_tiling)?|REGIST_MATMUL_OBJ",
    "the high-level library of convolutions": r"Conv[23]D\w*|Gemm",
    "the messages between cores that Matmul is built on": r"CubeResGroupHandle|CreateCubeResGroup|\w*KfcWorkspace",
    "the Tensor API": r"Te|Make(Tensor|MemPtr|FrameLayout|PatternLayout|Copy|Mmad)",
    "the C API's loops, pads and activations of the cube's copies": (
        r"asc_(copy_gm2l1_pad\w+|set_gm2l1_(loop\w+|pad)|set_l0c2gm_(l?relu_alpha|quant_post))"
    ),
    "the library for debugging on a CPU": r"ICPU_\w+|Gm(Alloc|Free)|SetKernelMode|CheckLocalMemoryIA",
    "the calls that take their operands as packed words": r"\w+BitModeParams?",
    "the calls on complex numbers": r"complex(32|64)",
    "the calls for other chips than A2, A3 and the 950": (
        r"BroadCastVecToMM|Proposal(Concat|Extract)|RpSort16|MrgSort4|VectorPadding|LoadData3DParamsV1|LoadDataUnzip"
        r"|LoadUnzipIndex|SetFixPipe(Addr|ClipRelu)"
    ),
    "the calls that read the hardware's own state": r"GetArchVersion|GetProgramCounter|GetSsbufBaseAddr",
    "the calls that preprocess images": r"LoadImageToLocal\w*|SetAippFunctions|Aipp\w+",
}
_HEADERS = {
    "the Tensor API": r"tensor_api/.*",
    "the tiling of the high-level libraries": r"(tiling/)?tiling_api\.h|(lib|adv_api)/.*_tiling\w*\.h",
    "the AI CPU's API": r"aicpu_api.*",
}


def absent_name(name: str) -> str | None:
    return _find(_NAMES, name)


def absent_header(path: str) -> str | None:
    return _find(_HEADERS, path)


def _find(parts: dict[str, str], text: str) -> str | None:
    return next((part for part, pattern in parts.items() if re.fullmatch(pattern, text)), None)
