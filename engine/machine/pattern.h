// The elements that one operand touches in core-local memory, relative to its first byte.
#pragma once

#include "objects.h"
#include "table.h"

#include <algorithm>
#include <array>
#include <vector>

namespace engine {

using Range = std::pair<int64_t, int64_t>;

struct Axis {
    int64_t count, stride; // the stride in bytes
};

// An array of equally sized elements, laid out by strides or by a table of offsets. It holds no address, so
// instructions share patterns. Make one with `dense`, `strided` or `indexed`.
class Pattern {
public:
    static constexpr int64_t MOST_SPAN = int64_t{1} << 60;

    int64_t itemsize, span, elements = 1;
    std::vector<npy_intp> shape, strides;
    nb::object index; // the table, in elements; or nothing
    bool is_dense = true;

    Pattern(int64_t itemsize, const Axis* axes, size_t count) : itemsize(itemsize), shape(count), strides(count)
    {
        Wide reach = itemsize;
        for (size_t axis = count; axis--;) {
            const auto [number, stride] = axes[axis];
            if (number < 1 || stride < 0 || itemsize < 1)
                throw nb::value_error("a pattern is empty, or runs backwards");
            shape[axis] = number, strides[axis] = stride;
            is_dense &= number == 1 || stride == Wide{itemsize} * elements;
            elements = static_cast<int64_t>(std::min<Wide>(Wide{elements} * number, MOST_SPAN));
            reach = std::min<Wide>(reach + Wide{number - 1} * stride, MOST_SPAN);
        }
        span = static_cast<int64_t>(reach);
    }

    Pattern(int64_t itemsize, nb::handle offsets)
        : itemsize(itemsize), index(dense_array(offsets, numpy_type(NPY_INT64))), is_dense(false)
    {
        PyArrayObject* table = as_array(index);
        shape.assign(PyArray_DIMS(table), PyArray_DIMS(table) + PyArray_NDIM(table));
        elements = PyArray_SIZE(table);
        const auto [least, most] = std::minmax_element(data_of<int64_t>(index), data_of<int64_t>(index) + elements);
        if (!elements || *least < 0 || itemsize < 1) throw nb::value_error("a pattern is empty, or runs backwards");
        span = static_cast<int64_t>(std::min<Wide>((Wide{*most} + 1) * itemsize, MOST_SPAN));
    }

    // Calls `visit(offset, bytes)` for the elements in their order, for several at once where they lie in a row.
    template <typename Visit>
    void each_piece(Visit&& visit) const
    {
        if (is_dense) return visit(0, span);
        if (!index) return visit_axis(0, 0, visit);
        const int64_t* table = data_of<int64_t>(index);
        for (int64_t each = 0; each < elements; each++) visit(table[each] * itemsize, itemsize);
    }

    // The touched bytes, as ascending half-open ranges.
    const std::vector<Range>& runs() const
    {
        if (!runs_.empty()) return runs_;
        std::vector<Range> pieces;
        each_piece([&](int64_t offset, int64_t bytes) { add_run(pieces, {offset, offset + bytes}); });
        std::sort(pieces.begin(), pieces.end());
        for (const Range& piece : pieces) add_run(runs_, piece);
        return runs_;
    }

    // Whether it shares a byte with `other`, which starts `distance` bytes later.
    bool meets(const Pattern& other, int64_t distance) const
    {
        auto own = runs().begin(), theirs = other.runs().begin();
        while (own != runs_.end() && theirs != other.runs_.end()) {
            if (own->second <= theirs->first + distance) {
                ++own;
            } else if (theirs->second + distance <= own->first) {
                ++theirs;
            } else {
                return true;
            }
        }
        return false;
    }

private:
    static void add_run(std::vector<Range>& runs, const Range& run)
    {
        const bool joins = !runs.empty() && runs.back().first <= run.first && run.first <= runs.back().second;
        if (joins) runs.back().second = std::max(runs.back().second, run.second);
        if (!joins) runs.push_back(run);
    }

    template <typename Visit>
    void visit_axis(size_t axis, int64_t offset, Visit& visit) const
    {
        if (axis == shape.size()) return visit(offset, itemsize);
        if (axis + 1 == shape.size() && strides[axis] == itemsize) return visit(offset, shape[axis] * itemsize);
        for (int64_t each = 0; each < shape[axis]; each++) visit_axis(axis + 1, offset + each * strides[axis], visit);
    }

    mutable std::vector<Range> runs_;
};

// The one pattern with these axes. `key` is zeros, with room for them.
//
// Monitors compare patterns by identity, so only those that nothing else holds are ever forgotten.
template <typename Key>
Ref<Pattern> interned(Key key, int64_t itemsize, const Axis* axes, size_t count)
{
    constexpr size_t SPARE = 4096;
    static auto& known = *new Table<Key, Ref<Pattern>>;
    static size_t most_kept = SPARE;
    key[0] = itemsize;
    for (size_t axis = 0; axis < count; axis++)
        key[1 + 2 * axis] = axes[axis].count, key[2 + 2 * axis] = axes[axis].stride;
    if (const auto found = known.find(key); found != known.end()) return found->second;
    if (known.size() >= most_kept) {
        Table<Key, Ref<Pattern>> all;
        all.swap(known);
        for (const auto& each : all) {
            if (Py_REFCNT(each.second.object().ptr()) > 1) known.insert(each);
        }
        most_kept = 2 * known.size() + SPARE;
    }
    Ref<Pattern> made = Ref<Pattern>::make(itemsize, axes, count);
    known.emplace(key, made);
    return made;
}

// One axis for each count and stride, outermost first. Equal patterns are one object.
inline Ref<Pattern> strided(int64_t itemsize, const Axis* axes, size_t count)
{
    constexpr size_t USUAL_AXES = 4;
    if (count > USUAL_AXES) return interned(std::vector<int64_t>(1 + 2 * count), itemsize, axes, count);
    return interned(std::array<int64_t, 1 + 2 * USUAL_AXES>{}, itemsize, axes, count);
}

inline Ref<Pattern> dense(int64_t itemsize, int64_t count)
{
    const Axis axis{count, itemsize};
    return strided(itemsize, &axis, 1);
}

// `number` rows of `length` bytes.
inline Ref<Pattern> rows(int64_t number, int64_t pitch, int64_t length)
{
    const Axis axes[] = {{number, pitch}, {length, 1}};
    return strided(1, axes, 2);
}

} // namespace engine
