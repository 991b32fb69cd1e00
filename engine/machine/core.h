// One AI Core for the length of one launch, and the path that every instruction takes through it.
//
// machine/pipeline.py and machine/core.py derive from this class. They have what is rare: stalled pipes, giving way to
// other cores, and reporting.
#pragma once

#include "log/stacks.h"
#include "machine/cache.h"
#include "machine/modes.h"
#include "machine/monitor.h"
#include "machine/ordering.h"
#include "machine/wait_policy.h"

#include <functional>

namespace engine {

class GmPort;

// Work that waits in the queue of a stalled pipe.
struct Queued {
    std::function<void()> run;
};

// The `Issuing` of a scalar access, and that between instructions.
inline nb::handle scalar_load_name() { return IMPORTED("machine.scalar", "SCALAR_LOAD"); }
inline nb::handle scalar_store_name() { return IMPORTED("machine.scalar", "SCALAR_STORE"); }
inline nb::handle no_instruction() { return IMPORTED("machine.pipeline", "NO_INSTRUCTION"); }

class Core {
public:
    nb::handle self;
    const int number;
    const int64_t serial;
    const bool is_cube, is_950;
    int64_t instructions = 0, scalar_reads = 0;
    int64_t slice_ends = 0;     // the instruction count at which the core must let the round end
    bool has_given_way = false; // since whoever needs to know has last cleared this
    Ordering order;
    Ref<Events> events = Ref<Events>::make();
    Ref<Modes> modes;
    Ref<LogWriter> log;
    DataCache cache{*this};
    GmPort* port = nullptr;
    WaitPolicy* policy = nullptr; // `waits`
    std::vector<Ref<Monitor>> monitors;
    nb::object issuing = nb::borrow(no_instruction());
    // These may lead back to the core, so Python's collector is shown them.
    nb::object waits, stalled, locate_call, in_function = nb::none(), scalar_watch = nb::none();

    Core(nb::handle self, int number, int64_t serial, bool is_cube, bool is_950, Ordering order)
        : self(self), number(number), serial(serial), is_cube(is_cube), is_950(is_950), order(std::move(order))
    {
    }

    // The running core, or the host. In a debugger it is a stand-in, which is no `Core`.
    static nb::object current_actor();
    // The core that is issuing an instruction, which is counted.
    static nb::object issuing_core();
    static Core* in(nb::handle actor);
    static Core& of(nb::handle actor);

    // It may end the core's time slice.
    void count_instruction()
    {
        if (++instructions >= slice_ends) waits.attr(NAME("end_slice"))();
    }

    int locate() { return locator_ ? locator_->site() : nb::cast<int>(locate_call()); }
    void set_locate(nb::handle call);
    void report(nb::handle fault) const { self.attr(NAME("report"))(fault); }

    bool has_stalled_pipe() const { return PyDict_GET_SIZE(stalled.ptr()); }
    bool is_stalled(int pipe) const
    {
        return has_stalled_pipe() && PyDict_Contains(stalled.ptr(), nb::int_(pipe).ptr());
    }
    void enqueue(int pipe, std::function<void()> work) const;

    // It is taken from the device on first use.
    Ref<LocalMemory> memory(nb::handle space) const;
    // Nothing on an NPU checks a static tensor's place, so such a one may reach into the reserved end of UB.
    Buffer allocate(nb::handle space, nb::handle name, Wide start, Wide count, nb::handle dtype, bool is_static);

    // The local bytes that an instruction names.
    Operand operand(const char* name, const Pointer& pointer, const Ref<Pattern>& pattern,
                    std::string_view space = "ub", int64_t alignment = BLOCK);
    // The tags of an operand, or None.
    nb::object uninit_of(const Operand& operand) const;

    // Run `effect(step)` now, or queue it if its pipe is stalled. If it loads GM, it returns the load.
    template <typename Effect>
    void issue(int pipe, Operands reads, Operands writes, const Effect& effect)
    {
        const int site = locate();
        if (!is_stalled(pipe)) return execute(pipe, order.at_issue, site, reads, writes, effect);
        enqueue(pipe, [=, issued = order.at_issue, reads = std::vector(reads.begin(), reads.end()),
                       writes = std::vector(writes.begin(), writes.end())] {
            execute(pipe, issued, site, reads, writes, effect);
        });
    }

    template <typename Effect>
    void execute(int pipe, const Clock& issued, int site, Operands reads, Operands writes, const Effect& effect)
    {
        const Step step = order.begin(pipe, issued, site);
        touch(step, reads, writes);
        follow_data(reads, writes, effect(step));
    }

    // The same for an `Op` of Python's.
    void issue(nb::handle op);
    void execute(nb::handle op, const Clock& issued, int site);

    // Tell the monitors that a pipe accesses local memory.
    void touch(const Step& step, Operands reads, Operands writes)
    {
        for (const auto& monitor : monitors) monitor->executed(step, reads, writes);
    }

    void set_flag(const Flag& flag);
    void wait_flag(const Flag& flag);

    // The kernel sets a setting.
    void note_mode(Setting setting, bool is_default);
    // The instruction that is being issued depends on these settings. Only the first inherited one is told.
    void use_modes(Setting first, Setting second) const;
    // For an instruction that heeds it. One without `has_lanes` ignores the bits in normal mode.
    const Mask& mask_in_use(bool has_lanes) const;

    // The scalar unit's accesses to one element, within `buffer`.
    void load_scalar(const Buffer& buffer, Wide address, int64_t size, uint8_t* to);
    void store_scalar(const Buffer& buffer, Wide address, int64_t size, const uint8_t* from);
    // Of a dense local operand. The hardware itself waits for the writer of an interlocked one.
    const uint8_t* read_scalar(const Operand& operand, bool is_interlocked);

private:
    Operand scalar_operand(const Buffer& buffer, Wide address, int64_t size);
    Operand checked_local(const char* name, const Buffer& buffer, Wide address, const Ref<Pattern>& pattern,
                          int64_t alignment, int64_t limit);
    void follow_data(Operands reads, Operands writes, Ref<Source> source) const;

    Locator* locator_ = nullptr; // `locate_call`, if that is compiled
};

// Raises the fault that a function of machine/operand_errors.py makes.
#define REFUSE(function, ...) raise(IMPORTED("machine.operand_errors", function)(__VA_ARGS__))

inline const Pointer& pointer_in(const char* name, nb::handle object)
{
    if (const Pointer* pointer = Pointer::in(object)) return *pointer;
    REFUSE("not_a_pointer", name, object);
}

} // namespace engine
