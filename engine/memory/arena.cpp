#include "memory/arena.h"

#include <dlfcn.h>

#include <cstring>

namespace engine {
namespace {

constexpr int64_t ALL_PRIVATE_BYTES = 16ll << 40; // C++ kernels use these addresses in a process that has 47 bits
constexpr int64_t SANITIZER_BYTES = 17ll << 40;   // the address sanitizer's own addresses
constexpr int64_t WINDOW_GAP = 1ll << 32; // unused after each window, so that an overrun does not reach the next one
constexpr int64_t BULK = 8192;            // from here on a system call costs less than the page faults of a first touch

int64_t pitch_of_window(int64_t size) { return ((size + (1 << 20) - 1) >> 20 << 20) + WINDOW_GAP; }

Shadow::Layout shadow_layout(const ArenaLayout& arena)
{
    return {arena.private_from, arena.private_pitch, arena.windows_from, arena.end};
}

} // namespace

ArenaLayout::ArenaLayout(int ranks, int64_t gm_bytes, int64_t window_bytes) : ranks(ranks)
{
    if (ranks < 1 || ranks > ALL_PRIVATE_BYTES >> 30 || window_bytes < 0 || window_bytes > (1ll << 58) / ranks)
        throw nb::value_error("no arena has so many ranks, or windows of this size");
    int64_t data_pitch = pitch_of_window(window_bytes), status_pitch = pitch_of_window(STATUS_BYTES);
    window_sizes = {window_bytes, STATUS_BYTES, window_bytes};
    window_offsets = {0, data_pitch, data_pitch + status_pitch};
    private_pitch = ALL_PRIVATE_BYTES / ranks >> 30 << 30;
    private_bytes = std::min(gm_bytes, private_pitch);
    private_from = dlsym(RTLD_DEFAULT, "__asan_init") ? SANITIZER_BYTES : staging_base(ranks);
    windows_from = private_base(ranks);
    slot_bytes = 2 * data_pitch + status_pitch;
    end = windows_from + MAX_GROUPS * ranks * slot_bytes;
}

Arena::Arena(int ranks, int64_t gm_bytes, int64_t window_bytes)
    : ArenaLayout(ranks, gm_bytes, window_bytes),
      file(shadow_layout(*this).file_bytes()),
      shadow(file, shadow_layout(*this))
{
}

void Arena::check(const Bursts& footprint) const
{
    auto [start, length, number, pitch] = footprint;
    __int128 last = __int128(number - 1) * pitch + start + length;
    if ((start | length | pitch) < 0 || number < 1 || last > end || __int128(length) * number > end)
        throw nb::value_error("these addresses are outside global memory");
}

nb::object Arena::view(const Bursts& footprint)
{
    check(footprint);
    Mapped memory = file.hold(footprint.start, footprint.end());
    npy_intp shape[] = {footprint.number, footprint.length}, strides[] = {footprint.pitch, 1};
    return array_over(memory.bytes, byte_type(), 2, shape, strides, memory.owner);
}

void Arena::read(const Bursts& footprint, uint8_t* into)
{
    check(footprint);
    auto [start, length, number, pitch] = footprint;
    if (number == 1 && length >= BULK) return file.read(start, length, into);
    const uint8_t* memory = span(start, footprint.end());
    for (int64_t burst = 0; burst < number; ++burst) memcpy(into + burst * length, memory + burst * pitch, length);
}

void Arena::write(const Bursts& footprint, const uint8_t* from)
{
    check(footprint);
    auto [start, length, number, pitch] = footprint;
    if (number == 1 && length >= BULK) return file.write(start, length, from);
    uint8_t* memory = span(start, footprint.end());
    for (int64_t burst = 0; burst < number; ++burst) memcpy(memory + burst * pitch, from + burst * length, length);
}

nb::object Arena::tags(const Bursts& footprint)
{
    check(footprint);
    if (is_clean(footprint.start, footprint.end())) return nb::none();
    npy_intp shape[] = {footprint.number, footprint.length};
    nb::object tags = checked(PyArray_SimpleNew(2, shape, NPY_UINT32));
    Tag* into = static_cast<Tag*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(tags.ptr())));
    return shadow.read(footprint, into) ? tags : nb::none();
}

void Arena::abandon(int rank)
{
    if (rank < 0 || rank >= ranks) throw nb::value_error("there is no such rank");
    file.discard(staging_base(rank), staging_base(rank + 1));
    file.discard(private_base(rank), private_base(rank + 1));
}

void Arena::discard(int64_t start, int64_t end)
{
    shadow.discard(start, end);
    file.discard(start, end);
}

} // namespace engine
