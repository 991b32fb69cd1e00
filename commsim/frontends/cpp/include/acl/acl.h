// Just enough of the host's runtime for a sample's preamble to compile. Nothing defines these: the job is the host.
#pragma once

using aclError = int;
using aclrtStream = void*;
constexpr aclError ACL_SUCCESS = 0;

aclError aclrtFree(void* address);
aclError aclrtFreeHost(void* address);
