// HCCL's two kinds of context, with their members at places of this file's own choosing.
#pragma once

struct Peer { char unused[24]; uint64_t windowsExp, windowsIn; };
struct Link { uint64_t nextHostPtr; Peer* nextDevicePtr; };
struct LinkedContext { char unused[100]; uint64_t localWindowsIn, winSize; uint32_t rankSize; Link remoteRes[8]; };
struct FlatContext { uint64_t winSize; uint16_t rankNum; uint64_t windowsIn[8], aiRMAInfo; };
