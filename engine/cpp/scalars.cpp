#include "cpp/scalars.h"

namespace engine {
namespace {

constexpr int64_t MOST_OVERRUN = 1 << 16;

// Calls `visit(address, size, offset)` for each aligned word of a range of bytes, or for a word itself.
template <typename Visit>
void each_word(const Pointer& pointer, int64_t size, AccessKind kind, const Visit& visit)
{
    if (kind != AccessKind::BYTES) return visit(pointer.address, size, 0);
    for (int64_t offset = 0, length = 0; offset < size; offset += length) {
        const Wide at = pointer.address + offset;
        for (length = 8; (at & (length - 1)) || offset + length > size;) length /= 2;
        visit(at, length, offset);
    }
}

// A size comes from the kernel, as that of a `memcpy` does, so it may be anything.
std::string room_for(const Pointer& pointer, int64_t size, AccessKind kind)
{
    const Wide end = pointer.address + static_cast<uint64_t>(size);
    const bool is_far_out =
        end > pointer.buffer.end() + MOST_OVERRUN || pointer.address < pointer.buffer.start() - MOST_OVERRUN;
    if (kind == AccessKind::BYTES && is_far_out) {
        REFUSE("out_of_bounds", "p", pointer.buffer, pointer.address, end, "instruction"_a = "a scalar access");
    }
    return std::string(size, '\0');
}

uint8_t* bytes_of(std::string& data) { return reinterpret_cast<uint8_t*>(data.data()); }

} // namespace

void Scalars::load(uint64_t address, int64_t size, AccessKind kind)
{
    const Pointer pointer = addresses_.pointer(address, byte_type(), "", true);
    std::optional<Store> waiting = settle_before_load(pointer, size);
    if (addresses_.is_element(address)) await_element(pointer, size, false);
    std::string data = room_for(pointer, size, kind);
    each_word(pointer, size, kind, [&](Wide at, int64_t length, int64_t offset) {
        load_word(pointer.buffer, at, length, kind, bytes_of(data) + offset);
    });
    if (waiting) { // other cores may have run, and they share the scratch
        std::memcpy(waiting->scratch, waiting->before.data(), waiting->before.size());
        pending_ = std::move(waiting);
    }
    std::memcpy(Scratch::of_process().at(address, size), data.data(), size);
}

void Scalars::store(uint64_t address, int64_t size, AccessKind kind)
{
    settle();
    const Pointer pointer = addresses_.pointer(address, byte_type(), "", false);
    const bool is_element = addresses_.is_element(address);
    if (is_element) await_element(pointer, size, true);
    std::string before = held(pointer, size, kind);
    uint8_t* place = Scratch::of_process().at(address, size);
    std::memcpy(place, before.data(), size);
    stores++;
    pending_ = Store{pointer, kind, position_.frame, place, std::move(before), is_element};
}

void Scalars::settle()
{
    if (!pending_) return;
    const Store store = *std::exchange(pending_, std::nullopt);
    if (store.is_logged && !store.has_changed()) return;
    std::string data(reinterpret_cast<const char*>(store.scratch), store.before.size());
    if (!store.pointer.buffer.is_local()) contexts_.discard(store.pointer.buffer.object());
    const int64_t frame = std::exchange(position_.frame, store.frame);
    each_word(store.pointer, static_cast<int64_t>(data.size()), store.kind,
              [&](Wide at, int64_t length, int64_t offset) {
                  core_.count_instruction();
                  core_.store_scalar(store.pointer.buffer, at, length, bytes_of(data) + offset);
              });
    if (store.is_element) core_.order.publish_scalar_stores();
    position_.frame = frame; // not reached after a fault, which is thus at the store's line
}

std::string Scalars::held(const Pointer& pointer, int64_t size, AccessKind kind)
{
    std::string data = room_for(pointer, size, kind);
    const Buffer& buffer = pointer.buffer;
    core_.issuing = nb::borrow(scalar_store_name());
    each_word(pointer, size, kind, [&](Wide at, int64_t length, int64_t offset) {
        if (buffer.is_local()) {
            if (at < 0 || at > buffer.memory().size - length) REFUSE("out_of_bounds", "p", buffer, at, at + length);
            const auto start = static_cast<int64_t>(at);
            std::memcpy(&data[offset], buffer.memory().bytes(start, start + length), length);
        } else {
            const int64_t start = core_.port->footprint("p", buffer, at, length, 1, 0, length).start;
            std::memcpy(&data[offset], &core_.cache.line_to_write(buffer, start).data[start % LINE], length);
        }
    });
    return data;
}

// A copy of a struct announces its store, then its load, and only then makes both. So a store that has changed nothing
// may be yet to come. It is returned, to stay pending.
std::optional<Scalars::Store> Scalars::settle_before_load(const Pointer& source, int64_t size)
{
    if (!pending_ || pending_->has_changed()) return settle(), std::nullopt;
    Store store = *pending_;
    const Wide distance = source.address - store.pointer.address;
    if (store.pointer.buffer.space() == source.buffer.space() && -size < distance &&
        distance < Wide{store.before.size()}) {
        settle();
        store.is_logged = true;
    }
    pending_.reset();
    return store;
}

void Scalars::load_word(const Buffer& buffer, Wide address, int64_t size, AccessKind kind, uint8_t* to)
{
    core_.count_instruction();
    if (!buffer.is_in_gm()) return core_.load_scalar(buffer, address, size, to);
    if (address >= buffer.start() && address + size <= buffer.end() && contexts_.contains(buffer.object())) {
        std::memcpy(to, arena_.span(static_cast<int64_t>(address), static_cast<int64_t>(address) + size), size);
        return;
    }
    const auto make = [&] { core_.load_scalar(buffer, address, size, to); };
    if (is_wild(address)) return make();
    const bool is_volatile = kind == AccessKind::VOLATILE;
    rereads_.load({position_.site(), position_.frame, static_cast<int64_t>(address), size, is_volatile, stores}, to,
                  make);
}

// What the vendor's `--cce-auto-sync` puts around a scalar access to an element of a `LocalTensor`: a wait for each
// pipe that is still at these bytes, or that is stalled and so may yet come to them.
void Scalars::await_element(const Pointer& element, int64_t size, bool is_write)
{
    if (!element.buffer.is_local() || core_.is_cube || size < 1) return;
    const Operand bytes(element.buffer, static_cast<int64_t>(element.address), dense(1, size));
    std::array<bool, TIMELINES> is_busy{};
    for (const Access& each : hazards_.conflicts(bytes, core_.order.scalar_clock(), is_write))
        is_busy[each.step.timeline] = true;
    for (const int pipe : {V, MTE2, MTE3}) {
        if (!is_busy[pipe] && !core_.is_stalled(pipe)) continue;
        const Flag flag{pipe, S, EVENT_IDS - 1, true};
        core_.set_flag(flag);
        core_.wait_flag(flag);
    }
}

} // namespace engine
