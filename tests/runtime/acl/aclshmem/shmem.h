// A small library with aclshmem's interface, in place of a program's own copy. Its layouts differ from upstream's on purpose.
#pragma once

#include "acl/acl.h"
#include "shmemi_device_meta.h"

constexpr int ACLSHMEM_MAX_PES = 8, ACLSHMEM_MAX_TEAMS = 4, ACLSHMEM_UNIQUEID_VERSION = 1, ACLSHMEM_EXTRA_SIZE = 1024;
constexpr int SYNC_POOL_SIZE = 64, SYNC_COUNTERS_SIZE = 64;
constexpr int ACLSHMEM_CORE_SYNC_POOL_SIZE = 64, ACLSHMEM_CORE_SYNC_COUNTER_SIZE = 64;
enum { ACLSHMEM_TEAM_INVALID = -1, ACLSHMEM_TEAM_WORLD };
enum { ACLSHMEM_SUCCESS, ACLSHMEM_INVALID_PARAM, ACLSHMEM_NOT_INITED };
enum { ACLSHMEM_STATUS_NOT_INITIALIZED, ACLSHMEM_STATUS_IS_INITIALIZED };
enum { ACLSHMEM_DATA_OP_MTE = 1, ACLSHMEM_DATA_OP_SDMA = 2, ACLSHMEM_DATA_OP_ROCE = 4, ACLSHMEM_DATA_OP_UDMA = 8 };
enum { ACLSHMEM_TRANSPORT_MTE = 1, ACLSHMEM_SIGNAL_SET = 0, ACLSHMEM_SIGNAL_ADD = 1, ACLSHMEM_CMP_EQ = 0 };
enum aclshmem_mem_type_t { HOST_SIDE, DEVICE_SIDE };
using aclshmem_team_t = int;
using aclshmemx_bootstrap_t = int;
struct aclshmem_prof_pe_t;
struct aclshmemx_uniqueid_t { int version; };
struct aclshmemx_team_t { int team_idx, size, stride, start, mype, pe_mapping[2 * ACLSHMEM_MAX_PES]; };
struct aclshmemx_init_attr_t {
    int my_pe, n_pes;
    uint64_t local_mem_size, instance_id;
    struct { int data_op_engine_type; } option_attr;
    void* comm_args;
};
struct aclshmem_device_host_state_t {
    void **p2p_device_heap_base, *heap_base;
    aclshmemx_team_t* team_pools[ACLSHMEM_MAX_TEAMS];
    uint64_t heap_size, signal_addr, sync_pool, sync_counter, core_sync_pool, core_sync_counter;
    struct { int64_t offset; uint32_t size, id; } mte_config;
    int npes, mype, version, topo_list[ACLSHMEM_MAX_PES];
    bool is_aclshmem_initialized, is_aclshmem_created;
};

__aicore__ inline __gm__ aclshmem_device_host_state_t& device_state()
{
    return *reinterpret_cast<__gm__ aclshmem_device_host_state_t*>(SMEM_SHM_DEVICE_USER_CONTEXT_ADDR);
}
__aicore__ inline int aclshmem_my_pe() { return device_state().mype; }
__aicore__ inline __gm__ int* on_pe(__gm__ int* own, int pe)
{
    return (__gm__ int*)device_state().p2p_device_heap_base[pe] + (own - (__gm__ int*)device_state().heap_base);
}

#define ACLSHMEM_TYPE_FUNC(each) each(int32, int32_t)

extern "C" {
int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t*);
int aclshmemx_set_attr_uniqueid_args(int, int, int64_t, aclshmemx_uniqueid_t*, aclshmemx_init_attr_t*);
int aclshmemx_init_attr(aclshmemx_bootstrap_t, aclshmemx_init_attr_t*);
int aclshmemx_init_status();
int aclshmem_finalize();
int aclshmemx_set_mte_config(uint64_t, uint32_t, uint32_t);
int aclshmem_my_pe();
int aclshmem_n_pes();
void* aclshmem_malloc(size_t);
void* aclshmem_calloc(size_t, size_t);
void* aclshmem_align(size_t, size_t);
void* aclshmemx_calloc(size_t, size_t, aclshmem_mem_type_t);
void aclshmem_free(void*);
void* aclshmem_ptr(void*, int);
int aclshmem_team_split_strided(aclshmem_team_t, int, int, int, aclshmem_team_t*);
int aclshmem_team_split_2d(aclshmem_team_t, int, aclshmem_team_t*, aclshmem_team_t*);
int aclshmem_team_translate_pe(aclshmem_team_t, int, aclshmem_team_t);
int aclshmem_team_my_pe(aclshmem_team_t);
int aclshmem_team_n_pes(aclshmem_team_t);
void aclshmem_team_destroy(aclshmem_team_t);
void aclshmem_barrier(aclshmem_team_t);
void aclshmem_barrier_all();
void aclshmemx_barrier_all_on_stream(aclrtStream);
void aclshmem_int32_get(int32_t*, int32_t*, size_t, int);
void aclshmemx_putmem_on_stream(void*, void*, size_t, int32_t, aclrtStream);
void aclshmemx_putmem_signal(void*, void*, size_t, void*, int32_t, int, int);
void aclshmemx_signal_op_on_stream(int32_t*, int32_t, int, int, aclrtStream);
void aclshmem_signal_wait_until(int32_t*, int, int32_t);
}
