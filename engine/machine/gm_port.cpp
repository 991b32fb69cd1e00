#include "machine/gm_port.h"

namespace engine {
namespace {

constexpr int64_t LOGGED_BYTES = 256; // the log keeps payloads up to this size, as well as all flag-sized ones

} // namespace

Bursts GmPort::footprint(const char* name, const Buffer& buffer, Wide start, Wide length, Wide number, Wide pitch,
                         int64_t alignment) const
{
    if (!buffer.is_in_gm()) REFUSE("wrong_space", name, buffer, "gm");
    const bool is_huge = is_wild(length) || is_wild(number) || is_wild(pitch);
    const Wide end = start + length + (is_huge ? pitch : (number - 1) * pitch);
    if (is_huge || is_wild(start) || is_wild(end)) REFUSE("out_of_bounds", name, buffer, start, end);
    for (const auto& monitor : core_.monitors) monitor->gm_operand(name, buffer, start, end, alignment);
    return bursts(start, length, number, pitch);
}

GmWrite GmPort::destination(const Buffer& buffer, const Bursts& footprint) const
{
    const Modes& modes = *core_.modes;
    if (modes.atomic_type) {
        core_.use_modes(ATOMIC_TYPE, ATOMIC_OP);
        const nb::object dtype = IMPORTED("memory.stores", "ATOMIC_TYPES")[modes.atomic_type];
        const int64_t size = itemsize_of(dtype);
        if (footprint.start % size) REFUSE("misaligned", "dst", buffer, footprint.start, size);
        if ((footprint.length | footprint.pitch) % size)
            fail("atomic-splits-element", "atomic_type"_a = dtype.attr("name"));
    }
    return {buffer, footprint, modes.atomic_type, modes.atomic_op};
}

Fetched GmPort::load(const Buffer& buffer, const Bursts& footprint, const Step& step)
{
    await_own(footprint);
    return observe(
        buffer, footprint, step, [&] { return fetch(footprint); }, 0, std::nullopt);
}

Fetched GmPort::observe(const Buffer& buffer, const Bursts& footprint, const Step& step,
                        const std::function<Fetched()>& fetch, int detail, std::optional<int64_t> as_of)
{
    const auto show = [&] {
        Fetched found = fetch();
        if (found.tags.is_none()) return found;
        const nb::object shown = self.attr(NAME("uninitialized"))(buffer, found.data, found.tags);
        return Fetched{shown[0], shown[1]};
    };
    WaitPolicy& policy = *core_.policy;
    const bool is_cached = as_of.has_value();
    before_access(step, footprint);
    Fetched found = show();
    if (policy.before_load(step.site, footprint, found.data, is_cached)) found = show();
    found.load = policy.loaded(found.data, is_cached);
    if (!found.load || !core_.log->repeat(found.load->record, step.seq)) {
        const int64_t ref = is_cached ? *as_of : delivered();
        const int64_t record = core_.log->access(kind::LOAD, detail, core_.number, step, buffer, footprint, ref);
        log_value(record, footprint, found.data, false);
        found.load = Ref<Loaded>::make(record, footprint.size());
        policy.logged(found.load);
    }
    if (policy.may_change(step.site)) {
        found.data = core_.waits.attr(NAME("shown"))(step, footprint, found.data);
    } else {
        policy.other_loads++;
    }
    return found;
}

void GmPort::store(const GmWrite& to, const Step& step, nb::handle data, nb::object tags)
{
    nb::object atomic = nb::none();
    before_access(step, to.footprint);
    if (to.atomic_type) {
        const nb::object both = self.attr(NAME("atomic"))(GmWrite(to), step, tags);
        atomic = both[0], tags = both[1];
    }
    const nb::object bytes = dense_array(data);
    if (bytes_in(bytes) != to.footprint.size()) throw nb::value_error("a payload of another size than its footprint");
    const int64_t number = post(to.footprint, data_of(bytes), tags, atomic);
    const int detail = to.atomic_type ? 4 * to.atomic_type + to.atomic_op : 0;
    log_store(to.atomic_type ? kind::ATOMIC : kind::STORE, detail, to.buffer, to.footprint, step, bytes, number);
}

int64_t GmPort::post(const Bursts& footprint, const uint8_t* data, nb::handle tags, nb::handle atomic)
{
    while (footprint.size() > outbox_.room) self.attr(NAME("await_delivery"))(outbox_.issued);
    return outbox_.post(core_.number, footprint, data, tags, atomic);
}

void GmPort::log_store(int op, int detail, const Buffer& buffer, const Bursts& footprint, const Step& step,
                       nb::handle data, int64_t number)
{
    core_.policy->stored(step.site, footprint, data);
    const int64_t record = core_.log->access(op, detail, core_.number, step, buffer, footprint, number);
    // What DevWinLog writes is there to be read later.
    log_value(record, footprint, data, buffer.in_window() && arena_.is_debug(footprint.start));
}

void GmPort::await_own(const Bursts& footprint)
{
    if (outbox_.delivered == outbox_.issued) return;
    if (const int64_t number = outbox_.awaited_by(core_.number, horizon, footprint)) {
        self.attr(NAME("await_delivery"))(number, footprint.start >= arena_.windows_from);
    }
}

void GmPort::before_access(const Step& step, const Bursts& footprint) const
{
    if (core_.policy->may_pause) core_.waits.attr(NAME("before_access"))(step, footprint);
}

void GmPort::log_value(int64_t record, const Bursts& footprint, nb::handle data, bool is_wanted) const
{
    if (is_wanted || footprint.size() <= LOGGED_BYTES || (footprint.number > 1 && is_flag_sized(footprint))) {
        const nb::object bytes = dense_array(data);
        core_.log->keep_value(record, data_of(bytes), bytes_in(bytes));
    }
}

} // namespace engine
