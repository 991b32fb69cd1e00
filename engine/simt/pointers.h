// A pointer as threads hold it: one `Pointer` for all, or `Pointers` of machine/simt/thread_values.py.
#pragma once

#include "machine/pointer.h"
#include "simt/operands.h"

namespace engine::simt {

// `base + index * size` for those threads, or for all if they are None. None for other values than integers' arrays.
inline nb::object addresses(nb::handle base, nb::handle index, uint64_t size, nb::handle of_threads)
{
    const auto operands = Operands::of(base, index);
    if (!operands) return nb::none();
    const auto address = [size](uint64_t a, uint64_t b, int64_t) { return static_cast<int64_t>(a + b * size); };
    const Indices threads(of_threads);
    if (!threads.data || threads.size == operands->count) {
        if (size == 1) return operands->map<uint64_t, int64_t>([](auto a, auto b, int64_t) { return a + b; });
        if (size == 4) return operands->map<uint64_t, int64_t>([](auto a, auto b, int64_t) { return a + b * 4; });
        if (size == 8) return operands->map<uint64_t, int64_t>([](auto a, auto b, int64_t) { return a + b * 8; });
        return operands->map<int64_t>(address);
    }
    const NewLanes<int64_t> result(threads.size);
    for (int64_t lane = 0; lane < threads.size; lane++) {
        const int64_t thread = threads.data[lane];
        if (thread < 0 || thread >= operands->count) throw nb::index_error("a thread has no address");
        result.data[lane] = address(operands->left.at(thread), operands->right.at(thread), 0);
    }
    return result.array;
}

struct Pointed {
    nb::object buffer; // None if the threads' pointers lie in several
    nb::object address, dtype;
    bool is_volatile = false;

    static nb::handle type() { return IMPORTED("machine.simt.thread_values", "Pointers"); }

    static std::optional<Pointed> of(nb::handle value)
    {
        if (const Pointer* one = Pointer::in(value))
            return Pointed{one->buffer.object(), nb::cast(one->address), one->dtype};
        if (!value.type().is(type())) return {};
        static const Slot buffers(type(), "buffers"), which(type(), "which"), address(type(), "address");
        static const Slot dtype(type(), "dtype"), is_volatile(type(), "is_volatile");
        return Pointed{which.of(value).is_none() ? nb::object(nb::borrow<nb::tuple>(buffers.of(value))[0]) : nb::none(),
                       nb::borrow(address.of(value)), nb::borrow(dtype.of(value)),
                       is_volatile.of(value).ptr() == Py_True};
    }

    // None where Python must work them out.
    nb::object addresses_of(nb::handle index, nb::handle threads) const
    {
        return buffer.is_none() ? nb::none() : addresses(address, index, itemsize_of(dtype), threads);
    }

    // Null likewise.
    nb::object plus(nb::handle elements) const
    {
        const nb::object found = addresses_of(elements, nb::none());
        return found.is_none() ? nb::object() : type()(nb::make_tuple(buffer), nb::none(), found, dtype, is_volatile);
    }
};

} // namespace engine::simt
