#include "memory/outbox.h"

#include <cstring>

#include "memory/dense.h"

namespace engine {
namespace {

constexpr int64_t MOST_CARRIED_BURST = 64;
constexpr int64_t GATHERED_BYTES = 32 << 10; // in pieces of less than a quarter of that

} // namespace

// Signals carry their bytes with them; a bulk payload waits in the staging area.
int64_t Outbox::post(int core, Bursts footprint, const uint8_t* data, nb::handle tags, nb::handle atomic)
{
    if (is_detached_) return 0;
    arena_.check(footprint);
    int64_t size = footprint.size();
    Store store{};
    store.footprint = footprint;
    if (footprint.length <= MOST_CARRIED_BURST && size <= MOST_SIGNAL_BYTES) {
        store.carried = size;
    } else {
        if (size > room) throw nb::value_error("the store is larger than the staging area");
        store.staged = staging_end_ - room;
        stage(store.staged, data, size);
        room -= (size + 63) & -64;
    }
    if (!atomic.is_none()) {
        store.atomic_type = nb::cast<int>(atomic[0]);
        store.atomic_op = nb::cast<int>(atomic[1]);
        store.fresh_tag = nb::cast<Tag>(atomic[2]);
        store.starts_as_zeros = nb::cast<bool>(atomic[3]);
    }
    store.has_tags = !tags.is_none();
    return append(core, store, data, DenseTags(tags, size).data);
}

// By system calls, which cost less than the page faults of a first touch. So small payloads are written together.
void Outbox::stage(int64_t address, const uint8_t* data, int64_t size)
{
    // A rank that has filled one chunk will seldom stop soon, so each later one is taken whole.
    arena_.file.prepare(std::max(address, staging_end_ - STAGING_BYTES + HUGE_PAGE), address + size + HUGE_PAGE - 1);
    const bool is_small = size < GATHERED_BYTES / 4;
    if (!is_small || address + size - gathered_at_ > GATHERED_BYTES) write_gathered();
    if (!is_small) return arena_.file.write(address, size, data);
    if (gathered_.empty()) gathered_at_ = address;
    gathered_.resize(address - gathered_at_);
    gathered_.insert(gathered_.end(), data, data + size);
}

void Outbox::write_gathered()
{
    if (!gathered_.empty()) arena_.file.write(gathered_at_, static_cast<int64_t>(gathered_.size()), gathered_.data());
    gathered_.clear();
}

int64_t Outbox::post_scatter(int core, Bursts span, nb::bytes scatter)
{
    if (is_detached_) return 0;
    arena_.check(span);
    Store store{};
    store.footprint = span;
    store.carried = scatter.size();
    store.is_scatter = true;
    return append(core, store, static_cast<const uint8_t*>(scatter.data()), nullptr);
}

int64_t Outbox::append(int core, const Store& store, const uint8_t* payload, const Tag* tags)
{
    size_t offset = packed_.size();
    packed_.resize(offset + store.packed_bytes());
    uint8_t* into = &packed_[offset];
    memcpy(into, &store, sizeof store);
    std::copy_n(payload, store.carried, into + sizeof store);
    if (tags) memcpy(into + sizeof store + Store::padded(store.carried), tags, sizeof(Tag) * store.footprint.size());
    pending_.push_back({offset, core});
    return ++issued;
}

int64_t Outbox::awaited_by(int core, int64_t horizon, Bursts footprint)
{
    for (; indexed_ < issued; ++indexed_) index_.add(indexed_ + 1, store(pending_[indexed_ - delivered]).footprint);
    int64_t last = delivered;
    index_.each_overlapping(footprint, [&](int64_t number) {
        if (number > last && (number <= horizon || pending_[number - delivered - 1].core == core)) last = number;
    });
    return last > delivered ? last : 0;
}

nb::bytes Outbox::take_unsent()
{
    write_gathered();
    size_t first = std::exchange(sent_bytes_, packed_.size());
    return nb::bytes(packed_.data() + first, packed_.size() - first);
}

nb::bytes Outbox::undelivered()
{
    write_gathered();
    size_t first = pending_.empty() ? packed_.size() : pending_.front().offset;
    return nb::bytes(packed_.data() + first, packed_.size() - first);
}

void Outbox::confirm(int64_t number)
{
    if (number < delivered || number > issued) throw nb::value_error("no such store is on its way");
    pending_.erase(pending_.begin(), pending_.begin() + (number - delivered));
    delivered = number;
    indexed_ = std::max(indexed_, delivered);
    if (pending_.empty()) room = STAGING_BYTES, gathered_.clear();
    size_t dead = pending_.empty() ? packed_.size() : pending_.front().offset;
    if (2 * dead < packed_.size()) return;
    packed_ = std::vector<uint8_t>(packed_.begin() + dead, packed_.end());
    for (Pending& each : pending_) each.offset -= dead;
    sent_bytes_ -= std::min(dead, sent_bytes_);
    index_.clear();
    indexed_ = delivered;
}

void Outbox::detach()
{
    confirm(issued);
    is_detached_ = true;
}

} // namespace engine
