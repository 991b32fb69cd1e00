// A huge file in memory, shared by the processes of a job. Each maps only the parts that it uses.
//
// Only touched pages cost memory, and only mapped parts count against `ulimit -v`.
#pragma once

#include <utility>

#include "memory/footprint_index.h"

namespace engine {

constexpr int64_t HUGE_PAGE = 2 << 20;

// Asks the system for one page in the place of the `HUGE_PAGE` mapped bytes. That costs a fifth as much to take, map
// and free as small pages do. The bytes stay as they are, also if it refuses.
void make_huge(uint8_t* chunk);

// Bytes of the file, which stay mapped while this exists.
struct Mapped {
    uint8_t* bytes;
    nb::object owner;

    template <typename T>
    T* as() const
    {
        return reinterpret_cast<T*>(bytes);
    }
};

// It starts as zeros. It has no name, so it ends with the last process that holds it.
class SparseFile {
public:
    explicit SparseFile(int64_t size);
    SparseFile(const SparseFile&) = delete;
    ~SparseFile();

    int descriptor() const { return descriptor_; }
    int64_t size() const { return size_; }
    bool is_private() const { return is_private_; }

    int64_t resident_bytes() const;
    // How often it has let go of all its mappings.
    int64_t unmappings() const { return unmappings_; }

    // The live bytes [start, end), until the next call.
    uint8_t* span(int64_t start, int64_t end)
    {
        const Part& part = holding(start, end);
        return part.bytes + (start - part.start);
    }

    Mapped hold(int64_t start, int64_t end)
    {
        const Part& part = holding(start, end);
        return {part.bytes + (start - part.start), part.owner};
    }

    // By system calls, which map nothing. They cost less than the page faults of a first touch.
    void read(int64_t start, int64_t size, uint8_t* into);
    void write(int64_t start, int64_t size, const uint8_t* from);

    // All of [start, end) is about to be written. Its whole chunks become huge pages.
    void prepare(int64_t start, int64_t end);
    // So many bytes in a row are about to be written in that chunk. It becomes a huge page once that happens often.
    void fill(int64_t chunk, int64_t bytes);
    // Makes the bytes zeros again, and gives their whole pages back to the system.
    void discard(int64_t start, int64_t end);
    // Makes them zeros too, but keeps the pages. Filling a page costs a tenth of freeing it and taking a new one.
    void zero(int64_t start, int64_t end);
    // The first range within [start, end) that may hold anything but zeros. It is empty if there is none.
    std::pair<int64_t, int64_t> next_touched(int64_t start, int64_t end) const;
    // What this process writes from now on stays its own.
    void make_private();

private:
    static constexpr int PART_BITS = 22;

    struct Part {
        uint8_t* bytes;
        int64_t start, end;
        nb::object owner;
    };

    const Part& holding(int64_t start, int64_t end)
    {
        auto found = parts_.find(start >> PART_BITS);
        bool is_mapped = found != parts_.end() && start <= end && end <= std::min(found->second.end, size_);
        return is_mapped ? found->second : map(start, end);
    }

    void check(int64_t start, int64_t end) const;
    const Part& map(int64_t start, int64_t end);
    void* try_mapping(int64_t start, int64_t size) const;
    void unmap_unused();

    int descriptor_;
    int64_t size_;
    int64_t mapped_ = 0, unmappings_ = 0;
    bool is_private_ = false;
    tsl::robin_map<int64_t, Part, AddressHash> parts_;     // for each, a mapping that holds it
    tsl::robin_map<int64_t, int64_t, AddressHash> filled_; // by chunk
};

} // namespace engine
