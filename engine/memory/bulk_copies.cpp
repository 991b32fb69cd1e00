#include "memory/bulk_copies.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "memory/parallel.h"

namespace engine {
namespace {

constexpr int64_t LEAST_BYTES = 4096, MOST_BYTES = 32 << 20;
constexpr int64_t BYTES_PER_THREAD = 1 << 20;
constexpr size_t COPIES_AT_ONCE = 8;
constexpr int64_t LARGE_FILE_BYTES = 640 << 20; // in a smaller one, staging pages are worth more reused than freed
constexpr int POPULATE_WRITE = 23;              // MADV_POPULATE_WRITE; a kernel that lacks it faults page by page

} // namespace

bool BulkCopies::suits(const Store& store)
{
    return store.staged && !store.atomic_type && store.footprint.number == 1 && store.footprint.length >= LEAST_BYTES;
}

void BulkCopies::expect(int rank, const Store& store)
{
    if (store.staged) staged_until_[rank] = store.staged + store.footprint.size();
    if (suits(store)) chunks_.expect(store.footprint.start, store.footprint.end());
}

void BulkCopies::add(int rank, const Store& store, bool was_fresh, size_t entry)
{
    const Bursts& footprint = store.footprint;
    if (copies_.empty()) unmappings_ = arena_.file.unmappings();
    Mapped from = arena_.file.hold(store.staged, store.staged + footprint.length);
    Mapped to = arena_.file.hold(footprint.start, footprint.end());
    std::vector<int64_t> found;
    const bool is_dense = chunks_.are_dense(footprint.start, footprint.end(), found);
    for (int64_t chunk : found) to_make_huge_.push_back(arena_.file.hold(chunk, chunk + HUGE_PAGE));
    copies_.push_back({rank, footprint, store.staged, was_fresh, is_dense, entry, from, to, bitmaps_.size(), {}});
    bitmaps_.resize(bitmaps_.size() + bitmap_bytes(footprint.length / word_size(footprint)));
    index_.add(true, footprint);
    bytes_ += footprint.length;
}

// Copies keep their parts of the file mapped, so none is left waiting when the file has run out of addresses.
bool BulkCopies::is_full() const { return bytes_ >= MOST_BYTES || arena_.file.unmappings() != unmappings_; }

void BulkCopies::move_all()
{
    const int64_t resident = arena_.file.resident_bytes();
    const auto chunks = std::exchange(to_make_huge_, {});
    in_parallel(chunks.size(), static_cast<int64_t>(chunks.size()), [&](size_t at) { make_huge(chunks[at].bytes); });
    in_parallel((copies_.size() + COPIES_AT_ONCE - 1) / COPIES_AT_ONCE, bytes_ / BYTES_PER_THREAD, [&](size_t turn) {
        const size_t first = turn * COPIES_AT_ONCE;
        for (size_t at = first; at < std::min(first + COPIES_AT_ONCE, copies_.size()); ++at) move(copies_[at]);
    });
    if (resident > LARGE_FILE_BYTES) growth_ += arena_.file.resident_bytes() - resident;
    give_back_staging();
}

void BulkCopies::move(Copy& copy)
{
    static const uintptr_t page = getpagesize();
    uint8_t *to = copy.to.bytes, *aligned = to - reinterpret_cast<uintptr_t>(to) % page;
    if (!copy.is_dense) madvise(aligned, to + copy.footprint.length - aligned, POPULATE_WRITE);
    const uint8_t* old = copy.was_fresh ? nullptr : to;
    copy.changes = compare(copy.footprint, old, POISON_BYTE, copy.from.bytes, &bitmaps_[copy.bitmap_at]);
    memcpy(to, copy.from.bytes, copy.footprint.length);
}

// As much as copies have made the file grow. So data that moves into new memory is not held twice, and a job that
// reuses its memory reuses its staging pages too. A rank's stores are staged and delivered in one order.
void BulkCopies::give_back_staging()
{
    std::map<int, int64_t> ends;
    for (auto copy = copies_.begin(); copy != copies_.end() && growth_ > 0; growth_ -= copy++->footprint.length)
        ends[copy->rank] = copy->staged + copy->footprint.length;
    for (auto [rank, end] : ends) {
        const int64_t base = arena_.staging_base(rank);
        if (end == staged_until_[rank]) end += HUGE_PAGE - 1; // nothing follows in its chunk
        arena_.file.discard(base, end & -(end - base < HUGE_PAGE ? getpagesize() : HUGE_PAGE)); // the first is not huge
    }
}

} // namespace engine
