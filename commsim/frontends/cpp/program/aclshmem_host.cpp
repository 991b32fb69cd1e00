// The host side of aclshmem. It is compiled with the program's own headers, which give the layout of the state that
// the library's device code reads. What needs more than that is answered in runtime/acl/aclshmem_calls.py.
#include <cstdlib>
#include <map>
#include <memory>

#include "acl/acl.h"
#include "shmem.h"
#include "shmemi_device_meta.h"

using commsim::host::ask;

namespace {

constexpr uint32_t STAGING_BYTES = 16 << 10; // of UB, for a kernel's copies
constexpr size_t ALIGNMENT = 16;

aclshmem_device_host_state_t state;
std::map<aclshmem_team_t, std::unique_ptr<aclshmemx_team_t>> teams;

void refuse(const char* what) { ask("aclshmem_refuse", what); }

// A copy on the device that only the host writes. An earlier one of that name is overwritten.
template <typename T>
T* published(const char* name, const T* data, size_t count = 1, int number = -1)
{
    return reinterpret_cast<T*>(ask("aclshmem_publish", name, number, data, count * sizeof(T)));
}

void publish_state() { ask("aclshmem_map", SMEM_SHM_DEVICE_USER_CONTEXT_ADDR, published("aclshmem_state", &state)); }

uint64_t zeros(const char* name, size_t size, bool is_symmetric)
{
    return ask("aclshmem_zeros", name, size, is_symmetric);
}

const aclshmemx_team_t* find(aclshmem_team_t team) { return teams.count(team) ? teams[team].get() : nullptr; }

// The PEs are the world's. One that is no member has no such team.
aclshmem_team_t add_team(int start, int stride, int size)
{
    const int distance = state.mype - start;
    if (distance < 0 || distance % stride || distance / stride >= size) return ACLSHMEM_TEAM_INVALID;
    int number = 0;
    while (teams.count(number)) number++;
    if (number == ACLSHMEM_MAX_TEAMS) refuse("more teams than ACLSHMEM_MAX_TEAMS");
    aclshmemx_team_t& team = *(teams[number] = std::make_unique<aclshmemx_team_t>());
    team.mype = distance / stride, team.start = start, team.stride = stride, team.size = size, team.team_idx = number;
    for (int member = 0; member < size; member++) {
        team.pe_mapping[member] = start + member * stride;
        team.pe_mapping[ACLSHMEM_MAX_PES + start + member * stride] = member;
    }
    state.team_pools[number] = published("aclshmem_team", &team, 1, number);
    publish_state();
    return number;
}

// With no stream, the host waits.
void meet(aclshmem_team_t number, bool has_stream = false, aclrtStream stream = nullptr)
{
    const aclshmemx_team_t* team = find(number);
    if (team) ask("aclshmem_meet", number, team->start, team->stride, team->size, has_stream, stream);
    else if (number != ACLSHMEM_TEAM_INVALID) ask("aclshmem_no_team");
}

void* allocate(size_t size, size_t alignment, bool is_zeroed, aclshmem_mem_type_t side = DEVICE_SIDE)
{
    if (side != DEVICE_SIDE) refuse("aclshmem's heap in the host's memory (HOST_SIDE)");
    if (!size || !alignment || alignment & (alignment - 1)) return nullptr;
    if (alignment < ALIGNMENT) alignment = ALIGNMENT;
    return reinterpret_cast<void*>(ask("aclshmem_allocate", size, alignment, is_zeroed));
}

// As upstream's, these return at once. A null stream is the library's own.
void put(void* dst, const void* src, size_t size, int pe, aclrtStream stream = nullptr)
{
    ask("aclshmem_move", dst, src, size, pe, true, stream);
}

void get(void* dst, const void* src, size_t size, int pe, aclrtStream stream = nullptr)
{
    ask("aclshmem_move", dst, src, size, pe, false, stream);
}

void signal(void* flag, int32_t value, int operation, int pe, aclrtStream stream = nullptr)
{
    ask("aclshmem_signal", flag, value, operation == ACLSHMEM_SIGNAL_ADD, pe, stream);
}

} // namespace

extern "C" {

int aclshmemx_init_attr(aclshmemx_bootstrap_t, aclshmemx_init_attr_t* attributes)
{
    const int engines = attributes->option_attr.data_op_engine_type;
    if (engines & ACLSHMEM_DATA_OP_SDMA) refuse("aclshmem's SDMA transport (ACLSHMEM_DATA_OP_SDMA)");
    if (engines & ACLSHMEM_DATA_OP_ROCE) refuse("aclshmem's RDMA transport (ACLSHMEM_DATA_OP_ROCE)");
    if (engines & ACLSHMEM_DATA_OP_UDMA) refuse("aclshmem's UDMA transport (ACLSHMEM_DATA_OP_UDMA)");
    if (attributes->instance_id || state.is_aclshmem_initialized) refuse("a second instance of aclshmem");
    state = {};
    state.version = (1 << 16) + sizeof state;
    state.mype = attributes->my_pe, state.npes = attributes->n_pes;
    state.heap_size = attributes->local_mem_size + ACLSHMEM_EXTRA_SIZE;
    ask("aclshmem_start", state.mype, state.npes, state.heap_size);
    const auto bases = std::make_unique<void*[]>(state.npes);
    for (int pe = 0; pe < state.npes; pe++) {
        bases[pe] = reinterpret_cast<void*>(ask("aclshmem_heap_base", pe));
        state.topo_list[pe] = ACLSHMEM_TRANSPORT_MTE;
    }
    state.heap_base = bases[state.mype];
    state.p2p_device_heap_base = published("p2p_device_heap_base", bases.get(), state.npes);
    state.signal_addr = zeros("signal_addr", 512, true);
    state.sync_pool = zeros("sync_pool", SYNC_POOL_SIZE, true);
    state.sync_counter = zeros("sync_counter", SYNC_COUNTERS_SIZE, true);
    state.core_sync_pool = zeros("core_sync_pool", ACLSHMEM_CORE_SYNC_POOL_SIZE, false);
    state.core_sync_counter = zeros("core_sync_counter", ACLSHMEM_CORE_SYNC_COUNTER_SIZE, false);
    state.mte_config = {0, STAGING_BYTES, 0};
    state.is_aclshmem_initialized = state.is_aclshmem_created = true;
    add_team(0, 1, state.npes);
    aclshmem_barrier_all();
    return ACLSHMEM_SUCCESS;
}

int aclshmem_finalize()
{
    if (!state.is_aclshmem_initialized) return ACLSHMEM_NOT_INITED;
    aclshmem_barrier_all();
    ask("aclshmem_end");
    state = {}, teams.clear();
    return ACLSHMEM_SUCCESS;
}

int aclshmemx_init_status()
{
    return state.is_aclshmem_initialized ? ACLSHMEM_STATUS_IS_INITIALIZED : ACLSHMEM_STATUS_NOT_INITIALIZED;
}

int aclshmemx_finalize(uint64_t) { return aclshmem_finalize(); }
void aclshmem_global_exit(int status) { std::exit(status); }
uint64_t util_get_ffts_config() { return 0; }

// The ranks have found each other already, so there is no address to agree on and nothing to secure.
int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t* uid) { return *uid = {ACLSHMEM_UNIQUEID_VERSION}, ACLSHMEM_SUCCESS; }
int32_t aclshmemx_set_conf_store_tls(bool, const char*, uint32_t) { return ACLSHMEM_SUCCESS; }

int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t size, aclshmemx_uniqueid_t* uid,
                                     aclshmemx_init_attr_t* to)
{
    to->my_pe = pe, to->n_pes = pes, to->local_mem_size = size, to->comm_args = uid;
    return ACLSHMEM_SUCCESS;
}

int aclshmemx_set_mte_config(uint64_t offset, uint32_t size, uint32_t id)
{
    state.mte_config = {static_cast<int64_t>(offset), size, id};
    return publish_state(), ACLSHMEM_SUCCESS;
}

// There is no log and no clock.
int32_t aclshmemx_set_log_level(int) { return ACLSHMEM_SUCCESS; }
void aclshmemx_show_prof() {}
void aclshmemx_get_prof(aclshmem_prof_pe_t** profile, bool)
{
    if (profile) *profile = nullptr;
}

// The symmetric heap

void* aclshmem_malloc(size_t size) { return allocate(size, 1, false); }
void* aclshmem_align(size_t alignment, size_t size) { return allocate(size, alignment, false); }
void* aclshmem_calloc(size_t count, size_t size) { return aclshmemx_calloc(count, size, DEVICE_SIDE); }
void* aclshmemx_malloc(size_t size, aclshmem_mem_type_t side) { return allocate(size, 1, false, side); }
void* aclshmemx_align(size_t unit, size_t size, aclshmem_mem_type_t side) { return allocate(size, unit, false, side); }
void* aclshmemx_calloc(size_t count, size_t size, aclshmem_mem_type_t side)
{
    return __builtin_mul_overflow(count, size, &size) ? nullptr : allocate(size, 1, true, side);
}

void aclshmem_free(void* pointer)
{
    if (pointer) ask("aclshmem_free", pointer);
}

void aclshmemx_free(void* pointer, aclshmem_mem_type_t) { aclshmem_free(pointer); }
void* aclshmemx_get_heap_base(aclshmem_mem_type_t side) { return side == DEVICE_SIDE ? state.heap_base : nullptr; }

void* aclshmem_ptr(void* pointer, int pe)
{
    const size_t offset = static_cast<char*>(pointer) - static_cast<char*>(state.heap_base);
    if (pe < 0 || pe >= state.npes || offset >= state.heap_size) return nullptr;
    return reinterpret_cast<char*>(ask("aclshmem_heap_base", pe)) + offset;
}

// Teams

int aclshmem_my_pe() { return aclshmem_team_my_pe(ACLSHMEM_TEAM_WORLD); }
int aclshmem_n_pes() { return aclshmem_team_n_pes(ACLSHMEM_TEAM_WORLD); }
int aclshmem_team_my_pe(aclshmem_team_t team) { return find(team) ? find(team)->mype : -1; }
int aclshmem_team_n_pes(aclshmem_team_t team) { return find(team) ? find(team)->size : -1; }

int aclshmem_team_split_strided(aclshmem_team_t number, int start, int stride, int size, aclshmem_team_t* made)
{
    if (made) *made = ACLSHMEM_TEAM_INVALID;
    const aclshmemx_team_t* parent = find(number);
    if (!made || !parent || start < 0 || stride < 1 || size < 1 || start + (size - 1L) * stride >= parent->size)
        return ACLSHMEM_INVALID_PARAM;
    *made = add_team(parent->pe_mapping[start], parent->stride * stride, size);
    return ACLSHMEM_SUCCESS;
}

// The parent's PEs stand in rows of `width`.
int aclshmem_team_split_2d(aclshmem_team_t number, int width, aclshmem_team_t* row, aclshmem_team_t* column)
{
    const aclshmemx_team_t* parent = find(number);
    if (!parent || width < 1 || !row || !column) return ACLSHMEM_INVALID_PARAM;
    const int x = parent->mype % width, first = parent->mype - x, rest = parent->size - first;
    return aclshmem_team_split_strided(number, first, 1, rest < width ? rest : width, row)
               ?: aclshmem_team_split_strided(number, x, width, (parent->size - x - 1) / width + 1, column);
}

int aclshmem_team_translate_pe(aclshmem_team_t from, int pe, aclshmem_team_t to)
{
    if (!find(from) || !find(to) || pe < 0 || pe >= find(from)->size) return -1;
    const int in_world = find(from)->pe_mapping[pe], member = find(to)->pe_mapping[ACLSHMEM_MAX_PES + in_world];
    return find(to)->pe_mapping[member] == in_world ? member : -1;
}

void aclshmem_team_destroy(aclshmem_team_t team)
{
    if (team == ACLSHMEM_TEAM_WORLD || !teams.erase(team)) return;
    state.team_pools[team] = nullptr;
    publish_state();
}

// Barriers

void aclshmem_barrier(aclshmem_team_t team) { meet(team); }
void aclshmem_barrier_all() { meet(ACLSHMEM_TEAM_WORLD); }
void aclshmem_sync(aclshmem_team_t team) { meet(team); }
void aclshmem_sync_all() { meet(ACLSHMEM_TEAM_WORLD); }
void aclshmemx_barrier_on_stream(aclshmem_team_t team, aclrtStream stream) { meet(team, true, stream); }
void aclshmemx_barrier_all_on_stream(aclrtStream stream) { meet(ACLSHMEM_TEAM_WORLD, true, stream); }

// Copies and signals. A stream finishes each before it begins the next, so a quiet has nothing to wait for.

void aclshmem_putmem(void* dst, void* src, size_t size, int32_t pe) { put(dst, src, size, pe); }
void aclshmem_getmem(void* dst, void* src, size_t size, int32_t pe) { get(dst, src, size, pe); }
void aclshmem_putmem_nbi(void* dst, void* src, size_t size, int32_t pe) { put(dst, src, size, pe); }
void aclshmem_getmem_nbi(void* dst, void* src, size_t size, int32_t pe) { get(dst, src, size, pe); }
void aclshmemx_quiet_on_stream(aclrtStream) {}

void aclshmemx_putmem_on_stream(void* dst, void* src, size_t size, int32_t pe, aclrtStream stream)
{
    put(dst, src, size, pe, stream);
}

void aclshmemx_getmem_on_stream(void* dst, void* src, size_t size, int32_t pe, aclrtStream stream)
{
    get(dst, src, size, pe, stream);
}

void aclshmemx_putmem_signal(void* dst, void* src, size_t size, void* flag, int32_t value, int operation, int pe)
{
    put(dst, src, size, pe), signal(flag, value, operation, pe);
}

void aclshmemx_signal_op_on_stream(int32_t* flag, int32_t value, int operation, int pe, aclrtStream stream)
{
    signal(flag, value, operation, pe, stream);
}

void aclshmemx_signal_wait_until_on_stream(int32_t* flag, int comparison, int32_t value, aclrtStream stream)
{
    ask("aclshmem_wait", flag, comparison, value, stream);
}

void aclshmem_signal_wait_until(int32_t* flag, int comparison, int32_t value)
{
    ask("aclshmem_wait", flag, comparison, value, nullptr), ask("aclshmem_synchronize");
}

#define COMMSIM_TYPED(name, T)                                                                                   \
    void aclshmem_##name##_put(T* dst, T* src, size_t count, int pe) { put(dst, src, count * sizeof(T), pe); }     \
    void aclshmem_##name##_get(T* dst, T* src, size_t count, int pe) { get(dst, src, count * sizeof(T), pe); }     \
    void aclshmem_##name##_put_nbi(T* dst, T* src, size_t count, int pe) { put(dst, src, count * sizeof(T), pe); } \
    void aclshmem_##name##_get_nbi(T* dst, T* src, size_t count, int pe) { get(dst, src, count * sizeof(T), pe); }
ACLSHMEM_TYPE_FUNC(COMMSIM_TYPED);

} // extern "C"
