#include "memory/sparse_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>

namespace engine {
namespace {

constexpr int64_t MARGIN = 1 << 18;        // mapped beyond a part's end, so that an access across it seldom maps again
constexpr rlim_t MOST_MAPPED = 64ll << 30; // bounds the page tables, and the number of mappings
constexpr int SHARE_OF_LIMIT = 4;          // most of `ulimit -v` is left to the job's own arrays
constexpr int COLLAPSE = 25;               // MADV_COLLAPSE, of Linux 6.1

[[noreturn]] void raise_errno()
{
    const int error = errno;
    const nb::gil_scoped_acquire acquired;
    errno = error;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
}

int64_t most_mapped()
{
    rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    return std::min(MOST_MAPPED, limit.rlim_cur / SHARE_OF_LIMIT);
}

struct Mapping {
    void* address;
    size_t size;
    ~Mapping() { munmap(address, size); }
};

// Addresses for a mapping, which can have huge pages only if it starts at a multiple of their size.
void* reserve_aligned(int64_t size)
{
    void* found = mmap(nullptr, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (found == MAP_FAILED) return found;
    const size_t before = -reinterpret_cast<uintptr_t>(found) % HUGE_PAGE;
    uint8_t* aligned = static_cast<uint8_t*>(found) + before;
    if (before) munmap(found, before);
    munmap(aligned + size, HUGE_PAGE - before);
    return aligned;
}

} // namespace

void make_huge(uint8_t* chunk)
{
    [[maybe_unused]] const uint8_t touched = *static_cast<volatile uint8_t*>(chunk); // a chunk with no page is refused
    madvise(chunk, HUGE_PAGE, COLLAPSE);
}

SparseFile::SparseFile(int64_t size) : descriptor_(memfd_create("commsim", MFD_CLOEXEC)), size_(size)
{
    if (descriptor_ < 0) raise_errno();
    if (ftruncate(descriptor_, size)) {
        const char* reason = strerror(errno);
        close(descriptor_);
        raise(IMPORTED("memory.shortage", "no_sparse_file")(size, reason));
    }
}

SparseFile::~SparseFile() { close(descriptor_); }

int64_t SparseFile::resident_bytes() const
{
    struct stat status;
    if (fstat(descriptor_, &status)) raise_errno();
    return 512 * status.st_blocks;
}

void SparseFile::check(int64_t start, int64_t end) const
{
    if (start < 0 || end < start || end > size_) throw nb::value_error("these addresses are outside global memory");
}

void SparseFile::read(int64_t start, int64_t size, uint8_t* into)
{
    check(start, start + size);
    if (is_private_ || pread(descriptor_, into, size, start) < size) memcpy(into, span(start, start + size), size);
}

void SparseFile::write(int64_t start, int64_t size, const uint8_t* from)
{
    check(start, start + size);
    if (is_private_ || pwrite(descriptor_, from, size, start) < size) memcpy(span(start, start + size), from, size);
}

void SparseFile::fill(int64_t chunk, int64_t bytes)
{
    constexpr int64_t OFTEN = HUGE_PAGE / 16;
    if (int64_t& filled = filled_[chunk]; filled < OFTEN && (filled += bytes) >= OFTEN)
        prepare(chunk, chunk + HUGE_PAGE);
}

void SparseFile::prepare(int64_t start, int64_t end)
{
    for (int64_t chunk = (start + HUGE_PAGE - 1) & -HUGE_PAGE; chunk + HUGE_PAGE <= end && !is_private_;
         chunk += HUGE_PAGE)
        make_huge(span(chunk, chunk + HUGE_PAGE));
}

void SparseFile::discard(int64_t start, int64_t end)
{
    if (start >= end || is_private_) return;
    nb::gil_scoped_release released; // it takes long for gigabytes
    if (fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, end - start)) raise_errno();
}

void SparseFile::zero(int64_t start, int64_t end)
{
    constexpr int64_t PIECE = 256 << 10;
    const std::vector<uint8_t> zeros(PIECE);
    nb::gil_scoped_release released;
    for (int64_t high = start; start < end;) {
        if (start == high) std::tie(start, high) = next_touched(start, end);
        const int64_t written = pwrite(descriptor_, zeros.data(), std::min(PIECE, high - start), start);
        if (written < 0) raise_errno();
        start += written;
    }
}

std::pair<int64_t, int64_t> SparseFile::next_touched(int64_t start, int64_t end) const
{
    int64_t low = start < end ? lseek(descriptor_, start, SEEK_DATA) : end;
    if (low < 0 && errno != ENXIO) raise_errno();
    if (low < 0 || low >= end) return {end, end};
    return {low, std::min<int64_t>(lseek(descriptor_, low, SEEK_HOLE), end)};
}

void SparseFile::make_private()
{
    is_private_ = true;
    unmap_unused();
}

const SparseFile::Part& SparseFile::map(int64_t start, int64_t end)
{
    check(start, end);
    int64_t first = start >> PART_BITS, last = std::max(start, end - 1) >> PART_BITS;
    int64_t base = first << PART_BITS, size = ((last - first + 1) << PART_BITS) + MARGIN;
    if (mapped_ + size > most_mapped()) unmap_unused();
    void* address = try_mapping(base, size);
    if (address == MAP_FAILED) {
        unmap_unused();
        address = try_mapping(base, size);
    }
    if (address == MAP_FAILED) {
        PyErr_Format(PyExc_MemoryError, "cannot map %lld MiB of GM: %s", (long long)size >> 20, strerror(errno));
        throw nb::python_error();
    }
    mapped_ += size;
    nb::capsule owner(new Mapping{address, size_t(size)}, [](void* it) noexcept { delete static_cast<Mapping*>(it); });
    for (int64_t part = first; part <= last; ++part)
        parts_[part] = {static_cast<uint8_t*>(address), base, base + size, owner};
    return parts_[first];
}

void* SparseFile::try_mapping(int64_t start, int64_t size) const
{
    rlimit data;
    if (is_private_ && !getrlimit(RLIMIT_DATA, &data) && data.rlim_cur != RLIM_INFINITY &&
        data.rlim_max == RLIM_INFINITY) {
        data.rlim_cur += size; // that limit counts a private mapping whole
        setrlimit(RLIMIT_DATA, &data);
    }
    void* place = reserve_aligned(size);
    if (place == MAP_FAILED) return place;
    int flags = MAP_FIXED | (is_private_ ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED);
    void* address = mmap(place, size, PROT_READ | PROT_WRITE, flags, descriptor_, start);
    if (address == MAP_FAILED) munmap(place, size);
    return address;
}

void SparseFile::unmap_unused()
{
    parts_.clear();
    mapped_ = 0;
    ++unmappings_;
}

} // namespace engine
