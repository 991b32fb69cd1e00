#include "machine/core.h"

#include "machine/gm_port.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace engine {
namespace {

nb::object of_greenlet(nb::handle name)
{
    static const nb::handle current = imported("greenlet", "getcurrent");
    PyObject* found = PyObject_GetAttr(checked(PyObject_CallNoArgs(current.ptr())).ptr(), name.ptr());
    if (!found) PyErr_Clear();
    return nb::steal(found);
}

struct PythonOp {
    int pipe;
    std::vector<Operand> reads, writes;
    nb::object effect, args;

    explicit PythonOp(nb::handle op)
        : pipe(checked_timeline(integer_of(op.attr(NAME("pipe"))))),
          reads(nb::cast<std::vector<Operand>>(op.attr(NAME("reads")))),
          writes(nb::cast<std::vector<Operand>>(op.attr(NAME("writes")))),
          effect(op.attr(NAME("effect"))),
          args(op.attr(NAME("args")))
    {
    }

    auto on(nb::handle core) const
    {
        return [core, effect = effect, args = args](const Step& step) {
            const nb::object source = effect(core, step, *args);
            return source.is_none() ? Ref<Source>() : Ref<Source>(source);
        };
    }
};

} // namespace

nb::object Core::current_actor()
{
    nb::object actor = of_greenlet(NAME("actor"));
    if (!actor) raise(IMPORTED("machine.current", "outside_job")());
    return actor;
}

nb::object Core::issuing_core()
{
    nb::object actor = of_greenlet(NAME("core"));
    if (!actor) current_actor(), fail("instruction-on-host");
    if (Core* core = in(actor)) core->count_instruction();
    return actor;
}

Core* Core::in(nb::handle actor)
{
    static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<Core>().ptr());
    return PyObject_TypeCheck(actor.ptr(), type) ? nb::inst_ptr<Core>(actor) : nullptr;
}

Core& Core::of(nb::handle actor)
{
    if (Core* core = in(actor)) return *core;
    actor.attr("issue")(); // a stand-in says why it cannot
    throw nb::type_error("no core");
}

void Core::set_locate(nb::handle call)
{
    locator_ = nb::isinstance<Locator>(call) ? &nb::cast<Locator&>(call) : nullptr;
    locate_call = nb::borrow(call);
}

void Core::enqueue(int pipe, std::function<void()> work) const
{
    self.attr(NAME("queues")).attr(NAME("submit"))(pipe, Queued{std::move(work)});
}

Operand Core::operand(const char* name, const Pointer& pointer, const Ref<Pattern>& pattern, std::string_view space,
                      int64_t alignment)
{
    const Buffer& buffer = pointer.buffer;
    if (!buffer.is_local() || buffer.space() != space) REFUSE("wrong_space", name, buffer, space);
    return checked_local(name, buffer, pointer.address, pattern, alignment, buffer.limit());
}

// Shows an operand to the monitors. The machine itself refuses only what it cannot execute.
Operand Core::checked_local(const char* name, const Buffer& buffer, Wide address, const Ref<Pattern>& pattern,
                            int64_t alignment, int64_t limit)
{
    if (buffer.owner() != serial)
        fail("foreign-local-buffer", "name"_a = name, "buffer"_a = buffer.object().attr("name"));
    if (is_wild(address)) REFUSE("out_of_bounds", name, buffer, address, address + pattern->span);
    Operand operand(buffer, static_cast<int64_t>(address), pattern);
    for (const auto& monitor : monitors) monitor->local_operand(name, operand, alignment, limit);
    if (operand.start < 0 || operand.end > operand.memory->size) {
        REFUSE("out_of_bounds", name, buffer, operand.start, operand.end);
    }
    return operand;
}

nb::object Core::uninit_of(const Operand& operand) const
{
    return operand.is_valid() ? nb::none() : self.attr(NAME("uninit")).attr(NAME("of"))(Operand(operand));
}

void Core::issue(nb::handle op)
{
    if (!op.type().is(IMPORTED("machine.op", "Op"))) {
        self.attr(NAME("issue_indirect"))(op);
        return;
    }
    const PythonOp work(op);
    issue(work.pipe, work.reads, work.writes, work.on(self));
}

void Core::execute(nb::handle op, const Clock& issued, int site)
{
    const PythonOp work(op);
    execute(work.pipe, issued, site, work.reads, work.writes, work.on(self));
}

void Core::follow_data(Operands reads, Operands writes, Ref<Source> source) const
{
    if (Parts parts = reads.parts(); writes.empty()) {
        consume(*log, std::move(parts), false);
    } else if (!parts.empty()) {
        source = Ref<Derived>::make(std::move(parts));
    }
    for (const Operand& each : writes) each.set_source(source);
}

void Core::set_flag(const Flag& flag)
{
    const int site = locate();
    for (const auto& monitor : monitors) monitor->synced(flag, site);
    if (!has_stalled_pipe())
        return (*events)[flag].raised.push_back({order.release(flag.source, order.at_issue), site});
    (*events)[flag].queued++;
    enqueue(flag.source, [this, flag, site, events = events, issued = order.at_issue] {
        (*events)[flag].queued--;
        (*events)[flag].raised.push_back({order.release(flag.source, issued), site});
    });
    self.attr(NAME("queues")).attr(NAME("resume"))();
}

void Core::wait_flag(const Flag& flag)
{
    Events::State& state = (*events)[flag];
    for (const auto& monitor : monitors) monitor->synced(flag, std::nullopt);
    if (state.is_raised() && !is_stalled(flag.target)) return order.acquire(flag.target, state.lower());
    self.attr(NAME("await_flag"))(Flag(flag));
}

void Core::note_mode(Setting setting, bool is_default)
{
    modes->inherited.at(setting).reset();
    modes->set_at[setting] = is_default ? std::nullopt : std::optional(locate());
}

void Core::use_modes(Setting first, Setting second) const
{
    const Setting setting = modes->inherited[first] ? first : second;
    if (const auto site = modes->inherited[setting]) self.attr("used_inherited")(static_cast<int>(setting), *site);
}

const Mask& Core::mask_in_use(bool has_lanes) const
{
    use_modes(MASK_MODE, has_lanes || modes->mask.counts ? MASK : MASK_MODE);
    return modes->mask;
}

void Core::load_scalar(const Buffer& buffer, Wide address, int64_t size, uint8_t* to)
{
    issuing = nb::borrow(scalar_load_name());
    if (!buffer.is_local()) {
        const int site = locate();
        const nb::object tags = cache.load(buffer, port->footprint("p", buffer, address, size, 1, 0, size), site, to);
        scalar_reads++;
        if (tags.is_none()) return;
        self.attr("uninit").attr("used")(tags, site, buffer.object().attr("label")(address, address + size));
    } else if (Operand operand = scalar_operand(buffer, address, size); in_function.is_none()) {
        std::memcpy(to, read_scalar(operand, false), size);
    } else {
        std::memcpy(to, nb::bytes(in_function(std::move(operand), nb::none())).data(), size);
    }
}

void Core::store_scalar(const Buffer& buffer, Wide address, int64_t size, const uint8_t* from)
{
    issuing = nb::borrow(scalar_store_name());
    if (!buffer.is_local()) {
        const Bursts word = port->footprint("p", buffer, address, size, 1, 0, size);
        return cache.store(buffer, word, from, locate());
    }
    Operand operand = scalar_operand(buffer, address, size);
    if (!in_function.is_none()) {
        in_function(std::move(operand), nb::bytes(from, size));
        return;
    }
    const Step step = order.scalar_store(locate());
    for (const auto& monitor : monitors) monitor->scalar_write(operand, step);
    std::memcpy(operand.bytes(), from, size);
    operand.mark(nb::none());
    operand.set_source({});
}

const uint8_t* Core::read_scalar(const Operand& operand, bool is_interlocked)
{
    scalar_reads++;
    // A queued write, though issued earlier, runs after this load. Only then does the load need a number.
    const Step step = has_stalled_pipe() ? order.scalar_load(locate()) : Step{S, 0, order.scalar_clock(), UNKNOWN_SITE};
    for (const auto& monitor : monitors) {
        if (!is_interlocked) monitor->scalar_read(operand, step);
    }
    operand.memory->taint.checked(*log, operand.start, operand.end);
    if (!operand.is_valid()) self.attr(NAME("uninit")).attr(NAME("read_by_scalar"))(Operand(operand));
    return operand.bytes();
}

Operand Core::scalar_operand(const Buffer& buffer, Wide address, int64_t size)
{
    if (buffer.space() != "ub") {
        const nb::handle named = buffer.object();
        fail("scalar-space", "buffer"_a = named.attr("name"), "space"_a = named.attr("space").attr("upper")());
    }
    return checked_local("p", buffer, address, dense(size, 1), size, static_cast<int64_t>(buffer.end()));
}

} // namespace engine
