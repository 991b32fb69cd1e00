// The scalar unit's data cache: private, write-back, and coherent with nothing.
//
// Lines leave only at `dcci` and at the kernel's end. The hardware may evict one sooner, so a write-back is logged as
// able to happen at any time since its scalar store.
#pragma once

#include "machine/clock.h"
#include "machine/pointer.h"
#include "memory/bursts.h"
#include "table.h"

#include <memory>
#include <vector>

namespace engine {

class Core;

constexpr int64_t LINE = 64;

struct Line {
    // The scalar store that wrote a byte.
    struct Writer {
        int site;
        Clock clock;
    };

    struct Run {
        int64_t low, high;
        const Writer* writer; // null if nothing has written these bytes
    };

    int64_t start, serial; // it tells this line from those that have had the same start
    Buffer buffer;
    Clock since; // the core's clock when it was fetched, or just after the load that fetched it
    int64_t delivered;
    std::array<uint8_t, LINE> data{};
    std::array<uint32_t, LINE> tags{};
    std::vector<Writer> writers{};       // none while the line is clean
    std::array<uint8_t, LINE> written{}; // for each byte: 0, or its writer's number from 1
    int64_t first_byte = 0;              // the one that was written first

    const Writer* writer_of(int64_t byte) const { return written[byte] ? &writers[written[byte] - 1] : nullptr; }
    void note(const Writer& writer, int64_t first, int64_t size);
    std::vector<Run> runs() const;
};

class DataCache {
public:
    explicit DataCache(Core& core) : core_(core) {}
    DataCache(const DataCache&) = delete;

    // Of one aligned word. Returns its tags, or None.
    nb::object load(const Buffer& buffer, const Bursts& word, int site, uint8_t* to);
    void store(const Buffer& buffer, const Bursts& word, const uint8_t* from, int site);

    Line* resident(int64_t address)
    {
        const auto found = lines_.find({address & -LINE});
        return found == lines_.end() ? nullptr : found->second.get();
    }

    // The line that holds `address`, fetched if need be, as a store does before it changes it.
    Line& line_to_write(const Buffer& buffer, int64_t address);
    void flush(int64_t address);
    void flush_all(bool is_at_kernel_end);
    // In the order in which they were fetched.
    std::vector<const Line*> dirty_lines() const;

private:
    Line& fill(int64_t start, const Buffer& buffer, const Clock& since);
    void write_back(const Line& line, int detail);

    Core& core_;
    Table<std::array<int64_t, 1>, std::unique_ptr<Line>> lines_;
    int64_t fills_ = 0;
};

} // namespace engine
