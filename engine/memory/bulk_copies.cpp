#include "memory/bulk_copies.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace engine {
namespace {

constexpr int64_t LEAST_BYTES = 4096, MOST_BYTES = 32 << 20;
constexpr int64_t BYTES_PER_THREAD = 1 << 20;
constexpr int64_t MOST_THREADS = 16;
constexpr size_t STACK_BYTES = 256 << 10;
constexpr size_t COPIES_AT_ONCE = 8;
constexpr int64_t LARGE_FILE_BYTES = 640 << 20; // in a smaller one, staging pages are worth more reused than freed
constexpr int POPULATE_WRITE = 23;              // MADV_POPULATE_WRITE; a kernel that lacks it faults page by page

int64_t usable_cores()
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? MOST_THREADS : CPU_COUNT(&cores);
}

} // namespace

bool BulkCopies::suits(const Store& store)
{
    return store.staged && !store.atomic_type && store.footprint.number == 1 && store.footprint.length >= LEAST_BYTES;
}

void BulkCopies::add(int rank, const Store& store, bool was_fresh, size_t entry)
{
    const Bursts& footprint = store.footprint;
    if (copies_.empty()) unmappings_ = arena_.file.unmappings();
    Mapped from = arena_.file.hold(store.staged, store.staged + footprint.length);
    Mapped to = arena_.file.hold(footprint.start, footprint.end());
    copies_.push_back({rank, footprint, store.staged, was_fresh, entry, from, to, bitmaps_.size(), {}});
    bitmaps_.resize(bitmaps_.size() + bitmap_bytes(footprint.length / word_size(footprint)));
    index_.add(true, footprint);
    bytes_ += footprint.length;
}

// Copies keep their parts of the file mapped, so none is left waiting when the file has run out of addresses.
bool BulkCopies::is_full() const { return bytes_ >= MOST_BYTES || arena_.file.unmappings() != unmappings_; }

// The threads end here, so that the hub can fork. If none can be started, this one does all the work.
void BulkCopies::move_all()
{
    int64_t resident = arena_.file.resident_bytes();
    int64_t wanted = std::min({usable_cores(), MOST_THREADS, bytes_ / BYTES_PER_THREAD}) - 1, started = 0;
    pthread_t threads[MOST_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    auto work = [](void* self) -> void* { return static_cast<BulkCopies*>(self)->move_some(), nullptr; };
    next_ = 0;
    while (started < wanted && !pthread_create(&threads[started], &attributes, work, this)) ++started;
    move_some();
    while (started) pthread_join(threads[--started], nullptr);
    pthread_attr_destroy(&attributes);
    if (resident > LARGE_FILE_BYTES) give_back_staging(arena_.file.resident_bytes() - resident);
}

void BulkCopies::move_some()
{
    static const uintptr_t page = getpagesize();
    for (size_t first; (first = next_.fetch_add(COPIES_AT_ONCE)) < copies_.size();) {
        for (size_t at = first; at < std::min(first + COPIES_AT_ONCE, copies_.size()); ++at) {
            Copy& copy = copies_[at];
            uint8_t *to = copy.to.bytes, *aligned = to - reinterpret_cast<uintptr_t>(to) % page;
            madvise(aligned, to + copy.footprint.length - aligned, POPULATE_WRITE);
            const uint8_t* old = copy.was_fresh ? nullptr : to;
            copy.changes = compare(copy.footprint, old, POISON_BYTE, copy.from.bytes, &bitmaps_[copy.bitmap_at]);
            memcpy(to, copy.from.bytes, copy.footprint.length);
        }
    }
}

// Of the ranks whose copies have made the file grow by `bytes`. So data that moves into new memory is not held twice,
// and a job that reuses its memory reuses its staging pages too. A rank's stores are staged and delivered in one order.
void BulkCopies::give_back_staging(int64_t bytes)
{
    std::map<int, int64_t> ends;
    for (auto copy = copies_.begin(); copy != copies_.end() && bytes > 0; bytes -= copy++->footprint.length)
        ends[copy->rank] = copy->staged + copy->footprint.length;
    for (auto [rank, end] : ends) arena_.file.discard(arena_.staging_base(rank), end & -getpagesize());
}

} // namespace engine
