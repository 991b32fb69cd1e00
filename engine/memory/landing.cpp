#include "memory/landing.h"

namespace engine {
namespace {

nb::object changed_in_log(const Bursts& footprint, Changes changes, const uint8_t* bitmap)
{
    return changes.all ? nb::none()
                       : nb::object(nb::bytes(bitmap, bitmap_bytes(footprint.size() / word_size(footprint))));
}

} // namespace

bool Landing::land(int rank, const Store& store, int times)
{
    const Bursts& footprint = store.footprint;
    if (bulk_.overlaps(footprint)) finish();
    show(footprint, old_);
    if (times == 1) {
        apply(store);
    } else {
        Bytes first = old_;
        for (int time = 0; time < times; ++time) {
            apply(store);
            show(footprint, old_);
        }
        new_ = std::exchange(old_, first);
    }
    bitmap_.resize(bitmap_bytes(footprint.size()));
    Changes changes = compare(footprint, old_.data(), 0, new_.data(), bitmap_.data());
    entries_.append(entry(rank, footprint, changed_in_log(footprint, changes, bitmap_.data()), store.atomic_type));
    return changes.any;
}

void Landing::land_soon(int rank, const Store& store)
{
    int64_t start = store.footprint.start, end = store.footprint.end();
    bool suits = BulkCopies::suits(store), is_fresh = suits && arena_.shadow.is_fresh(start, end);
    if (!suits || !(is_fresh || start >= arena_.windows_from || arena_.is_clean(start, end))) {
        land(rank, store, 1);
        return;
    }
    if (bulk_.overlaps(store.footprint)) finish();
    arena_.shadow.write(store.footprint, store.tags());
    bulk_.add(rank, store, is_fresh, entries_.size());
    entries_.append(nb::none());
    if (bulk_.is_full()) finish();
}

std::pair<bool, nb::object> Landing::land_scatter(int rank, const Store& store)
{
    finish();
    nb::bytes packed(store.payload(), store.carried);
    nb::object result = IMPORTED("memory.store_effects", "apply_scatter")(nb::find(arena_), store.footprint, packed);
    entries_.append(entry(rank, store.footprint, result[1], true));
    return {nb::cast<bool>(result[0]), result[2]};
}

void Landing::finish()
{
    bulk_.finish([&](const BulkCopies::Copy& copy, const uint8_t* bitmap) {
        entries_[copy.entry] =
            entry(copy.rank, copy.footprint, changed_in_log(copy.footprint, copy.changes, bitmap), false);
    });
}

nb::list Landing::take_entries()
{
    finish();
    return std::exchange(entries_, nb::list());
}

// What a load would show. Private memory that was never written holds zeros but reads as poison, so storing a zero
// there is a change.
void Landing::show(const Bursts& footprint, Bytes& into)
{
    if (arena_.shadow.is_fresh(footprint.start, footprint.end())) return into.assign(footprint.size(), POISON_BYTE);
    into.resize(footprint.size());
    arena_.read(footprint, into.data());
    if (footprint.start >= arena_.windows_from || arena_.is_clean(footprint.start, footprint.end())) return;
    tags_.resize(into.size());
    if (!arena_.shadow.read(footprint, tags_.data())) return;
    for (size_t at = 0; at < into.size(); ++at) into[at] = tags_[at] == FRESH ? POISON_BYTE : into[at];
}

// `old_` must show the bytes. Afterwards it has what the store replaced, and `new_` what it left.
void Landing::apply(const Store& store)
{
    int64_t size = store.footprint.size();
    const uint8_t* payload = store.staged ? arena_.span(store.staged, store.staged + size) : store.payload();
    new_.assign(payload, payload + size);
    const Tag* tags = store.atomic_type ? combine(store) : store.tags();
    arena_.write(store.footprint, new_.data());
    arena_.shadow.write(store.footprint, tags);
}

// Turns `new_` from an atomic's operand into its result, and returns that result's tags.
const Tag* Landing::combine(const Store& store)
{
    const Bursts& footprint = store.footprint;
    size_t size = footprint.size();
    if (store.starts_as_zeros) arena_.read(footprint, old_.data());
    auto result = nb::cast<nb::bytes>(IMPORTED("memory.store_effects", "combined")(
        store.atomic_type, store.atomic_op, nb::bytes(old_.data(), size), nb::bytes(new_.data(), size)));
    memcpy(new_.data(), result.data(), size);
    const Tag* own = store.tags();
    if (arena_.is_clean(footprint.start, footprint.end())) return own;
    tags_.resize(size);
    arena_.shadow.read(footprint, tags_.data());
    for (size_t at = 0; at < size; ++at)
        tags_[at] = std::max(tags_[at] == FRESH ? store.fresh_tag : tags_[at], own ? own[at] : 0);
    return tags_.data();
}

nb::object Landing::entry(int rank, const Bursts& footprint, nb::handle changed, bool has_result)
{
    nb::object result = nb::none();
    if (has_result && is_flag_sized(footprint)) {
        uint8_t bytes[MOST_SIGNAL_BYTES];
        arena_.read(footprint, bytes);
        result = nb::bytes(bytes, footprint.size());
    }
    return IMPORTED("log.records", "DeliveredStore")(rank, changed, word_size(footprint), footprint.start, result);
}

} // namespace engine
