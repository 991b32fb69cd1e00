// The bytes that one access to global memory touches. In Python it is the tuple `memory.footprint.Bursts`.
#pragma once

#include "python.h"

namespace engine {

// `number` runs of `length` bytes whose starts are `pitch` apart. Runs never overlap.
struct Bursts {
    int64_t start = 0, length = 0, number = 1, pitch = 0;

    int64_t end() const { return start + (number - 1) * pitch + length; }
    int64_t size() const { return length * number; }

    // Whether any burst has a byte in [low, high).
    bool touches(int64_t low, int64_t high) const
    {
        int64_t first = number > 1 && pitch > 0 && low >= start + length ? (low - start - length) / pitch + 1 : 0;
        int64_t at = start + first * pitch;
        return first < number && at < high && low < at + length;
    }

    bool overlaps(const Bursts& other) const
    {
        if (start >= other.end() || other.start >= end()) return false;
        const Bursts &few = number <= other.number ? *this : other, &many = number <= other.number ? other : *this;
        for (int64_t burst = 0, at = few.start; burst < few.number; ++burst, at += few.pitch)
            if (many.touches(at, at + few.length)) return true;
        return false;
    }

    bool operator==(const Bursts& other) const
    {
        return start == other.start && length == other.length && number == other.number && pitch == other.pitch;
    }
};

// The normal form, where runs that touch each other are one run.
inline Bursts bursts(int64_t start, int64_t length, int64_t number = 1, int64_t pitch = 0)
{
    return number == 1 || pitch == length ? Bursts{start, length * number} : Bursts{start, length, number, pitch};
}

constexpr int64_t FLAG_BYTES = 32;
constexpr int64_t MOST_SIGNAL_BYTES = 4096;

inline bool is_flag_sized(const Bursts& footprint)
{
    return footprint.length <= FLAG_BYTES && footprint.size() <= MOST_SIGNAL_BYTES;
}

inline nb::object to_python(const Bursts& footprint)
{
    auto* type = reinterpret_cast<PyTypeObject*>(IMPORTED("memory.footprint", "Bursts").ptr());
    nb::object fields = nb::make_tuple(footprint.start, footprint.length, footprint.number, footprint.pitch);
    return checked(PyTuple_Type.tp_new(type, nb::make_tuple(fields).ptr(), nullptr));
}

} // namespace engine

template <>
struct nanobind::detail::type_caster<engine::Bursts> {
    NB_TYPE_CASTER(engine::Bursts, const_name("commsim.memory.footprint.Bursts"))

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept
    {
        if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) != 4) return false;
        int64_t fields[4];
        for (int at = 0; at < 4; ++at) {
            fields[at] = PyLong_AsLongLong(PyTuple_GET_ITEM(source.ptr(), at));
            if (fields[at] == -1 && PyErr_Occurred()) return PyErr_Clear(), false;
        }
        value = {fields[0], fields[1], fields[2], fields[3]};
        return true;
    }

    static handle from_cpp(const engine::Bursts& footprint, rv_policy, cleanup_list*) noexcept
    {
        try {
            return engine::to_python(footprint).release();
        } catch (python_error& error) {
            error.restore();
            return {};
        }
    }
};
