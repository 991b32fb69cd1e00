// Threads' loads, stores, atomics and fences. frontends/simt/thread_memory.py derives from this class, and has what is
// rare: UB, windows, uninitialised data, and operands that are no plain integers.
#pragma once

#include "simt/access_watch.h"
#include "simt/pointers.h"
#include "simt/updates.h"
#include "simt/written_bytes.h"

#include <unordered_set>

namespace engine::simt {

class ThreadPort {
public:
    int64_t last_sent = 0, last_fenced = 0; // among the rank's stores through the hub
    Ref<WrittenBytes> written;              // if they are kept

    // The Python object keeps all the arguments alive.
    ThreadPort(nb::handle self, RunningLanes& lanes, JournalWriter& journal, AccessWatch& watch, Ref<Arena> arena,
               const nb::dict& sleepers)
        : self_(self),
          sleepers_(sleepers),
          lanes_(lanes),
          journal_(journal),
          watch_(watch),
          arena_(std::move(arena)),
          read_tags_(arena_.object().attr("shadow").attr("read_at")),
          clear_tags_(arena_.object().attr("shadow").attr("clear_at")),
          has_fenced_(lanes.size)
    {
    }

    nb::object load(nb::handle container, nb::handle index, bool is_volatile)
    {
        const auto pointer = Pointed::of(container);
        if (!pointer) return self_.attr(NAME("_item"))(container, index);
        nb::object result;
        for (const Ref<Reach>& reach : reaches(NAME("load"), container, *pointer, index))
            gather(result, *reach, read(reach, is_volatile || pointer->is_volatile ? Act::VOLATILE_LOAD : Act::LOAD));
        if (PyArray_CheckExact(index.ptr()) || PyArray_CheckExact(pointer->address.ptr())) return result;
        if (watch_.is_changed() && nb::cast<bool>(self_.attr(NAME("_differs"))(result))) return result;
        return result[nb::int_(*data_of<int64_t>(lanes_.threads()))];
    }

    void store(nb::handle container, nb::handle index, nb::handle value)
    {
        const auto pointer = Pointed::of(container);
        if (!pointer) return void(self_.attr(NAME("_set_item"))(container, index, value));
        for (const Ref<Reach>& reach : reaches(NAME("store"), container, *pointer, index))
            write(reach, IMPORTED("frontends.simt.thread_memory", "PLAIN"), own(value, reach), nb::none());
    }

    nb::object atomic(nb::handle name, nb::handle update, nb::handle address, nb::handle value, nb::handle expected)
    {
        const auto pointer = Pointed::of(address);
        if (!pointer) throw nb::type_error("no pointer");
        nb::object result;
        for (Ref<Reach> reach : reaches(name, address, *pointer, nb::int_(0))) {
            if (reach->buffer.is_local() && itemsize_of(reach->dtype) == 8)
                fail("thread-type-only-in-gm", "instruction"_a = name, "dtype"_a = reach->dtype.attr("name"));
            if (!reach->is_ascending())
                reach = Ref<Reach>(self_.attr(NAME("_in_order_of_arrival"))(reach, have_any_fenced(*reach)));
            const nb::object compared = expected.is_none() ? nb::none() : own(expected, reach);
            gather(result, *reach, write(reach, update, own(value, reach), compared));
        }
        return result;
    }

    void fence(int act)
    {
        if (act != static_cast<int>(Act::FENCE) && act != static_cast<int>(Act::BLOCK_FENCE))
            throw nb::value_error("that is no fence");
        if (static_cast<Act>(act) == Act::FENCE) last_fenced = last_sent;
        each_set(Flags(lanes_.mask()), [&](int64_t lane) { fenced_ += !std::exchange(has_fenced_[lane], 1); });
        journal_.fence(static_cast<Act>(act));
    }

    // At a barrier.
    void share_fences()
    {
        if (fenced_) has_fenced_.assign(fenced_ = lanes_.size, 1);
    }

private:
    std::vector<Ref<Reach>> reaches(nb::handle what, nb::handle container, const Pointed& pointer, nb::handle index)
    {
        const nb::object threads = lanes_.threads(), addresses = pointer.addresses_of(index, threads);
        if (!addresses.is_none()) {
            if (auto reach = Reach::of(arena_, lanes_.core.serial, pointer.buffer, pointer.dtype, threads, addresses))
                return {std::move(reach)};
        }
        std::vector<Ref<Reach>> found;
        for (nb::handle each : IMPORTED("machine.simt.reach", "reaches")(lanes_.object(), what, container, index))
            found.emplace_back(each);
        return found;
    }

    void gather(nb::object& result, const Reach& reach, nb::handle values) const
    {
        if (result) {
            result[reach.threads] = values;
        } else {
            result = reach.spread(values, lanes_.size);
        }
    }

    // Each accessing thread's value, in the element type.
    nb::object own(nb::handle value, const Ref<Reach>& reach) const
    {
        const PyArray_Descr* type = as_dtype(reach->dtype);
        if (PyArray_CheckExact(value.ptr()) && PyArray_DESCR(as_array(value)) == type) return reach->taken(value);
        const auto number = Integers::of(value);
        if (!number || (type->kind != 'i' && type->kind != 'u') || (number->data && number->count != lanes_.size))
            return self_.attr(NAME("_converted"))(value, reach);
        const Elements all = Elements::empty(reach->dtype, reach->count);
        with_width(all.width, [&](auto width) {
            for (int64_t lane = 0; lane < all.count; lane++) {
                const int64_t own = number->at(reach->thread_data()[lane]);
                std::memcpy(all.data + lane * width, &own, width);
            }
        });
        return all.array();
    }

    nb::object read(const Ref<Reach>& reach, Act act)
    {
        const int64_t site = prepare(reach, true);
        watch_.before(reach, site, act);
        nb::object values = reach->held();
        const nb::object is_fresh = note_uninitialised(reach, site);
        nb::object shown =
            watch_.made(journal_.access(act, reach, site), reach, site, act, std::move(values), nb::none());
        if (is_fresh.is_none() && as_dtype(reach->dtype)->kind != 'b') return shown;
        return self_.attr(NAME("_as_seen"))(shown, is_fresh);
    }

    // Returns the old values, which mean nothing after a plain store.
    nb::object write(const Ref<Reach>& reach, nb::handle update, const nb::object& values, nb::handle expected)
    {
        const bool is_atomic = !update.is(IMPORTED("frontends.simt.thread_memory", "PLAIN"));
        const bool in_window = reach->buffer.in_window();
        if (last_fenced && !in_window && !reach->buffer.is_local()) self_.attr(NAME("_await_fenced"))();
        const int64_t site = prepare(reach, is_atomic);
        const Act act = is_atomic ? Act::ATOMIC : Act::STORE;
        watch_.before(reach, site, act);
        const bool is_initialised = is_atomic && note_uninitialised(reach, site).is_none();
        const nb::object step = journal_.access(act, reach, site, is_atomic ? nb::handle() : nb::handle(values));
        if (have_any_fenced(*reach)) {
            publishing_.insert(site);
            journal_.signals_in_gm |= !reach->buffer.is_local();
            for (int64_t lane = 0; lane < reach->count; lane++)
                fenced_ -= std::exchange(has_fenced_.at(reach->thread_data()[lane]), 0);
        }
        if (publishing_.count(site)) step.attr(NAME("publishes")) = true;
        step.attr(NAME("checksum")) = checksum(values);
        if (watch_.is_discarded) step.attr(NAME("purpose")) = IMPORTED("frontends.simt.thread_memory", "DISCARDED");
        nb::object old = in_window ? self_.attr(NAME("_send"))(step, reach, update, values, expected) : nb::none();
        if (!old.is_none()) return watch_.made(step, reach, site, act, std::move(old), nb::none());
        reach->prepare_pages();
        const nb::tuple effect = apply(*reach, update, values, expected);
        step.attr(NAME("changed")) = bitmap(effect[1]);
        mark_written(reach, is_initialised);
        return watch_.made(step, reach, site, act, effect[0], effect[1]);
    }

    static nb::tuple apply(const Reach& reach, nb::handle update, nb::handle values, nb::handle expected)
    {
        const char kind = as_dtype(reach.dtype)->kind;
        const std::string_view name = text_of(update);
        if (kind == 'i' || kind == 'u' || name == "store")
            return update_lanes(reach.bytes(), reach.low, name.data(), reach.addresses, values, expected);
        return nb::cast<nb::tuple>(
            IMPORTED("memory.scatter", "apply")(reach.bytes(), update, reach.addresses, values, expected, reach.low));
    }

    static nb::object checksum(nb::handle values)
    {
        static const nb::handle crc32 = imported("zlib", "crc32");
        const Elements all(values);
        return crc32(checked(PyMemoryView_FromMemory(all.data, all.count * all.width, PyBUF_READ)));
    }

    // Both steps may let other cores run, so they come before the access. Returns its site.
    int64_t prepare(const Ref<Reach>& reach, bool reads)
    {
        lanes_.count(1, false);
        if (reach->buffer.in_window()) {
            lanes_.has_other_effects = true;
            if (reads) self_.attr(NAME("_await_own"))(reach);
        }
        return lanes_.site();
    }

    // Returns which elements nothing has written, or None if all are initialised.
    nb::object note_uninitialised(const Ref<Reach>& reach, int64_t site) const
    {
        nb::object tags = reach->buffer.is_local() ? self_.attr(NAME("_in_ub"))(reach).attr(NAME("raw_tags"))()
                                                   : read_tags_(reach->addresses, itemsize_of(reach->dtype));
        return tags.is_none() ? tags : self_.attr(NAME("_used_uninitialised"))(reach, site, tags);
    }

    void mark_written(const Ref<Reach>& reach, bool is_initialised)
    {
        if (reach->buffer.is_local()) return void(self_.attr(NAME("_in_ub"))(reach).attr(NAME("mark"))(nb::none()));
        if (!is_initialised && !reach->is_row()) {
            clear_tags_(reach->addresses, itemsize_of(reach->dtype));
        } else if (!is_initialised && !arena_->is_clean(reach->low, reach->high)) {
            arena_->shadow.write({reach->low, reach->high - reach->low}, nullptr);
        }
        if (PyDict_GET_SIZE(sleepers_.ptr())) {
            lanes_.has_other_effects = true;
            self_.attr(NAME("_wake_sleepers"))(reach);
        }
        if (written && !lanes_.has_other_effects) written->add(*reach);
    }

    // And not written since.
    bool have_any_fenced(const Reach& reach) const
    {
        const int64_t* threads = reach.thread_data();
        return fenced_ && std::any_of(threads, threads + reach.count, [&](int64_t at) { return has_fenced_.at(at); });
    }

    nb::handle self_, sleepers_;
    RunningLanes& lanes_;
    JournalWriter& journal_;
    AccessWatch& watch_;
    Ref<Arena> arena_;
    nb::object read_tags_, clear_tags_;
    std::vector<uint8_t> has_fenced_;
    int64_t fenced_ = 0;                     // how many have
    std::unordered_set<int64_t> publishing_; // the sites that have written first after a fence
};

} // namespace engine::simt
