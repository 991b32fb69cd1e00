"""The names under which operators include the vendor's headers, and which of commsim's stands for each.

The vendor has moved its headers between releases, so a name is known by its end.
"""

import re

from ..build_recipe import HOME

HOST_HEADERS = HOME / "host" / "include"
KERNEL_HEADERS = HOME / "include"

_HOST = {
    r"register/op_def(_registry|_factory)?\.h": "op_def.h",
    r"register/(device_)?op_impl_(kernel_)?registry\.h": "registry.h",
    r"register/tilingdata_base\.h": "tiling_data.h",
    r"exe_graph/runtime/\w+\.h|runtime/(\w+_context|\w*shape|continuous_vector|runtime_attrs)\.h": "contexts.h",
    r"graph/(types|ge_error_codes|tensor|ascend_string|operator|utils/\w+)\.h": "graph_types.h",
    r"platform/(platform_(ascendc|infos?(_def)?)|soc_spec)\.h": "contexts.h",
    r"tiling/tiling_api\.h|hccl/hccl_tiling\.h|kernel_tiling/kernel_tiling\.h|matmul/\w+_tiling\.h": "api_tiling.h",
    r"template_argument\.h": "template_keys.h",
    r"log/(log|error_code)\.h": "op_log.h",
    r"(alog_pub|dlog_pub|slog|base/err_msg|error_manager/error_manager)\.h": "log_levels.h",
    r"util/(math|shape|platform)_util\.h": "op_utilities.h",
    r"securec\.h": "secure_c.h",
    r"hccl/(hccl|hcom|hccl_types|hccl_rank_graph|base)\.h|hcom/hcom_topo_info\.h": "hccl_host.h",
}
_KERNEL = {
    r"template_argument\.h": "ascendc/template_macros.h",
    r"simt_api/[\w/]+\.h": "simt_api/asc_simt.h",
    r"c_api/[\w/]+\.h": "c_api/asc_simd.h",
    r"(lib|adv_api)/matmul[\w/]*\.h": "ascendc/matmul.h",
    r"(lib|adv_api|basic_api|utils/(debug|std|base))/[\w/]+\.h": "kernel_operator.h",
    r"kernel_(operator_\w+|utils|common|type|tensor|tpipe|\w+_intf)\.h": "kernel_operator.h",
}
_PROGRAM = {
    r"acl/acl(_base|_rt)?\.h": "acl/acl.h",
    r"opdev/(fp16_t|bfloat16)\.h": "acl/host_numbers.h",
    r"runtime/rt_ffts\.h": "acl/rt_ffts.h",
    r"platform_ascendc\.h": "platform/platform_ascendc.h",
}


def host_header(name: str) -> str | None:
    return next((str(HOST_HEADERS / "cann" / own) for end, own in _HOST.items() if _ends(name, end)), None)


def kernel_header(name: str) -> str | None:
    return next((str(KERNEL_HEADERS / own) for end, own in _KERNEL.items() if _ends(name, end)), None)


def program_header(name: str) -> str | None:
    """For a source with both host and device code."""
    own = next((own for end, own in _PROGRAM.items() if _ends(name, end)), None)
    return kernel_header(name) if own is None else str(KERNEL_HEADERS / own)


def _ends(name: str, pattern: str) -> bool:
    return ".." not in name and re.fullmatch(rf"(.*/)?(?:{pattern})", name) is not None
