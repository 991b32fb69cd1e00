#include "memory/shadow.h"

namespace engine {
namespace {

bool are_all(uint32_t value, const uint32_t* words, int64_t count)
{
    uint32_t differences = 0;
    for (int64_t at = 0; at < count; ++at) differences |= words[at] ^ value;
    return !differences;
}

} // namespace

// Where in the file the codes of the granules that hold [start, end) are.
std::pair<int64_t, int64_t> Shadow::code_range(int64_t start, int64_t end) const
{
    if (start < layout_.private_from || end < start || end > layout_.end)
        throw nb::value_error("these addresses are outside global memory");
    return {codes_at_ + 4 * (start / GRANULE), codes_at_ + 4 * ((end + GRANULE - 1) / GRANULE)};
}

bool Shadow::has_only(uint32_t code, int64_t start, int64_t end)
{
    auto [low, high] = code_range(start, end);
    return are_all(code, reinterpret_cast<uint32_t*>(file_.span(low, high)), (high - low) / 4);
}

TagPool Shadow::pool(int64_t address)
{
    int64_t number = (std::min(address, layout_.windows_from) - layout_.private_from) / layout_.private_pitch;
    return {file_, layout_.end + number * TagPool::BYTES};
}

void Shadow::mark_written(int64_t start, int64_t end)
{
    auto [low, high] = code_range(start, end);
    std::fill_n(reinterpret_cast<uint32_t*>(file_.span(low, high)), (high - low) / 4, WRITTEN);
}

void Shadow::discard(int64_t start, int64_t end)
{
    auto [low, high] = code_range(start, end);
    TagPool slots = pool(start);
    bool gave = false;
    for (int64_t next = low; next < high && !slots.is_empty();) {
        auto [first, last] = file_.next_touched(next, high);
        Mapped codes = file_.hold(first, next = last);
        for (int64_t at = 0; at < (last - first) / 4; ++at) {
            if (uint32_t code = codes.as<uint32_t>()[at]; code > WRITTEN) {
                slots.give(code);
                gave = true;
            }
        }
    }
    file_.discard(low, high);
    if (gave || slots.is_empty()) slots.trim();
}

// A piece is as much of a burst as lies in one granule. It comes with that granule's code, and its place among the
// tags.
template <typename Visit>
void Shadow::each_piece(const Bursts& footprint, Visit visit)
{
    auto [low, high] = code_range(footprint.start, footprint.end());
    Mapped codes = file_.hold(low, high);
    int64_t place = 0;
    for (int64_t burst = 0; burst < footprint.number; ++burst) {
        int64_t at = footprint.start + burst * footprint.pitch, end = at + footprint.length;
        while (at < end) {
            int64_t count = std::min(end - at, GRANULE - at % GRANULE);
            visit(codes.as<uint32_t>()[at / GRANULE - footprint.start / GRANULE], at, count, place);
            at += count;
            place += count;
        }
    }
}

bool Shadow::read(const Bursts& footprint, Tag* into)
{
    each_piece(footprint, [&](uint32_t code, int64_t start, int64_t count, int64_t place) {
        if (code > WRITTEN)
            std::copy_n(pool(start).tags(code) + start % GRANULE, count, into + place);
        else
            std::fill_n(into + place, count, code == clean_code(start) ? 0 : FRESH);
    });
    return !are_all(0, into, footprint.size());
}

void Shadow::write(const Bursts& footprint, const Tag* tags)
{
    each_piece(footprint, [&](uint32_t& code, int64_t start, int64_t count, int64_t place) {
        write_in_granule(code, start, count, tags && !are_all(0, tags + place, count) ? tags + place : nullptr);
    });
}

void Shadow::write_in_granule(uint32_t& code, int64_t start, int64_t count, const Tag* tags)
{
    uint32_t clean = clean_code(start);
    if (!tags && code == clean) return;
    if (!tags && count == GRANULE) {
        if (code > WRITTEN) pool(start).give(code);
        code = clean;
        return;
    }
    TagPool slots = pool(start);
    if (code <= WRITTEN) {
        Tag was = code == clean ? 0 : FRESH;
        code = slots.take();
        std::fill_n(slots.tags(code), GRANULE, was);
    }
    Tag* held = slots.tags(code);
    if (tags) {
        std::copy_n(tags, count, held + start % GRANULE);
        return;
    }
    std::fill_n(held + start % GRANULE, count, 0);
    if (!held[GRANULE - 1] && are_all(0, held, GRANULE)) slots.give(std::exchange(code, clean));
}

} // namespace engine
