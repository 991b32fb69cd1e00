// The hooks that run for every instruction. machine/monitor.py has the same ones, with their meanings, and the rest.
#pragma once

#include "machine/events.h"
#include "machine/operand.h"

#include <optional>

namespace engine {

struct Monitor {
    virtual ~Monitor() = default;
    virtual void local_operand(const char*, const Operand&, int64_t /*alignment*/, int64_t /*limit*/) {}
    virtual void gm_operand(const char*, const Buffer&, Wide /*start*/, Wide /*end*/, int64_t /*alignment*/) {}
    virtual void executed(const Step&, Operands /*reads*/, Operands /*writes*/) {}
    virtual void scalar_read(const Operand&, const Step&) {}
    virtual void scalar_write(const Operand&, const Step&) {}
    virtual void synced(const Flag&, std::optional<int> /*site*/) {}
    virtual void barrier(nb::handle /*pipe*/) {}
};

// Stands for a monitor that has some of these hooks in Python.
class PythonMonitor : public Monitor {
public:
    explicit PythonMonitor(nb::handle monitor) : monitor_(monitor) {}

    void local_operand(const char* name, const Operand& operand, int64_t alignment, int64_t limit) override
    {
        monitor_.attr(NAME("local_operand"))(name, Operand(operand), alignment, limit);
    }
    void gm_operand(const char* name, const Buffer& buffer, Wide start, Wide end, int64_t alignment) override
    {
        monitor_.attr(NAME("gm_operand"))(name, buffer, start, end, alignment);
    }
    void executed(const Step& step, Operands reads, Operands writes) override
    {
        monitor_.attr(NAME("executed"))(step, reads.boxed(), writes.boxed());
    }
    void scalar_read(const Operand& operand, const Step& step) override
    {
        monitor_.attr(NAME("scalar_read"))(Operand(operand), step);
    }
    void scalar_write(const Operand& operand, const Step& step) override
    {
        monitor_.attr(NAME("scalar_write"))(Operand(operand), step);
    }
    void synced(const Flag& flag, std::optional<int> site) override
    {
        monitor_.attr(NAME("synced"))(Flag(flag), site ? nb::object(nb::int_(*site)) : nb::none());
    }
    void barrier(nb::handle pipe) override { monitor_.attr(NAME("barrier"))(pipe); }

private:
    nb::handle monitor_; // its core keeps it
};

} // namespace engine
