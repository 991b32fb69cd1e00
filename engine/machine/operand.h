// The bytes of local memory that one instruction reads or writes, with their values, their tags and their sources.
#pragma once

#include "machine/local_memory.h"
#include "machine/pattern.h"

namespace engine {

// Made by `Core::operand`, which checks it. Values and tags have the shape of its pattern.
struct Operand {
    Buffer buffer;
    LocalMemory* memory = nullptr;
    Ref<Pattern> pattern;
    int64_t start = 0, end = 0;

    Operand() = default;
    Operand(const Buffer& buffer, int64_t start, const Ref<Pattern>& pattern)
        : buffer(buffer), memory(&buffer.memory()), pattern(pattern), start(start), end(start + pattern->span)
    {
    }

    bool operator==(const Operand& other) const
    {
        return buffer == other.buffer && start == other.start && pattern.get() == other.pattern.get();
    }

    bool is_near(const Operand& other) const
    {
        return start < other.end && other.start < end && memory == other.memory;
    }

    bool overlaps(const Operand& other) const
    {
        if (!is_near(other)) return false;
        return (pattern->is_dense && other.pattern->is_dense) || pattern->meets(*other.pattern, other.start - start);
    }

    // Its first byte.
    uint8_t* bytes() const { return memory->bytes(start, end); }

    // Whether all its elements are initialised.
    bool is_valid() const;
    // The elements. They are a view of the memory, unless the pattern is indexed.
    nb::object get(nb::handle dtype) const;
    // Write the elements, whose dtype is taken as it is. `tags` has one for each, 0 for no uninitialised data.
    void put(nb::handle values, nb::handle tags) const;
    // Say which elements are uninitialised, after writing them.
    void mark(nb::handle tags) const;
    // One tag an element, or None if all are initialised. `fresh` stands for bytes that nothing has written.
    nb::object raw_tags(uint32_t fresh) const;

    void add_parts(Parts& found) const;
    void set_source(const Ref<Source>& source) const;
};

// Some operands that lie in a row, somewhere else.
struct Operands {
    const Operand* first = nullptr;
    size_t count = 0;

    Operands() = default;
    Operands(const Operand& one) : first(&one), count(1) {}
    Operands(const Operand* first, size_t count) : first(first), count(count) {}
    Operands(const std::vector<Operand>& all) : first(all.data()), count(all.size()) {}

    const Operand* begin() const { return first; }
    const Operand* end() const { return first + count; }
    bool empty() const { return !count; }

    nb::list boxed() const
    {
        nb::list all;
        for (const Operand& each : *this) all.append(each);
        return all;
    }

    Parts parts() const
    {
        Parts found;
        for (const Operand& each : *this) each.add_parts(found);
        return found;
    }
};

} // namespace engine
