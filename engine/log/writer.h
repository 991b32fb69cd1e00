// The packed part of a round's chunk: its records, their payloads, and what became of loaded bytes.
// log/records.py describes them, and `Recorder` adds the rest.
#pragma once

#include "machine/clock.h"
#include "machine/pointer.h"
#include "memory/bursts.h"

#include <vector>

namespace engine {

// As `RecordKind`.
namespace kind {
enum : int { LOAD, STORE, ATOMIC, WRITE_BACK };
} // namespace kind

class LogWriter {
public:
    int rank, launch = 0;
    int64_t count = 0;        // how many records the rank has written
    bool is_followed = false; // whether a debugger's `before_record` is to see each record first
    nb::dict values;

    explicit LogWriter(int rank) : rank(rank) {}

    // Log an access to global memory, and return the record's number.
    int64_t access(int op, int detail, int core, const Step& step, const Buffer& buffer, const Bursts& at, int64_t ref)
    {
        Record& record = add(op, detail, core, step, ref);
        record.buffer = last_buffer_ = static_cast<int32_t>(buffer.id());
        record.owner = static_cast<int32_t>(buffer.owner());
        record.offset = at.start - static_cast<int64_t>(buffer.start());
        record.start = at.start, record.length = at.length, record.pitch = at.pitch;
        record.number = static_cast<int32_t>(at.number);
        return count - 1;
    }

    void sync(int op, int what, int core, const Step& step, int64_t key, int64_t flag_id)
    {
        Record& record = add(op, what, core, step, key);
        record.buffer = -1, record.owner = rank, record.offset = flag_id;
    }

    // Count a load as a repeat of an earlier record, unless that one has left with its chunk.
    bool repeat(int64_t record, uint32_t seq)
    {
        const int64_t place = record - (count - static_cast<int64_t>(records_.size()));
        if (place < 0) return false;
        records_.at(place).last = seq;
        records_[place].repeats++;
        return true;
    }

    void keep_value(int64_t record, const void* data, int64_t size)
    {
        values[nb::int_(record)] = nb::bytes(data, size);
    }

    void use(int64_t record, bool is_checked, int64_t low, int64_t high)
    {
        Use* last = uses_.empty() ? nullptr : &uses_.back();
        if (last && last->high == low && last->record == record && last->checked == is_checked) {
            last->high = high;
        } else {
            uses_.push_back({record, is_checked, low, high});
        }
    }

    int last_buffer() const { return last_buffer_; }

    // The records, the uses and the values since the last call.
    nb::tuple take()
    {
        nb::tuple taken = nb::make_tuple(packed(records_), packed(uses_), values);
        records_.clear(), uses_.clear(), values = nb::dict();
        return taken;
    }

private:
    struct __attribute__((packed)) Record {
        uint8_t op, detail, lane;
        int32_t core, launch, site, buffer, owner;
        int64_t offset, start, length;
        int32_t number;
        int64_t pitch, ref;
        uint32_t seq, last, repeats, clock[TIMELINES];
    };

    struct Use {
        int64_t record, checked, low, high;
    };

    template <typename Row>
    static nb::bytes packed(const std::vector<Row>& rows)
    {
        return nb::bytes(rows.data(), rows.size() * sizeof(Row));
    }

    Record& add(int op, int detail, int core, const Step& step, int64_t ref)
    {
        if (is_followed) nb::find(this).attr("before_record")(op, detail, core, step.site);
        Record& record = records_.emplace_back();
        record.op = op, record.detail = detail, record.lane = step.timeline;
        record.core = core, record.launch = launch, record.site = step.site, record.ref = ref;
        record.seq = record.last = step.seq, record.repeats = 1;
        for (int each = 0; each < TIMELINES; each++) record.clock[each] = step.clock[each];
        count++;
        return record;
    }

    std::vector<Record> records_;
    std::vector<Use> uses_;
    int last_buffer_ = -1;
};

} // namespace engine
