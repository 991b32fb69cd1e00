#include "machine/operand.h"

namespace engine {
namespace {

// An operand in more pieces is taken as its whole span, when its sources are followed.
constexpr size_t EXACT_RUNS = 64, EXACT_RUNS_OF_LOAD = 4096;

nb::object shaped_like(const Pattern& pattern, nb::handle dtype)
{
    return new_array(dtype, static_cast<int>(pattern.shape.size()), pattern.shape.data());
}

bool has_shape(nb::handle array, const Pattern& pattern)
{
    const npy_intp* shape = PyArray_DIMS(as_array(array));
    return std::equal(pattern.shape.begin(), pattern.shape.end(), shape, shape + PyArray_NDIM(as_array(array)));
}

// One value for each element, in a row, and outside `memory`.
nb::object spread(nb::handle values, nb::handle dtype, const Pattern& pattern, const LocalMemory& memory)
{
    nb::object array = dense_array(values, dtype);
    const bool is_view = data_of(array) >= memory.data && data_of(array) < memory.data + memory.size;
    if (has_shape(array, pattern) && !is_view) return array;
    nb::object all = shaped_like(pattern, reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array))));
    if (PyArray_CopyInto(as_array(all), as_array(array)) < 0) throw nb::python_error();
    return all;
}

void require_size(int64_t itemsize, const Pattern& pattern)
{
    if (itemsize != pattern.itemsize) throw nb::value_error("values of another size than the operand's elements");
}

} // namespace

bool Operand::is_valid() const
{
    if (bytes(), memory->is_valid(start, pattern->span)) return true;
    const auto is_run_valid = [&](const Range& run) {
        return memory->is_valid(start + run.first, run.second - run.first);
    };
    return !pattern->is_dense && std::all_of(pattern->runs().begin(), pattern->runs().end(), is_run_valid);
}

nb::object Operand::get(nb::handle dtype) const
{
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("no dtype");
    require_size(itemsize_of(dtype), *pattern);
    uint8_t* from = bytes();
    if (!pattern->index) {
        const int axes = static_cast<int>(pattern->shape.size());
        return array_over(from, dtype, axes, pattern->shape.data(), pattern->strides.data(), buffer.object());
    }
    nb::object values = shaped_like(*pattern, dtype);
    uint8_t* to = data_of(values);
    pattern->each_piece([&](int64_t offset, int64_t size) { to = std::copy_n(from + offset, size, to); });
    return values;
}

void Operand::put(nb::handle values, nb::handle tags) const
{
    uint8_t* to = bytes();
    const nb::object array = spread(values, {}, *pattern, *memory);
    require_size(PyArray_ITEMSIZE(as_array(array)), *pattern);
    const uint8_t* from = data_of(array);
    pattern->each_piece([&](int64_t offset, int64_t size) { std::memcpy(to + offset, from, size), from += size; });
    mark(tags);
}

void Operand::mark(nb::handle tags) const
{
    uint8_t* valid = memory->valid + (bytes() - memory->data);
    if (tags.is_none()) {
        return pattern->each_piece([&](int64_t offset, int64_t size) { memory->make_valid(start + offset, size); });
    }
    const nb::object array = spread(tags, numpy_type(NPY_UINT32), *pattern, *memory);
    const uint32_t* tag = data_of<uint32_t>(array);
    const int64_t itemsize = pattern->itemsize;
    pattern->each_piece([&](int64_t offset, int64_t size) {
        for (int64_t at = offset; at < offset + size; at += itemsize, tag++) {
            std::fill_n(valid + at, itemsize, !*tag);
            std::fill_n(memory->tags + start + at, itemsize, *tag);
        }
    });
    memory->note_tags(start, end);
}

nb::object Operand::raw_tags(uint32_t fresh) const
{
    if (is_valid()) return nb::none();
    nb::object tags = shaped_like(*pattern, numpy_type(NPY_UINT32));
    uint32_t* tag = data_of<uint32_t>(tags);
    const int64_t itemsize = pattern->itemsize;
    pattern->each_piece([&](int64_t offset, int64_t size) {
        for (int64_t at = start + offset; at < start + offset + size; tag++) {
            *tag = 0;
            for (const int64_t next = at + itemsize; at < next; at++) {
                if (!memory->valid[at]) *tag = std::max({*tag, memory->tags[at], FRESH});
            }
            if (*tag == FRESH) *tag = fresh;
        }
    });
    return tags;
}

void Operand::add_parts(Parts& found) const
{
    const size_t before = found.size();
    memory->taint.add_parts(start, end, found);
    if (pattern->is_dense || found.size() == before || pattern->runs().size() > EXACT_RUNS) return;
    found.resize(before);
    for (const auto& [low, high] : pattern->runs()) memory->taint.add_parts(start + low, start + high, found);
}

void Operand::set_source(const Ref<Source>& source) const
{
    Taint& taint = memory->taint;
    if (pattern->is_dense) return taint.assign(start, end, source);
    if (pattern->runs().size() <= (source && source->is_load ? EXACT_RUNS_OF_LOAD : EXACT_RUNS)) {
        for (const auto& [low, high] : pattern->runs()) taint.assign(start + low, start + high, source);
    } else if (source) {
        Parts with_those_between = taint.parts(start, end);
        with_those_between.push_back({source, start, end});
        taint.assign(start, end, Ref<Derived>::make(std::move(with_those_between)));
    }
}

} // namespace engine
